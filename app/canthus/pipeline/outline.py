"""A face's box, derived from its landmarks, so that it follows one habit whoever found it."""

import math
from dataclasses import dataclass

import numpy as np

from canthus.arrays import Floats, Points
from canthus.kernels.compiler import brief_kernel
from canthus.kernels.geometry import bounds
from canthus.pipeline.faces import Box
from canthus.pipeline.mipmap import Window
from canthus.pipeline.packing import require_array, stored

BOUND_TERMS = 5


@brief_kernel
def outline_terms(shape: Points) -> Floats:
    """Return what the box is linear in: the shape's bounds, a constant and the shape itself."""
    terms = np.empty(BOUND_TERMS + 2 * len(shape))
    low, high = bounds(shape, 10.0)
    terms[0], terms[1], terms[2], terms[3], terms[4] = low.real, low.imag, high.real, high.imag, 1
    for index, point in enumerate(shape):
        terms[BOUND_TERMS + 2 * index], terms[BOUND_TERMS + 2 * index + 1] = point.real, point.imag
    return terms


@stored("outline")
@dataclass(frozen=True, eq=False)
class Outline:
    weights: Floats
    """(4, terms) to the upright box's centre, width and height, in windows."""

    def __post_init__(self) -> None:
        require_array(self.weights, np.float64, (4, None), "the box's weights")

    def __call__(self, window: Window, shape: Points) -> Box:
        x, y, width, height = self.weights.dot(outline_terms(shape)).tolist()
        centre, axis = window.centre + window.axis * complex(x, y), window.axis
        # A face is an oval, so a tilted one's box is that of a tilted ellipse.
        across = math.hypot(width * axis.real, height * axis.imag)
        down = math.hypot(width * axis.imag, height * axis.real)
        return Box(centre.real - across / 2, centre.imag - down / 2, across, down)
