"""Matrix products: convolution for part filters and networks, and 8-bit dense layers."""

import numpy as np

from canthus.arrays import Floats, Ints
from canthus.kernels.compiler import kernel
from canthus.kernels.simd import LANES, REGISTER_LANES, at, load, maximum, splat, store

ROWS = 8


@kernel
def multiply(
    a: Floats,
    a_rows: Ints,
    a_taps: Ints,
    b: Floats,
    b_taps: Ints,
    columns: int,
    bias: Floats | None,
    floor: float,
    out: Floats,
    pitch: int,
) -> None:
    """out[i * pitch + j] = max(floor, bias[j] + sum a[a_rows[i] + a_taps[k]] * b[b_taps[k] + j]).

    With offset tables, neither operand of a convolution has to be unfolded. The number of rows
    must divide by ROWS, and `columns` be at least LANES.
    """
    for block in range(0, columns, REGISTER_LANES):
        j = min(block, columns - REGISTER_LANES)
        start = splat(0.0, REGISTER_LANES) if bias is None else load(bias, j, REGISTER_LANES)
        for i in range(0, len(a_rows), ROWS):
            r0, r1, r2, r3 = at(a_rows, i), at(a_rows, i + 1), at(a_rows, i + 2), at(a_rows, i + 3)
            r4, r5, r6 = at(a_rows, i + 4), at(a_rows, i + 5), at(a_rows, i + 6)
            r7 = at(a_rows, i + 7)
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = start
            for k in range(len(a_taps)):
                tap, vector = at(a_taps, k), load(b, at(b_taps, k) + j, REGISTER_LANES)
                s0 += vector * at(a, r0 + tap)
                s1 += vector * at(a, r1 + tap)
                s2 += vector * at(a, r2 + tap)
                s3 += vector * at(a, r3 + tap)
                s4 += vector * at(a, r4 + tap)
                s5 += vector * at(a, r5 + tap)
                s6 += vector * at(a, r6 + tap)
                s7 += vector * at(a, r7 + tap)
            for row, sums in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
                store(out, (i + row) * pitch + j, maximum(sums, floor))


@kernel
def convolve(maps: Floats, weights: Floats, bias: Floats, stride: int, rectify: bool) -> Floats:
    """Convolve (n, h, w, c) maps with (k, k, c, outputs) weights, without padding."""
    count, height, width, channels = maps.shape
    side, outputs = weights.shape[0], weights.shape[3]
    out_height, out_width = (height - side) // stride + 1, (width - side) // stride + 1
    pixels = count * out_height * out_width
    rows = np.zeros(-(-pixels // ROWS) * ROWS, np.int64)
    row = 0
    for index in range(count):
        for y in range(out_height):
            for x in range(out_width):
                rows[row] = ((index * height + y * stride) * width + x * stride) * channels
                row += 1
    run = side * channels
    taps, weight_taps = np.empty(side * run, np.int64), np.arange(side * run) * outputs
    for y in range(side):
        for x in range(run):
            taps[y * run + x] = y * width * channels + x
    out = np.empty(len(rows) * outputs, np.float32)
    floor = 0.0 if rectify else -np.inf
    multiply(maps, rows, taps, weights, weight_taps, outputs, bias, floor, out, outputs)
    return out[: pixels * outputs].reshape(count, out_height, out_width, outputs)


@kernel
def dense(inputs: Floats, weights: Ints, scales: Floats, bias: Floats, rectify: bool) -> Floats:
    """Apply a layer whose groups each see their own run of the inputs.

    `weights` is (groups, blocks, inputs a group, LANES) int8, the inputs even in number. `scales`,
    `bias` and the result hold groups * blocks * LANES values. A product with one vector is bound
    by memory, hence the bytes.
    """
    groups, blocks, count, _ = weights.shape
    out = np.empty(groups * blocks * LANES, np.float32)
    floor = 0.0 if rectify else -np.inf
    zero = splat(0.0, LANES)
    for block in range(groups * blocks):
        first, start = block // blocks * count, block * count * LANES
        even = odd = zero
        for k in range(0, count, 2):
            even += splat(at(inputs, first + k), LANES) * load(weights, start + k * LANES, LANES)
            odd += splat(at(inputs, first + k + 1), LANES) * load(
                weights, start + (k + 1) * LANES, LANES
            )
        sums = (even + odd) * load(scales, block * LANES, LANES) + load(bias, block * LANES, LANES)
        store(out, block * LANES, maximum(sums, floor))
    return out
