"""Labelled objects, cut from their photos and kept on disk until a stage draws them."""

import os
import sys
import tempfile
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from canthus.arrays import Bools, Floats, Grey, Ints, Points
from canthus.pipeline.mipmap import Window
from canthus.training.shapes import mirrored

# A cut keeps this many windows around the centre: all that a sloppy start can show.
_SURROUND = 1.2


class PixelFile:
    """Holds images in a nameless temporary file, so that memory does not grow with a dataset."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._lock = threading.Lock()

    def keep(self, grey: Grey) -> Callable[[], Grey]:
        """Store an image, and return the function that reads it back."""
        shape = grey.shape
        with self._lock:
            offset = self._file.seek(0, 2)
            self._file.write(grey.tobytes())
            self._file.flush()

        def read() -> Grey:
            pixels = np.empty(shape, np.uint8)
            if sys.platform == "linux":  # where forked copies would share the file's position
                os.preadv(self._file.fileno(), [pixels.data], offset)
            else:
                with self._lock:
                    self._file.seek(offset)
                    self._file.readinto(pixels.data)
            return pixels

        return read

    def close(self) -> None:
        self._file.close()


@dataclass(frozen=True, eq=False)
class Example:
    """One object with points, in the pixels of its own image."""

    grey: Callable[[], Grey]
    window: Window
    """The one that aligns its points with the mean shape."""
    points: Points
    """All of them; those that are not `labelled` are guessed."""
    labelled: Bools
    depths: Floats
    """Of each point, in windows; zero without a 3-D shape."""
    yaw: float
    box: Window = Window(0j, 1 + 0j)  # noqa: RUF009
    """The labelled box, in units of `window`."""

    def mirrored(self, twins: Ints) -> Self:
        grey = cv2.flip(self.grey(), 1)
        last = grey.shape[1] - 1
        centre, axis = self.window
        return type(self)(
            lambda: grey,
            Window(last - centre.conjugate(), axis.conjugate()),
            last + mirrored(self.points, twins),
            self.labelled[twins],
            self.depths[twins],
            -self.yaw,
            Window(-self.box.centre.conjugate(), self.box.axis.conjugate()),
        )

    def cut(self, resolution: float, pixels: PixelFile) -> Self:
        """Keep only the surroundings, at no more than `resolution` pixels across the window."""
        grey, (centre, axis) = self.grey(), self.window
        radius = _SURROUND * abs(axis)
        left = int(np.clip(centre.real - radius, 0, grey.shape[1] - 1))
        top = int(np.clip(centre.imag - radius, 0, grey.shape[0] - 1))
        right, bottom = (int(max(edge + radius, 0)) + 2 for edge in (centre.real, centre.imag))
        grey, scale = shrink(grey[top:bottom, left:right], resolution / abs(axis))
        corner, half = complex(left - 0.5, top - 0.5), 0.5 + 0.5j
        window = Window((centre - corner) * scale - half, axis * scale)
        points = (self.points - corner) * scale - half
        return replace(self, grey=pixels.keep(grey), window=window, points=points)


def shrink(grey: Grey, scale: float) -> tuple[Grey, float]:
    """Reduce an image if `scale` is under 1. Returns it and the scale used, about its corner."""
    scale = max(scale, 2 / min(grey.shape))
    if scale >= 1:
        return grey, 1.0
    return cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), scale
