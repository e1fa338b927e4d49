"""Non-maximum suppression of square windows."""

import numpy as np

from canthus.arrays import Floats, Ints, Points
from canthus.kernels.compiler import brief_kernel, helper


@helper
def _rising(values: Floats) -> Ints:
    """A stable argsort, by merging. numba's own adds two seconds to the first start."""
    count = len(values)
    order, merged = np.empty(count, np.int64), np.empty(count, np.int64)
    for index in range(count):
        order[index] = index
    run = 1
    while run < count:
        for start in range(0, count, 2 * run):
            middle, end = min(start + run, count), min(start + 2 * run, count)
            left, right = start, middle
            for out in range(start, end):
                if left < middle and (right == end or values[order[left]] <= values[order[right]]):
                    merged[out], left = order[left], left + 1
                else:
                    merged[out], right = order[right], right + 1
        order, merged, run = merged, order, 2 * run
    return order


@brief_kernel
def suppress(
    centres: Points, axes: Points, scores: Floats, least: float, overlap: float, cover: float
) -> Ints:
    """Return the squares over `least`, best first, that no better kept one overlaps too much.

    Too much is over `overlap` of their union, or over `cover` of the smaller one. A square never
    suppresses one over thrice its size: that is a near face, with a far one behind its corner.
    """
    total = len(scores)
    xs, sizes, losses = np.empty(total), np.empty(total), np.empty(total)
    for index in range(total):
        xs[index], sizes[index] = centres[index].real, abs(axes[index])
        losses[index] = -scores[index]
    # Sorted by x, a square meets only its neighbours, so a crowd costs little more for each face.
    by_x, ranks = _rising(xs), np.empty(total, np.int64)
    for rank, index in enumerate(by_x):
        ranks[index] = rank
    kept, count = np.empty(total, np.int64), 0
    for index in _rising(losses):
        if not -losses[index] > least:
            continue
        kept[count] = index
        count += 1
        size = sizes[index]
        for direction in (-1, 1):
            rank = ranks[index] + direction
            while 0 <= rank < total and abs(xs[by_x[rank]] - xs[index]) < 2 * size:
                other = by_x[rank]
                gap, span = centres[other] - centres[index], (size + sizes[other]) / 2
                smaller = min(size, sizes[other])
                width = min(span - abs(gap.real), smaller)
                shared = max(width, 0) * max(min(span - abs(gap.imag), smaller), 0)
                union = size**2 + sizes[other] ** 2 - shared
                too_much = shared > overlap * union or shared > cover * smaller**2
                if too_much and sizes[other] <= 3 * size:
                    losses[other] = np.inf
                rank += direction
    return kept[:count]
