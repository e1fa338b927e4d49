"""The steps that move a shape towards the truth, one after another."""

from typing import Protocol, runtime_checkable

from canthus.arrays import Floats, Points
from canthus.pipeline.mipmap import Mipmap, Window

CUES = 2


@runtime_checkable
class Stage(Protocol):
    @property
    def points(self) -> int:
        """The number of points in the shapes that it takes and gives."""

    def apply(self, image: Mipmap, window: Window, shape: Points) -> tuple[Points, Floats]:
        """Return a better shape in the same window, and (points, CUES) hints at its accuracy."""
