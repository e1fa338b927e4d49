"""The probability that each point lies within the model's tolerance of the truth."""

import math
from dataclasses import dataclass

import numpy as np

from canthus.arrays import Floats, Points
from canthus.kernels.compiler import brief_kernel
from canthus.kernels.regression import product
from canthus.pipeline.packing import require, require_array, require_real, stored
from canthus.pipeline.stages import CUES

# For each point: the last stage's cues, and how far that stage moved it.
POINT_EVIDENCE = CUES + 1
# For the face: the finder's score, the ruler's length, the size in pixels, and a constant.
FACE_EVIDENCE = 4
# In log-odds. The finder must pass on every window that this could lift over the threshold.
MOST_CORROBORATION = 1.0


@brief_kernel
def evidence(cues: Floats, moves: Points, ruler: float, size: float, log_odds: float) -> Floats:
    """Return what confidence is computed from: each point's evidence in turn, then the face's."""
    values = np.empty(len(moves) * POINT_EVIDENCE + FACE_EVIDENCE)
    for point, move in enumerate(moves):
        for cue in range(CUES):
            values[point * POINT_EVIDENCE + cue] = cues[point, cue]
        values[point * POINT_EVIDENCE + CUES] = math.sqrt(abs(move))
    values[-4], values[-3] = min(max(log_odds, -6), 6), math.log(ruler)
    values[-2], values[-1] = min(40 / size, 2), 1
    return values


@brief_kernel
def _length(weights: Points, shortest: float, shape: Points) -> float:
    span = 0j
    for point, weight in enumerate(weights):
        span += weight * shape[point]
    return max(abs(span), shortest)


@brief_kernel
def _chances(
    weights: Floats,
    ruler: tuple[Points, float],
    shape: Points,
    cues: Floats,
    moves: Points,
    size: float,
    log_odds: float,
) -> Floats:
    chances = product(weights, evidence(cues, moves, _length(*ruler, shape), size, log_odds))
    for point, odds in enumerate(chances):
        chances[point] = 1 / (1 + math.exp(-odds)) if odds > -30 else 0.0
    return chances


@stored("ruler")
@dataclass(frozen=True, eq=False)
class Ruler:
    """The length that errors are measured in, such as the distance between the eyes."""

    weights: Points
    """(points,) the length is that of this weighted sum of the points."""
    shortest: float
    """In windows. A profile has next to no eye distance; with no weights, this is the length."""

    def __call__(self, shape: Points) -> float:
        return _length(self.weights, self.shortest, shape)


@stored("confidence")
@dataclass(frozen=True, eq=False)
class Confidence:
    """A logistic regression, fitted on faces that the stages never trained on."""

    ruler: Ruler
    weights: Floats

    def __post_init__(self) -> None:
        count = len(self.weights)
        require(isinstance(self.ruler, Ruler), "the confidence has no ruler")
        width = count * POINT_EVIDENCE + FACE_EVIDENCE
        require_array(self.weights, np.float64, (count, width), "the confidence's weights")
        require_array(self.ruler.weights, np.complex128, (count,), "the ruler")
        require_real(self.ruler.shortest, 1e-6, 1e3, "the ruler's least length")

    def __call__(
        self, shape: Points, cues: Floats, moves: Points, size: float, log_odds: float
    ) -> Floats:
        ruler = self.ruler.weights, self.ruler.shortest
        return _chances(self.weights, ruler, shape, cues, moves, size, log_odds)


@stored("corroboration")
@dataclass(frozen=True)
class Corroboration:
    """Points fall into place on a face and not on a look-alike, which adds to the log-odds."""

    gain: float
    shift: float

    def __post_init__(self) -> None:
        require_real(self.gain, 0, 100, "the corroboration's gain")
        require_real(self.shift, -100, 100, "the corroboration's shift")

    def __call__(self, mean_confidence: float) -> float:
        return min(self.gain * mean_confidence + self.shift, MOST_CORROBORATION)
