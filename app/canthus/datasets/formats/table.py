"""CSV, with a row for each object (wide) or for each point (long). Pixels are counted from 0."""

import csv
import io
import math
from collections import defaultdict
from itertools import islice

from canthus.datasets.formats.columns import Columns, PointColumns, read_header
from canthus.datasets.formats.deeplabcut import Row, flatten, is_deeplabcut
from canthus.datasets.formats.values import TableNumbers, parse_point
from canthus.datasets.landmarks import in_order
from canthus.datasets.limits import check_limit
from canthus.datasets.records import MISSING, Point, Record, Shape, Sheet, as_points, point_name
from canthus.datasets.references import names_an_image
from canthus.errors import InvalidInputError
from canthus.pipeline.faces import Box

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 30
_NO = {"0", "0.0", "0,0", "false", "no", "n"}


def read_table(text: str, sheet: Sheet) -> None:
    delimiter, columns, rows = _find_table(text)
    table = _Table(columns, rows, delimiter, sheet)
    if columns.is_long:
        table.read_long()
    else:
        table.read_wide()


def _find_table(text: str) -> tuple[str, Columns, list[Row]]:
    """The delimiter is the one under which some early row is a header."""
    for delimiter in _DELIMITERS:
        stacked = is_deeplabcut(_rows(text, delimiter, _HEADER_WITHIN))
        start = (
            flatten(_rows(text, delimiter)) if stacked else _rows(text, delimiter, _HEADER_WITHIN)
        )
        for index, (_, headings) in enumerate(start[:_HEADER_WITHIN]):
            if columns := read_header(headings):
                body = (start if stacked else _rows(text, delimiter))[index + 1 :]
                # Tables joined end to end repeat their header.
                return delimiter, columns, [row for row in body if row[1] != headings]
    raise InvalidInputError(
        "it has no header such as 'image,nose_x,nose_y,...' or 'image,point,x,y'"
    )


def _rows(text: str, delimiter: str, most: int | None = None) -> list[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows = ((reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
    try:
        return list(islice((row for row in rows if any(row[1])), most))
    except csv.Error as error:
        raise InvalidInputError(f"line {reader.line_num} is not valid CSV ({error})") from error


class _Table:
    def __init__(self, columns: Columns, rows: list[Row], delimiter: str, sheet: Sheet) -> None:
        self._columns, self._sheet = columns, sheet
        check_limit(len(rows) * len(columns.headings), 3 * sheet.limits.points, "table cells")
        # Spreadsheets leave off a row's empty last cells.
        self._rows = [(n, row + [""] * (len(columns.headings) - len(row))) for n, row in rows]
        self._image = self._image_column()
        roles = columns.roles
        numeric = {index for pair in columns.points.values() for index in (pair.x, pair.y)}
        numeric |= {roles[role] for role in (*columns.box, *(("x", "y") * columns.is_long))}
        self._number = TableNumbers(
            (cells[index] for _, cells in self._rows for index in numeric), delimiter != ";"
        )
        used = {self._image, *numeric, *(pair.visible for pair in columns.points.values())}
        used |= {roles.get(role) for role in ("ignore", "image_width", "image_height")}
        if columns.is_long:
            used |= {roles.get(role) for role in ("point", "object", "visible")}
        self._others = [i for i, name in enumerate(columns.headings) if name and i not in used]

    def read_wide(self) -> None:
        names = in_order(list(self._columns.points))
        for line, cells in self._rows:
            with self._sheet.part(f"line {line}"):
                record = self._record(cells)
                with self._sheet.part(f"line {line}", record):
                    self._check_width(cells)
                    points = [self._point(cells, self._columns.points[name]) for name in names]
                    record.shapes.append(self._shape(names, points, cells))

    def read_long(self) -> None:
        roles = self._columns.roles
        pair = PointColumns(roles["x"], roles["y"], roles.get("visible"))
        objects: dict[tuple[Record, str], list[Row]] = defaultdict(list)
        seen: dict[str, None] = {}
        for line, cells in self._rows:
            with self._sheet.part(f"line {line}"):
                record = self._record(cells)
                if not (name := point_name(cells[roles["point"]])):
                    record.incomplete = True
                    raise InvalidInputError("it names no point")
                seen[name] = None
                objects[record, self._cell(cells, "object")].append((line, cells))
        self._sheet.order = in_order(list(seen))
        for (record, _), rows in objects.items():
            with self._sheet.part(f"the object at line {rows[0][0]}", record):
                placed = self._gather(rows, pair)
                record.shapes.append(self._shape(tuple(placed), [*placed.values()], rows[0][1]))

    def _gather(self, rows: list[Row], pair: PointColumns) -> dict[str, Point]:
        placed = {}
        for line, cells in rows:
            self._check_width(cells)
            name = point_name(self._cell(cells, "point"))
            if name in placed:
                raise InvalidInputError(
                    f"line {line} gives {name!r} again; tell objects apart in an 'object' column"
                )
            placed[name] = self._point(cells, pair)
        return placed

    def _image_column(self) -> int:
        named = [i for i in self._columns.images if i != self._columns.roles.get("point")]
        sample = [cells for _, cells in self._rows[:_HEADER_WITHIN]]
        filled = [
            index
            for index in range(len(self._columns.headings))
            if any(names_an_image(cells[index]) for cells in sample)
        ]
        choices = [index for index in filled if index in named] or filled or named
        if len(choices) != 1:
            raise InvalidInputError(
                f"{len(choices)} columns could name the image; it needs one, headed 'image'"
            )
        return choices[0]

    def _record(self, cells: list[str]) -> Record:
        record = self._sheet.record_of(cells[self._image])
        width, height = (self._number(self._cell(cells, f"image_{s}")) for s in ("width", "height"))
        if width > 0 and height > 0:
            record.size = width, height
        return record

    def _check_width(self, cells: list[str]) -> None:
        if any(cells[len(self._columns.headings) :]):
            raise InvalidInputError("it has more cells than the header")

    def _cell(self, cells: list[str], role: str) -> str:
        index = self._columns.roles.get(role)
        return "" if index is None else cells[index]

    def _point(self, cells: list[str], pair: PointColumns) -> Point:
        if pair.visible is not None and cells[pair.visible].lower() in _NO:
            return MISSING
        return parse_point(cells[pair.x], cells[pair.y], self._number)

    def _shape(self, names: tuple[str, ...], points: list[Point], cells: list[str]) -> Shape:
        return Shape(
            names,
            as_points(points),
            self._box(cells),
            listed=not self._columns.is_long,
            ignore=self._cell(cells, "ignore").lower() not in {"", *_NO},
            attributes={self._columns.headings[index]: cells[index] for index in self._others},
        )

    def _box(self, cells: list[str]) -> Box | None:
        values = [self._number(self._cell(cells, role)) for role in self._columns.box]
        if all(map(math.isnan, values)):
            return None
        x, y, third, fourth = values
        if "right" in self._columns.box:
            return Box(x, y, third - x, fourth - y)
        return Box(x, y, third, fourth)
