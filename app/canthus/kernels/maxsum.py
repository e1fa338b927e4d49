"""Exact max-sum on a forest of parts joined by springs (thesis 3.5; RTSM 2 and 3).

`scores` is (more than parts, h, w): rows are read in whole vectors, so a spare map must follow.
`parents[i]` is below i, or -1 for a root, and each tree's parts are consecutive. `regions[i]` is
where part i may lie and `reach[i]` what it may lie from its parent, each as x0, y0, x1, y1 with
the ends left out. `springs[i]` weighs dx, dy, dx^2 and dy^2 (thesis 3.10), counted from the
middle of the reach.
"""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from canthus.arrays import Floats, Ints, Points
from canthus.kernels.compiler import brief_kernel, helper, kernel, small
from canthus.kernels.simd import LANES, at, exceeding, first_lanes, load, maximum, splat, store

# Finite, so that sums and products of it never give NaN.
NEVER = -1e20
# A spring along one axis: where it rests, and its linear and quadratic weights.
Tether = tuple[Any, Any, Any]
# parents, regions, reach and springs.
Forest = tuple[Ints, Ints, Ints, Floats]


@small
def _region(regions: Ints, part: int, scores: Floats) -> tuple[int, int, int, int]:
    right, bottom = min(regions[part, 2], scores.shape[2]), min(regions[part, 3], scores.shape[1])
    return regions[part, 0], regions[part, 1], right, bottom


@small
def _tether(reach: Ints, springs: Floats, part: int, axis: int, parent_at: int) -> Tether:
    rest = parent_at + (reach[part, axis] + reach[part, axis + 2] - 1) / 2
    return rest, np.float64(springs[part, axis]), np.float64(springs[part, axis + 2])


@small
def _pull(tether: Tether, place: int) -> float:
    rest, linear, quadratic = tether
    pull: float = (linear + quadratic * (place - rest)) * (place - rest)
    return pull


@kernel
def pass_messages(scores: Floats, forest: Forest) -> None:
    """Add to each part's scores, in place, the best that its subtree can do from each place."""
    parents, regions, reach, springs = forest
    _, height, width = scores.shape
    widest = 1
    for x0, y0, x1, y1 in reach:
        widest = max(widest, x1 - x0, y1 - y0)
    pitch = width + widest + 2 * LANES
    partial, costs = np.empty((height, pitch), np.float32), np.empty((2, widest), np.float32)
    never = splat(NEVER, LANES)
    for part in range(len(parents) - 1, -1, -1):
        parent = parents[part]
        if parent < 0:
            continue
        left, top, right, bottom = _region(regions, part, scores)
        x0, y0, x1, y1 = _region(regions, parent, scores)
        dx0, dy0, dx1, dy1 = reach[part]
        for axis in range(2):
            tether = _tether(reach, springs, part, axis, 0)
            for offset in range(reach[part, axis], reach[part, axis + 2]):
                costs[axis, offset - reach[part, axis]] = _pull(tether, offset)
        # The springs are separable: first the best row, for each column that the parent can reach.
        first = x0 + dx0
        start, end = max(left, first), min(right, x1 + dx1 - 1)
        needed = x1 - x0 + dx1 - dx0 + LANES - 1
        for y in range(y0, y1):
            for x in range(0, min(start - first, needed), LANES):
                store(partial, y * pitch + x, never)
            for x in range(max(end - first, 0), needed, LANES):
                store(partial, y * pitch + x, never)
            for x in range(start, end, LANES):
                best = never
                for row in range(max(top, y + dy0), min(bottom, y + dy1)):
                    below = load(scores, (part * height + row) * width + x, LANES)
                    best = maximum(below + at(costs, widest + row - y - dy0), best)
                store(partial, y * pitch + x - first, first_lanes(best, end - x, NEVER))
        for x in range(x0, x1, LANES):
            for y in range(y0, y1):
                best = never
                for offset in range(dx1 - dx0):
                    column = load(partial, y * pitch + x - x0 + offset, LANES)
                    best = maximum(column + at(costs, offset), best)
                place = (parent * height + y) * width + x
                store(scores, place, load(scores, place, LANES) + first_lanes(best, x1 - x, 0))


