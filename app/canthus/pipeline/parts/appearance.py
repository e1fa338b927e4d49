"""How a part looks (thesis 3.1.1): features of a frame, and a score that is linear in them."""

from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

import numpy as np

from canthus.arrays import Array, Floats, Ints
from canthus.kernels.gradients import PLANE_BINS, PLANE_UNIT, hog_planes
from canthus.kernels.lbp import STRIP, lbp_codes, lbp_indices, lbp_scores
from canthus.kernels.linear import filter_planes
from canthus.kernels.simd import LANES
from canthus.pipeline.packing import require, require_array, require_whole, stored

MOST_PARTS = 4096
_PLANE_UNIT = np.float32(PLANE_UNIT)


@runtime_checkable
class Appearance(Protocol):
    """Parts lie on a grid whose place (x, y) is frame pixel offset + stride * (x, y)."""

    @property
    def parts(self) -> int: ...

    @property
    def size(self) -> int:
        """The number of weights."""

    @property
    def stride(self) -> int: ...

    @property
    def offset(self) -> float: ...

    @property
    def weight_types(self) -> tuple[type, ...]:
        """The types that its weights may have, the fastest last."""

    def frame_for(self, regions: Ints) -> tuple[int, int, int]:
        """Return what holds these regions' patches: their least x and y, the height and width."""

    def encode(self, frame: Floats) -> Array:
        """Return the frame's features, which all parts and places share."""

    def for_scoring(self, weights: Array) -> Any:
        """Return the weights in the form that `score` takes."""

    def score(self, encoded: Array, weights: Any, regions: Ints) -> Floats:
        """Return a map for each part, valid within its region, and at least one spare map."""

    def features(self, encoded: Array, places: Ints) -> tuple[Ints, Floats]:
        """Return the indices and values of the features of the parts at (parts, 2) places."""


def frame_for_patches(patches: Ints, regions: Ints) -> tuple[int, int, int]:
    """`frame_for` of parts that lie on pixels, in the middle of (parts, 2) patches."""
    margins = patches // 2 + 1
    width, height = (regions[:, 2:] + margins).max(axis=0).tolist()
    return int((regions[:, :2] - margins).min()), height, max(width, LANES)


@stored("lbp_pyramid")
@dataclass(frozen=True, eq=False)
class LbpPyramid:
    """One weight for each LBP code at each place of each level of a part's patch."""

    patches: Ints
    """(parts, levels, 2) width and height in frame pixels. The thesis's levels share one size."""
    strips: Ints = field(init=False, repr=False)

    stride = 1
    offset = 0.0
    weight_types = (np.float32, np.int8)

    def __post_init__(self) -> None:
        require_array(self.patches, np.int64, (None, None, 2), "the patches")
        require_whole(len(self.patches), 1, MOST_PARTS, "the number of parts")
        require(1 <= self.patches.shape[1] <= 5, "an LBP pyramid has 1 to 5 levels")
        require(self.patches.min() >= 0 and self.patches.max() <= 128, "a patch is too large")
        strips, table_rows = [], 0
        for part, level in np.ndindex(*self.patches.shape[:2]):
            step = 1 << level
            columns, rows = (self.patches[part, level] // step - 2).tolist()
            left, top = -((columns + 2) * step // 2), -((rows + 2) * step // 2)
            for first in range(0, columns if rows > 0 else 0, STRIP):
                wide = min(STRIP, columns - first)
                strips.append((part, level, left + first * step, top, rows, wide, table_rows))
                table_rows += rows
        require(strips, "every patch is too small to hold an LBP code")
        object.__setattr__(self, "strips", np.array(strips, np.int64))

    @property
    def parts(self) -> int:
        return len(self.patches)

    @property
    def size(self) -> int:
        return int(self.strips[:, 4].sum()) * 256 * STRIP

    def frame_for(self, regions: Ints) -> tuple[int, int, int]:
        return frame_for_patches(self.patches.max(axis=1), regions)

    def encode(self, frame: Floats) -> Array:
        return lbp_codes(frame, self.patches.shape[1])

    def for_scoring(self, weights: Array) -> Array:
        return weights

    def score(self, encoded: Array, weights: Array, regions: Ints) -> Floats:
        return lbp_scores(encoded, self.strips, weights, regions)

    def features(self, encoded: Array, places: Ints) -> tuple[Ints, Floats]:
        indices = lbp_indices(encoded, self.strips, places)
        return indices, np.ones(len(indices), np.float32)


@stored("hog")
@dataclass(frozen=True, eq=False)
class Hog:
    """A filter over side x side cells of oriented gradients for each part."""

    parts: int
    cell: int
    side: int

    weight_types = (np.float32,)

    def __post_init__(self) -> None:
        require_whole(self.parts, 1, MOST_PARTS, "the number of parts")
        require_whole(self.cell, 1, 16, "a HOG cell's size")
        require_whole(self.side, 1, 16, "a HOG part's side")

    @property
    def size(self) -> int:
        return self.parts * PLANE_BINS * self.side**2

    @property
    def stride(self) -> int:
        return self.cell

    @property
    def offset(self) -> float:
        return self.cell * (self.side + 1) / 2 + 0.5

    def frame_for(self, regions: Ints) -> tuple[int, int, int]:
        width, height = regions[:, 2:].max(axis=0).tolist()
        return int(regions.min()), self.pixels_for(height), self.pixels_for(width)

    def pixels_for(self, places: int) -> int:
        """The frame's length that gives a row or column this many places."""
        return max((max(places, 4) + self.side) * self.cell, -(-LANES // self.cell) * self.cell) + 2

    def encode(self, frame: Floats) -> Array:
        return hog_planes(frame, self.cell)

    def for_scoring(self, weights: Array) -> tuple[Ints, float]:
        unit = float(np.abs(weights).max()) / 127 + 1e-20
        filters = np.rint(weights / unit).reshape(self.parts, -1, 4, self.side, self.side)
        return np.ascontiguousarray(np.moveaxis(filters, 2, -1), np.int8), unit * PLANE_UNIT

    def score(self, encoded: Array, weights: tuple[Ints, float], regions: Ints) -> Floats:
        return filter_planes(encoded, *weights, regions)

    def features(self, encoded: Array, places: Ints) -> tuple[Ints, Floats]:
        patches = [encoded[:, y : y + self.side, x : x + self.side] for x, y in places.tolist()]
        return np.arange(self.size), np.moveaxis(np.array(patches), -1, 2).ravel() * _PLANE_UNIT

    def mirrored(self, weights: Floats) -> Floats:
        """Return the filters that answer a mirrored image as these answer the image."""
        directions = (PLANE_BINS // 2 - np.arange(PLANE_BINS)) % PLANE_BINS
        return weights.reshape(-1, PLANE_BINS, self.side, self.side)[:, directions, :, ::-1].ravel()
