"""What a wrong placement costs in training, and the search for the worst one (thesis 3.15).

Each loss is counted from that of the grid's nearest placement, so that this one costs nothing.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from canthus.arrays import Floats, Grey, Ints, Points
from canthus.errors import InvalidInputError
from canthus.kernels.compiler import kernel
from canthus.pipeline.parts.deformation import Deformation

PointLoss = Callable[[str | None, Floats, Floats], Floats]
"""From a point's name and arrays of its misses in x and y, in % of the ruler, to their losses.

The name is None for a part that only guides the others.
"""


class Labelled(NamedTuple):
    """A normalized frame and the truth in it."""

    frame: Grey
    places: Points
    """(parts,) on the grid's scale, not rounded."""
    nearest: Ints
    """(parts, 2) the placement that stands for the truth."""
    unit: float
    """One step of the grid, in % of the ruler."""


class Loss(Protocol):
    def most_violated(
        self,
        scores: Floats,
        deformation: Deformation,
        weights: Floats,
        truth: Labelled,
        gain: float,
    ) -> tuple[float, Ints]:
        """Return the maximum of score + gain * loss, and its places. Spoils `scores`."""


@kernel
def _add_distances(scores: Floats, regions: Ints, places: Points, weight: float) -> None:
    for part, (x0, y0, x1, y1) in enumerate(regions):
        for y in range(y0, y1):
            row, down = scores[part, y, x0:x1], np.float32(y - places[part].imag)
            left = np.float32(x0 - places[part].real)
            for x in range(len(row)):
                row[x] += np.float32(weight) * np.sqrt((left + np.float32(x)) ** 2 + down * down)


@kernel
def _roundings(places: Points, nearest: Ints) -> tuple[float, float]:
    """Return the sum and the largest of the nearest placement's distances from the truth."""
    distances = np.abs(nearest[:, 0] + 1j * nearest[:, 1] - places)
    return distances.sum(), distances.max()


@dataclass(frozen=True)
class MeanDeviation:
    """The parts' mean distance: in frame pixels (3.11), or normalised to % of the ruler (4.4)."""

    normalised: bool

    def most_violated(
        self,
        scores: Floats,
        deformation: Deformation,
        weights: Floats,
        truth: Labelled,
        gain: float,
    ) -> tuple[float, Ints]:
        weight = gain * (truth.unit if self.normalised else 1) / len(truth.places)
        _add_distances(scores, deformation.regions, truth.places, weight)
        totals, places = deformation.maximise(scores, weights)
        return float(totals[0]) - weight * _roundings(truth.places, truth.nearest)[0], places


class MaximalDeviation:
    """The largest of the parts' distances, in frame pixels (7.1).

    The maxima over the parts and over the placements commute, so one search a part is exact.
    """

    def most_violated(
        self,
        scores: Floats,
        deformation: Deformation,
        weights: Floats,
        truth: Labelled,
        gain: float,
    ) -> tuple[float, Ints]:
        def blaming(part: int) -> tuple[float, Ints]:
            augmented, own = scores.copy(), slice(part, part + 1)
            _add_distances(augmented[own], deformation.regions[own], truth.places[own], gain)
            totals, places = deformation.maximise(augmented, weights)
            return float(totals[0]), places

        worst, places = max(map(blaming, range(len(truth.places))), key=lambda found: found[0])
        return worst - gain * _roundings(truth.places, truth.nearest)[1], places


@dataclass(frozen=True)
class MeanPointLoss:
    """The mean over the parts of a user's own loss."""

    loss: PointLoss
    names: tuple[str | None, ...]

    def most_violated(
        self,
        scores: Floats,
        deformation: Deformation,
        weights: Floats,
        truth: Labelled,
        gain: float,
    ) -> tuple[float, Ints]:
        for part, (x0, y0, x1, y1) in enumerate(deformation.regions.tolist()):
            grid = np.arange(x0, x1) + 1j * np.arange(y0, y1)[:, None]
            misses = (grid - truth.places[part]) * truth.unit
            losses = np.asarray(self.loss(self.names[part], misses.real, misses.imag), float)
            if losses.shape != misses.shape or not 0 <= losses.min() <= losses.max() < np.inf:
                raise InvalidInputError(
                    "The loss must return an array in the shape of dx and dy, finite and not "
                    f"negative. For the point {self.names[part]} it did not."
                )
            x, y = truth.nearest[part]
            scores[part, y0:y1, x0:x1] += (losses - losses[y - y0, x - x0]) * gain / len(self.names)
        totals, places = deformation.maximise(scores, weights)
        return float(totals[0]), places