@small
def _choices(
    beliefs: Floats, forest: Forest, places: Ints, part: int
) -> tuple[tuple[int, int, int, int], Tether, Tether]:
    """Where a part may lie, given its parent's place, and what holds it there along x and y."""
    parents, regions, reach, springs = forest
    x0, y0, x1, y1 = _region(regions, part, beliefs)
    along_x = along_y = (0.0, 0.0, 0.0)
    if parents[part] >= 0:
        x, y = places[parents[part], 0], places[parents[part], 1]
        x0, y0 = max(x0, x + reach[part, 0]), max(y0, y + reach[part, 1])
        x1, y1 = min(x1, x + reach[part, 2]), min(y1, y + reach[part, 3])
        along_x, along_y = _tether(reach, springs, part, 0, x), _tether(reach, springs, part, 1, y)
    return (x0, y0, x1, y1), along_x, along_y


@helper
def _starts(parents: Ints) -> Ints:
    """Return each tree's first part, and then the number of parts."""
    starts, count = np.empty(len(parents) + 1, np.int64), 0
    for part, parent in enumerate(parents):
        starts[count] = part
        count += parent < 0
    starts[count] = len(parents)
    return starts[: count + 1]


@helper
def _descend(beliefs: Floats, forest: Forest, places: Ints, first: int, end: int) -> None:
    """Place the parts from `first` up to `end`, each at its best given its parent."""
    _, height, width = beliefs.shape
    for part in range(first, end):
        allowed, along_x, along_y = _choices(beliefs, forest, places, part)
        best, best_x, best_y = -np.inf, forest[1][part, 0], forest[1][part, 1]
        for y in range(allowed[1], allowed[3]):
            row, pull = (part * height + y) * width, _pull(along_y, y)
            for x in range(allowed[0], allowed[2]):
                value = at(beliefs, row + x) + pull + _pull(along_x, x)
                if value > best:
                    best, best_x, best_y = value, x, y
        places[part, 0], places[part, 1] = best_x, best_y


@kernel
def best_places(beliefs: Floats, forest: Forest) -> tuple[Floats, Ints]:
    """After `pass_messages`: each tree's best score, and (parts, 2) x and y that reach it."""
    starts = _starts(forest[0])
    totals, places = np.empty(len(starts) - 1), np.empty((starts[-1], 2), np.int64)
    _descend(beliefs, forest, places, starts[0], starts[-1])
    for tree, root in enumerate(starts[:-1]):
        totals[tree] = beliefs[root, places[root, 1], places[root, 0]]
    return totals, places


@brief_kernel
def soften(
    beliefs: Floats, forest: Forest, places: Ints, first: int, end: int, sharpness: float
) -> tuple[Points, Floats]:
    """Return the soft-argmax within two steps of each place from `first` up to `end`, and cues.

    Those are (parts, 2): the peak's height and the spread about the soft-argmax.
    """
    points, cues = np.empty(end - first, np.complex128), np.empty((end - first, 2), np.float32)
    for part in range(first, end):
        peak_x, peak_y = places[part, 0], places[part, 1]
        (x0, y0, x1, y1), along_x, along_y = _choices(beliefs, forest, places, part)
        peak = beliefs[part, peak_y, peak_x] + _pull(along_x, peak_x) + _pull(along_y, peak_y)
        mass, shift, square = 1e-9, 0j, 0.0
        for y in range(max(y0, peak_y - 2), min(y1, peak_y + 3)):
            for x in range(max(x0, peak_x - 2), min(x1, peak_x + 3)):
                value = beliefs[part, y, x] + _pull(along_x, x) + _pull(along_y, y)
                weight = np.exp(np.float32(min(value - peak, 0) * sharpness))
                mass += weight
                shift += weight * complex(x - peak_x, y - peak_y)
                square += weight * ((x - peak_x) ** 2 + (y - peak_y) ** 2)
        shift *= 1 / mass
        points[part - first] = complex(peak_x, peak_y) + shift
        cues[part - first, 0] = min(max(peak * sharpness, -1e3), 1e3)
        cues[part - first, 1] = square / mass - shift.real**2 - shift.imag**2
    return points, cues


