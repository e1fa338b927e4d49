"""Resampling a grey image into frames, from the reduction that suits each frame's scale."""

from typing import Any

import numpy as np

from canthus.arrays import Floats, Grey, Ints, Points
from canthus.kernels.compiler import helper, inlined, kernel, small
from canthus.kernels.quads import block_corners
from canthus.kernels.simd import (
    FEATURES,
    LANES,
    at,
    bits_of,
    largest,
    load,
    lower_half,
    maximum,
    minimum,
    pair_at,
    pair_sums,
    splat,
    store,
    total,
    truncate,
    upper_half,
)

_RAMP = np.arange(LANES, dtype=np.float32)
_BLOCK = np.concatenate((_RAMP % 8, _RAMP // 8))
_PERMUTES = "avx512vbmi" in FEATURES
# The block warp counts in this many parts of a pixel, so 32 bits reach only so far.
_ONE, _REACH = 1 << 16, 30_000
# A frame pixel spans at most this many pixels of the level that it is read from.
_WIDEST_STEP = 1.5
# Pixels at a time, so that the warp's passes stay in the fastest cache.
_CHUNK = 768

Levels = tuple[Grey, Grey, Ints]
"""The flat image, room for a region's reductions, and a layout.

That is the image's width and height; the region's left, top, width and height; the deepest level
allowed; and the deepest one made so far. Every level must be at least 2x2.
"""


@helper
def _halve(image: Grey, pitch: int, half: Grey, width: int, height: int) -> None:
    """Fill `half` with the means of 2x2 blocks."""
    for y in range(height):
        upper = 2 * y * pitch
        if width >= 2 * LANES:
            for block in range(0, width, 2 * LANES):
                x = min(block, width - 2 * LANES)
                sums = pair_sums(image, upper + 2 * x) + pair_sums(image, upper + pitch + 2 * x)
                store(half, y * width + x, bits_of(sums + 2, 2, 8))
        else:
            for x in range(width):
                top, bottom = upper + 2 * x, upper + pitch + 2 * x
                block = at(image, top) + at(image, top + 1) + at(image, bottom)
                half[y * width + x] = (block + at(image, bottom + 1) + 2) >> 2


@small
def _located(coordinates: Any, length: int) -> tuple[Any, Any]:
    """Return the pixels before some coordinates, and how far past those they lie."""
    inside = minimum(maximum(coordinates, 0), length - 1)
    pixels = minimum(truncate(inside), length - 2)
    return pixels, inside - pixels


@small
def _blend(corners: Any, rightward: Any, downward: Any) -> Any:
    top_left, bottom_left = bits_of(corners, 0, 8), bits_of(corners, 16, 8)
    upper = rightward * (bits_of(corners, 8, 8) - top_left) + top_left
    lower = rightward * (bits_of(corners, 24, 8) - bottom_left) + bottom_left
    return upper + (lower - upper) * downward


@inlined
def _warp(
    image: Grey, width: int, height: int, origin: complex, step: complex, frame: Floats
) -> None:
    """Vectors cannot gather bytes quickly, so a plain loop does, between two vector passes."""
    rows, columns = frame.shape
    chunk = max(_CHUNK // columns, 1)
    size = chunk * columns
    words, shares = np.empty(size, np.uint32), np.empty(2 * size, np.float32)
    ramp = load(_RAMP, 0, LANES)
    across, down = ramp * step.real, ramp * step.imag
    for top in range(0, rows, chunk):
        count = min(chunk, rows - top) * columns
        for y in range(min(chunk, rows - top)):
            for block in range(0, columns, LANES):
                x = min(block, columns - LANES)
                start, place = origin + step * complex(x, top + y), y * columns + x
                lefts, rightward = _located(across + start.real, width)
                tops, downward = _located(down + start.imag, height)
                store(words, place, tops * width + lefts)
                store(shares, place, rightward)
                store(shares, size + place, downward)
        for place in range(count):
            offset = np.int64(at(words, place))
            words[np.uint64(place)] = pair_at(image, offset) | pair_at(image, offset + width) << 16
        for block in range(0, count, LANES):
            place = min(block, count - LANES)
            rightward, downward = load(shares, place, LANES), load(shares, size + place, LANES)
            values = _blend(load(words, place, LANES), rightward, downward)
            store(frame, top * columns + place, values)


@inlined
def _warp_blocks(
    image: Grey, width: int, height: int, origin: complex, step: complex, frame: Floats
) -> None:
    """The same in half of the time: 8x2 pixels come from a 16x8 block that two registers hold."""
    rows, columns = frame.shape
    xs, ys = load(_BLOCK, 0, LANES) * _ONE, load(_BLOCK, LANES, LANES) * _ONE
    across, down = xs * step.real - ys * step.imag, xs * step.imag + ys * step.real
    leftmost, topmost = -int(largest(across * -1)), -int(largest(down * -1))
    across, down = truncate(across), truncate(down)
    x0, y0 = int(origin.real * _ONE**2), int(origin.imag * _ONE**2)
    dx, dy = int(step.real * _ONE**2), int(step.imag * _ONE**2)
    for row in range(0, rows, 2):
        y = min(row, rows - 2)
        for column in range(0, columns, 8):
            x = min(column, columns - 8)
            start_x, start_y = (x0 + x * dx - y * dy) >> 16, (y0 + x * dy + y * dx) >> 16
            left = max(min((start_x + leftmost) >> 16, width - 16), 0)
            top = max(min((start_y + topmost) >> 16, height - 8), 0)
            lefts = minimum(maximum(across + start_x, 0), (width - 1) * _ONE - 1)
            tops = minimum(maximum(down + start_y, 0), (height - 1) * _ONE - 1)
            places = bits_of(tops, 16, 15) * 16 + bits_of(lefts, 16, 15) - (16 * top + left)
            corners = block_corners(image, top * width + left, width, places)
            unit = splat(1 / _ONE, LANES)
            values = _blend(corners, unit * bits_of(lefts, 0, 16), unit * bits_of(tops, 0, 16))
            store(frame, y * columns + x, lower_half(values))
            store(frame, (y + 1) * columns + x, upper_half(values))


@kernel
def cut(levels: Levels, origin: complex, step: complex, rows: int, columns: int) -> Floats:
    """Return the frame whose pixel (x, y) shows the image at origin + step * (x + iy).

    The image's edge repeats outward. The frame must be at least LANES wide.
    """
    image, room, layout = levels
    pitch, height, left, top, region_width, region_height, deepest, _ = layout
    depth, start, width = 0, 0, pitch
    while depth < deepest and abs(step) >= _WIDEST_STEP:
        if depth == 0:
            image, origin = image[top * pitch + left :], origin - complex(left, top)
        depth += 1
        pitch, width, height = width, region_width >> depth, region_height >> depth
        half = room[start:]
        if depth > layout[7]:
            _halve(image, pitch, half, width, height)
            layout[7] = depth
        image, start = half, start + width * height
        origin, step = (origin - (0.5 + 0.5j)) * 0.5, step * 0.5
    frame = np.empty((rows, columns), np.float32)
    if _PERMUTES:
        fits = abs(step) < _WIDEST_STEP and 7 * abs(step.imag) + abs(step.real) < 5.9
        near = abs(origin) + 2 * (rows + columns) < _REACH
        if fits and near and rows >= 2 and 16 <= width < _REACH and 8 <= height < _REACH:
            _warp_blocks(image, width, height, origin, step, frame)
            return frame
    _warp(image, width, height, origin, step, frame)
    return frame


@inlined
def square(levels: Levels, centre: complex, axis: complex, side: int) -> Floats:
    """Return, flat, a frame that spans `axis`, with zero mean and about unit spread."""
    step = axis / side
    frame = cut(levels, centre - step * (1 + 1j) * (side - 1) / 2, step, side, side).ravel()
    sums = squares = splat(0.0, LANES)
    first = frame[0]
    for index in range(0, len(frame), LANES):
        values = load(frame, index, LANES) - first
        sums += values
        squares += values * values
    mean = total(sums) / len(frame)
    # The floor keeps the noise of a flat wall from looking like texture.
    gain = 1 / np.sqrt(max(total(squares) / len(frame) - mean * mean, 0) + 16)
    for index in range(0, len(frame), LANES):
        store(frame, index, (load(frame, index, LANES) - (first + mean)) * gain)
    return frame


@kernel
def squares(levels: Levels, centres: Points, axes: Points, side: int) -> Floats:
    """Return each window's `square`, as (n, side, side). `side` must divide by 4."""
    frames = np.empty((len(centres), side, side), np.float32)
    for index in range(len(centres)):
        frame = square(levels, centres[index], axes[index], side)
        for place in range(0, len(frame), LANES):
            store(frames, index * len(frame) + place, load(frame, place, LANES))
    return frames
