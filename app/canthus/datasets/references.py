"""Finds the image that an annotation file means. The answer is always one of the dataset's own."""

import posixpath
import re
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from urllib.parse import unquote

from canthus.datasets.archive import clean_path, extension, leads_outside
from canthus.errors import InvalidInputError
from canthus.pipeline.images import IMAGE_SUFFIXES

_URL = re.compile(r"[a-z][a-z0-9+]+://|/data/(upload|local-files)/", re.IGNORECASE)
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
_DEEPEST_MATCH = 8


class ImageIndex:
    def __init__(self, images: Iterable[str]) -> None:
        self._exact = set(images)
        self._by_path: dict[str, list[str]] = defaultdict(list)
        self._by_tail: dict[str, list[str]] = defaultdict(list)
        self._folders: set[str] = set()
        for image in sorted(self._exact):
            key = _fold(image)
            self._folders.add(_parent_name(key))
            for path in {key, posixpath.splitext(key)[0]}:
                self._by_path[path].append(image)
                for tail in _tails(path):
                    self._by_tail[tail].append(image)

    def beside(self, reference: str, file: str) -> str | None:
        """The image at `reference` from the folder of `file`; the extension may be left off."""
        path = clean_path(posixpath.join(posixpath.dirname(file), clean_path(reference)))
        if path in self._exact:
            return path
        found = self._by_path.get(_fold(path))
        return _only(found) if found else None

    def find(self, reference: str, file: str, alias: str | None = None) -> str:
        """The image beside `file`, or else the one whose path ends most like `reference`."""
        if image := self._search(reference, file) or (alias and self._search(alias, file)):
            return image
        if leads_outside(clean_path(posixpath.join(posixpath.dirname(file), _as_path(reference)))):
            raise InvalidInputError("it lies outside the dataset, which has no image of that name")
        raise InvalidInputError("the dataset has no such image")

    def _search(self, reference: str, file: str) -> str | None:
        path = _as_path(reference)
        for place in (path, f"images/{path}"):
            if image := self.beside(place, file):
                return image
        key = _fold(path)
        # Label Studio puts a random prefix on the name of an upload.
        for tail in (*_tails(key), _UPLOAD_PREFIX.sub("", posixpath.basename(key))):
            found = self._by_tail.get(tail)
            # a/1.png is not b/1.png in a dataset that has a folder a.
            if found and ("/" in tail or "/" not in key or _parent_name(key) not in self._folders):
                return _only(_nearest(found, file))
        return None


def names_an_image(reference: str) -> bool:
    return extension(_as_path(reference)) in IMAGE_SUFFIXES


def same_reference(first: str, second: str) -> bool:
    return first == second or _fold(_as_path(first)) == _fold(_as_path(second))


def _as_path(reference: str) -> str:
    reference = reference.strip()
    if not _URL.match(reference):
        return clean_path(reference)
    path, _, query = reference.partition("?")
    # Label Studio serves local storage as /data/local-files/?d=PATH.
    return clean_path(unquote(query[2:] if query.startswith("d=") else path))


def _fold(path: str) -> str:
    """Windows ignores case, and macOS stores accents apart from their letters."""
    return unicodedata.normalize("NFKC", path).casefold()


def _parent_name(path: str) -> str:
    return posixpath.basename(posixpath.dirname(path))


def _tails(path: str) -> list[str]:
    """a/b/c, b/c, c."""
    parts = path.split("/")[-_DEEPEST_MATCH:]
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _nearest(images: list[str], file: str) -> list[str]:
    """Up to two of the sorted `images` that share the most leading folders with `file`."""
    folder = file
    while folder := posixpath.dirname(folder):
        start = bisect_left(images, f"{folder}/")
        if near := [one for one in images[start : start + 2] if one.startswith(f"{folder}/")]:
            return near
    return images[:2]


def _only(images: list[str]) -> str:
    if len(images) > 1:
        raise InvalidInputError(f"it could be {images[0]} or {images[1]}; give its full path")
    return images[0]
