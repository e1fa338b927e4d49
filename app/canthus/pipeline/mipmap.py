"""An image at every power-of-two reduction, so that a frame of any scale is free of aliasing."""

from typing import NamedTuple

import numpy as np

from canthus.arrays import Floats, Grey, Points
from canthus.kernels.warp import Levels, cut, squares

# A region starts on a multiple of this, so that its levels equal the whole image's.
_GRID = 32


class Window(NamedTuple):
    """A square on the image. The point `u` of a shape in it lies at centre + axis * u.

    So the length of `axis` is the object's longer side, and its angle the object's roll.
    """

    centre: complex
    axis: complex

    def gap(self, other: "Window") -> float:
        """Return how far this lies from `other` in place, or in size and roll, in its lengths."""
        return max(2 * abs(self.centre - other.centre), abs(self.axis - other.axis)) / abs(
            other.axis
        )


class Mipmap:
    """Levels are made when first read, so by one thread. With `around`, only near that window."""

    def __init__(self, grey: Grey, around: Window | None = None) -> None:
        if min(grey.shape) < 2:
            grey = np.pad(grey, ((0, 1), (0, 1)), "edge")
        self.height, self.width = grey.shape
        left, top, right, bottom = 0, 0, self.width, self.height
        if around is not None:
            radius = 1.3 * abs(around.axis)
            left = max(int(around.centre.real - radius), 0) // _GRID * _GRID
            top = max(int(around.centre.imag - radius), 0) // _GRID * _GRID
            right = min(int(around.centre.real + radius) + _GRID, right)
            bottom = min(int(around.centre.imag + radius) + _GRID, bottom)
        width, height = max(right - left, 0), max(bottom - top, 0)
        deepest = max(min(width, height).bit_length() - 2, 0)
        layout = np.array((self.width, self.height, left, top, width, height, deepest, 0))
        self.levels: Levels = grey.ravel(), np.empty(width * height // 3, np.uint8), layout

    def frame(self, origin: complex, step: complex, height: int, width: int) -> Floats:
        """Return the frame whose pixel (x, y) shows the image at origin + step * (x + iy)."""
        return cut(self.levels, origin, step, height, width)

    def squares(self, centres: Points, axes: Points, side: int) -> Floats:
        """Return (n, side, side) standardised frames, each spanning its whole `axes` entry."""
        return squares(self.levels, centres, axes, side)
