"""What a table's header says that each column holds."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from canthus.datasets.records import point_name
from canthus.errors import InvalidInputError

_LONGEST_HEADING = 200
_UNIT = re.compile(r"[(\[](px|pixels?)[)\]]$", re.IGNORECASE)
_AXIS_LAST = re.compile(
    r"(?P<name>.+?)(?:[\s_.:-]+|(?<=\d)|(?<=[a-z])(?=[A-Z]))(?P<axis>(?i:x|y|v|vis|visib\w+))"
)
_AXIS_FIRST = re.compile(r"(?P<axis>(?i:x|y|v|vis|visib[a-z]+))(?:[\s_.:-]+|(?=\d))(?P<name>.+)")

# Each role is matched against a heading in lower case, without spaces or punctuation.
_ROLES = {
    "image": r"(image|img|photo|picture|file|frame)?(file)?(name|path|url)|image|img|photo|file",
    "image_width": r"(image|img)w(idth)?",
    "image_height": r"(image|img)h(eight)?",
    "left": r"b?box(x|x1|xmin|left)|xmin|left|xtl",
    "top": r"b?box(y|y1|ymin|top)|ymin|top|ytl",
    "right": r"b?box(x2|xmax|right)|xmax|right|xbr",
    "bottom": r"b?box(y2|ymax|bottom)|ymax|bottom|ybr",
    "width": r"(b?box)?w(idth)?",
    "height": r"(b?box)?h(eight)?",
    "ignore": r"ignore|iscrowd",
    "x": r"x|xcoord(inate)?|xpos",
    "y": r"y|ycoord(inate)?|ypos",
    "visible": r"v|vis|visible|visibility",
    "point": r"(point|landmark|keypoint|part|bodypart|lm)(name|id|index|number|no)?",
    "object": r"(object|instance|face|individual|specimen|animal)(id|index|number|no)?",
}


@dataclass(frozen=True)
class PointColumns:
    x: int
    y: int
    visible: int | None = None


@dataclass(frozen=True)
class Columns:
    headings: list[str]
    roles: dict[str, int]
    points: dict[str, PointColumns]
    """Of the wide layout, by the point's name."""
    images: list[int]
    """Those whose heading suggests the image."""

    @cached_property
    def is_long(self) -> bool:
        return self.roles.keys() >= {"x", "y", "point"}

    @cached_property
    def box(self) -> tuple[str, ...]:
        """The four roles that give a box, or none."""
        for roles in (
            ("left", "top", "right", "bottom"),
            ("left", "top", "width", "height"),
            ("x", "y", "width", "height"),
        ):
            if self.roles.keys() >= set(roles) and not ("x" in roles and self.is_long):
                return roles
        return ()


def read_header(headings: list[str]) -> Columns | None:
    """None for a row that is not a header."""
    found: dict[str, list[int]] = defaultdict(list)
    axes: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, heading in enumerate(headings):
        heading = _UNIT.sub("", heading[:_LONGEST_HEADING]).strip()
        key = re.sub(r"[\W_]", "", heading).lower()
        if role := next((role for role, form in _ROLES.items() if re.fullmatch(form, key)), None):
            found[role].append(index)
        elif match := _AXIS_LAST.fullmatch(heading) or _AXIS_FIRST.fullmatch(heading):
            axes[point_name(match["name"])][match["axis"][0].lower()].append(index)
    if not (any(axis.keys() >= {"x", "y"} for axis in axes.values()) or _has_pair(found)):
        return None
    images = found.pop("image", [])
    # "label" and "name" mean the point only where nothing else does.
    spare = [i for i, heading in enumerate(headings) if heading.lower() in ("label", "name")]
    if spare and found.keys() >= {"x", "y"} and found.keys().isdisjoint({"point", "width"}):
        found["point"] = spare[-1:]
    roles = {role: _single(indices, headings) for role, indices in found.items()}
    points = {
        name: _point_columns(name, axis, headings)
        for name, axis in axes.items()
        if axis.keys() != {"v"}
    }
    columns = Columns(headings, roles, points, images)
    if list(points) == ["1", "2"] and not columns.box:
        raise InvalidInputError(
            "x1, y1, x2, y2 could be a box or two points; "
            "name them xmin, ymin, xmax, ymax or a_x, a_y, b_x, b_y"
        )
    if not (points or columns.box or columns.is_long):
        raise InvalidInputError("it has x and y columns, but no 'point' column that names them")
    return columns


def _has_pair(found: dict[str, list[int]]) -> bool:
    return found.keys() >= {"x", "y"} or found.keys() >= {"left", "top"}


def _point_columns(name: str, axis: dict[str, list[int]], headings: list[str]) -> PointColumns:
    for needed in "xy":
        if needed not in axis:
            raise InvalidInputError(f"the point {name!r} has no {needed} column")
    return PointColumns(*(_single(axis[key], headings) for key in "xyv" if key in axis))


def _single(indices: list[int], headings: list[str]) -> int:
    if len(indices) > 1:
        first, second = (headings[index] for index in indices[:2])
        raise InvalidInputError(f"the columns {first!r} and {second!r} mean the same; keep one")
    return indices[0]
