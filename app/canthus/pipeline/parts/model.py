"""A part model: the score of thesis 3.1 and of RTSM's equation 1."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from canthus.arrays import Array, Floats
from canthus.pipeline.packing import require, require_array, stored
from canthus.pipeline.parts.appearance import Appearance, LbpPyramid
from canthus.pipeline.parts.deformation import Deformation, Springs

_MOST_SCORES, _MOST_STEPS = 30_000_000, 4e9


@stored("part_model")
@dataclass(frozen=True, eq=False)
class PartModel:
    """A mixture with one tree for each view."""

    appearance: Appearance
    deformation: Deformation
    appearance_weights: Array
    deformation_weights: Floats
    biases: Floats
    """(views,) added to each view's total."""
    filters: Any = field(init=False, repr=False)

    def __post_init__(self) -> None:
        require(isinstance(self.appearance, Appearance), "a part model has no appearance")
        require(isinstance(self.deformation, Deformation), "a part model has no deformation")
        parents = self.deformation.parents
        require(self.appearance.parts == len(parents), "the parts differ in number")
        kind = self.appearance_weights.dtype.type
        require(kind in self.appearance.weight_types, "the part weights have the wrong type")
        require_array(self.appearance_weights, kind, (self.appearance.size,), "the part weights")
        require_array(self.deformation_weights, np.float32, (self.deformation.size,), "the springs")
        require_array(self.biases, np.float64, (int((parents < 0).sum()),), "the views' biases")
        object.__setattr__(self, "filters", self.appearance.for_scoring(self.appearance_weights))

    def require_small_work(self, places: int) -> None:
        """Demand that a frame with this many places takes neither gigabytes nor minutes."""
        deformation = self.deformation
        areas = np.diff(deformation.regions.reshape(-1, 2, 2), axis=1).prod(axis=2).clip(max=places)
        # A place reads one of a pyramid's 256 weights for each code, and all of any other's.
        steps = self.appearance.size / (256 if isinstance(self.appearance, LbpPyramid) else 1)
        if isinstance(deformation, Springs):
            steps += (deformation.reach[:, 2:] - deformation.reach[:, :2]).sum()
        scores = (self.appearance.parts + 16) * places
        fits = scores <= _MOST_SCORES and steps * areas.max() <= _MOST_STEPS
        require(fits, "a part model is too large for its frame")

    def trees(self) -> list[slice]:
        """The parts of each view."""
        parents = self.deformation.parents
        starts = np.flatnonzero(parents < 0).tolist()
        return [slice(*ends) for ends in zip(starts, [*starts[1:], len(parents)], strict=True)]

    def scores(self, encoded: Array) -> Floats:
        """Return each part's appearance score at each place."""
        return self.appearance.score(encoded, self.filters, self.deformation.regions)
