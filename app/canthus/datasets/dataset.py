"""A dataset as training and evaluation see it, whatever format it came in."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from canthus.arrays import Bools, Floats, Grey
from canthus.pipeline.faces import Box
from canthus.pipeline.images import read_grey


@dataclass(frozen=True, eq=False)
class Annotation:
    """One object, in pixels of the upright image, (0, 0) being the top-left pixel's centre."""

    box: Box | None
    points: Floats
    """(N, 2) in the order of the dataset's `landmarks`; rows that are not labelled hold 0."""
    labelled: Bools
    """(N,) whether each point has a position. A hidden point with a position is labelled."""
    ignore: bool = False
    """Neither a positive nor a false alarm: COCO's iscrowd."""
    attributes: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Photo:
    """One image and its objects; a background has none."""

    name: str
    """Its path inside the dataset."""
    width: int
    height: int
    digest: str
    """The SHA-256 of the file, in hex."""
    annotations: tuple[Annotation, ...]
    read_bytes: Callable[[], bytes]
    """Safe to call from several threads."""

    def grey(self) -> Grey:
        return read_grey(self.read_bytes())


@dataclass(frozen=True)
class Problem:
    """Something that was left out or mended while reading."""

    file: str
    cause: str


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    landmarks: tuple[str, ...]
    """Empty for a set of boxes or of backgrounds."""
    photos: tuple[Photo, ...]
    problems: tuple[Problem, ...] = ()
