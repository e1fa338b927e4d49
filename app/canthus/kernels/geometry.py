"""Small geometry that runs too often to pay for numpy's calls."""

import numpy as np

from canthus.arrays import Bools, Floats, Ints, Points
from canthus.kernels.compiler import brief_kernel, small

# In windows.
_WILDEST = 100.0


@small
def _within(value: float, limit: float) -> float:
    return min(value, limit) if value > -limit else -limit


@brief_kernel
def align(points: Points, reference: Points) -> tuple[complex, complex]:
    """Return `origin` and `axis` such that origin + axis * reference resembles the points.

    The angle is that of least squares. The scale matches the spreads instead, which unlike least
    squares does not collapse when a head turns to profile.
    """
    centre = reference_centre = 0j
    for index in range(len(points)):
        centre, reference_centre = centre + points[index], reference_centre + reference[index]
    centre, reference_centre = centre / len(points), reference_centre / len(points)
    turn, spread, reference_spread = 0j, 0.0, 0.0
    for index in range(len(points)):
        point, wanted = points[index] - centre, reference[index] - reference_centre
        turn += point * np.conj(wanted)
        spread += point.real**2 + point.imag**2
        reference_spread += wanted.real**2 + wanted.imag**2
    direction = turn / abs(turn) if abs(turn) > 0 else 1 + 0j
    axis = direction * (max(np.sqrt(spread / reference_spread), 1e-3) if reference_spread else 1.0)
    return centre - axis * reference_centre, axis


@brief_kernel
def realign(
    centre: complex, axis: complex, shape: Points, reference: Points
) -> tuple[complex, complex, Points]:
    """Express the same points, centre + axis * shape, in the frame that aligns them.

    Whatever a stage has computed, the result is finite.
    """
    aligned = np.empty_like(shape)
    for index, point in enumerate(shape):
        aligned[index] = complex(_within(point.real, _WILDEST), _within(point.imag, _WILDEST))
    shift, turn = align(aligned, reference)
    if not abs(turn) < _WILDEST:
        shift, turn = 0j, 1 + 0j
    inverse = 1 / turn
    for index in range(len(shape)):
        aligned[index] = (aligned[index] - shift) * inverse
    return centre + axis * shift, axis * turn, aligned


@brief_kernel
def bounds(points: Points, limit: float) -> tuple[complex, complex]:
    """Return the top-left and bottom-right corners around the points, within +-`limit`."""
    left = top = limit
    right = bottom = -limit
    for point in points:
        x, y = _within(point.real, limit), _within(point.imag, limit)
        left, top, right, bottom = min(left, x), min(top, y), max(right, x), max(bottom, y)
    return complex(left, top), complex(right, bottom)


@brief_kernel
def follow(
    parts: Points, cues: Floats, origin: complex, step: float, placed: Ints, mean_shape: Points
) -> tuple[Points, Floats]:
    """Return the whole shape, and its cues, from the parts at origin + step * parts.

    Part i places point placed[i], if that is not -1. The other points follow in the mean shape,
    and take the parts' mean cues.
    """
    points, found = np.empty(len(parts), np.complex128), np.empty(len(parts), np.complex128)
    count, height, spread = 0, 0.0, 0.0
    for part, point in enumerate(placed):
        height, spread = height + cues[part, 0], spread + cues[part, 1]
        if point >= 0:
            points[count], found[count] = mean_shape[point], origin + step * parts[part]
            count += 1
    shift, turn = align(found[:count], points[:count])
    shape, point_cues = np.empty_like(mean_shape), np.empty((len(mean_shape), 2), np.float32)
    for point in range(len(shape)):
        shape[point] = shift + turn * mean_shape[point]
        point_cues[point, 0], point_cues[point, 1] = height / len(parts), spread / len(parts)
    for part, point in enumerate(placed):
        if point >= 0:
            shape[point] = origin + step * parts[part]
            point_cues[point, 0], point_cues[point, 1] = cues[part, 0], cues[part, 1]
    return shape, point_cues


@brief_kernel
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
