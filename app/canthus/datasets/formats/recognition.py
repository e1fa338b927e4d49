"""Tells the formats apart, by extension and then by content."""

import json
import posixpath
from collections.abc import Callable

from canthus.datasets.formats.coco import read_coco
from canthus.datasets.records import Sheet
from canthus.errors import InvalidInputError


def _read_json(data: bytes, sheet: Sheet) -> None:
    try:
        content = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(f"it is not valid JSON ({error})") from error
    read_coco(content, sheet)


READERS: dict[str, Callable[[bytes, Sheet], None]] = {".json": _read_json}


def extension(file: str) -> str:
    return posixpath.splitext(file)[1].lower()
