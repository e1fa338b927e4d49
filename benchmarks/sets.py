"""The public sets that the benchmarks run on, and the altered copies that they make of them."""

import argparse
import os
from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from canthus.datasets.dataset import Dataset, Photo
from canthus.datasets.reading import read_dataset
from canthus.pipeline.faces import Box
from canthus.training.sources import rank

# face7's points among the 68.
SEVEN = {
    "right_eye_outer": "36",
    "right_eye_inner": "39",
    "left_eye_inner": "42",
    "left_eye_outer": "45",
    "mouth_right": "48",
    "mouth_left": "54",
    "nose_tip": "30",
}
# The share of `backgrounds` that recipes/face68.toml keeps back.
UNSEEN_BACKGROUNDS = 0.2


def arguments(description, sections):
    """Parse the data folder, the peers' interpreter and the sections to run."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(sections)}; all by default")
    for name, text in (
        ("data", "the folder of the public sets' zips"),
        ("peer-python", "the interpreter of the peers' environment"),
        ("yunet", "YuNet's ONNX file"),
    ):
        variable = f"CANTHUS_BENCHMARK_{name.upper().replace('-', '_')}"
        default = os.environ.get(variable)
        required = name == "data" and not default
        parser.add_argument(
            f"--{name}", type=Path, default=default, required=required, help=f"{text} ({variable})"
        )
    parsed = parser.parse_args()
    if unknown := set(parsed.sections) - set(sections):
        parser.error(f"no such section: {', '.join(unknown)}")
    parsed.sections = parsed.sections or list(sections)
    return parsed


@cache
def public(folder, name):
    return read_dataset(folder / f"{name}.zip")


def colour(photo):
    return cv2.imdecode(np.frombuffer(photo.read_bytes(), np.uint8), cv2.IMREAD_COLOR)


def altered(photo, image, matrix, suffix=".png") -> Photo:
    """Return the photo with new pixels, and its labels moved by a (2, 3) similarity."""
    data = cv2.imencode(suffix, image)[1].tobytes()
    scale = np.hypot(*matrix[0, :2])

    def moved(annotation):
        box = annotation.box
        if box is not None:
            x, y = matrix @ (box.x + box.width / 2, box.y + box.height / 2, 1)
            width, height = box.width * scale, box.height * scale
            box = Box(x - width / 2, y - height / 2, width, height)
        points = annotation.points @ matrix[:, :2].T + matrix[:, 2]
        return replace(annotation, box=box, points=points)

    return replace(
        photo,
        height=image.shape[0],
        width=image.shape[1],
        annotations=tuple(map(moved, photo.annotations)),
        read_bytes=lambda: data,
    )


def each_photo(dataset, change) -> Dataset:
    """Return the dataset with `change(photo, rng)` applied, seeded."""
    rng = np.random.default_rng(0)
    return replace(dataset, photos=tuple(change(photo, rng) for photo in dataset.photos))


def resized(image, scale):
    """Return the image and the similarity that moves its points."""
    how = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=how)
    return image, np.c_[scale * np.eye(2), np.full(2, (scale - 1) / 2)]


def shrunk_grey(dataset, scale):
    return each_photo(dataset, lambda photo, _: altered(photo, *resized(photo.grey(), scale)))


def pasted(folder, dataset, scales=(1, 1)):
    """Paste each photo somewhere on an unseen 640x480 background, as a JPEG."""
    unseen = unseen_backgrounds(folder)

    def paste(photo, rng):
        canvas = cv2.resize(colour(unseen[rng.integers(len(unseen))]), (640, 480))
        scale = min(rng.uniform(*scales), 640 / photo.width, 480 / photo.height)
        image, matrix = resized(colour(photo), scale)
        height, width = image.shape[:2]
        left, top = rng.integers(641 - width), rng.integers(481 - height)
        canvas[top : top + height, left : left + width] = image
        matrix[:, 2] += left, top
        return altered(photo, canvas, matrix, ".jpg")

    return each_photo(dataset, paste)


def turned(dataset, degrees):
    """Turn each photo clockwise about its face, every second one the other way."""

    def turn(photo, _):
        side = int(np.hypot(photo.width, photo.height))
        matrix = cv2.getRotationMatrix2D(
            (photo.width / 2, photo.height / 2), -degrees * next(signs), 1
        )
        matrix[:, 2] += (side - photo.width) / 2, (side - photo.height) / 2
        image = cv2.warpAffine(photo.grey(), matrix, (side, side), flags=cv2.INTER_CUBIC)
        return altered(photo, image, matrix)

    signs = iter(np.resize((1, -1), len(dataset.photos)).tolist())
    return each_photo(dataset, turn)


def with_boxes_off(dataset, shift=0.0, growth=0.0):
    """Move each box by a share of its size in any direction, or make it larger or smaller."""

    def off(photo, rng):
        (annotation,) = photo.annotations
        x, y, width, height = annotation.box
        move = shift * max(width, height) * np.exp(2j * np.pi * rng.random())
        change = growth * rng.choice((-1, 1))
        x, y = x + move.real - change * width / 2, y + move.imag - change * height / 2
        box = Box(x, y, width * (1 + change), height * (1 + change))
        return replace(photo, annotations=(replace(annotation, box=box),))

    return each_photo(dataset, off)


def unseen_backgrounds(folder):
    return [p for p in public(folder, "backgrounds").photos if rank(p) < UNSEEN_BACKGROUNDS]


def faceless(folder):
    """Return JPEGs of the backgrounds that `pasted` uses."""
    images = (cv2.resize(colour(photo), (640, 480)) for photo in unseen_backgrounds(folder))
    return [cv2.imencode(".jpg", image)[1].tobytes() for image in images]


def quarter_turned(dataset, turns):
    def turn(photo, _):
        image, matrix = photo.grey(), np.eye(3)
        for _ in range(turns):
            step = np.array([(0, 1, 0), (-1, 0, image.shape[1] - 1), (0, 0, 1)])
            image, matrix = np.rot90(image), step @ matrix
        return altered(photo, image, matrix[:2])

    return each_photo(dataset, turn)


def _cropped(photo, low, high):
    (left, top), (right, bottom) = np.maximum(low, 0).astype(int), np.ceil(high).astype(int) + 1
    matrix = np.c_[np.eye(2), (-left, -top)]
    return altered(photo, photo.grey()[top:bottom, left:right], matrix)


def tight(dataset):
    """Crop each photo to its points' bounds."""

    def crop(photo, _):
        points = photo.annotations[0].points
        return _cropped(photo, points.min(axis=0), points.max(axis=0))

    return each_photo(dataset, crop)


