"""A small convolutional network that re-scores windows and corrects them."""

from dataclasses import dataclass

import numpy as np

from canthus.arrays import Floats
from canthus.kernels.geometry import correct
from canthus.kernels.simd import LANES
from canthus.pipeline.finding import Candidates
from canthus.pipeline.layers import Convolution
from canthus.pipeline.mipmap import Mipmap
from canthus.pipeline.packing import require, require_real, require_whole, stored

# The network sees this many window lengths, so the head's outline too.
CONTEXT = 1.45
# Windows at a time: their maps stay in the cache.
_BATCH = 16


@stored("verifier")
@dataclass(frozen=True, eq=False)
class Verifier:
    """Its outputs are the log-odds, the centre's move in windows, log size and roll in radians."""

    side: int
    layers: tuple[Convolution, ...]
    threshold: float
    """Windows that score less get no further look."""

    def __post_init__(self) -> None:
        require_whole(self.side, LANES, 256, "a verifier's input")
        require_real(self.threshold, -1e6, 1e6, "a verifier's threshold")
        side, channels = self.side, 1
        for layer in self.layers:
            require(isinstance(layer, Convolution), "a verifier has a stray layer")
            reach, _, inputs, outputs = layer.weights.shape
            require(reach <= side and inputs == channels, "a verifier's layers do not fit")
            side, channels = (side - reach) // layer.stride + 1, outputs
        require(side == 1 and self.side % 4 == 0, "a verifier's layers do not fit its input")

    def __call__(self, image: Mipmap, candidates: Candidates) -> Candidates:
        """Return the same candidates with new windows and scores."""
        if not len(candidates.scores):
            return candidates
        centres, axes, _ = candidates
        outputs = []
        for start in range(0, len(centres), 16 * _BATCH):
            some = slice(start, start + 16 * _BATCH)
            frames = image.squares(centres[some], axes[some] * CONTEXT, self.side)
            outputs += [self.run(frames[i : i + _BATCH]) for i in range(0, len(frames), _BATCH)]
        joined = outputs[0] if len(outputs) == 1 else np.concatenate(outputs)
        return Candidates(*correct(centres, axes, joined))

    def run(self, frames: Floats) -> Floats:
        """Return the (n, outputs) of (n, side, side) standardised frames."""
        maps = frames.reshape(*frames.shape, 1)
        for layer in self.layers:
            maps = layer(maps)
        return maps.reshape(len(frames), -1)
