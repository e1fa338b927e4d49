"""The thesis's appearances other than the LBP pyramid (3.1.1), each on one patch a part."""

from dataclasses import dataclass

import numpy as np

from canthus.arrays import Array, Floats, Ints
from canthus.kernels import patches as kernels
from canthus.kernels.lbp import lbp_codes
from canthus.pipeline.packing import require, require_array, stored
from canthus.pipeline.parts.appearance import frame_for_patches


@dataclass(frozen=True, eq=False)
class _Patches:
    patches: Ints
    """(parts, 2) width and height in frame pixels."""

    stride = 1
    offset = 0.0
    weight_types = (np.float32,)

    def __post_init__(self) -> None:
        require_array(self.patches, np.int64, (None, 2), "the patches")
        fitting = self.patches.size and self.patches.min() >= 4 and self.patches.max() <= 128
        require(fitting, "a patch must be 4 to 128 pixels each way")

    @property
    def parts(self) -> int:
        return len(self.patches)

    def frame_for(self, regions: Ints) -> tuple[int, int, int]:
        return frame_for_patches(self.patches, regions)

    def for_scoring(self, weights: Array) -> Array:
        return weights


def _dense(values: Floats) -> tuple[Ints, Floats]:
    return np.arange(len(values)), values


@stored("intensities")
@dataclass(frozen=True, eq=False)
class Intensities(_Patches):
    """Each pixel, normalised by its patch's mean and spread (equation 3.6), and its square."""

    kinds = 2

    @property
    def size(self) -> int:
        return self.kinds * int(self.patches.prod(axis=1).sum())

    def encode(self, frame: Floats) -> Array:
        return np.concatenate((frame, frame[-1:]))

    def score(self, encoded: Array, weights: Array, regions: Ints) -> Floats:
        return kernels.intensity_scores(encoded, self.patches, self.kinds, weights, regions)

    def features(self, encoded: Array, places: Ints) -> tuple[Ints, Floats]:
        return _dense(kernels.intensity_features(encoded, self.patches, self.kinds, places))


@stored("derivatives")
@dataclass(frozen=True, eq=False)
class Derivatives(Intensities):
    """Adds the squared differences from the next column and row (equation 3.7)."""

    kinds = 4


@stored("lbp_histogram")
@dataclass(frozen=True, eq=False)
class LbpHistogram(_Patches):
    """How often each LBP code occurs in the patch, as a vector of unit length."""

    @property
    def size(self) -> int:
        return self.parts * kernels.CODES

    def encode(self, frame: Floats) -> Array:
        codes: Array = lbp_codes(frame, 1)[0]
        return codes

    def score(self, encoded: Array, weights: Array, regions: Ints) -> Floats:
        return kernels.histogram_scores(encoded, self.patches, weights, regions)

    def features(self, encoded: Array, places: Ints) -> tuple[Ints, Floats]:
        return _dense(kernels.histogram_features(encoded, self.patches, places))


@stored("block_hog")
@dataclass(frozen=True, eq=False)
class BlockHog(_Patches):
    """Nine directions in cells of 2 x 2 pixels, normalised in overlapping blocks of 2 x 2 cells.

    Unlike the TSMs' `Hog`, it lets a part lie at any pixel.
    """

    @property
    def size(self) -> int:
        return kernels.HOG_BLOCK * int((self.patches // 2 - 1).prod(axis=1).sum())

    def encode(self, frame: Floats) -> Array:
        return kernels.hog_cells(frame)

    def score(self, encoded: Array, weights: Array, regions: Ints) -> Floats:
        return kernels.hog_scores(encoded, self.patches, weights, regions)

    def features(self, encoded: Array, places: Ints) -> tuple[Ints, Floats]:
        return _dense(kernels.hog_features(encoded, self.patches, places))
