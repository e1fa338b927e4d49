"""The thesis's baseline (4.3.1): a binary SVM for each part, which knows nothing of the others."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator

from canthus.arrays import Floats, Ints
from canthus.pipeline.parts.appearance import Appearance
from canthus.training.parts.losses import Labelled
from canthus.training.parts.structured import encoded_frame, natural_step
from canthus.training.solvers import Subgradient

_NEGATIVES = 4


@dataclass(frozen=True, eq=False)
class BinaryProblem:
    """An example is a frame. Its risk is the true patch's hinge plus the false ones' mean hinge."""

    appearance: Appearance
    """Of the one part."""
    frames: list[Labelled]
    places: Ints
    """(frames, patches, 1, 2), the true one first."""

    @classmethod
    def of(
        cls, appearance: Appearance, patch: Ints, frames: list[Labelled], part: int, rng: Generator
    ) -> Self:
        """A false patch lies over half of its size off, in both x and y (4.10 and 4.11)."""
        truths = np.array([frame.nearest[part] for frame in frames])
        axes = []
        for truth, size, length in zip(truths.T, patch, frames[0].frame.shape[::-1], strict=True):
            options = np.arange(size // 2 + 1, length - size // 2 - 1)
            gaps = np.abs(options - truth[:, None])
            # Where a small frame has no place that far off, its farthest one serves.
            draws = np.where(gaps > size / 2, length + rng.random((_NEGATIVES, *gaps.shape)), gaps)
            axes.append(np.c_[truth, options[draws.argmax(axis=2)].T])
        return cls(appearance, frames, np.stack(axes, axis=2)[:, :, None].copy())

    @property
    def size(self) -> int:
        return self.appearance.size

    @property
    def examples(self) -> int:
        return len(self.frames)

    @property
    def penalising(self) -> Ints:
        return np.empty(0, np.int64)

    @property
    def step(self) -> float:
        return natural_step(self.appearance, self.frames[0], self.places[0, 0]) / 2

    def subgradient(self, example: int, direction: Floats, scale: float) -> Subgradient:
        encoded = encoded_frame(self.appearance, self.frames[example])
        all_indices: list[Ints] = [np.empty(0, np.int64)]
        risk, all_values = 0.0, [np.empty(0, np.float32)]
        for number, place in enumerate(self.places[example]):
            label, share = (-1, 1 / _NEGATIVES) if number else (1, 1.0)
            indices, values = self.appearance.features(encoded, place)
            if (slack := 1 - label * scale * float(direction[indices] @ values)) > 0:
                risk += share * slack
                all_indices.append(indices)
                all_values.append(values * np.float32(-label * share))
        return Subgradient(risk, np.concatenate(all_indices), np.concatenate(all_values))
