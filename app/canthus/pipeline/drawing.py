"""Draws points and boxes on a photo."""

from collections.abc import Iterable

from PIL import Image, ImageDraw

from canthus.pipeline.faces import Face

Colour = tuple[int, int, int]
# Blue and orange, which most colour-blind eyes tell apart.
BLUE, ORANGE = (0, 170, 255), (255, 120, 0)
# Points under this confidence, and hidden ones, are orange.
_DOUBTFUL = 0.5
# A dot is drawn this much larger and then reduced, since Pillow's shapes are not smoothed.
_FINE = 4


def draw_dots(
    picture: Image.Image, points: Iterable[Iterable[float]], radius: float, colour: Colour
) -> None:
    side = int(2 * radius) + 3
    for x, y in points:
        if -side < x < picture.width + side and -side < y < picture.height + side:
            left, top = round(x - side / 2), round(y - side / 2)
            centre = (x + 0.5 - left) * _FINE - 0.5, (y + 0.5 - top) * _FINE - 0.5
            mask = Image.new("L", (side * _FINE, side * _FINE))
            ImageDraw.Draw(mask).circle(centre, radius * _FINE, 255)
            picture.paste(colour, (left, top), mask.reduce(_FINE))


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
