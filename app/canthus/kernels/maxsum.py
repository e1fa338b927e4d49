"""Exact max-sum on a forest of parts joined by springs (thesis 3.5; RTSM 2 and 3).

`scores` is (more than parts, h, w): rows are read in whole vectors, so a spare map must follow.
`parents[i]` is below i, or -1 for a root, and each tree's parts are consecutive. `regions[i]` is
where part i may lie and `reach[i]` what it may lie from its parent, each as x0, y0, x1, y1 with
the ends left out. `springs[i]` weighs dx, dy, dx^2 and dy^2 (thesis 3.10), counted from the
middle of the reach.
"""

from typing import Any

import numpy as np

from canthus.arrays import Floats, Ints, Points
from canthus.kernels.compiler import inlined, kernel
from canthus.kernels.simd import LANES, at, first_lanes, load, maximum, splat, store

# Finite, so that sums and products of it never give NaN.
NEVER = -1e20
# A spring along one axis: where it rests, and its linear and quadratic weights.
Tether = tuple[Any, Any, Any]


@inlined
def _region(regions: Ints, part: int, scores: Floats) -> tuple[int, int, int, int]:
    right, bottom = min(regions[part, 2], scores.shape[2]), min(regions[part, 3], scores.shape[1])
    return regions[part, 0], regions[part, 1], right, bottom


@inlined
def _tether(reach: Ints, springs: Floats, part: int, axis: int, parent_at: int) -> Tether:
    rest = parent_at + (reach[part, axis] + reach[part, axis + 2] - 1) / 2
    return rest, np.float64(springs[part, axis]), np.float64(springs[part, axis + 2])


@inlined
def _pull(tether: Tether, place: int) -> float:
    rest, linear, quadratic = tether
    pull: float = (linear + quadratic * (place - rest)) * (place - rest)
    return pull


@kernel
def pass_messages(
    scores: Floats, parents: Ints, regions: Ints, reach: Ints, springs: Floats
) -> None:
    """Add to each part's scores, in place, the best that its subtree can do from each place."""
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
        for y in range(y0, y1):
            for x in range(0, x1 - x0 + dx1 - dx0 + LANES - 1, LANES):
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


@inlined
def _choices(
    beliefs: Floats,
    parents: Ints,
    regions: Ints,
    reach: Ints,
    springs: Floats,
    places: Ints,
    part: int,
) -> tuple[tuple[int, int, int, int], Tether, Tether]:
    """Where a part may lie, given its parent's place, and what holds it there along x and y."""
    x0, y0, x1, y1 = _region(regions, part, beliefs)
    along_x = along_y = (0.0, 0.0, 0.0)
    if parents[part] >= 0:
        x, y = places[parents[part], 0], places[parents[part], 1]
        x0, y0 = max(x0, x + reach[part, 0]), max(y0, y + reach[part, 1])
        x1, y1 = min(x1, x + reach[part, 2]), min(y1, y + reach[part, 3])
        along_x, along_y = _tether(reach, springs, part, 0, x), _tether(reach, springs, part, 1, y)
    return (x0, y0, x1, y1), along_x, along_y


@kernel
def _descend(
    beliefs: Floats,
    parents: Ints,
    regions: Ints,
    reach: Ints,
    springs: Floats,
    places: Ints,
    first: int,
) -> None:
    """Place the parts from `first` to the end of its tree, each at its best given its parent."""
    _, height, width = beliefs.shape
    for part in range(first, len(parents)):
        if part > first and parents[part] < 0:
            break
        allowed, along_x, along_y = _choices(
            beliefs, parents, regions, reach, springs, places, part
        )
        best, best_x, best_y = -np.inf, regions[part, 0], regions[part, 1]
        for y in range(allowed[1], allowed[3]):
            row, pull = (part * height + y) * width, _pull(along_y, y)
            for x in range(allowed[0], allowed[2]):
                value = at(beliefs, row + x) + pull + _pull(along_x, x)
                if value > best:
                    best, best_x, best_y = value, x, y
        places[part, 0], places[part, 1] = best_x, best_y


