"""8-bit matrix products: part filters over planes, and the layers of small networks."""

from typing import Any

import numpy as np

from canthus.arrays import Array, Floats, Grey, Ints
from canthus.kernels.compiler import inlined, kernel, small
from canthus.kernels.maxsum import NEVER
from canthus.kernels.quads import LEVELS, dot, load_quads, splat_quad
from canthus.kernels.simd import (
    LANES,
    REGISTER_LANES,
    at,
    largest,
    load,
    maximum,
    minimum,
    splat,
    store,
    truncate,
)

# Sums that a product keeps in registers at once.
ROWS = 8
# Bytes that a layer may read past its inputs, where its weights are zero.
_SLACK = 16

Network = tuple[Ints, Floats, Ints, Ints]
"""Weights, terms, offsets and a plan, as `canthus.pipeline.layers` lays them out.

The plan has a row a layer: where its weights, terms and offsets begin, its runs of inputs, the
quads in a run, its outputs for each run, whether the runs share weights, and whether it rectifies.
Weights are (blocks, quads, LANES, 4). Terms are (blocks, 3, LANES): each output's scale, bias and
sum of weights. Offsets say where each run starts and, if they share weights, each quad within one.
"""


@inlined
def _products(a: Array, a_rows: Ints, a_taps: Ints, b: Array, b_start: int, b_taps: Any) -> Any:
    """For each of ROWS rows i: the sum over k of a[a_rows[i] + a_taps[k]] times a vector of b.

    With offset tables, neither operand of a convolution has to be unfolded.
    """
    r0, r1, r2, r3 = at(a_rows, 0), at(a_rows, 1), at(a_rows, 2), at(a_rows, 3)
    r4, r5, r6, r7 = at(a_rows, 4), at(a_rows, 5), at(a_rows, 6), at(a_rows, 7)
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = splat(0, REGISTER_LANES)
    for k in range(len(a_taps)):
        tap, vector = at(a_taps, k), load_quads(b, b_start + at(b_taps, k), REGISTER_LANES)
        s0 = dot(s0, splat_quad(a, r0 + tap, REGISTER_LANES), vector)
        s1 = dot(s1, splat_quad(a, r1 + tap, REGISTER_LANES), vector)
        s2 = dot(s2, splat_quad(a, r2 + tap, REGISTER_LANES), vector)
        s3 = dot(s3, splat_quad(a, r3 + tap, REGISTER_LANES), vector)
        s4 = dot(s4, splat_quad(a, r4 + tap, REGISTER_LANES), vector)
        s5 = dot(s5, splat_quad(a, r5 + tap, REGISTER_LANES), vector)
        s6 = dot(s6, splat_quad(a, r6 + tap, REGISTER_LANES), vector)
        s7 = dot(s7, splat_quad(a, r7 + tap, REGISTER_LANES), vector)
    return s0, s1, s2, s3, s4, s5, s6, s7


