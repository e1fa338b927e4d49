"""Finds the images that a command names, and works through them on all cores."""

import os
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path, PurePosixPath
from typing import NamedTuple, TypeVar

from canthus.errors import InvalidInputError
from canthus.pipeline.images import IMAGE_SUFFIXES

_Result = TypeVar("_Result")
# What --draw and --crops write, which a second run must not take for photos.
_OWN_PICTURE = re.compile(r"\.(drawn\.jpg|face\d+\.png)$")


class Source(NamedTuple):
    file: Path
    name: str
    """Its path from the folder that holds all of the images."""
    stem: str
    """That without its extension, unless files made from it could then be another image's."""


def text_of(path: Path | str) -> str:
    """JSON and XML cannot carry the bytes of a name that is not UTF-8."""
    return os.fsencode(path).decode(errors="replace")


def find_images(paths: Sequence[Path]) -> list[Source]:
    files = list(dict.fromkeys(file for path in paths for file in _images_at(path)))
    root = os.path.commonpath([_absolute(p if p.is_dir() else p.parent) for p in paths])
    names = [PurePosixPath(_absolute(file).relative_to(root).as_posix()) for file in files]
    stems = Counter(str(name.with_suffix("")).casefold() for name in names)
    # photo_1.pts is photo.jpg's second face, unless there is a photo_1.jpg.
    stems.update(match[1] for stem in list(stems) if (match := re.fullmatch(r"(.*)_\d+", stem)))
    sources = []
    for file, name in zip(files, names, strict=True):
        stem = str(name.with_suffix(""))
        sources.append(Source(file, str(name), stem if stems[stem.casefold()] == 1 else str(name)))
    return sources


def in_order(
    work: Callable[[Source], _Result], sources: Iterable[Source], threads: int
) -> Iterator[Future[_Result]]:
    """Run only a little ahead of the reader, so that memory stays flat and Ctrl-C is quick."""
    with ThreadPoolExecutor(threads) as pool:
        ahead: deque[Future[_Result]] = deque()
        for source in sources:
            ahead.append(pool.submit(work, source))
            if len(ahead) > 4 * threads:
                yield ahead.popleft()
        yield from ahead


def _absolute(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))  # A link keeps its own name.


def _images_at(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = sorted(
        file
        for file in path.rglob("*")
        if file.suffix.lower() in IMAGE_SUFFIXES
        and not any(part[0] == "." for part in file.relative_to(path).parts)
        and not _OWN_PICTURE.search(file.name)
        and not file.is_dir()
    )
    if not files:
        raise InvalidInputError(f"The folder {path} holds no images.")
    return files
