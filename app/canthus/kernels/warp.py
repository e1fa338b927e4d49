"""Resampling a grey image into frames."""

import numpy as np

from canthus.arrays import Floats, Grey, Points
from canthus.kernels.compiler import kernel
from canthus.kernels.simd import LANES, gather_pairs, load, maximum, minimum, store, total, truncate

_RAMP = np.arange(LANES, dtype=np.float32)


@kernel
def halve(image: Grey, left: int, top: int, width: int, height: int) -> Grey:
    """Return (height, width) means of 2x2 blocks, the first block's corner being (left, top)."""
    half = np.empty((height, width), np.uint8)
    for y in range(height):
        upper, lower, row = image[top + 2 * y, left:], image[top + 2 * y + 1, left:], half[y]
        for x in range(width):
            block = np.uint16(upper[2 * x]) + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1]
            row[x] = np.uint16(block + 2) >> 2
    return half


@kernel
def warp(image: Grey, origin: complex, across: complex, down: complex, frame: Floats) -> None:
    """Set frame[y, x] to the image at origin + x * across + y * down, bilinearly.

    The image's edge repeats outward. It must be at least 2x2, and the frame LANES wide.
    """
    height, width = frame.shape
    last_x, last_y = image.shape[1] - 1, image.shape[0] - 1
    ramp = load(_RAMP, 0, LANES)
    for y in range(height):
        for block in range(0, width, LANES):
            x = min(block, width - LANES)
            start = origin + x * across + y * down
            xs = minimum(maximum(ramp * across.real + start.real, 0), last_x)
            ys = minimum(maximum(ramp * across.imag + start.imag, 0), last_y)
            columns, rows = minimum(truncate(xs), last_x - 1), minimum(truncate(ys), last_y - 1)
            offsets = rows * image.shape[1] + columns
            top_left, top_right = gather_pairs(image, 0, offsets)
            bottom_left, bottom_right = gather_pairs(image, image.shape[1], offsets)
            rightward = xs - columns
            upper = top_left + (top_right - top_left) * rightward
            lower = bottom_left + (bottom_right - bottom_left) * rightward
            store(frame, y * width + x, upper + (lower - upper) * (ys - rows))


@kernel
def standardise(frame: Floats) -> None:
    """Give a frame zero mean and about unit spread, in place. Its size must divide by LANES."""
    sums = squares = load(_RAMP, 0, LANES) * 0
    first = frame[0, 0]
    for index in range(0, frame.size, LANES):
        values = load(frame, index, LANES) - first
        sums += values
        squares += values * values
    mean = total(sums) / frame.size
    # The floor keeps the noise of a flat wall from looking like texture.
    gain = 1 / np.sqrt(max(total(squares) / frame.size - mean * mean, 0) + 16)
    for index in range(0, frame.size, LANES):
        store(frame, index, (load(frame, index, LANES) - (first + mean)) * gain)


@kernel
def warp_squares(image: Grey, centres: Points, steps: Points, side: int) -> Floats:
    """Return (n, side, side) standardised frames; `steps` are one frame pixel to the right."""
    frames = np.empty((len(centres), side, side), np.float32)
    for index, step in enumerate(steps):
        origin = centres[index] - step * (1 + 1j) * (side - 1) / 2
        warp(image, origin, step, step * 1j, frames[index])
        standardise(frames[index])
    return frames
