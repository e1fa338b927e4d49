"""Tells the formats apart, by extension and then by content."""

from collections.abc import Callable
from functools import partial

from defusedxml import DefusedXmlException, ElementTree  # type: ignore[import-untyped]
from pydantic_core import from_json

from canthus.datasets.formats.coco import read_coco
from canthus.datasets.formats.cvat import read_cvat
from canthus.datasets.formats.imglab import read_imglab
from canthus.datasets.formats.label_studio import is_task, read_label_studio
from canthus.datasets.formats.pts import read_pts
from canthus.datasets.formats.table import read_table
from canthus.datasets.formats.tps import read_tps
from canthus.datasets.records import Sheet
from canthus.errors import InvalidInputError


def _read_json(text: str, sheet: Sheet) -> None:
    try:
        content = from_json(text)
    except ValueError as error:
        raise InvalidInputError(f"it is not valid JSON ({error})") from error
    entries = content if isinstance(content, list) else [content]
    if isinstance(content, dict) and "images" in content:
        read_coco(content, sheet)
    elif any(map(is_task, entries)):
        read_label_studio(entries, sheet)
    else:
        raise InvalidInputError("it is JSON, but neither COCO nor a Label Studio export")


def _read_xml(data: bytes, sheet: Sheet) -> None:
    try:
        root = ElementTree.fromstring(data)
    except DefusedXmlException as error:
        raise InvalidInputError("it declares XML entities, which are not allowed") from error
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InvalidInputError(f"it is not valid XML ({error})") from error
    if root.tag == "dataset":
        read_imglab(root, sheet)
    elif root.tag == "annotations":
        read_cvat(root, sheet)
    else:
        raise InvalidInputError(f"its root is <{root.tag}>, so it is neither imglab nor CVAT XML")


def _read_text(reader: Callable[[str, Sheet], None], data: bytes, sheet: Sheet) -> None:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InvalidInputError("it is not UTF-8 text; save it again as UTF-8") from error
    reader(text, sheet)


READERS: dict[str, Callable[[bytes, Sheet], None]] = {
    ".json": partial(_read_text, _read_json),
    ".xml": _read_xml,
    ".pts": partial(_read_text, read_pts),
    ".tps": partial(_read_text, read_tps),
    ".csv": partial(_read_text, read_table),
    ".tsv": partial(_read_text, read_table),
}
