"""A few of a dataset's images with their labels drawn, to show that it was read as meant."""

from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageDraw

from canthus.datasets.dataset import Dataset
from canthus.pipeline.drawing import BLUE, draw_dots
from canthus.pipeline.images import encoded, read_colour

_SAMPLES = 6
_SIDE = 480


def drawn_samples(dataset: Dataset) -> Iterator[tuple[str, bytes]]:
    """Yield the names and JPEGs of labelled images, evenly spread through the dataset."""
    photos = [photo for photo in dataset.photos if photo.annotations] or dataset.photos
    for index in np.unique(np.linspace(0, len(photos) - 1, _SAMPLES).round()).astype(int).tolist():
        photo = photos[index]
        scale = _SIDE / max(photo.width, photo.height)
        size = max(round(photo.width * scale), 1), max(round(photo.height * scale), 1)
        picture = read_colour(photo.read_bytes())
        picture = picture.resize(size, Image.Resampling.BILINEAR, reducing_gap=2)
        for annotation in photo.annotations:
            if annotation.box is not None:
                x, y, width, height = np.multiply(annotation.box, scale).tolist()
                ImageDraw.Draw(picture).rectangle((x, y, x + width, y + height), outline=BLUE)
            points = (annotation.points[annotation.labelled] + 0.5) * scale - 0.5
            draw_dots(picture, points.tolist(), _SIDE / 120, BLUE)
        yield photo.name, encoded(picture, "jpeg")
