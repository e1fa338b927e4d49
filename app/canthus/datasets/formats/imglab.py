"""dlib's imglab XML: boxes with named parts, in whole pixels counted from 0."""

from xml.etree.ElementTree import Element

from canthus.datasets.formats.values import parse_number, parse_point, parse_size
from canthus.datasets.records import (
    MISSING,
    Convention,
    Point,
    Shape,
    Sheet,
    as_points,
    point_name,
)
from canthus.errors import InvalidInputError
from canthus.pipeline.faces import Box

_SIDES = ("left", "top", "width", "height")
_PART_NOT_PRESENT = 2**31 - 1


def read_imglab(root: Element, sheet: Sheet) -> None:
    sheet.convention = Convention(exif_blind=True)
    for index, image in enumerate(root.iterfind("images/image"), 1):
        with sheet.part(f"image {index}"):
            size = parse_size(image.get("width"), image.get("height"))
            record = sheet.add(image.get("file", ""), size)
            for box in image.iterfind("box"):
                with sheet.part(f"a box on {record.image}", record):
                    record.shapes.append(_shape(box))
                    sheet.kinds.add(box.findtext("label", "").strip())


def _shape(box: Element) -> Shape:
    left, top, width, height = (parse_number(box.get(side)) for side in _SIDES)
    parts = box.findall("part")
    names = tuple(point_name(part.get("name", "")) for part in parts)
    if "" in names:
        raise InvalidInputError("one of its parts has no name")
    return Shape(
        names,
        as_points([_point(part) for part in parts]),
        # The box covers whole pixels, so its edge is half a pixel before the first one's centre.
        Box(left - 0.5, top - 0.5, width, height),
        listed=False,
        ignore=box.get("ignore", "0").lower() in ("1", "true"),
        attributes={key: value for key, value in box.items() if key not in (*_SIDES, "ignore")},
    )


def _point(part: Element) -> Point:
    point = parse_point(part.get("x"), part.get("y"))
    return MISSING if point[0] >= _PART_NOT_PRESENT else point