@kernel
def best_tree(
    scores: Floats, forest: Forest, biases: Floats, sharpness: float
) -> tuple[int, Points, Floats]:
    """Return the tree that scores best, with its `soften`ed places and their cues."""
    pass_messages(scores, forest)
    starts = _starts(forest[0])
    best, best_total, places = 0, -np.inf, np.empty((starts[-1], 2), np.int64)
    for tree, root in enumerate(starts[:-1]):
        _descend(scores, forest, places, root, root + 1)
        total = scores[root, places[root, 1], places[root, 0]] + biases[tree]
        if total > best_total:
            best, best_total = tree, total
    _descend(scores, forest, places, starts[best] + 1, starts[best + 1])
    points, cues = soften(scores, forest, places, starts[best], starts[best + 1], sharpness)
    return best, points, cues


@kernel
def summits(
    beliefs: Floats, forest: Forest, biases: Floats, threshold: float
) -> tuple[Floats, Ints]:
    """After `pass_messages`: the local maxima over `threshold` of the best tree's score.

    Returns their scores, and (n, 3) trees and their roots' x and y.
    """
    _, height, width = beliefs.shape
    starts, regions, pitch = _starts(forest[0]), forest[1], width + 1
    best = np.empty((height + 2) * pitch + 2 * LANES + 2, np.float32)
    for place in range(len(best)):
        best[place] = NEVER
    for tree, root in enumerate(starts[:-1]):
        x0, y0, x1, y1 = _region(regions, root, beliefs)
        for x in range(x0, x1, LANES):
            for y in range(y0, y1):
                own = load(beliefs, (root * height + y) * width + x, LANES) + biases[tree]
                place = (y + 1) * pitch + x + 1
                own = first_lanes(own, x1 - x, NEVER)
                store(best, place, maximum(own, load(best, place, LANES)))
    most = (height + 1) // 2 * (pitch // 2)
    totals, roots, count = np.empty(most), np.empty((most, 3), np.int64), 0
    for first in range(pitch + 1, (height + 1) * pitch, LANES):
        before, after = splat(max(threshold, NEVER / 2), LANES), splat(NEVER, LANES)
        for step in (1, pitch - 1, pitch, pitch + 1):
            before = maximum(load(best, first - step, LANES), before)
            after = maximum(load(best, first + step, LANES), after)
        values = load(best, first, LANES)
        lanes = exceeding(values, before) & ~exceeding(after, values)
        while lanes:
            place = first + trailing_zeros(lanes) - pitch - 1
            lanes &= lanes - 1
            x, y = place % pitch, place // pitch
            totals[count], roots[count, 0], roots[count, 1], roots[count, 2] = -np.inf, 0, x, y
            for tree, root in enumerate(starts[:-1]):
                x0, y0, x1, y1 = _region(regions, root, beliefs)
                total = beliefs[root, y, x] + biases[tree]
                if x0 <= x < x1 and y0 <= y < y1 and total > totals[count]:
                    totals[count], roots[count, 0] = total, tree
            count += 1
    return totals[:count], roots[:count]


@kernel
def placements(beliefs: Floats, forest: Forest, roots: Ints) -> tuple[Ints, Ints]:
    """Return the trees and (n, parts, 2) places of `summits`. Other trees' parts lie at 0."""
    starts = _starts(forest[0])
    trees, places = np.empty(len(roots), np.int64), np.zeros((len(roots), starts[-1], 2), np.int64)
    for index, (tree, x, y) in enumerate(roots):
        trees[index], places[index, starts[tree], 0], places[index, starts[tree], 1] = tree, x, y
        _descend(beliefs, forest, places[index], starts[tree] + 1, starts[tree + 1])
    return trees, places


@kernel
def stretches(parents: Ints, reach: Ints, places: Ints) -> Floats:
    """Return the (parts, 4) features that the springs weigh; a root's are zero."""
    features = np.zeros((len(parents), 4), np.float32)
    for part, parent in enumerate(parents):
        for axis in range(2 if parent >= 0 else 0):
            stretch = (
                places[part, axis] - _tether(reach, features, part, axis, places[parent, axis])[0]
            )
            features[part, axis], features[part, axis + 2] = stretch, stretch * stretch
    return features
