"""Builds objects from the separate boxes and points that drawing tools export."""

import cmath
import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from canthus.datasets.limits import Limits, check_limit
from canthus.datasets.placing import bounds
from canthus.datasets.records import Point, Shape, as_points
from canthus.errors import InvalidInputError
from canthus.pipeline.faces import Box


class Piece(NamedTuple):
    """A box, all the points of an object (`shape.listed`), or some of them."""

    shape: Shape
    group: str | None
    """What the tool says that it belongs with."""


def assemble(pieces: list[Piece], limits: Limits) -> list[Shape]:
    """Join pieces by their group, else by the box that they lie in."""
    boxes = [piece for piece in pieces if piece.shape.box is not None]
    marks = [piece for piece in pieces if piece.shape.box is None]
    check_limit(len(boxes), limits.objects_per_image, "objects on one image")
    box_of_group = {box.group: box.shape for box in boxes if box.group is not None}
    if len(box_of_group) < sum(box.group is not None for box in boxes):
        box_of_group = {}  # A group of several boxes does not say which one a point is in.
    several_whole = sum(mark.shape.listed for mark in marks) > 1
    objects: dict[object, list[Shape]] = defaultdict(list, {b.shape: [b.shape] for b in boxes})
    for shape, group in marks:
        owner: object
        if group in box_of_group:
            owner = box_of_group[group]
        elif around := _boxes_around(shape, boxes):
            if len(around) > 1:
                raise InvalidInputError(
                    f"the point {shape.names[0]!r} lies in {len(around)} boxes; group it with one"
                )
            owner = around[0]
        elif shape.listed and (several_whole or len(boxes) != 1):
            owner = shape
        elif group is not None and not shape.listed:
            owner = group
        elif len(boxes) > 1:
            raise InvalidInputError(
                f"the point {shape.names[0]!r} lies in none of the boxes; group it with one"
            )
        else:
            owner = boxes[0].shape if boxes else None
        objects[owner].append(shape)
    return [_join(shapes) for shapes in objects.values()]


def turned(box: Box, degrees: float, pivot: Point, aspect: float = 1.0) -> Box:
    """The bounds of a box turned clockwise. `aspect` is the length of an x unit in y units."""
    if not degrees:
        return box
    if not math.isfinite(degrees):
        raise InvalidInputError("its rotation is not a number")
    corners = [
        complex((x - pivot[0]) * aspect, y - pivot[1]) * cmath.rect(1, math.radians(degrees))
        for x in (box.x, box.x + box.width)
        for y in (box.y, box.y + box.height)
    ]
    return bounds(as_points([(pivot[0] + z.real / aspect, pivot[1] + z.imag) for z in corners]))


def _boxes_around(shape: Shape, boxes: list[Piece]) -> list[Shape]:
    x, y = shape.points[~np.isnan(shape.points).any(axis=1)].mean(axis=0).tolist()
    return [
        owner
        for owner, _ in boxes
        if (box := owner.box) and 0 <= x - box.x <= box.width and 0 <= y - box.y <= box.height
    ]


def _join(shapes: list[Shape]) -> Shape:
    names = tuple(name for shape in shapes for name in shape.names)
    if len(set(names)) < len(names):
        raise InvalidInputError(
            "it has the same point twice; group each object's points, or draw a box around each"
        )
    return Shape(
        names,
        np.concatenate([shape.points for shape in shapes]),
        shapes[0].box,
        listed=all(shape.listed for shape in shapes),
        attributes={key: value for shape in shapes for key, value in shape.attributes.items()},
    )
