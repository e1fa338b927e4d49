"""What a model answers."""

from dataclasses import dataclass
from typing import NamedTuple

from canthus.arrays import Bools, Floats


class Box(NamedTuple):
    """Pixels of the image as a viewer shows it; (0, 0) is the centre of the top-left pixel."""

    x: float
    y: float
    width: float
    height: float


class Pose(NamedTuple):
    """Degrees. Positive is turned to the image's right, looking up, and tilted clockwise."""

    yaw: float
    pitch: float
    roll: float


@dataclass(frozen=True, slots=True, eq=False)
class Face:
    """One face, or one object of the kind that the model was trained on."""

    box: Box
    score: float
    """The probability that a face is there."""
    points: Floats
    """(N, 2) x and y, in the order of the model's `landmarks`."""
    confidence: Floats
    """(N,) the probability that each point lies within the model's tolerance of the truth."""
    visible: Bools
    """(N,) False where the head's turn hides a point or it lies outside the image."""
    pose: Pose | None
    id: int | None = None
    """From a tracker: the same in every frame for as long as it follows this face."""
