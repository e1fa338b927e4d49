"""Moves an annotation file's coordinates into pixels of the upright image."""

from dataclasses import dataclass

import numpy as np

from canthus.arrays import Floats
from canthus.datasets.dataset import Annotation
from canthus.datasets.records import Convention, Record, Shape, Sheet
from canthus.errors import InvalidInputError
from canthus.pipeline.faces import Box

_SIDEWAYS = (5, 6, 7, 8)
_FLIPS_X = (2, 3, 6, 7)
_FLIPS_Y = (3, 4, 7, 8)
_ASPECT_TOLERANCE = 0.02


@dataclass(frozen=True)
class Canvas:
    """The pixels that someone annotated: the upright image, or the image as it is stored."""

    width: int
    height: int
    """Of the upright image."""
    orientation: int = 1
    """The EXIF orientation that takes these pixels to the upright image."""

    @property
    def size(self) -> tuple[int, int]:
        sideways = self.orientation in _SIDEWAYS
        return (self.height, self.width) if sideways else (self.width, self.height)

    def to_upright(self, points: Floats, convention: Convention) -> Floats:
        if convention.percent:
            points = points * self.size / 100
        x, y = (points - convention.origin).T
        if convention.y_up:
            y = self.size[1] - 1 - y
        if self.orientation in _SIDEWAYS:
            x, y = y, x
        if self.orientation in _FLIPS_X:
            x = self.width - 1 - x
        if self.orientation in _FLIPS_Y:
            y = self.height - 1 - y
        return np.array([x, y]).T

    def holds(self, record: Record, convention: Convention) -> bool:
        """Whether everything that the record marks lies on these pixels, give or take one."""
        marks = np.concatenate([_marks(shape) for shape in record.shapes])
        marks = self.to_upright(marks, convention)
        return not ((marks < -1.5) | (marks > (self.width + 0.5, self.height + 0.5))).any()


def choose_canvas(record: Record, stored: Canvas, sheet: Sheet) -> Canvas:
    """Tells whether a photo was annotated before or after its EXIF rotation."""
    upright = Canvas(stored.width, stored.height)
    if not record.shapes:
        return upright
    convention = sheet.convention
    choices = [upright] if stored == upright else [upright, stored]
    if record.size is not None:
        choices = [canvas for canvas in choices if _agree(record.size, canvas.size, convention)]
        if not choices:
            raise InvalidInputError(
                f"it was annotated at {record.size[0]:g}x{record.size[1]:g}, "
                f"but the image is {upright.width}x{upright.height}"
            )
    if len(choices) > 1:
        choices = [canvas for canvas in choices if canvas.holds(record, convention)] or choices
    if len(choices) > 1 and convention.exif_blind:
        sheet.note(
            f"{record.image} has an EXIF rotation, and this file does not show whether it was "
            "annotated before or after it. It was read as upright: check its points."
        )
    elif choices[0] is not upright:
        sheet.note(f"{record.image} was annotated without its EXIF rotation, which is now applied.")
    return choices[0]


def place(
    shape: Shape, canvas: Canvas, convention: Convention, landmarks: dict[str, int]
) -> Annotation:
    """`landmarks` gives each of the dataset's names its row."""
    rows = [landmarks[name] for name in shape.names if name in landmarks]
    if shape.listed and shape.names and len(shape.names) != len(landmarks):
        raise InvalidInputError(
            f"it has {len(shape.names)} points where most objects have {len(landmarks)}"
        )
    if len(rows) < len(shape.names):
        stranger = next(name for name in shape.names if name not in landmarks)
        raise InvalidInputError(f"its point {stranger!r} is not one that most objects have")
    marks = canvas.to_upright(_marks(shape), convention)
    known = ~np.isnan(marks[:, 0] + marks[:, 1])
    (left, top), (right, bottom) = marks[known].min(axis=0), marks[known].max(axis=0)
    if min(right, bottom) < -0.5 or left > canvas.width or top > canvas.height:
        raise InvalidInputError(f"it lies wholly outside the {canvas.width}x{canvas.height} image")
    points = np.zeros((len(landmarks), 2))
    labelled = np.zeros(len(landmarks), dtype=np.bool_)
    points[rows], labelled[rows] = marks[: len(rows)], known[: len(rows)]
    points[~labelled] = 0
    box = shape.box
    if box is not None and (convention != Convention() or canvas.orientation != 1):
        box = bounds(marks[-2:])
    return Annotation(box, points, labelled, shape.ignore, shape.attributes)


def bounds(points: Floats) -> Box:
    low, high = points.min(axis=0), points.max(axis=0)
    return Box(*low.tolist(), *(high - low).tolist())


def _marks(shape: Shape) -> Floats:
    """The points, then two opposite corners of the box."""
    if shape.box is None:
        return shape.points
    x, y, width, height = shape.box
    return np.concatenate([shape.points, [(x, y), (x + width, y + height)]])


def _agree(stated: tuple[float, float], size: tuple[int, int], convention: Convention) -> bool:
    if convention.percent:  # Percentages survive a resize.
        return abs(stated[0] * size[1] / (stated[1] * size[0]) - 1) < _ASPECT_TOLERANCE
    return stated == size
