"""From colour to grey."""

import numpy as np

from canthus.arrays import Grey
from canthus.kernels.compiler import kernel
from canthus.kernels.simd import at


@kernel
def luma(rgb: Grey) -> Grey:
    """ITU-R 601 in 16-bit fixed point. It equals Pillow's, without Pillow's copies."""
    grey = np.empty(rgb.shape[0] * rgb.shape[1], np.uint8)
    for pixel in range(len(grey)):
        red, green, blue = at(rgb, 3 * pixel), at(rgb, 3 * pixel + 1), at(rgb, 3 * pixel + 2)
        grey[pixel] = np.uint32(red * 19595 + green * 38470 + blue * 7471 + 32768) >> 16
    return grey.reshape(rgb.shape[:2])
