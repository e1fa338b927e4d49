"""Finds the images that a command names."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from canthus.errors import InvalidInputError
from canthus.pipeline.images import IMAGE_SUFFIXES

# What --draw and --crops write, which a second run must not take for photos.
_OWN_PICTURE = re.compile(r"\.(drawn\.jpg|face\d+\.png)$")


class Source(NamedTuple):
    file: Path
    name: str
    """Its path, as an annotation file should give it."""
    stem: str
    """That without its extension, unless files made from it could then be another image's."""


def text_of(path: Path | str) -> str:
    """JSON and XML cannot carry the bytes of a name that is not UTF-8."""
    return os.fsencode(path).decode(errors="replace")


def find_images(paths: Sequence[Path], base: Path | None = None) -> list[Source]:
    """Names count from `base` if it holds all of the images, else from the nearest that does."""
    files = list(dict.fromkeys(file for path in paths for file in _images_at(path)))
    root = Path(os.path.commonpath([_absolute(p if p.is_dir() else p.parent) for p in paths]))
    if base is not None and root.is_relative_to(_absolute(base)):
        root = _absolute(base)
    stems = {folder: _stems_in(folder) for folder in {file.parent for file in files}}
    sources = []
    for file in files:
        name = _absolute(file).relative_to(root)
        is_clear = stems[file.parent][file.stem.casefold()] <= 1
        sources.append(
            Source(file, name.as_posix(), (name.with_suffix("") if is_clear else name).as_posix())
        )
    return sources


def _stems_in(folder: Path) -> Counter[str]:
    """How many images each stem could mean. photo_1.pts may be photo.jpg's, or photo_1.jpg's."""
    images = (file for file in folder.glob("*") if file.suffix.lower() in IMAGE_SUFFIXES)
    stems = Counter(file.stem.casefold() for file in images)
    stems.update(match[1] for stem in list(stems) if (match := re.fullmatch(r"(.*)_\d+", stem)))
    return stems


def _absolute(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))  # A link keeps its own name.


def _images_at(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files, entered = [], set()
    for folder, folders, names in os.walk(path, followlinks=True):
        if (real := os.path.realpath(folder)) in entered:  # Links can lead in circles.
            folders.clear()
            continue
        entered.add(real)
        folders[:] = sorted(name for name in folders if name[0] != ".")
        wanted = (name for name in names if name[0] != "." and not _OWN_PICTURE.search(name))
        files += [
            file for name in wanted if (file := Path(folder, name)).suffix.lower() in IMAGE_SUFFIXES
        ]
    if not files:
        raise InvalidInputError(f"The folder {path} holds no images.")
    return sorted(files)
