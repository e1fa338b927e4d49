"""How an image has moved since the last frame, by Gauss-Newton on its pixels (Lucas-Kanade)."""

import numpy as np

from canthus.arrays import Floats
from canthus.kernels.compiler import brief_kernel
from canthus.kernels.simd import at


@brief_kernel
def slip(before: Floats, after: Floats) -> tuple[complex, complex, float]:
    """Compare two standardised squares that nearly agree.

    What lay at u, in sides from the centre, now lies at u + shift + growth * u. Returns those two,
    and the mean squared difference.
    """
    side = len(before)
    sums = np.zeros((4, 5))
    terms = np.empty((5, side - 2), np.float32)
    mismatch = np.float32(0)
    for y in range(1, side - 1):
        down = np.float32(y - (side - 1) / 2)
        for x in range(side - 2):
            place, across = y * side + x + 1, np.float32(x + 1 - (side - 1) / 2)
            dx = at(before, place + 1) - at(before, place - 1)
            dx += at(after, place + 1) - at(after, place - 1)
            dy = at(before, place + side) - at(before, place - side)
            dy += at(after, place + side) - at(after, place - side)
            change = at(before, place) - at(after, place)
            mismatch += change * change
            terms[0, x], terms[1, x], terms[4, x] = dx, dy, np.float32(4) * change
            terms[2, x], terms[3, x] = dx * across + dy * down, dy * across - dx * down
        for row in range(4):
            for column in range(row, 5):
                total = np.float32(0)
                for x in range(side - 2):
                    total += terms[row, x] * terms[column, x]
                sums[row, column] += total
    for row in range(4):  # Elimination on the upper half of a symmetric matrix.
        sums[row, row] += 1e-3
        for below in range(row + 1, 4):
            for column in range(below, 5):
                sums[below, column] -= sums[row, column] * sums[row, below] / sums[row, row]
    for row in range(3, -1, -1):
        for column in range(row + 1, 4):
            sums[row, 4] -= sums[row, column] * sums[column, 4]
        sums[row, 4] /= sums[row, row]
    shift, growth = complex(sums[0, 4], sums[1, 4]) / side, complex(sums[2, 4], sums[3, 4])
    return shift, growth, float(mismatch) / (side - 2) ** 2
