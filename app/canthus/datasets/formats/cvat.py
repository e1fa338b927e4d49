"""CVAT for images 1.1: skeletons, points and boxes, measured from the image's corner."""

from collections import Counter, defaultdict
from xml.etree.ElementTree import Element

from canthus.datasets.formats.grouping import Piece, assemble, turned
from canthus.datasets.formats.values import parse_number, parse_point_line, parse_size
from canthus.datasets.records import (
    MISSING,
    Convention,
    Point,
    Shape,
    Sheet,
    as_points,
    numbered,
    point_name,
)
from canthus.errors import InvalidInputError
from canthus.pipeline.faces import Box


def read_cvat(root: Element, sheet: Sheet) -> None:
    sheet.convention = Convention(origin=0.5)
    if root.find("track") is not None:
        raise InvalidInputError("it holds video tracks; export it as 'CVAT for images'")
    labels = _Labels(root)
    longest = max(map(len, labels.skeletons.values()), default=0)
    sheet.limits.check_points(len(root.findall("image/skeleton")), longest)
    for index, image in enumerate(root.iterfind("image"), 1):
        with sheet.part(f"image {index}"):
            size = parse_size(image.get("width"), image.get("height"))
            record = sheet.add(image.get("name", ""), size)
            pieces = []
            for element in image:
                if element.tag not in ("box", "points", "skeleton"):
                    sheet.unread[f"<{element.tag}>"] += 1
                    record.incomplete |= element.tag != "tag"
                    continue
                with sheet.part(f"a <{element.tag}> on {record.image}", record):
                    group = element.get("group_id", "0")
                    pieces.append(Piece(_shape(element, labels), None if group == "0" else group))
                    if element.tag == "box":
                        sheet.kinds.add(_label(element))
            with sheet.part(f"the objects on {record.image}", record):
                record.shapes = assemble(pieces, sheet.limits)


class _Labels:
    def __init__(self, root: Element) -> None:
        self.skeletons: dict[str, list[str]] = defaultdict(list)
        for label in root.iterfind("meta/*/labels/label"):
            if parent := label.findtext("parent"):
                self.skeletons[point_name(parent)].append(point_name(label.findtext("name", "")))
        counts: dict[str, Counter[int]] = defaultdict(Counter)
        for element in root.iterfind("image/points"):
            counts[_label(element)][len(_pairs(element))] += 1
        self.usual_count = {label: seen.most_common(1)[0][0] for label, seen in counts.items()}


def _shape(element: Element, labels: _Labels) -> Shape:
    attributes = {item.get("name", ""): item.text or "" for item in element.iterfind("attribute")}
    if element.tag == "box":
        return Shape((), as_points([]), _box(element), attributes=attributes)
    label = _label(element)
    if element.tag == "skeleton":
        placed = {_label(node): _node(node) for node in element.iterfind("points")}
        if len(placed) < len(element.findall("points")):
            raise InvalidInputError("two of its points have the same label")
        names = tuple(dict.fromkeys([*labels.skeletons[label], *placed]))
        points = [placed.get(name, MISSING) for name in names]
        return Shape(names, as_points(points), attributes=attributes)
    points = [parse_point_line(pair) for pair in _pairs(element)]
    if len(labels.usual_count) == 1 and len(points) > 1:
        return Shape(numbered(len(points)), as_points(points), attributes=attributes)
    # Each label is then one part of the object, such as the nose's tip or an eye's outline.
    if len(points) != labels.usual_count[label]:
        raise InvalidInputError(
            f"{label!r} has {len(points)} points where it mostly has {labels.usual_count[label]}"
        )
    names = (label,) if len(points) == 1 else tuple(f"{label}_{n}" for n in range(len(points)))
    return Shape(names, as_points(points), listed=False, attributes=attributes)


def _box(element: Element) -> Box:
    left, top, right, bottom = (parse_number(element.get(k)) for k in ("xtl", "ytl", "xbr", "ybr"))
    centre = (left + right) / 2, (top + bottom) / 2
    rotation = parse_number(element.get("rotation", "0"))
    return turned(Box(left, top, right - left, bottom - top), rotation, centre)


def _node(node: Element) -> Point:
    """An occluded point has a true position; one that is "outside" has a leftover one."""
    return MISSING if node.get("outside") == "1" else parse_point_line(node.get("points", ""))


def _label(element: Element) -> str:
    return point_name(element.get("label", ""))


def _pairs(element: Element) -> list[str]:
    return element.get("points", "").replace(" ", "").strip(";").split(";")
