"""RTSM's c-TSM: a coarse part model, run over an image pyramid, proposes faces."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from canthus.arrays import Array, Floats, Ints, Points
from canthus.kernels.finding import TILE, Views, locate, scan, tiling
from canthus.kernels.simd import LANES
from canthus.pipeline.finding import Candidates
from canthus.pipeline.mipmap import Mipmap, Window
from canthus.pipeline.packing import require, require_array, require_real, stored
from canthus.pipeline.parts.appearance import Hog
from canthus.pipeline.parts.deformation import Springs
from canthus.pipeline.parts.model import PartModel

LEVEL_RATIO = 2 ** (1 / 3)
# A face may be this much larger than the image's shorter side, as in a tight crop.
_LARGEST = 1.7


class Tile(NamedTuple):
    """A frame of one level of the pyramid. An array of tiles has these as its columns."""

    origin: complex
    step: complex
    pixels: complex
    """Its width + i * height."""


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
    _views: Views = field(init=False, repr=False)
    _grid: tuple[float, float, int, int, int] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        require(isinstance(self.model, PartModel), "a scanner has no part model")
        hog, springs = self.model.appearance, self.model.deformation
        require(isinstance(hog, Hog) and isinstance(springs, Springs), "a scanner needs HOG parts")
        assert isinstance(hog, Hog)
        assert isinstance(springs, Springs)
        require(np.abs(springs.reach).max() <= TILE, "a scanner's parts reach too far")
        require((springs.regions == (0, 0, 512, 512)).all(), "a scanner's parts must roam freely")
        require_real(self.resolution, 8, 128, "a scanner's resolution")
        require_real(self.threshold, -1e6, 1e6, "a scanner's threshold")
        require_real(self.slenderness, 1, 100, "a scanner's slenderness")
        for views in (self.offsets, self.turns):
            require_array(views, np.complex128, self.model.biases.shape, "a scanner's views")
        require(np.allclose(np.abs(self.turns), 1), "a scanner's turns must be unit numbers")
        require(self.resolution <= hog.stride * TILE / 4, "a scanner's cells are too small")
        self.model.require_small_work(TILE**2)
        counts = np.array([tree.stop - tree.start for tree in self.model.trees()])
        centres = self.offsets * self.resolution + hog.offset * (1 + 1j)
        located = centres, self.turns * self.resolution, hog.cell / counts
        # Tiles overlap by a window, and leave a margin for faces on the image's edge.
        overlap = max(math.ceil(max(self.resolution, LANES) / hog.cell) + 1, 4)
        spare = hog.pixels_for(overlap) - overlap * hog.cell
        grid = self.resolution / 8, hog.offset, hog.cell, overlap, spare
        derived = {"hog": hog, "springs": springs, "_views": located, "_grid": grid}
        for name, value in derived.items():
            object.__setattr__(self, name, value)

    def scan(self, image: Mipmap, tiles: Points) -> Candidates:
        """Return the windows of some tiles that may hold a face, several for each."""
        model, forest = self.model, self.springs.forest(self.model.deformation_weights)
        parts = self.hog.cell, model.filters, forest, model.biases, self._views, self.threshold
        return Candidates(*scan(image.levels, tiles, *parts))

    def sizes(self, image: Mipmap, min_face: float, ratio: float = LEVEL_RATIO) -> list[float]:
        """Return the sizes of window, largest first, that find every face from `min_face` up."""
        shorter, longer = sorted((image.height, image.width))
        sizes, size = [], min_face * math.sqrt(ratio)
        while size < _LARGEST * min(self.slenderness * shorter, longer):
            sizes.append(size)
            size *= ratio
        return sizes[::-1]

    def pyramid(self, image: Mipmap, sizes: list[float], turn: complex = 1 + 0j) -> Points:
        """Return tiles that cover the image, for faces of these sizes rolled by quarter turns."""
        steps = np.array(sizes, float) / self.resolution
        return tiling(complex(image.width, image.height), turn, steps, self._grid)

    def around(self, window: Window) -> list[Tile]:
        """Cover the surroundings of one window, at sizes near its own."""
        side = self.hog.pixels_for(math.ceil(1.3 * self.resolution / self.hog.cell)) * (1 + 1j)
        steps = (window.axis * LEVEL_RATIO**level / self.resolution for level in (-1, 0, 1))
        return [Tile(window.centre - step * (side - 1 - 1j) / 2, step, side) for step in steps]

    def encode(self, image: Mipmap, tile: Tile) -> Array:
        origin, step, pixels = tile
        return self.hog.encode(image.frame(origin, step, int(pixels.imag), int(pixels.real)))

    def peaks(self, encoded: Array, threshold: float) -> tuple[Floats, Ints, Ints]:
        """Return the scores, views and parts' places of an encoded tile's local maxima."""
        model = self.model
        scores = model.scores(encoded)
        return self.springs.peaks(scores, model.deformation_weights, model.biases, threshold)

    def locate(self, tile: Tile, views: Ints, places: Ints) -> tuple[Points, Points]:
        """Return the centres and axes of the windows that these placements stand for."""
        return locate(tile.origin, tile.step, self._views, views, places)