@kernel
def filter_planes(planes: Grey, filters: Ints, gain: float, regions: Ints) -> Floats:
    """Score (parts, c, side, side, 4) filters with their corner at each cell of (c, h, w, 4).

    The result has a map for each part, valid in its region's rows, and spare ones after them.
    Where a filter would leave the planes the score is NEVER. They must offer at least LANES places.
    """
    channels, height, width, _ = planes.shape
    parts, side = len(filters), filters.shape[2]
    count = channels * side * side
    rows = np.empty(-(-parts // ROWS) * ROWS, np.int64)
    for row in range(len(rows)):
        rows[row] = min(row, parts - 1) * count * 4
    own_taps, taps = np.empty(count, np.int64), np.empty(count, np.int64)
    for k in range(count):
        own_taps[k] = 4 * k
        taps[k] = 4 * ((k // (side * side) * height + k // side % side) * width + k % side)
    scores = np.empty((len(rows) + 1, height - side + 1, width), np.float32)
    pitch, scale = (height - side + 1) * width, splat(gain, REGISTER_LANES)
    places = pitch - side + 1
    for first in range(0, len(rows), ROWS):
        some = rows[first:]
        top, bottom = height, 0
        for part in range(first, min(first + ROWS, parts)):
            top, bottom = min(top, regions[part, 1]), max(bottom, regions[part, 3])
        for block in range(top * width, min(bottom * width, places), REGISTER_LANES):
            j = min(block, places - REGISTER_LANES)
            for row, sums in enumerate(_products(filters, some, own_taps, planes, 4 * j, taps)):
                store(scores, (first + row) * pitch + j, scale * sums)
    for part in range(parts):
        for y in range(height - side + 1):
            for x in range(width - side + 1, width):
                scores[part, y, x] = NEVER
    return scores


@inlined
def _quantise(values: Floats, fine: bool) -> tuple[Grey, Any, Any]:
    """Return digits, `low` and `step`: a value is about low + step * digit.

    If `fine`, each value has a second digit half of the array on, which counts 1 / 128 as much.
    """
    least = most = load(values, 0, LANES)
    for index in range(0, len(values), LANES):
        some = load(values, index, LANES)
        least, most = minimum(some, least), maximum(some, most)
    low = -largest(least * -1)
    step = max((largest(most) - low) / np.float32(LEVELS), np.float32(1e-20))
    gain, half = np.float32(1) / step, len(values) + _SLACK
    digits = np.empty(2 * half if fine else half, np.uint8)
    for index in range(0, len(values), LANES):
        scaled = minimum((load(values, index, LANES) - low) * gain, LEVELS)
        if fine:
            whole = truncate(scaled)
            store(digits, index, whole)
            store(digits, half + index, truncate(minimum((scaled - whole) * 128 + 0.5, LEVELS)))
        else:
            store(digits, index, truncate(scaled + 0.5))
    return digits, low, step


@small
def _terms(terms: Floats, place: int, low: float, step: float) -> tuple[Any, Any]:
    """What a vector of sums of digits is multiplied by, and what is then added."""
    scale = load(terms, place, REGISTER_LANES)
    sums = load(terms, place + 2 * LANES, REGISTER_LANES)
    return scale * step, load(terms, place + LANES, REGISTER_LANES) + scale * sums * low


@inlined
def _convolve(digits: Grey, low: float, step: float, network: Network, layer: int) -> Floats:
    weights, terms, offsets, plan = network
    weights_at, terms_at, rows_at, rows, quads, outputs, _, rectify = plan[layer]
    taps = offsets[rows_at + rows : rows_at + rows + quads]
    weight_taps = offsets[rows_at + rows + quads :]
    out, floor = np.empty(rows * outputs, np.float32), 0.0 if rectify else -np.inf
    for j in range(0, outputs, REGISTER_LANES):
        block, lane = j // LANES, j % LANES
        start = weights_at + 4 * (block * quads * LANES + lane)
        scale, bias = _terms(terms, terms_at + 3 * block * LANES + lane, low, step)
        for first in range(0, rows, ROWS):
            some = offsets[rows_at + first :]
            for row, sums in enumerate(_products(digits, some, taps, weights, start, weight_taps)):
                store(out, (first + row) * outputs + j, maximum(scale * sums + bias, floor))
    return out


@inlined
def _dense(digits: Grey, low: float, step: float, network: Network, layer: int) -> Floats:
    """Reading the weights is what takes the time, so the inputs' second digit is nearly free."""
    weights, terms, offsets, plan = network
    weights_at, terms_at, runs_at, runs, quads, outputs, _, rectify = plan[layer]
    out, floor = np.empty(runs * outputs, np.float32), 0.0 if rectify else -np.inf
    for j in range(0, len(out), REGISTER_LANES):
        block, lane = j // LANES, j % LANES
        start = weights_at + 4 * (block * quads * LANES + lane)
        coarse = at(offsets, runs_at + j // outputs)
        fine = coarse + len(digits) // 2
        c0 = c1 = f0 = f1 = splat(0, REGISTER_LANES)
        for k in range(0, 4 * quads, 8):
            even = load_quads(weights, start + k * LANES, REGISTER_LANES)
            odd = load_quads(weights, start + (k + 4) * LANES, REGISTER_LANES)
            c0 = dot(c0, splat_quad(digits, coarse + k, REGISTER_LANES), even)
            f0 = dot(f0, splat_quad(digits, fine + k, REGISTER_LANES), even)
            c1 = dot(c1, splat_quad(digits, coarse + k + 4, REGISTER_LANES), odd)
            f1 = dot(f1, splat_quad(digits, fine + k + 4, REGISTER_LANES), odd)
        scale, bias = _terms(terms, terms_at + 3 * block * LANES + lane, low, step)
        sums = splat(1 / 128, REGISTER_LANES) * (f0 + f1) + (c0 + c1)
        store(out, j, maximum(scale * sums + bias, floor))
    return out


@kernel
def propagate(values: Floats, network: Network) -> Floats:
    """Apply a network to flat inputs, whose number divides by LANES."""
    for layer in range(len(network[3])):
        _, _, _, _, _, _, shared, _ = network[3][layer]
        digits, low, step = _quantise(values, not shared)
        if shared:
            values = _convolve(digits, low, step, network, layer)
        else:
            values = _dense(digits, low, step, network, layer)
    return values
