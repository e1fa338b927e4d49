"""Finding where the faces are, before any point is placed."""

from typing import NamedTuple, Protocol, Self, runtime_checkable

import numpy as np

from canthus.arrays import Array, Floats, Ints, Points
from canthus.kernels.suppression import suppress
from canthus.pipeline.mipmap import Mipmap, Window


class Candidates(NamedTuple):
    """Windows, as arrays, each with a score."""

    centres: Points
    axes: Points
    scores: Floats

    def joined(self, other: Self) -> Self:
        if not len(self.scores):
            return other
        columns: list[Array] = [np.concatenate(pair) for pair in zip(self, other, strict=True)]
        return type(self)(*columns)

    def only(self, chosen: Array) -> Self:
        """Select by mask or by indices."""
        return type(self)(self.centres[chosen], self.axes[chosen], self.scores[chosen])

    def best(self, overlap: float, cover: float) -> Ints:
        """Non-maximum suppression, by the share of the union and of the smaller window."""
        return suppress(self.centres, self.axes, self.scores, -np.inf, overlap, cover)

    def distinct(self, overlap: float, cover: float = np.inf) -> Self:
        return self.only(self.best(overlap, cover))

    def windows(self) -> list[Window]:
        return list(map(Window, self.centres.tolist(), self.axes.tolist()))


NO_WINDOWS = Candidates(np.empty(0, complex), np.empty(0, complex), np.empty(0))


@runtime_checkable
class Finder(Protocol):
    """Its scores are log-odds that a face is there."""

    def search(
        self, image: Mipmap, min_face: float, least: float, wanted: int | None = None
    ) -> Candidates:
        """Return one window for each face from about `min_face` up that scores `least` or more.

        It may stop once it has the `wanted` largest.
        """

    def inspect(self, image: Mipmap, window: Window, quick: bool = False) -> tuple[Window, float]:
        """Return a caller's window fitted to the face in it, and its score. `quick` is coarser."""
