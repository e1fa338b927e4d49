"""iBUG .pts: one object a file, counted from 1, named like its image."""

import posixpath
import re

from canthus.datasets.formats.values import parse_number, parse_point_line
from canthus.datasets.records import Convention, Shape, Sheet, as_points, numbered
from canthus.errors import InvalidInputError

_LAYOUT = re.compile(r"n_points\s*:\s*(\d+)\s*\{([^}]*)\}\s*\Z", re.IGNORECASE)


def read_pts(text: str, sheet: Sheet) -> None:
    sheet.convention = Convention(origin=1, exif_blind=True)
    sheet.one_object = True
    start = text.lower().find("n_points")
    layout = _LAYOUT.match(text, max(start, 0))
    if layout is None:
        raise InvalidInputError("it is not 'n_points: N' followed by the points in { }")
    points = [parse_point_line(line) for line in layout[2].splitlines() if line.strip()]
    if len(points) != parse_number(layout[1]):
        raise InvalidInputError(f"it has {len(points)} points, but n_points is {layout[1]}")
    stem = posixpath.splitext(sheet.file)[0]
    record = sheet.add(stem)
    # Further objects on photo.jpg are in photo_1.pts, photo_2.pts and so on.
    record.alias = re.sub(r"_\d+$", "", stem)
    record.shapes.append(Shape(numbered(len(points)), as_points(points)))
