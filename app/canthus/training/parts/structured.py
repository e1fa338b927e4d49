"""The structured-output SVM's risk (thesis 3.13) for a part model."""

from dataclasses import dataclass

import numpy as np

from canthus.arrays import Array, Floats, Ints
from canthus.pipeline.parts.appearance import Appearance
from canthus.pipeline.parts.deformation import Deformation
from canthus.pipeline.parts.model import PartModel
from canthus.training.parts.losses import Labelled, Loss
from canthus.training.solvers import Subgradient


def encoded_frame(appearance: Appearance, truth: Labelled) -> Array:
    return appearance.encode(truth.frame.astype(np.float32))


def natural_step(appearance: Appearance, frame: Labelled, places: Ints) -> float:
    """Return the step along one patch's features that changes its score by two."""
    _, values = appearance.features(encoded_frame(appearance, frame), places)
    return 2 / max(float(values @ values), 1)


def part_model(
    appearance: Appearance, deformation: Deformation, looks: Floats, edges: Floats
) -> tuple[PartModel, float]:
    """Return the model in its appearance's fastest type, and the factor on its scores."""
    kind, gain = appearance.weight_types[-1], 1.0
    if kind is np.int8:
        gain = 127 / max(float(np.abs(looks).max()), 1e-9)
        looks = np.rint(looks * gain)
    edges = (edges * gain).astype(np.float32)
    return PartModel(appearance, deformation, looks.astype(kind), edges, np.zeros(1)), gain


@dataclass(frozen=True, eq=False)
class StructuredProblem:
    """The weights are the appearance's, then the deformation's."""

    appearance: Appearance
    deformation: Deformation
    loss: Loss
    frames: list[Labelled]
    deformation_gain: float = 1.0
    """Brings the deformation's features to the size of the others, which steadies the solvers."""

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
        return natural_step(self.appearance, self.frames[0], self.frames[0].nearest)

    def subgradient(self, example: int, direction: Floats, scale: float) -> Subgradient:
        truth, split = self.frames[example], len(direction) - self.deformation.size
        encoded = encoded_frame(self.appearance, truth)
        filters = self.appearance.for_scoring(direction[:split])
        scores = self.appearance.score(encoded, filters, self.deformation.regions)
        edges = direction[split:]
        if self.deformation_gain != 1:  # a table is too large to copy at each step
            edges = edges * np.float32(self.deformation_gain)
        # Dividing the loss by the scale gives the same maximiser as multiplying the scores.
        worst, places = self.loss.most_violated(scores, self.deformation, edges, truth, 1 / scale)
        wrong, wrong_values = self._features(encoded, places, split)
        right, right_values = self._features(encoded, truth.nearest, split)
        risk = scale * (worst - float(direction[right] @ right_values))
        indices = np.concatenate((wrong, right))
        return Subgradient(risk, indices, np.concatenate((wrong_values, -right_values)))

    def model(self, weights: Floats) -> tuple[PartModel, float]:
        looks, edges = np.split(weights, [self.appearance.size])
        return part_model(self.appearance, self.deformation, looks, edges * self.deformation_gain)

    def _features(self, encoded: Floats, places: Ints, split: int) -> tuple[Ints, Floats]:
        """Thesis 3.4's joint feature."""
        looks, look_values = self.appearance.features(encoded, places)
        edges, edge_values = self.deformation.features(places)
        values = np.concatenate((look_values, edge_values * np.float32(self.deformation_gain)))
        return np.concatenate((looks, edges + split)), values
