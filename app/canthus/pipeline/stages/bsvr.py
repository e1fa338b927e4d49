"""RTSM's bilateral support vector regression (its section 3, steps 3 and 4)."""

from dataclasses import dataclass

import numpy as np

from canthus.arrays import Floats, Ints, Points
from canthus.kernels.geometry import align
from canthus.pipeline.packing import require, require_array, require_indices, stored

_MOST_ROUNDS = 4
# In lengths of the window.
_SETTLED = 0.005
# How far the forward direction trusts a relocated part over where it was seen. With full trust the
# two directions feed on each other's guesses, and drift away from the image.
_FEEDBACK = 0.2


@stored("shape_regression")
@dataclass(frozen=True, eq=False)
class ShapeRegression:
    """Equation 8 with the linear kernel, whose support vectors add up to one matrix."""

    sources: Ints
    targets: Ints
    reference: Points
    """The sources' mean shape. Aligning to it blinds the regression to place, size and roll."""
    weights: Floats
    """(2 * targets, 2 * sources), x and y interleaved."""
    bias: Floats

    def __post_init__(self) -> None:
        require(len(self.sources) >= 2, "a shape regression needs two points")
        require_array(self.reference, np.complex128, (len(self.sources),), "a reference shape")
        rows = 2 * len(self.targets)
        require_array(self.weights, np.float64, (rows, 2 * len(self.sources)), "BSVR's weights")
        require_array(self.bias, np.float64, (rows,), "BSVR's bias")

    def predict(self, shape: Points) -> Points:
        """Return where the targets belong, given the sources in `shape`."""
        known = shape[self.sources]
        origin, axis = align(known, self.reference)
        aligned = ((known - origin) / axis).view(np.float64)
        predicted: Points = (self.weights @ aligned + self.bias).view(np.complex128) * axis + origin
        return predicted


@stored("bsvr")
@dataclass(frozen=True, eq=False)
class Bsvr:
    forward: ShapeRegression
    """From the parts' points to all the others."""
    backward: ShapeRegression
    """From the points that proved reliable in training to all the others."""

    def check(self, points: int) -> None:
        """Raise DamagedModelError unless it fits shapes of this many points."""
        for regression in (self.forward, self.backward):
            require(isinstance(regression, ShapeRegression), "BSVR lacks a direction")
            require_indices(regression.sources, points, "BSVR's sources")
            require_indices(regression.targets, points, "BSVR's targets")

    def complete(self, shape: Points) -> None:
        """Fill in and correct `shape` in place, both ways in turn until it settles."""
        parts = self.forward.sources
        seen = trusted = shape[parts]
        for _ in range(_MOST_ROUNDS):
            shape[parts] = trusted
            shape[self.forward.targets] = self.forward.predict(shape)
            shape[parts] = seen
            shape[self.backward.targets] = self.backward.predict(shape)
            before, trusted = trusted, seen + _FEEDBACK * (shape[parts] - seen)
            if np.abs(trusted - before).max() < _SETTLED:
                break
