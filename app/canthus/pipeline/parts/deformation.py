"""How parts may lie relative to each other (thesis 3.1.2), and the search that this allows."""

from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

import numpy as np

from canthus.arrays import Floats, Ints, Points
from canthus.kernels import maxsum, tables
from canthus.pipeline.packing import require, require_array, stored

MOST_TABLE_ENTRIES = 20_000_000


@runtime_checkable
class Deformation(Protocol):
    """A forest of parts, a tree a view, with a cost on its edges that is linear in its weights."""

    @property
    def parents(self) -> Ints:
        """(parts,) each below its own index, or -1 for a root; a tree's parts are consecutive."""

    @property
    def regions(self) -> Ints:
        """(parts, 4) where each part may lie: x0, y0, x1, y1, the ends left out."""

    @property
    def size(self) -> int:
        """The number of weights."""

    def maximise(self, scores: Floats, weights: Floats) -> tuple[Floats, Ints]:
        """Return each tree's best total and the (parts, 2) places. `scores` turn into beliefs."""

    def best_tree(
        self, scores: Floats, weights: Floats, biases: Floats, sharpness: float
    ) -> tuple[int, Points, Floats]:
        """Return it, its places between the grid's points, and (parts, 2) cues to their worth."""

    def features(self, places: Ints) -> tuple[Ints, Floats]:
        """Return the indices and values of the features of these places."""

    def penalising(self) -> Ints:
        """Return the indices of the weights that must not be positive."""


def _require_boxes(boxes: Ints, count: int, what: str) -> None:
    require_array(boxes, np.int64, (count, 4), f"the {what}")
    require(boxes.min() >= -512 and boxes.max() <= 512, f"the {what} are too large")
    require((boxes[:, :2] < boxes[:, 2:]).all(), f"one of the {what} is empty")


def _require_forest(parents: Ints, regions: Ints) -> None:
    require_array(parents, np.int64, (None,), "the parents")
    root = 0
    for part, parent in enumerate(parents.tolist()):
        require(parent == -1 or root <= parent < part, "the parts do not form trees")
        root = part if parent == -1 else root
    _require_boxes(regions, len(parents), "regions")
    require(regions.min() >= 0, "a region starts outside the frame")


@stored("springs")
@dataclass(frozen=True, eq=False)
class Springs:
    """The displacement cost (thesis 3.10; RTSM's springs)."""

    parents: Ints
    regions: Ints
    reach: Ints
    """(parts, 4) how far each part may lie from its parent, in the form of a region."""

    def __post_init__(self) -> None:
        _require_forest(self.parents, self.regions)
        _require_boxes(self.reach, len(self.parents), "reaches")

    @property
    def size(self) -> int:
        return 4 * len(self.parents)

    def maximise(self, scores: Floats, weights: Floats) -> tuple[Floats, Ints]:
        forest = self.forest(weights)
        maxsum.pass_messages(scores, forest)
        return maxsum.best_places(scores, forest)

    def peaks(
        self, scores: Floats, weights: Floats, biases: Floats, threshold: float
    ) -> tuple[Floats, Ints, Ints]:
        """Return every locally best placement over `threshold`: totals, trees and places."""
        forest = self.forest(weights)
        maxsum.pass_messages(scores, forest)
        totals, roots = maxsum.summits(scores, forest, biases, threshold)
        return totals, *maxsum.placements(scores, forest, roots)

    def best_tree(
        self, scores: Floats, weights: Floats, biases: Floats, sharpness: float
    ) -> tuple[int, Points, Floats]:
        return maxsum.best_tree(scores, self.forest(weights), biases, sharpness)

    def features(self, places: Ints) -> tuple[Ints, Floats]:
        return np.arange(self.size), maxsum.stretches(self.parents, self.reach, places).ravel()

    def penalising(self) -> Ints:
        return np.arange(self.size).reshape(-1, 4)[:, 2:].ravel()

    def forest(self, weights: Floats) -> maxsum.Forest:
        return self.parents, self.regions, self.reach, weights.reshape(-1, 4)


def table_sizes(parents: Ints, regions: Ints) -> Ints:
    """Return the number of entries on the edge from each part to its parent."""
    areas = (regions[:, 2:] - regions[:, :2]).prod(axis=1)
    return np.where(parents < 0, 0, areas * areas[parents])


@stored("table")
@dataclass(frozen=True, eq=False)
class Table:
    """A weight of its own for each pair of places of a part and its parent."""

    parents: Ints
    regions: Ints
    size: int = field(init=False)
    _starts: Ints = field(init=False, repr=False)
    _loose: Springs = field(init=False, repr=False)

    def __post_init__(self) -> None:
        _require_forest(self.parents, self.regions)
        sizes = table_sizes(self.parents, self.regions)
        require(sizes.sum() <= MOST_TABLE_ENTRIES, "the deformation table is too large")
        loose = Springs(np.full_like(self.parents, -1), self.regions, self.regions)
        object.__setattr__(self, "size", int(sizes.sum()))
        object.__setattr__(self, "_starts", np.cumsum(sizes) - sizes)
        object.__setattr__(self, "_loose", loose)

    def maximise(self, scores: Floats, weights: Floats) -> tuple[Floats, Ints]:
        return tables.maximise(scores, self.parents, self.regions, self._starts, weights)

    def best_tree(
        self, scores: Floats, weights: Floats, biases: Floats, sharpness: float
    ) -> tuple[int, Points, Floats]:
        totals, places = self.maximise(scores, weights)
        best = int((totals + biases).argmax())
        first, end = [*np.flatnonzero(self.parents < 0).tolist(), len(places)][best : best + 2]
        # The beliefs already hold each edge's cost, so every part counts as a root.
        forest = self._loose.forest(np.zeros(self._loose.size, np.float32))
        return best, *maxsum.soften(scores, forest, places, first, end, sharpness)

    def features(self, places: Ints) -> tuple[Ints, Floats]:
        indices = tables.entries(self.parents, self.regions, self._starts, places)
        return indices, np.ones(len(indices), np.float32)

    def penalising(self) -> Ints:
        return np.empty(0, np.int64)
