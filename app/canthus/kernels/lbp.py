"""The LBP pyramid (thesis 3.1.1), scored by table look-ups.

A patch is cut into strips of at most STRIP columns of one level's codes. A strip is a row of
`strips`: part, level, left, top (from the part's centre), rows, columns, first table row. The
table is (table rows, 256, STRIP): for one code, the weights of all the columns that it could stand
in lie together, so one vector load does STRIP look-ups. A narrow strip uses the last lanes.
"""

import numpy as np

from canthus.arrays import Array, Floats, Grey, Ints
from canthus.kernels.compiler import kernel
from canthus.kernels.simd import at, last_lane, load, shift_up

STRIP = 8


@kernel
def lbp_codes(frame: Floats, levels: int) -> Grey:
    """Return (levels, h, w) codes (equation 3.8) of 3x3 blocks of 2^level pixels, by top-left.

    Codes whose blocks leave the frame mean nothing.
    """
    height, width = frame.shape
    codes = np.zeros((levels, height * width), np.uint8)
    # Whole numbers, so that rounding noise sets no bits in flat areas.
    sums = np.empty(frame.size, np.int32)
    for index in range(frame.size):
        sums[index] = np.int32(at(frame, index) * np.float32(4) + np.float32(0.5))
    for level in range(levels):
        across = 1 << level
        down, out = across * width, codes[level]
        for index in range(frame.size - 2 * (down + across)):
            centre = at(sums, index + down + across)
            out[index] = (
                np.uint8(at(sums, index) >= centre)
                | np.uint8(at(sums, index + across) >= centre) << 1
                | np.uint8(at(sums, index + 2 * across) >= centre) << 2
                | np.uint8(at(sums, index + down) >= centre) << 3
                | np.uint8(at(sums, index + down + 2 * across) >= centre) << 4
                | np.uint8(at(sums, index + 2 * down) >= centre) << 5
                | np.uint8(at(sums, index + 2 * down + across) >= centre) << 6
                | np.uint8(at(sums, index + 2 * down + 2 * across) >= centre) << 7
            )
        coarser = np.zeros_like(sums)
        for index in range(frame.size - down - across):
            upper = at(sums, index) + at(sums, index + across)
            coarser[index] = upper + at(sums, index + down) + at(sums, index + down + across)
        sums = coarser
    return codes.reshape(levels, height, width)


@kernel
def lbp_scores(codes: Grey, strips: Ints, table: Array, regions: Ints) -> Floats:
    """Score each part within its region. Returns (parts + 1, h, w), the last map being spare."""
    _, height, width = codes.shape
    scores = np.empty((len(regions) + 1, height, width), np.float32)
    for part, (x0, y0, x1, y1) in enumerate(regions):
        for y in range(y0, y1):
            for x in range(x0, x1):
                scores[part, y, x] = 0
    zero = load(table, 0, STRIP) * 0
    for part, level, left, top, rows, columns, first_row in strips:
        x0, y0, x1, y1 = regions[part]
        step = 1 << level
        span, entries = (columns - 1) * step, first_row * 256 * STRIP
        for y in range(y0, y1):
            line, out = (level * height + y + top) * width + left, scores[part, y]
            for phase in range(x0, min(x0 + step, x1)):
                # Each lane gathers one place's sum, and is complete when it reaches the last.
                sums = zero
                for x in range(phase, x1 + span, step):
                    column = zero
                    for row in range(rows):
                        code = np.int64(at(codes, line + x + row * step * width))
                        column += load(table, entries + (row * 256 + code) * STRIP, STRIP)
                    sums = shift_up(sums) + column
                    if x - span >= x0:
                        out[np.uint64(x - span)] += np.float32(last_lane(sums))
    return scores


@kernel
def lbp_indices(codes: Grey, strips: Ints, places: Ints) -> Ints:
    """Return the flat table entries that the parts at (parts, 2) `places` switch on."""
    indices = np.empty((strips[:, 4] * strips[:, 5]).sum(), np.int64)
    count = 0
    for part, level, left, top, rows, columns, first_row in strips:
        x, y = places[part, 0] + left, places[part, 1] + top
        for row in range(rows):
            for column in range(columns):
                code = codes[level, y + (row << level), x + (column << level)]
                lane = STRIP - columns + column
                indices[count] = ((first_row + row) * 256 + code) * STRIP + lane
                count += 1
    return indices
