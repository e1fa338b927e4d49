"""Small geometry that runs too often to pay for numpy's calls."""

import numpy as np

from canthus.arrays import Bools, Floats, Ints, Points
from canthus.kernels.compiler import kernel


@kernel
def align(points: Points, reference: Points) -> tuple[complex, complex]:
    """Return `origin` and `axis` such that origin + axis * reference resembles the points.

    The angle is that of least squares. The scale matches the spreads instead, which unlike least
    squares does not collapse when a head turns to profile.
    """
    centre, reference_centre = points.mean(), reference.mean()
    turn, spread, reference_spread = 0j, 0.0, 0.0
    for index in range(len(points)):
        point, wanted = points[index] - centre, reference[index] - reference_centre
        turn += point * np.conj(wanted)
        spread += point.real**2 + point.imag**2
        reference_spread += wanted.real**2 + wanted.imag**2
    direction = turn / abs(turn) if abs(turn) > 0 else 1 + 0j
    axis = direction * (max(np.sqrt(spread / reference_spread), 1e-3) if reference_spread else 1.0)
    return centre - axis * reference_centre, axis


@kernel
def realign(
    centre: complex, axis: complex, shape: Points, reference: Points
) -> tuple[complex, complex, Points]:
    """Express the same points, centre + axis * shape, in the frame that aligns them."""
    shift, turn = align(shape, reference)
    return centre + axis * shift, axis * turn, (shape - shift) * (1 / turn)


@kernel
def bounds(points: Points, limit: float) -> tuple[complex, complex]:
    """Return the top-left and bottom-right corners around the points, within +-`limit`."""
    left = top = limit
    right = bottom = -limit
    for point in points:
        x = min(point.real, limit) if point.real > -limit else -limit
        y = min(point.imag, limit) if point.imag > -limit else -limit
        left, top, right, bottom = min(left, x), min(top, y), max(right, x), max(bottom, y)
    return complex(left, top), complex(right, bottom)


@kernel
def suppress(centres: Points, sizes: Floats, scores: Floats, overlap: float, cover: float) -> Ints:
    """Return the squares, best first, that no better kept square overlaps too much.

    Too much is over `overlap` of their union, or over `cover` of the smaller one. A square never
    suppresses one over thrice its size: that is a near face, with a far one behind its corner.
    """
    kept, count = np.empty(len(scores), np.int64), 0
    # Sorted by x, a square meets only its neighbours, so a crowd costs little more for each face.
    by_x = np.argsort(centres.real)
    xs = centres.real[by_x]
    alive = np.ones(len(scores), np.bool_)
    for index in np.argsort(-scores, kind="mergesort"):
        if not alive[index]:
            continue
        kept[count] = index
        count += 1
        centre, size = centres[index], sizes[index]
        ends = (
            np.searchsorted(xs, centre.real - 2 * size),
            np.searchsorted(xs, centre.real + 2 * size),
        )
        for other in by_x[ends[0] : ends[1]]:
            gap, span = centres[other] - centre, (size + sizes[other]) / 2
            smaller = min(size, sizes[other])
            width, height = min(span - abs(gap.real), smaller), min(span - abs(gap.imag), smaller)
            shared = max(width, 0) * max(height, 0)
            union = size**2 + sizes[other] ** 2 - shared
            too_much = shared > overlap * union or shared > cover * smaller**2
            if too_much and sizes[other] <= 3 * size:
                alive[other] = False
    return kept[:count]


@kernel
def follow(
    parts: Points, cues: Floats, origin: complex, step: float, placed: Ints, mean_shape: Points
) -> tuple[Points, Floats]:
    """Return the whole shape, and its cues, from the parts at origin + step * parts.

    Part i places point placed[i], if that is not -1. The other points follow in the mean shape,
    and take the parts' mean cues.
    """
    own = np.flatnonzero(placed >= 0)
    points, found = np.empty(len(own), np.complex128), np.empty(len(own), np.complex128)
    for index, part in enumerate(own):
        points[index], found[index] = mean_shape[placed[part]], origin + step * parts[part]
    shift, turn = align(found, points)
    shape, point_cues = shift + turn * mean_shape, np.empty((len(mean_shape), 2), np.float32)
    for cue in range(2):
        point_cues[:, cue] = cues[:, cue].mean()
        for index, part in enumerate(own):
            shape[placed[part]], point_cues[placed[part], cue] = found[index], cues[part, cue]
    return shape, point_cues


@kernel
def correct(centres: Points, axes: Points, outputs: Floats) -> tuple[Points, Points, Floats]:
    """Apply (n, 5+) score, move in x and y, log size and roll to windows, within sane limits."""
    moved, turned, scores = np.empty_like(centres), np.empty_like(axes), np.empty(len(axes))
    change = np.empty(4)
    for index, axis in enumerate(axes):
        for term in range(4):
            value = outputs[index, term + 1]
            change[term] = min(value, 1.0) if value > -1 else -1.0
        moved[index] = centres[index] + axis * complex(change[0], change[1])
        turned[index] = axis * np.exp(complex(change[2], change[3]))
        scores[index] = outputs[index, 0]
    return moved, turned, scores


@kernel
def project(
    centre: complex, axis: complex, shape: Points, width: int, height: int
) -> tuple[Floats, Bools]:
    """Return a window's shape as (points, 2) pixels, and which of them lie inside the image."""
    points, inside = np.empty((len(shape), 2)), np.empty(len(shape), np.bool_)
    for index in range(len(shape)):
        point = centre + axis * shape[index]
        points[index, 0], points[index, 1] = point.real, point.imag
        inside[index] = -0.5 <= point.real <= width - 0.5 and -0.5 <= point.imag <= height - 0.5
    return points, inside
