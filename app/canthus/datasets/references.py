"""Finds the image that an annotation file means. The answer is always one of the dataset's own."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from urllib.parse import unquote

from canthus.datasets.archive import clean_path, leads_outside
from canthus.errors import InvalidInputError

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

    def find(self, reference: str, file: str) -> str:
        """The image beside `file`, or else the one whose path ends most like `reference`."""
        path = clean_path(_url_path(reference) if _URL.match(reference) else reference)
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
        if leads_outside(clean_path(posixpath.join(posixpath.dirname(file), path))):
            raise InvalidInputError("it lies outside the dataset, which has no image of that name")
        raise InvalidInputError("the dataset has no such image")


def _url_path(url: str) -> str:
    path, _, query = url.partition("?")
    # Label Studio serves local storage as /data/local-files/?d=PATH.
    return unquote(query.removeprefix("d=") if query.startswith("d=") else path)


def _fold(path: str) -> str:
    """Windows ignores case, and macOS stores accents apart from their letters."""
    return unicodedata.normalize("NFC", path).casefold()


def _parent_name(path: str) -> str:
    return posixpath.basename(posixpath.dirname(path))


def _tails(path: str) -> list[str]:
    """a/b/c, b/c, c."""
    parts = path.split("/")[-_DEEPEST_MATCH:]
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _nearest(images: list[str], file: str) -> list[str]:
    """Those that share the most leading folders with `file`."""
    shared = [len(posixpath.commonpath([image, file])) for image in images]
    most = max(shared)
    return [image for image, length in zip(images, shared, strict=True) if length == most]


def _only(images: list[str]) -> str:
    if len(images) > 1:
        raise InvalidInputError(f"it could be {images[0]} or {images[1]}; give its full path")
    return images[0]
