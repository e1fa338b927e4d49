"""A small convolutional network that re-scores windows and corrects them."""

from dataclasses import dataclass, field

import numpy as np

from canthus.arrays import Floats
from canthus.kernels.finding import look, sift
from canthus.kernels.linear import Network
from canthus.kernels.simd import LANES
from canthus.pipeline.finding import NO_WINDOWS, Candidates
from canthus.pipeline.layers import Convolution, Laid, network_of
from canthus.pipeline.mipmap import Mipmap, Window
from canthus.pipeline.packing import require, require_real, require_whole, stored

# The network sees this many window lengths, so the head's outline too.
CONTEXT = 1.45


@stored("verifier")
@dataclass(frozen=True, eq=False)
class Verifier:
    """Its outputs are the log-odds, the centre's move in windows, log size and roll in radians."""

    side: int
    layers: tuple[Convolution, ...]
    threshold: float
    """Windows that score less get no further look."""
    _packed: tuple[float, int, Network] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        require_whole(self.side, LANES, 256, "a verifier's input")
        require_real(self.threshold, -1e6, 1e6, "a verifier's threshold")
        side, channels = self.side, 1
        laid: list[Laid] = []
        for layer in self.layers:
            require(isinstance(layer, Convolution), "a verifier has a stray layer")
            reach, _, inputs, outputs = layer.weights.shape
            require(reach <= side and inputs == channels, "a verifier's layers do not fit")
            require(layer.weights.size * (side - reach + 1) ** 2 <= 1e9, "a verifier is too large")
            require(outputs * side**2 <= 4e6 and len(laid) < 16, "a verifier is too large")
            laid.append(layer.laid(side))
            side, channels = (side - reach) // layer.stride + 1, outputs
        require(
            laid and side == 1 and self.side % 4 == 0, "a verifier's layers do not fit its input"
        )
        object.__setattr__(self, "_packed", (CONTEXT, self.side, network_of(laid)))

    def sift(
        self,
        image: Mipmap,
        found: Candidates,
        least: float,
        sure: float = np.inf,
        known: Candidates = NO_WINDOWS,
        again: bool = False,
    ) -> Candidates:
        """Correct and re-score the windows over `least`.

        It skips copies, and those on a face that is `known` or that it scores over `sure`.
        `again` says that the scores are its own, so that one over `sure` needs no second look.
        """
        bars = least, sure, sure if again else np.inf
        return Candidates(*sift(image.levels, (*found,), bars, (*known,), self._packed))

    def scores(self, image: Mipmap, found: Candidates) -> Floats:
        return np.array([self.look(image, window)[1] for window in found.windows()])

    def look(self, image: Mipmap, window: Window) -> tuple[Window, float]:
        """Return one window corrected, and its score."""
        centre, axis, score = look(image.levels, *window, self._packed)
        return Window(centre, axis), score
