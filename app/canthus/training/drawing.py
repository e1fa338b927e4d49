"""Draws a model's points against the labelled ones."""

import io

import numpy as np
from PIL import Image, ImageDraw

from canthus.training.evaluation.points import Result, square_around
from canthus.training.shapes import as_points

_SIDE = 480
# Drawn this much larger and then reduced, since Pillow's lines are not smoothed.
_FINE = 2
_MARGIN = 0.2
# Blue and orange, which most colour-blind eyes tell apart.
_LABELLED, _PREDICTED = (0, 170, 255), (255, 120, 0)


def draw_result(result: Result) -> bytes:
    """Return a JPEG of the object: labelled points blue, each joined to the model's in orange."""
    truth, mask = result.truth.points[result.truth.labelled], result.truth.labelled
    predicted = truth[:0] if result.face is None else as_points(result.face.points)[mask]
    box = square_around(np.concatenate((truth, predicted)))
    margin = max(_MARGIN * box.width, 16)
    corner, span = complex(box.x - margin, box.y - margin), box.width + 2 * margin
    side = _SIDE * _FINE
    # Pillow counts from the first pixel's corner, not its centre.
    extent = [edge + 0.5 + far for far in (0, span) for edge in (corner.real, corner.imag)]
    picture = Image.fromarray(result.truth.photo.grey())
    picture = picture.transform(
        (side, side), Image.Transform.EXTENT, extent, Image.Resampling.BILINEAR
    ).convert("RGB")
    pen = ImageDraw.Draw(picture)
    labelled, placed = (
        [(point.real, point.imag) for point in ((points - corner) * side / span).tolist()]
        for points in (truth, predicted)
    )
    for ends in zip(labelled, placed, strict=False):
        pen.line(ends, _PREDICTED, _FINE)
    for points, colour in ((labelled, _LABELLED), (placed, _PREDICTED)):
        for point in points:
            pen.circle(point, 2.5 * _FINE, colour)
    jpeg = io.BytesIO()
    picture.reduce(_FINE).save(jpeg, "JPEG", quality=88, subsampling=0)
    return jpeg.getvalue()
