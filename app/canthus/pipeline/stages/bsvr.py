"""RTSM's bilateral support vector regression (its section 3, steps 3 and 4)."""

from dataclasses import dataclass

import numpy as np

from canthus.arrays import Floats, Ints, Points
from canthus.kernels.regression import Direction, complete, predict
from canthus.pipeline.packing import require, require_array, require_indices, stored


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

    @property
    def direction(self) -> Direction:
        return self.sources, self.targets, self.reference, self.weights, self.bias

    def predict(self, shape: Points) -> None:
        """Put the targets, in place, where the sources say that they belong."""
        predict(shape, self.direction)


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
        complete(shape, self.forward.direction, self.backward.direction)
