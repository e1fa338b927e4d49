"""Numbers and points, as text formats spell them."""

import math
import re
from collections.abc import Callable, Iterable

from canthus.datasets.records import MISSING, Point
from canthus.errors import InvalidInputError

_BLANKS = {"", "-", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"}
_GROUPED = re.compile(r"[-+]?[1-9]\d?([.,' \u00a0\u202f\u2019])\d{3}([.,]\d+)?")
_DECIMAL_MARK = re.compile(r"([.,])\d+$")


def parse_number(text: str | None) -> float:
    """NaN for a blank. Programs write a decimal comma in many locales."""
    text = (text or "").strip()
    if text.lower() in _BLANKS:
        return math.nan
    try:
        return float(text.replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        raise InvalidInputError(f"{text[:40]!r} is not a number") from None


def parse_point(
    x: str | None, y: str | None, number: Callable[[str | None], float] = parse_number
) -> Point:
    point = number(x), number(y)
    if math.isnan(point[0]) != math.isnan(point[1]):
        raise InvalidInputError(f"the point ({x or ''}, {y or ''}) has only one coordinate")
    return MISSING if point == (-1, -1) else point


def parse_point_line(line: str) -> Point:
    fields = line.split()
    if len(fields) == 1:
        fields = line.split(",")
    if len(fields) != 2:
        raise InvalidInputError(f"the line {line[:40]!r} is not an x and a y")
    return parse_point(fields[0].rstrip(","), fields[1])


def parse_size(width: str | None, height: str | None) -> tuple[float, float] | None:
    size = parse_number(width), parse_number(height)
    return size if size[0] > 0 and size[1] > 0 else None


class TableNumbers:
    """Reads 1,234 or 1.234 by the decimal mark that the table's other numbers show."""

    def __init__(self, cells: Iterable[str], point_is_decimal: bool) -> None:
        """`point_is_decimal` settles 1.234 in a table that shows nothing either way."""
        self._point_is_decimal = point_is_decimal
        self._marks = {
            mark[1]
            for cell in cells
            if (mark := _DECIMAL_MARK.search(cell)) and not _could_be_thousands(cell)
        }

    def __call__(self, text: str | None) -> float:
        grouped = _GROUPED.fullmatch(text or "")
        if grouped is None:
            return parse_number(text)
        cell, mark = grouped[0], grouped[1]
        if _could_be_thousands(cell):
            if self._marks == {mark} or (
                mark == "." and self._point_is_decimal and not self._marks
            ):
                return parse_number(cell)
            if len(self._marks) != 1:
                raise InvalidInputError(
                    f"{cell} could be {cell.replace(mark, '')} or {cell.replace(mark, '.')}0; "
                    "save the table without thousands separators and with two decimals"
                )
        return parse_number(cell.replace(mark, "", 1))


def _could_be_thousands(cell: str) -> bool:
    # Reading 123.456 as thousands would put it outside any image.
    return re.fullmatch(r"[-+]?[1-9]\d?[.,]\d{3}", cell) is not None
