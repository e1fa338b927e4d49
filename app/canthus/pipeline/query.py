"""The limits on what a caller may ask of a model, checked once for every interface."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from canthus.errors import InvalidInputError
from canthus.pipeline.faces import Box

DEFAULT_MIN_FACE = 40
DEFAULT_MIN_SCORE = 0.75
# Searching costs 1 / min_face^2, and a smaller face has too few pixels to place points on.
SMALLEST_MIN_FACE = 16
# A box's longer side, in lengths of the image's longer side.
LARGEST_BOX = 100


Boxes = Sequence[Sequence[float]] | np.ndarray


@dataclass(slots=True)
class Query:
    """What a caller asks of one image. The boxes are checked once its size is known."""

    boxes: Boxes | None
    min_face: float
    max_faces: int | None
    min_score: float

    def __post_init__(self) -> None:
        check_search(self.min_face, self.max_faces, self.min_score)


def check_search(min_face: float, max_faces: int | None, min_score: float) -> None:
    """Raise InvalidInputError for a parameter outside its range."""
    if not SMALLEST_MIN_FACE <= min_face < math.inf:
        raise InvalidInputError(
            f"min_face must be a number of pixels from {SMALLEST_MIN_FACE} up, not {min_face}."
        )
    if max_faces is not None and not (isinstance(max_faces, Integral) and max_faces >= 1):
        raise InvalidInputError(f"max_faces must be a whole number from 1 up, not {max_faces}.")
    if not 0 <= min_score <= 1:
        raise InvalidInputError(f"min_score must lie between 0 and 1, not {min_score}.")


def check_boxes(boxes: Boxes, shape: tuple[int, ...]) -> list[Box]:
    """Return the caller's boxes, or raise InvalidInputError for the first impossible one."""
    try:
        checked = [Box(*map(float, box)) for box in boxes]
    except (TypeError, ValueError):
        raise InvalidInputError(
            "boxes must be a list of boxes, each four numbers: x, y, width, height."
        ) from None
    height, width = shape
    for number, box in enumerate(checked, 1):
        if not all(map(math.isfinite, box)):
            fault = "is not finite"
        elif box.width <= 0 or box.height <= 0:
            fault = "is empty: its width and height must be above 0"
        elif not (
            -0.5 - box.width < box.x < width - 0.5 and -0.5 - box.height < box.y < height - 0.5
        ):
            fault = f"lies wholly outside the {width}x{height} image"
        elif max(box.width, box.height) > LARGEST_BOX * max(shape):
            fault = f"is over {LARGEST_BOX} times the size of the {width}x{height} image"
        else:
            continue
        raise InvalidInputError(f"Box {number} ({', '.join(f'{v:g}' for v in box)}) {fault}.")
    return checked
