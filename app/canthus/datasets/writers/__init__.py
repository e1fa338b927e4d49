"""Writes a model's faces as annotation files, which people correct and the readers take back."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from canthus.pipeline.faces import Face
from canthus.pipeline.model import Model

OBJECT_LABEL = "face"


class Labelled(NamedTuple):
    name: str
    """The image's path as the file should give it, with forward slashes."""
    width: int
    height: int
    faces: Sequence[Face]


Writer = Callable[[Model, Iterable[Labelled]], Iterator[bytes]]
"""Yields a file piece by piece, so that memory stays flat however many images there are."""


def json_list(entries: Iterable[bytes]) -> Iterator[bytes]:
    yield b"["
    for index, entry in enumerate(entries):
        yield (b",\n" if index else b"\n") + entry
    yield b"\n]"