@kernel
def best_places(
    beliefs: Floats, parents: Ints, regions: Ints, reach: Ints, springs: Floats
) -> tuple[Floats, Ints]:
    """After `pass_messages`: each tree's best score, and (parts, 2) x and y that reach it."""
    roots = np.flatnonzero(parents < 0)
    totals, places = np.empty(len(roots)), np.empty((len(parents), 2), np.int64)
    for tree, root in enumerate(roots):
        _descend(beliefs, parents, regions, reach, springs, places, int(root))
        totals[tree] = beliefs[root, places[root, 1], places[root, 0]]
    return totals, places


@kernel
def soften(
    beliefs: Floats,
    parents: Ints,
    regions: Ints,
    reach: Ints,
    springs: Floats,
    places: Ints,
    sharpness: float,
) -> tuple[Points, Floats]:
    """Return each part's soft-argmax within two steps of its place, and (parts, 2) cues.

    The cues are the peak's height and the spread about the soft-argmax.
    """
    points, cues = np.empty(len(parents), np.complex128), np.empty((len(parents), 2), np.float32)
    for part, (peak_x, peak_y) in enumerate(places):
        allowed, along_x, along_y = _choices(
            beliefs, parents, regions, reach, springs, places, part
        )
        x0, y0, x1, y1 = allowed
        peak = beliefs[part, peak_y, peak_x] + _pull(along_x, peak_x) + _pull(along_y, peak_y)
        mass, shift, square = 1e-9, 0j, 0.0
        for y in range(max(y0, peak_y - 2), min(y1, peak_y + 3)):
            for x in range(max(x0, peak_x - 2), min(x1, peak_x + 3)):
                value = beliefs[part, y, x] + _pull(along_x, x) + _pull(along_y, y)
                weight = np.exp(np.float32(min(value - peak, 0) * sharpness))
                mass += weight
                shift += weight * complex(x - peak_x, y - peak_y)
                square += weight * ((x - peak_x) ** 2 + (y - peak_y) ** 2)
        shift /= mass
        points[part] = complex(peak_x, peak_y) + shift
        cues[part, 0] = min(max(peak * sharpness, -1e3), 1e3)
        cues[part, 1] = square / mass - shift.real**2 - shift.imag**2
    return points, cues


@kernel
def peaks(
    beliefs: Floats,
    parents: Ints,
    regions: Ints,
    reach: Ints,
    springs: Floats,
    biases: Floats,
    threshold: float,
) -> tuple[Floats, Ints, Ints]:
    """After `pass_messages`: the local maxima over `threshold` of the best tree's score.

    Returns their scores, trees and (n, parts, 2) places, which are 0 for the other trees' parts.
    """
    _, height, width = beliefs.shape
    roots = np.flatnonzero(parents < 0)
    best = np.full((height + 2, width + 2), NEVER, np.float32)
    for tree, root in enumerate(roots):
        x0, y0, x1, y1 = _region(regions, int(root), beliefs)
        bias = np.float32(biases[tree])
        for y in range(y0, y1):
            row, scores = best[y + 1, x0 + 1 :], beliefs[root, y, x0:x1]
            for x in range(len(scores)):
                row[x] = max(row[x], scores[x] + bias)
    found = []
    pitch = width + 2
    for place in range(pitch + 1, best.size - pitch - 1):
        value = at(best, place)
        if value > threshold:
            before = after = np.float32(NEVER)
            for step in (1, pitch - 1, pitch, pitch + 1):
                before, after = (
                    max(before, at(best, place - step)),
                    max(after, at(best, place + step)),
                )
            if value > before and value >= after:
                found.append(place)
    totals, trees = np.full(len(found), NEVER), np.zeros(len(found), np.int64)
    places = np.zeros((len(found), len(parents), 2), np.int64)
    for index, place in enumerate(found):
        x, y = place % pitch - 1, place // pitch - 1
        for tree, root in enumerate(roots):
            x0, y0, x1, y1 = _region(regions, int(root), beliefs)
            if x0 <= x < x1 and y0 <= y < y1 and beliefs[root, y, x] + biases[tree] > totals[index]:
                totals[index], trees[index] = beliefs[root, y, x] + biases[tree], tree
        root = roots[trees[index]]
        places[index, root, 0], places[index, root, 1] = x, y
        if root + 1 < len(parents) and parents[root + 1] >= 0:
            _descend(beliefs, parents, regions, reach, springs, places[index], root + 1)
    return totals, trees, places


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
