"""Photos that are turned, tight, cut, huge or crowded, with the default settings."""

import cv2
import numpy as np
import pytest

from canthus.pipeline.images import read_grey
from support.models import bundled


@pytest.fixture(params=["astronaut", "grace_hopper"])
def grey(request):
    return read_grey(request.getfixturevalue(request.param))


def miss(points, expected):
    return np.linalg.norm(points - expected, axis=1).mean() / np.ptp(expected, axis=0).max()


def turned(grey, points, turns):
    for _ in range(turns):
        grey, points = np.rot90(grey), np.c_[points[:, 1], grey.shape[1] - 1 - points[:, 0]]
    return grey, points


@pytest.mark.parametrize("name", ["face68", "face7"])
@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_photo_on_its_side_or_upside_down(grey, name, turns):
    model = bundled(name)
    image, points = turned(grey, model.detect(grey)[0].points, turns)
    (face,) = model.detect(image)
    (boxed,) = model.detect(image, [face.box])
    assert max(miss(face.points, points), miss(boxed.points, points)) < 0.04
    if face.pose is not None:
        assert abs((face.pose.roll + 90 * turns + 180) % 360 - 180) < 10


def test_a_large_face_shows_the_way_up_for_the_small_ones(grey):
    small = cv2.resize(grey, None, fx=0.45, fy=0.45, interpolation=cv2.INTER_AREA)
    photo = np.hstack([grey, np.pad(small, ((0, len(grey) - len(small)), (0, 0)))])
    assert len(bundled().detect(np.rot90(photo))) == len(bundled().detect(photo)) == 2


def test_a_face_that_fills_the_image(grey):
    (face,) = bundled().detect(grey)
    (left, top), (right, bottom) = (
        face.points.min(axis=0).astype(int),
        face.points.max(axis=0).astype(int),
    )
    (tight,) = bundled().detect(grey[top : bottom + 1, left : right + 1])
    assert miss(tight.points + np.array((left, top)), face.points) < 0.03


def test_a_face_cut_by_the_border(grey):
    (face,) = bundled().detect(grey)
    right = int(face.points[:, 0].max() - np.ptp(face.points[:, 0]) / 6)
    assert miss(bundled().detect(grey[:, :right])[0].points, face.points) < 0.04


def test_a_face_3000_pixels_tall(grey):
    (face,) = bundled().detect(grey)
    scale = 3000 / face.box.height
    large = cv2.resize(
        grey[: int(face.box.y + 1.3 * face.box.height), :400], None, fx=scale, fy=scale
    )
    found, *specks = bundled().detect(large)
    assert all(speck.score < 0.9 for speck in specks)
    assert miss((found.points + 0.5) / scale - 0.5, face.points) < 0.02


def test_a_group_of_200(grey):
    x, y, width, height = map(int, bundled().detect(grey)[0].box)
    head = grey[y - height // 4 : y + height * 5 // 4, x - width // 4 : x + width * 5 // 4]
    group = np.tile(cv2.resize(head, (72, 90), interpolation=cv2.INTER_AREA), (10, 20))
    faces = bundled().detect(group)
    assert len({(face.box.x // 72, face.box.y // 90) for face in faces}) == len(faces) == 200
    assert [face.box for face in bundled().detect(group, max_faces=7)] == [f.box for f in faces[:7]]