def cut(dataset):
    """Leave a sixth of each face's width off the image, on the left or on the right."""

    def crop(photo, rng):
        xs = photo.annotations[0].points[:, 0]
        if rng.random() < 0.5:
            return _cropped(photo, (xs.min() + np.ptp(xs) / 6, 0), (photo.width, photo.height))
        return _cropped(photo, (0, 0), (xs.max() - np.ptp(xs) / 6, photo.height))

    return each_photo(dataset, crop)


def head_of(photo, side, span):
    """Return a square of `side` pixels and `span` face heights around a photo's face."""
    points = photo.annotations[0].points
    scale = side / (span * np.ptp(points, axis=0).max())
    image, matrix = resized(colour(photo), scale) if scale < 1 else (colour(photo), np.eye(2, 3))
    move = np.eye(3) * (max(scale, 1), max(scale, 1), 1)
    centre = matrix @ (*(points.min(axis=0) + points.max(axis=0)) / 2, 1)
    move[:2, 2] = side / 2 - max(scale, 1) * centre
    head = cv2.warpAffine(image, move[:2], (side, side), borderMode=cv2.BORDER_REPLICATE)
    return head, (move @ np.r_[matrix, [(0, 0, 1)]])[:2]


def huge(dataset):
    """Enlarge each face until its points are 3,000 pixels tall."""
    return each_photo(dataset, lambda photo, _: altered(photo, *head_of(photo, 4800, 1.6), ".jpg"))


def grouped(dataset, rows=10, columns=20, side=128):
    """Tile the faces into group photos, each about 70 pixels tall."""
    groups, count = [], rows * columns
    for start in range(0, len(dataset.photos), count):
        canvas, annotations = np.zeros((rows * side, columns * side, 3), np.uint8), []
        for place in range(count):
            photo = dataset.photos[(start + place) % len(dataset.photos)]
            top, left = np.multiply(divmod(place, columns), side)
            canvas[top : top + side, left : left + side], matrix = head_of(photo, side, 2.2)
            matrix[:, 2] += left, top
            annotations += altered(photo, canvas[:1, :1], matrix).annotations
        photo = replace(photo, annotations=tuple(annotations))
        groups.append(altered(photo, canvas, np.eye(2, 3), ".jpg"))
    return replace(dataset, photos=tuple(groups))
