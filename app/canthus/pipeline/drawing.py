"""Draws points and boxes on a photo."""

from collections.abc import Iterable
from functools import lru_cache

from PIL import Image, ImageDraw

from canthus.pipeline.faces import Face

Colour = tuple[int, int, int]
# Blue and orange, which most colour-blind eyes tell apart.
BLUE, ORANGE = (0, 170, 255), (255, 120, 0)
# Points under this confidence, and hidden ones, are orange.
_DOUBTFUL = 0.5
# A dot is drawn this much larger and then reduced, since Pillow's shapes are not smoothed.
_FINE = 4


@lru_cache(256)
def _dot(radius: int, x: int, y: int) -> Image.Image:
    """In fine pixels, the dot lies x and y past the corner of the mask's middle pixel."""
    half = radius // _FINE + 2
    mask = Image.new("L", ((2 * half + 1) * _FINE,) * 2)
    ImageDraw.Draw(mask).circle((half * _FINE + x, half * _FINE + y), radius, 255)
    return mask.reduce(_FINE)


def draw_dots(
    picture: Image.Image, points: Iterable[Iterable[float]], radius: float, colour: Colour
) -> None:
    for x, y in points:
        if -radius < x < picture.width + radius and -radius < y < picture.height + radius:
            left, across = divmod(int((x + 0.5) * _FINE), _FINE)
            top, down = divmod(int((y + 0.5) * _FINE), _FINE)
            mask = _dot(round(radius * _FINE), across, down)
            picture.paste(colour, (left - mask.width // 2, top - mask.width // 2), mask)


def draw_faces(picture: Image.Image, faces: Iterable[Face]) -> None:
    """Draw each face's box, points and id on an RGB picture, in place."""
    pen = ImageDraw.Draw(picture)
    for face in faces:
        x, y, width, height = face.box
        radius = min(max(max(width, height) / 110, 0.8), 40)
        pen.rectangle((x, y, x + width, y + height), outline=BLUE, width=max(round(radius / 2), 1))
        sure = face.visible & (face.confidence >= _DOUBTFUL)
        draw_dots(picture, face.points[~sure].tolist(), radius, ORANGE)
        draw_dots(picture, face.points[sure].tolist(), radius, BLUE)
        if face.id is not None:
            size = max(round(12 * radius), 12)
            pen.text((x + size / 4, y), str(face.id), BLUE, font_size=size)
