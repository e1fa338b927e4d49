"""The structured-output SVM's risk (thesis 3.13) for a part model."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from canthus.arrays import Floats, Grey, Ints, Points
from canthus.kernels.compiler import kernel
from canthus.pipeline.parts.appearance import Appearance
from canthus.pipeline.parts.deformation import Deformation
from canthus.pipeline.parts.model import PartModel
from canthus.training.solvers import Subgradient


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
        self, scores: Floats, deformation: Deformation, weights: Floats, truth: Labelled
    ) -> tuple[float, Ints]:
        """Return the maximum of score plus loss (thesis 3.15) and its places. Spoils `scores`."""


@kernel
def _add_distances(
    scores: Floats, regions: Ints, places: Points, nearest: Ints, weight: float
) -> None:
    for part, (x0, y0, x1, y1) in enumerate(regions):
        # Less the least distance, so that the truth's own placement has no loss.
        least = np.float32(abs(complex(nearest[part, 0], nearest[part, 1]) - places[part]))
        for y in range(y0, y1):
            row, down = scores[part, y, x0:x1], np.float32(y - places[part].imag)
            left = np.float32(x0 - places[part].real)
            for x in range(len(row)):
                distance = np.sqrt((left + np.float32(x)) ** 2 + down * down)
                row[x] += np.float32(weight) * (distance - least)


class NormalisedDeviation:
    """The parts' mean distance from the truth, in % of the ruler (thesis 4.4)."""

    def most_violated(
        self, scores: Floats, deformation: Deformation, weights: Floats, truth: Labelled
    ) -> tuple[float, Ints]:
        weight = truth.unit / len(truth.places)
        _add_distances(scores, deformation.regions, truth.places, truth.nearest, weight)
        totals, places = deformation.maximise(scores, weights)
        return float(totals[0]), places


@dataclass(frozen=True, eq=False)
class StructuredProblem:
    """The weights are the appearance's, then the deformation's."""

    appearance: Appearance
    deformation: Deformation
    loss: Loss
    frames: list[Labelled]
    deformation_gain: float = 0.25
    """Brings squared displacements to the size of the other features, which steadies SGD."""

    @property
    def size(self) -> int:
        return self.appearance.size + self.deformation.size

    @property
    def examples(self) -> int:
        return len(self.frames)

    @property
    def penalising(self) -> Ints:
        return self.appearance.size + self.deformation.penalising()

    @property
    def step(self) -> float:
        frame, _, nearest, _ = self.frames[0]
        _, values = self.appearance.features(
            self.appearance.encode(frame.astype(np.float32)), nearest
        )
        return float(2 / (values @ values))

    def subgradient(self, example: int, direction: Floats, scale: float) -> Subgradient:
        truth, split = self.frames[example], self.appearance.size
        encoded = self.appearance.encode(truth.frame.astype(np.float32))
        scores = self.appearance.score(encoded, direction[:split], self.deformation.regions)
        # Dividing the loss by the scale gives the same maximiser as multiplying the scores.
        springs = direction[split:] * np.float32(self.deformation_gain)
        scaled = truth._replace(unit=truth.unit / scale)
        worst, places = self.loss.most_violated(scores, self.deformation, springs, scaled)
        (wrong, wrong_values), (right, right_values) = (
            self._features(encoded, placement) for placement in (places, truth.nearest)
        )
        risk = scale * (worst - float(direction[right] @ right_values))
        return Subgradient(
            risk, np.concatenate((wrong, right)), np.concatenate((wrong_values, -right_values))
        )

    def model(self, weights: Floats) -> tuple[PartModel, float]:
        """Return the model in its appearance's fastest type, and the factor on its scores."""
        looks, springs = np.split(weights, [self.appearance.size])
        kind, gain = self.appearance.weight_types[-1], 1.0
        if kind is np.int8:
            gain = 127 / max(float(np.abs(looks).max()), 1e-9)
            looks = np.rint(looks * gain)
        springs = springs * np.float32(gain * self.deformation_gain)
        return PartModel(
            self.appearance, self.deformation, looks.astype(kind), springs, np.zeros(1)
        ), gain

    def _features(self, encoded: Floats, places: Ints) -> tuple[Ints, Floats]:
        """Thesis 3.4's joint feature."""
        looks, look_values = self.appearance.features(encoded, places)
        edges, edge_values = self.deformation.features(places)
        indices = np.concatenate((looks, edges + self.appearance.size))
        return indices, np.concatenate(
            (look_values, edge_values * np.float32(self.deformation_gain))
        )
