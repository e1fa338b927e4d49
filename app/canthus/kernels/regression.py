"""Moving a shape by regression: BSVR (RTSM's section 3), and a step of the refinement cascade."""

import numpy as np

from canthus.arrays import Floats, Ints, Points
from canthus.kernels.compiler import brief_kernel, kernel
from canthus.kernels.geometry import align, bounds
from canthus.kernels.gradients import describe
from canthus.kernels.linear import Network, propagate
from canthus.kernels.simd import LANES, at
from canthus.kernels.warp import Levels, cut

_MOST_ROUNDS = 4
# In lengths of the window.
_SETTLED = 0.005
# How far the forward direction trusts a relocated part over where it was seen. With full trust the
# two directions feed on each other's guesses, and drift away from the image.
_FEEDBACK = 0.2
# However wild a shape is, a frame spans no more than this many windows from the centre.
_FARTHEST = 1.5
# The shape enters a refinement's layers at this many times its size, like the features.
SHAPE_GAIN = 16

Direction = tuple[Ints, Ints, Points, Floats, Floats]
"""A `ShapeRegression`'s sources, targets, reference, weights and bias."""


@brief_kernel
def product(matrix: Floats, vector: Floats) -> Floats:
    """matrix @ vector. numba's own would load BLAS at every start."""
    rows, columns = matrix.shape
    out = np.empty(rows)
    for row in range(rows):
        total = 0.0
        for column in range(columns):
            total += at(matrix, row * columns + column) * at(vector, column)
        out[row] = total
    return out


@brief_kernel
def predict(shape: Points, direction: Direction) -> None:
    """Put the targets where the sources say that they belong."""
    sources, targets, reference, weights, bias = direction
    known = np.empty(len(sources), np.complex128)
    for index, source in enumerate(sources):
        known[index] = shape[source]
    origin, axis = align(known, reference)
    aligned, inverse = np.empty(2 * len(known)), 1 / axis
    for index in range(len(known)):
        point = (known[index] - origin) * inverse
        aligned[2 * index], aligned[2 * index + 1] = point.real, point.imag
    xy = product(weights, aligned)
    for index, target in enumerate(targets):
        x, y = xy[2 * index] + bias[2 * index], xy[2 * index + 1] + bias[2 * index + 1]
        shape[target] = origin + axis * complex(x, y)


@brief_kernel
def complete(shape: Points, forward: Direction, backward: Direction) -> None:
    """Fill in and correct `shape` in place, both ways in turn until it settles."""
    parts, seen, trusted = forward[0], shape.copy(), shape.copy()
    for _ in range(_MOST_ROUNDS):
        for part in parts:
            shape[part] = trusted[part]
        predict(shape, forward)
        for part in parts:
            shape[part] = seen[part]
        predict(shape, backward)
        change = 0.0
        for part in parts:
            before, trusted[part] = (
                trusted[part],
                seen[part] + _FEEDBACK * (shape[part] - seen[part]),
            )
            change = max(change, abs(trusted[part] - before))
        if change < _SETTLED:
            break


@kernel
def describe_shape(
    levels: Levels,
    window: tuple[complex, complex],
    shape: Points,
    around: Ints,
    grid: tuple[float, int, int, float],
) -> Floats:
    """Return the descriptors `around` some points. `grid` is resolution, cell, side and spacing."""
    resolution, cell, side, spacing = grid
    points = np.empty(len(around), np.complex128)
    for index, point in enumerate(around):
        points[index] = shape[point]
    margin = (spacing * (side - 1) / 2 + cell + 1) * (1 + 1j)
    low, high = bounds(points, _FARTHEST)
    corner, extent = low * resolution - margin, (high - low) * resolution + 2 * margin
    height = int(extent.imag / cell + 1) * cell + 2
    width = int(max(extent.real, LANES) / cell + 1) * cell + 2
    step = window[1] / resolution
    for index in range(len(points)):
        points[index] = points[index] * resolution - corner
    frame = cut(levels, window[0] + step * corner, step, height, width)
    return describe(frame, cell, points, side, spacing)


@brief_kernel
def _joined(features: Floats, shape: Points) -> Floats:
    """Return a network's inputs: features, the shape, then zeros to a whole vector."""
    values = np.zeros(-(-(len(features) + 2 * len(shape)) // LANES) * LANES, np.float32)
    for index in range(len(features)):
        values[index] = at(features, index)
    for index, point in enumerate(shape):
        values[len(features) + 2 * index] = point.real * SHAPE_GAIN
        values[len(features) + 2 * index + 1] = point.imag * SHAPE_GAIN
    return values


@brief_kernel
def _likeness(templates: Floats, descriptors: Floats, point: int) -> float:
    each, total = templates.shape[1], np.float32(0)
    for index in range(point * each, (point + 1) * each):
        total += at(templates, index) * at(descriptors, index)
    return float(total)


@kernel
def refine(
    descriptors: Floats, shape: Points, network: Network, local: int, templates: Floats
) -> tuple[Points, Floats]:
    """Return the moved shape and its cues. The first `local` layers do not see the shape."""
    features, (weights, terms, offsets, plan) = descriptors, network
    if local:
        whole = descriptors if len(descriptors) % LANES == 0 else _joined(descriptors, shape[:0])
        features = propagate(whole, (weights, terms, offsets, plan[:local]))
    outputs = propagate(_joined(features, shape), (weights, terms, offsets, plan[local:]))
    moved, cues = np.empty_like(shape), np.empty((len(shape), 2), np.float32)
    for point in range(len(shape)):
        moved[point] = shape[point] + complex(outputs[2 * point], outputs[2 * point + 1])
        cues[point, 0] = outputs[2 * len(shape) + point]
        cues[point, 1] = _likeness(templates, descriptors, point)
    return moved, cues
