"""What an annotation file says, in its own coordinates, before its images are looked at."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from pydantic import ValidationError

from canthus.arrays import Floats
from canthus.datasets.dataset import Problem
from canthus.datasets.limits import Limits
from canthus.errors import InvalidInputError, TooLargeError
from canthus.pipeline.faces import Box

Point = tuple[float, float]
MISSING: Point = (np.nan, np.nan)
_LARGEST_COORDINATE = 1e7


@dataclass(frozen=True)
class Convention:
    """How a format counts pixels."""

    origin: float = 0.0
    """The coordinate that it gives to the centre of the first pixel."""
    percent: bool = False
    y_up: bool = False
    exif_blind: bool = False
    """Whether its tools may show a photo as it is stored, without its EXIF rotation."""


@dataclass(frozen=True, eq=False, slots=True)
class Shape:
    """One object."""

    names: tuple[str, ...]
    points: Floats
    """(len(names), 2), NaN where a point is missing."""
    box: Box | None = None
    listed: bool = True
    """Whether `names` is the whole list of points in order, not just those that were placed."""
    ignore: bool = False
    attributes: Mapping[str, object] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if (np.abs(self.points) > _LARGEST_COORDINATE).any():
            raise InvalidInputError("a coordinate is too large to be a pixel")
        if self.box is not None:
            if not all(abs(value) <= _LARGEST_COORDINATE for value in self.box):
                raise InvalidInputError("its box is incomplete or too large")
            if min(self.box.width, self.box.height) <= 0:
                raise InvalidInputError("its box is empty")
        elif np.isnan(self.points).any(axis=1).all():
            raise InvalidInputError("it has neither a box nor a point")
        if len(set(self.names)) < len(self.names):
            twice = Counter(self.names).most_common(1)[0][0]
            raise InvalidInputError(f"it has two points named {twice!r}")


@dataclass(eq=False, slots=True)
class Record:
    """One image, as an annotation file names it. Without shapes it is a background."""

    image: str
    size: tuple[float, float] | None = None
    """The width and height that the file states."""
    shapes: list[Shape] = field(default_factory=list)
    alias: str | None = None
    """Another name to try for the image."""
    rival: bool = False
    """One of several people's accounts of the whole image, which must agree."""
    incomplete: bool = False
    """Something on it was left out, so it must not pass for a background."""


@dataclass(eq=False)
class Sheet:
    """One annotation file. A format's reader fills it in."""

    file: str
    limits: Limits
    convention: Convention = Convention()
    records: list[Record] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    unread: Counter[str] = field(default_factory=Counter)
    """How often each sort of annotation occurs that is neither a point nor a box."""
    kinds: set[str] = field(default_factory=set)
    """The labels of its objects."""
    order: tuple[str, ...] = ()
    """The order of its points, where the file implies one but its shapes do not list them."""
    one_object: bool = False
    """Whether the format needs a file for each object on an image."""
    _by_image: dict[str, Record] = field(default_factory=dict)

    def add(self, image: str, size: tuple[float, float] | None = None) -> Record:
        if not image.strip():
            raise InvalidInputError("it names no image")
        self.records.append(Record(image, size))
        return self.records[-1]

    def record_of(self, image: str) -> Record:
        """For formats that name the image again for each object."""
        if image not in self._by_image:
            self._by_image[image] = self.add(image)
        return self._by_image[image]

    def note_totals(self) -> None:
        if not self.records and not self.problems:
            self.note("It names no images.")
        for what, count in self.unread.items():
            self.note(f"Left out {count} of {what}.")
        if len(kinds := sorted(self.kinds - {""})) > 1:
            self.note(f"Its labels ({', '.join(kinds[:10])}) are all read as one kind of object.")

    def note(self, cause: str) -> None:
        self.problems.append(Problem(self.file, cause))

    @contextmanager
    def part(self, what: str, record: Record | None = None) -> Iterator[None]:
        """Turns a fault in one part of the file into a problem, so that the rest is still read."""
        try:
            yield
        except TooLargeError:
            raise
        except (InvalidInputError, ValidationError) as error:
            self.note(f"Left out {what}: {describe(error)}.")
            if record is not None:
                record.incomplete = True


def describe(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"{'.'.join(map(str, first['loc'])) or 'entry'}: {first['msg']}"
    return str(error).rstrip(".")


def as_points(points: Sequence[Point]) -> Floats:
    return np.array(points, dtype=np.float64).reshape(-1, 2)


@lru_cache(maxsize=16)
def numbered(count: int) -> tuple[str, ...]:
    """Names for the points of a format that has none."""
    return tuple(map(str, range(count)))


def point_name(text: str) -> str:
    """dlib writes point 7 as "07", and a spreadsheet may write it as "7.0"."""
    text = unicodedata.normalize("NFKC", text).strip()
    number = re.fullmatch(r"(\d+)(?:[.,]0+)?", text)
    return (number[1].lstrip("0") or "0") if number else text
