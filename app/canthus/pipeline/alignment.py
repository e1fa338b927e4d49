"""Crops in which a face's points lie on a template, as recognisers expect."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import NamedTuple

import numpy as np
from PIL import Image

from canthus.arrays import Array, Floats, Points
from canthus.errors import InvalidInputError
from canthus.kernels.geometry import bounds
from canthus.pipeline.faces import Face
from canthus.pipeline.pipeline import Pipeline

DEFAULT_SIZE, LARGEST_SIZE = 112, 2048
# InsightFace's, at 112 pixels: the eyes' centres, the nose's tip and the mouth's corners.
ARCFACE = {
    "right_eye": (38.2946, 51.6963),
    "left_eye": (73.5318, 51.5014),
    "nose_tip": (56.0252, 71.7366),
    "mouth_right": (41.5493, 92.3655),
    "mouth_left": (70.7299, 92.2041),
}
_AMONG_IBUG = (range(36, 42), range(42, 48), [30], [48], [54])
# The share of a crop that a mean shape spans.
_FILL = 0.8

Places = Mapping[str, Sequence[float]]
"""Where points belong in a crop, by name. `right_eye` is the mean of all named `right_eye_...`."""


@dataclass(frozen=True, slots=True, eq=False)
class Crop:
    pixels: Array
    """(size, size, 3) RGB bytes; black where the photo ends."""
    transform: Floats
    """(2, 3): the photo's point (x, y) lies in the crop at transform @ (x, y, 1)."""
    face: Face


class Template(NamedTuple):
    blend: Floats
    """(anchors, points) each anchor is a mean of the model's points."""
    places: Points
    size: int

    def crop(self, picture: Image.Image, face: Face) -> Crop:
        """By the similarity that takes the anchors nearest to their places."""
        anchors = self.blend @ (face.points @ (1, 1j))
        seen, wanted = anchors - anchors.mean(), self.places - self.places.mean()
        turn = complex(np.vdot(seen, wanted) / (np.vdot(seen, seen) or 1)) or 1
        shift = complex(self.places.mean() - turn * anchors.mean())
        transform = [(turn.real, -turn.imag, shift.real), (turn.imag, turn.real, shift.imag)]
        pixels = _resampled(picture, -shift / turn, 1 / turn, self.size)
        return Crop(np.array(pixels), np.array(transform), face)


def template_for(pipeline: Pipeline, size: int, places: Places | None = None) -> Template:
    """ArcFace's for a model that has its points, and the mean shape for any other."""
    if not (isinstance(size, Integral) and 8 <= size <= LARGEST_SIZE):
        raise InvalidInputError(f"A crop's size must be 8 to {LARGEST_SIZE} pixels, not {size}.")
    names = pipeline.landmarks
    if places is not None:
        groups: Sequence[Sequence[int]] = [_named(names, name) for name in places]
        if unknown := [name for name, group in zip(places, groups, strict=True) if not group]:
            raise InvalidInputError(f"The template's {unknown[0]!r} is not a point of the model.")
        return _template(groups, len(names), _as_points(places), size)
    groups = [_named(names, name) for name in ARCFACE]
    if not all(groups) and _is_ibug(pipeline):
        groups = _AMONG_IBUG
    if all(groups):
        return _template(groups, len(names), _as_points(ARCFACE) * size / DEFAULT_SIZE, size)
    low, high = bounds(pipeline.reference, 10.0)
    span = max((high - low).real, (high - low).imag, 1e-3)
    centred = (pipeline.reference - (low + high) / 2) * (_FILL * size / span)
    return Template(np.eye(len(names)), centred + (size - 1) / 2 * (1 + 1j), size)


def _named(names: Sequence[str], name: str) -> list[int]:
    if name in names:
        return [names.index(name)]
    return [index for index, other in enumerate(names) if other.startswith(f"{name}_")]


def _is_ibug(pipeline: Pipeline) -> bool:
    """Most face datasets only number their 68 points, so the mean shape must tell."""
    if len(pipeline.landmarks) != 68:
        return False
    five = np.array([pipeline.reference[list(group)].mean() for group in _AMONG_IBUG])
    one, other = (points - points.mean() for points in (five, _as_points(ARCFACE)))
    return bool(np.vdot(one, other).real > 0.97 * np.linalg.norm(one) * np.linalg.norm(other))


def _as_points(places: Places) -> Points:
    try:
        points: Points = np.array(list(places.values()), float) @ (1, 1j)
        if points.shape == (len(places),) and np.isfinite(points).all() and points.std() > 0:
            return points
    except (TypeError, ValueError):
        pass
    raise InvalidInputError("A template needs two or more different places, each an x and a y.")


def _template(groups: Sequence[Sequence[int]], count: int, places: Points, size: int) -> Template:
    blend = np.zeros((len(groups), count))
    for row, group in zip(blend, groups, strict=True):
        row[list(group)] = 1 / len(group)
    return Template(blend, places, size)


def _resampled(picture: Image.Image, origin: complex, step: complex, size: int) -> Image.Image:
    """Pixel (x, y) shows the picture at origin + step * (x + iy)."""
    # Pillow counts from the first pixel's corner, not its centre.
    origin += (1 - step) * (0.5 + 0.5j)
    if (factor := min(math.floor(abs(step)), *picture.size)) >= 2:  # Lest fine detail alias.
        corners = origin + step * size * np.array([0, 1, 1j, 1 + 1j])
        low, high = bounds(corners, 1e9)
        left, top = max(int(low.real) - factor, 0), max(int(low.imag) - factor, 0)
        right = min(int(high.real) + 2 * factor, picture.width)
        bottom = min(int(high.imag) + 2 * factor, picture.height)
        if left < right and top < bottom:
            picture = picture.reduce(factor, (left, top, right, bottom))
            origin, step = (origin - complex(left, top)) / factor, step / factor
    matrix = step.real, -step.imag, origin.real, step.imag, step.real, origin.imag
    return picture.transform(
        (size, size), Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR
    )
