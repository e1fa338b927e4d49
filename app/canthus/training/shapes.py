"""Statistics of labelled shapes."""

from collections.abc import Sequence

import numpy as np

from canthus.arrays import Bools, Floats, Ints, Points
from canthus.errors import InvalidInputError
from canthus.kernels.geometry import align
from canthus.pipeline.mipmap import Window
from canthus.training.recipe import Point

# In windows. Past this, a shape and its mirror image do not belong in the same window.
MOST_OFF_CENTRE = 0.04


def as_points(xy: Floats) -> Points:
    """From (..., 2) x and y."""
    points: Points = xy[..., 0] + 1j * xy[..., 1]
    return points


def as_xy(points: Points) -> Floats:
    return np.stack((points.real, points.imag), axis=-1)


def indices_of(points: Sequence[Point], landmarks: Sequence[str]) -> Ints:
    """Resolve a recipe's points, given by name or position."""
    for point in points:
        if point not in (landmarks if isinstance(point, str) else range(len(landmarks))):
            raise InvalidInputError(
                f"The recipe names the point {point!r}, which is not among the data's "
                f"{len(landmarks)} points."
            )
    return np.array([landmarks.index(p) if isinstance(p, str) else p for p in points], np.int64)


def ruler_weights(start: Sequence[Point], end: Sequence[Point], landmarks: Sequence[str]) -> Points:
    """Return the weights on the points whose sum runs from one set's mean to the other's."""
    weights = np.zeros(len(landmarks), complex)
    for points, sign in ((start, -1), (end, 1)):
        np.add.at(weights, indices_of(points, landmarks), sign / len(points))
    if not weights.any():
        raise InvalidInputError("The ruler's two ends are the same.")
    return weights


def fit_window(points: Points, labelled: Bools, reference: Points) -> Window:
    """Return the window in which the labelled points resemble the reference."""
    return Window(*align(points[labelled], reference[labelled]))


def into(window: Window, points: Points) -> Points:
    """From the image's pixels to a window's units."""
    return (points - window.centre) / window.axis


def procrustes_mean(shapes: Points, labelled: Bools) -> Points:
    """Return the mean of (n, points) shapes: centred, of unit spread, at their mean roll."""
    shapes, labelled = shapes[:2000], labelled[:2000]
    seen = np.maximum(labelled.sum(axis=0), 1)
    fullest = int(labelled.sum(axis=1).argmax())
    mean: Points = shapes[fullest]
    known = labelled[fullest]
    for _ in range(5):
        total, turns = np.zeros_like(mean), 0j
        for shape, mask in zip(shapes, labelled, strict=True):
            if (mask & known).any():
                window = fit_window(shape, mask & known, mean)
                total += into(window, shape) * mask
                turns += window.axis / abs(window.axis)
        mean, known = total / seen * np.exp(1j * np.angle(turns)), labelled.any(axis=0)
        mean = (mean - mean.mean()) / (mean.std() or 1)
    return mean


def mirrored(points: Points, twins: Ints) -> Points:
    """Reflect (..., points) in the y axis, each point taking its twin's role."""
    return -points[..., twins].conj()


def off_centre(reference: Points, twins: Ints) -> float:
    """Return how far a shape lies from being symmetric about its window's upright axis."""
    return float(np.abs(reference - mirrored(reference, twins)).mean() / 2)


def upright_window(points: Points, roll: complex, forehead: float = 0) -> Window:
    """Return the window, at this roll, around the points and the forehead above them."""
    level = points / roll
    top, bottom = level.imag.min(), level.imag.max()
    top -= forehead * (bottom - top)
    centre = complex(level.real.min() + level.real.max(), top + bottom) / 2
    return Window(centre * roll, max(np.ptp(level.real), bottom - top, 1e-3) * roll)


def spanning_tree(places: Points) -> tuple[Ints, Ints]:
    """Join (n, parts) places along their steadiest displacements.

    Returns an order of the parts, the most central first, and each one's parent in that order.
    """
    centred = places - places.mean(axis=0)
    covariance = (centred.conj().T @ centred).real
    variance = covariance.diagonal()[:, None] + covariance.diagonal() - 2 * covariance
    order, parents = [int(variance.sum(axis=1).argmin())], [-1]
    while len(order) < len(variance):
        costs = variance[order]
        costs[:, order] = np.inf
        parent, part = np.unravel_index(costs.argmin(), costs.shape)
        order.append(int(part))
        parents.append(int(parent))
    return np.array(order), np.array(parents)
