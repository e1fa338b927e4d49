"""RTSM's c-TSM: a coarse part model, run over an image pyramid, proposes faces."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from canthus.arrays import Array, Floats, Ints, Points
from canthus.pipeline.finding import Candidates
from canthus.pipeline.mipmap import Mipmap, Window
from canthus.pipeline.packing import require, require_array, require_real, stored
from canthus.pipeline.parts.appearance import Hog
from canthus.pipeline.parts.deformation import Springs
from canthus.pipeline.parts.model import PartModel

LEVEL_RATIO = 2 ** (1 / 3)
# Places along a tile's side. Tiles keep the score maps in the cache, and memory flat.
TILE = 120
# A face may be this much larger than the image's shorter side, as in a tight crop.
_LARGEST = 1.7
# Each tile proposes at least this many. Large faces have few rivals, so a second look is cheap.
_FEWEST = 5
# How far under the threshold those may score.
_LENIENCE = 1.0


class Tile(NamedTuple):
    """A frame of one level of the pyramid."""

    origin: complex
    step: complex
    height: int
    width: int


@stored("scanner")
@dataclass(frozen=True, eq=False)
class Scanner:
    model: PartModel
    resolution: float
    """Frame pixels across a window."""
    offsets: Points
    """(views,) from the mean of a view's parts to the window's centre, in windows."""
    turns: Points
    """(views,) the roll of each view's faces, as unit numbers."""
    threshold: float
    slenderness: float = 1.0
    """A slender object's window may be so many times larger again than a face's."""
    hog: Hog = field(init=False, repr=False)
    springs: Springs = field(init=False, repr=False)
    _part_counts: Ints = field(init=False, repr=False)

    def __post_init__(self) -> None:
        require(isinstance(self.model, PartModel), "a scanner has no part model")
        hog, springs = self.model.appearance, self.model.deformation
        require(isinstance(hog, Hog) and isinstance(springs, Springs), "a scanner needs HOG parts")
        require((springs.regions == (0, 0, 512, 512)).all(), "a scanner's parts must roam freely")
        require_real(self.resolution, 8, 128, "a scanner's resolution")
        require_real(self.threshold, -1e6, 1e6, "a scanner's threshold")
        require_real(self.slenderness, 1, 100, "a scanner's slenderness")
        for views in (self.offsets, self.turns):
            require_array(views, np.complex128, self.model.biases.shape, "a scanner's views")
        require(self.resolution <= hog.stride * TILE / 4, "a scanner's cells are too small")
        counts = np.array([tree.stop - tree.start for tree in self.model.trees()])
        for name, value in (("hog", hog), ("springs", springs), ("_part_counts", counts)):
            object.__setattr__(self, name, value)

    def propose(self, image: Mipmap, min_face: float) -> Candidates:
        """Return the windows that may hold a face, several for each."""
        return self.scan(image, self.pyramid(image, min_face))

    def scan(self, image: Mipmap, tiles: Iterator[Tile]) -> Candidates:
        """Return the proposals of some tiles."""
        found: list[tuple[Array, Array, Array]]
        found = [(np.empty(0, complex), np.empty(0, complex), np.empty(0))]
        for tile in tiles:
            scores, views, places = self.peaks(self.encode(image, tile), self.threshold - _LENIENCE)
            count = max(int(np.count_nonzero(scores > self.threshold)), _FEWEST)
            best = np.argsort(scores)[-count:]
            found.append((*self.locate(tile, views[best], places[best]), scores[best]))
        return Candidates(*map(np.concatenate, zip(*found, strict=True)))

    def pyramid(self, image: Mipmap, min_face: float) -> Iterator[Tile]:
        """Cover the image at every size of face from `min_face` up."""
        size = min_face * math.sqrt(LEVEL_RATIO)
        shorter, longer = sorted((image.height, image.width))
        while size < _LARGEST * min(self.slenderness * shorter, longer):
            step = size / self.resolution
            for top, height in self._spans(image.height / step):
                for left, width in self._spans(image.width / step):
                    yield Tile(complex(left, top) * step, complex(step), height, width)
            size *= LEVEL_RATIO

    def around(self, window: Window) -> Iterator[Tile]:
        """Cover the surroundings of one window, at sizes near its own."""
        side = self.hog.pixels_for(math.ceil(1.3 * self.resolution / self.hog.cell))
        for level in (-1, 0, 1):
            step = window.axis * LEVEL_RATIO**level / self.resolution
            yield Tile(window.centre - step * (1 + 1j) * (side - 1) / 2, step, side, side)

    def encode(self, image: Mipmap, tile: Tile) -> Array:
        return self.hog.encode(image.frame(*tile))

    def peaks(self, encoded: Array, threshold: float) -> tuple[Floats, Ints, Ints]:
        """Return the scores, views and parts' places of an encoded tile's local maxima."""
        model = self.model
        scores = model.scores(encoded)
        return self.springs.peaks(scores, model.deformation_weights, model.biases, threshold)

    def locate(self, tile: Tile, views: Ints, places: Ints) -> tuple[Points, Points]:
        """Return the centres and axes of the windows that these placements stand for."""
        sums = places.sum(axis=1, dtype=np.float64).view(np.complex128)[:, 0]
        pixels = sums * self.hog.cell / self._part_counts[views] + self.hog.offset * (1 + 1j)
        centres = tile.origin + tile.step * (pixels + self.offsets[views] * self.resolution)
        return centres, self.turns[views] * (tile.step * self.resolution)

    def _spans(self, length: float) -> Iterator[tuple[float, int]]:
        """Cut a level's length, with a margin for faces on the edge, into overlapping runs."""
        cell = self.hog.cell
        margin, overlap = self.resolution / 8, math.ceil(self.resolution / cell) + 1
        places = math.ceil((length + 2 * margin) / cell) + 1
        runs = max(math.ceil((places - overlap) / (TILE - overlap)), 1)
        advance = math.ceil((places - overlap) / runs)
        for run in range(runs):
            start = run * advance * cell - margin - self.hog.offset
            yield start, self.hog.pixels_for(advance + overlap)
