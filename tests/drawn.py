"""Seeded pictures of beetles on clutter: objects that are not faces, and that deform."""

import json
import zipfile

import cv2
import numpy as np

NAMES = ["head", "tail", "feeler_a", "feeler_b"] + [f"foot_{i}{s}" for i in range(3) for s in "ab"]
_FINE = 16


def _fixed(point):
    return round(point.real * _FINE), round(point.imag * _FINE)


def clutter(rng, height, width):
    image = cv2.resize(rng.integers(70, 220, (4, 4), np.uint8), (width, height))
    for _ in range(height * width // 1500):
        one = tuple(rng.integers((width, height)).tolist())
        other = tuple((one + rng.integers(-50, 50, 2)).tolist())
        shade, kind = int(rng.integers(30, 256)), rng.integers(3)
        if kind == 0:
            cv2.line(image, one, other, shade, int(rng.integers(1, 4)), cv2.LINE_AA)
        elif kind == 1:
            cv2.circle(image, one, int(rng.integers(3, 20)), shade, -1, cv2.LINE_AA)
        else:
            cv2.rectangle(image, one, other, shade, int(rng.choice((-1, 2))))
    return image


def draw_beetle(image, rng, centre, axis):
    """Draw one about abs(axis) long, and return its points."""

    def at(point):
        return centre + axis * point

    def limb(root, direction, length):
        knee = root + direction * length / 2 * np.exp(1j * rng.normal(0, 0.15))
        tip = knee + direction * length / 2 * np.exp(1j * rng.normal(0, 0.3))
        line = np.array([_fixed(at(point)) for point in (root, knee, tip)], np.int32)
        cv2.polylines(image, [line], False, shade, max(round(abs(axis) / 35), 1), cv2.LINE_AA, 4)
        return tip

    def oval(middle, width, length, colour):
        place = at(middle)
        shape = (place.real, place.imag), (width * abs(axis), length * abs(axis))
        cv2.ellipse(image, (*shape, np.degrees(np.angle(axis))), colour, -1, cv2.LINE_AA)

    shade, length = int(rng.integers(0, 50)), rng.uniform(0.52, 0.66)
    points = [-0.3j, (length - 0.16) * 1j]
    points += [limb(side * 0.04 - 0.27j, side * 0.6 - 0.8j, 0.26) for side in (-1, 1)]
    for row, slope in enumerate((-0.5, 0.1, 0.7)):
        for side in (-1, 1):
            points.append(limb(side * 0.12 + 0.14j * row, side * np.exp(1j * side * slope), 0.27))
    oval((length / 2 - 0.16) * 1j, rng.uniform(0.28, 0.38), length, shade)
    oval(-0.21j, 0.17, 0.18, shade)
    oval(0.1j, 0.04, 0.3, int(rng.integers(120, 255)))
    return at(np.array(points))


def beetle_photo(rng, roll=25, side=240):
    """Return a grey image and its one beetle's (10, 2) points."""
    image, size = clutter(rng, side, side), rng.uniform(0.3, 0.5) * side
    centre = complex(*rng.uniform(0.6 * size, side - 0.6 * size, 2))
    points = draw_beetle(
        image, rng, centre, size * np.exp(1j * np.radians(rng.uniform(-roll, roll)))
    )
    noisy = np.clip(image + rng.normal(0, 4, image.shape), 0, 255).astype(np.uint8)
    return noisy, np.c_[points.real, points.imag]


def write_coco(path, photos, names, *, boxed=False):
    """Write (image, points) pairs as a COCO keypoints zip."""
    images, annotations = [], []
    with zipfile.ZipFile(path, "w") as archive:
        for index, (image, points) in enumerate(photos):
            name = f"images/{index}.png"
            archive.writestr(name, cv2.imencode(".png", image)[1].tobytes())
            height, width = image.shape[:2]
            images.append({"id": index, "file_name": name, "width": width, "height": height})
            keypoints = np.c_[points, np.full(len(points), 2)].ravel().tolist()
            annotations.append(
                {"id": index, "image_id": index, "category_id": 1, "keypoints": keypoints}
            )
            if boxed:  # about as a face detector would draw it around the inner points
                size = 1.8 * np.ptp(points, axis=0).max()
                annotations[-1]["bbox"] = [*(points.mean(axis=0) - size / 2), size, size]
        categories = [{"id": 1, "name": "object", "keypoints": list(names)}]
        coco = {"images": images, "annotations": annotations, "categories": categories}
        archive.writestr("annotations.json", json.dumps(coco))
    return path


def write_beetles(path, count, seed, roll=25):
    rng = np.random.default_rng(seed)
    return write_coco(path, (beetle_photo(rng, roll) for _ in range(count)), NAMES)


def write_framed_beetles(path, count, seed):
    """Each nearly fills its image, as a specimen under a microscope does."""
    rng = np.random.default_rng(seed)

    def photo():
        image = clutter(rng, 128, 128)
        centre, axis = (
            complex(*rng.normal(64, 4.5, 2)),
            80 * np.exp(rng.normal(0, 0.04, 2) @ (1, 1j)),
        )
        points = draw_beetle(image, rng, centre, axis)
        return image, np.c_[points.real, points.imag]

    return write_coco(path, (photo() for _ in range(count)), NAMES)
