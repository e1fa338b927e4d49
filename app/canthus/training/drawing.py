"""Draws a model's points against the labelled ones."""

import numpy as np
from PIL import Image, ImageDraw

from canthus.pipeline.drawing import BLUE, ORANGE, draw_dots
from canthus.pipeline.images import encoded
from canthus.training.evaluation.points import Result, square_around
from canthus.training.shapes import as_points

_SIDE = 480
_MARGIN = 0.2
_RADIUS = 4


def draw_result(result: Result) -> bytes:
    """Return a JPEG of the object: labelled points blue, each joined to the model's in orange."""
    truth, mask = result.truth.points[result.truth.labelled], result.truth.labelled
    predicted = truth[:0] if result.face is None else as_points(result.face.points)[mask]
    box = square_around(np.concatenate((truth, predicted)))
    margin = max(_MARGIN * box.width, 16)
    corner, span = complex(box.x - margin, box.y - margin), box.width + 2 * margin
    # Pillow counts from the first pixel's corner, not its centre.
    extent = [edge + 0.5 + far for far in (0, span) for edge in (corner.real, corner.imag)]
    picture = Image.fromarray(result.truth.photo.grey())
    picture = picture.transform(
        (_SIDE, _SIDE), Image.Transform.EXTENT, extent, Image.Resampling.BILINEAR
    ).convert("RGB")
    pen = ImageDraw.Draw(picture)
    labelled, placed = (
        [(point.real, point.imag) for point in ((points - corner) * _SIDE / span).tolist()]
        for points in (truth, predicted)
    )
    for ends in zip(labelled, placed, strict=False):
        pen.line(ends, ORANGE)
    draw_dots(picture, labelled, _RADIUS, BLUE)
    draw_dots(picture, placed, _RADIUS, ORANGE)
    return encoded(picture, "jpeg")
