"""An image at every power-of-two reduction, so that a frame of any scale is free of aliasing."""

import math
from typing import NamedTuple

import numpy as np

from canthus.arrays import Floats, Grey, Points
from canthus.kernels.warp import halve, warp, warp_squares

# A frame pixel spans at most this many pixels of the level that it is read from.
_WIDEST_STEP = 1.5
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
    """Levels are made when first read. With `around`, only near that window."""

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
        self._region = left, top, right - left, bottom - top
        self._deepest = max(max(min(right - left, bottom - top), 1).bit_length() - 2, 0)
        self._levels = [np.ascontiguousarray(grey)]

    def frame(self, origin: complex, step: complex, height: int, width: int) -> Floats:
        """Return the frame whose pixel (x, y) shows the image at origin + step * (x + iy)."""
        level, corner, scale = self._level(self._depth(abs(step)))
        frame = np.empty((height, width), np.float32)
        warp(level, (origin - corner) * scale, step * scale, step * scale * 1j, frame)
        return frame

    def squares(self, centres: Points, axes: Points, side: int) -> Floats:
        """Return (n, side, side) standardised frames, each spanning its whole `axes` entry."""
        steps = axes / side
        depths = [self._depth(step) for step in np.abs(steps).tolist()]
        frames = np.empty((len(centres), side, side), np.float32)
        distinct = set(depths)
        for depth in distinct:
            level, corner, scale = self._level(depth)
            chosen = np.equal(depths, depth) if len(distinct) > 1 else slice(None)
            frames[chosen] = warp_squares(
                level, (centres[chosen] - corner) * scale, steps[chosen] * scale, side
            )
        return frames

    def _depth(self, step: float) -> int:
        return min(max(math.frexp(step / _WIDEST_STEP)[1], 0), self._deepest)

    def _level(self, depth: int) -> tuple[Grey, complex, float]:
        """Return a level, where its first pixel lies in the image, and its scale."""
        if depth == 0:
            return self._levels[0], 0j, 1.0
        left, top, width, height = self._region
        while (made := len(self._levels)) <= depth:
            corner = (left, top) if made == 1 else (0, 0)
            self._levels.append(halve(self._levels[-1], *corner, width >> made, height >> made))
        inset = ((1 << depth) - 1) / 2
        return self._levels[depth], complex(left + inset, top + inset), 1 / (1 << depth)
