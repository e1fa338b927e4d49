"""The models that ship, on public-domain portraits."""

import json
import os
from pathlib import Path

import cv2
import numpy as np
import pytest

import canthus
from canthus.errors import InvalidInputError
from canthus.jobs.recipes import read_recipe
from canthus.pipeline.images import read_grey
from canthus.store.bundled import bundled_folder
from drawn import clutter
from support.models import bundled, five_points

ROOT = Path(__file__).parents[1]
YUNET = os.environ.get("CANTHUS_BENCHMARK_YUNET")
# Model-labelled from enlarged crops: the eyes' centres, the nose's tip and the mouth's corners.
LABELS = {
    "astronaut": [(203.5, 101), (246.5, 103.5), (224, 126), (202, 139.5), (245, 141)],
    "grace_hopper": [(222, 191), (306, 187), (266, 230), (228, 280), (306, 276)],
}
EYES = (("right_eye_outer", "right_eye_inner"), ("left_eye_inner", "left_eye_outer"))


@pytest.fixture(params=["face68", "face7"])
def model(request):
    return bundled(request.param)


@pytest.fixture
def grey(grace_hopper):
    return read_grey(grace_hopper)


def miss(points, expected):
    """The mean distance, as a share of the points' spread."""
    expected = np.array(expected)
    return np.linalg.norm(points - expected, axis=1).mean() / np.ptp(expected, axis=0).max()


@pytest.mark.parametrize("portrait", LABELS)
def test_a_portrait_gives_one_sure_face_with_its_points_in_place(model, portrait, request):
    (face,) = model.detect(request.getfixturevalue(portrait))
    assert miss(five_points(model, face), LABELS[portrait]) < 0.09  # LFW puts a nose tip lower
    assert face.score > 0.9
    assert face.confidence.mean() > 0.75
    assert face.visible.all()
    x, y, width, height = face.box
    assert 0.6 < width / height < 1
    assert ((x, y) < np.min(LABELS[portrait], axis=0)).all()
    assert (np.max(LABELS[portrait], axis=0) < (x + width, y + height)).all()


@pytest.mark.parametrize("degrees", [-30, 12, 30])
def test_points_and_roll_follow_a_turned_photo(model, grey, degrees):
    matrix = cv2.getRotationMatrix2D((256, 230), -degrees, 0.8)
    (upright,), (turned,) = map(model.detect, (grey, cv2.warpAffine(grey, matrix, (512, 600))))
    assert miss(turned.points, upright.points @ matrix[:, :2].T + matrix[:, 2]) < 0.035
    if model.name == "face68":
        assert turned.pose.roll - upright.pose.roll == pytest.approx(degrees, abs=2)


def test_a_mirrored_photo_has_the_opposite_yaw_and_roll(astronaut):
    grey, detect = read_grey(astronaut), bundled("face68").detect
    (face,), (mirrored,) = detect(grey), detect(grey[:, ::-1])
    np.testing.assert_allclose(mirrored.pose, np.multiply(face.pose, (-1, 1, -1)), atol=4)
    assert np.abs(face.pose).max() < 20


def test_sloppy_boxes_give_the_same_points_and_an_empty_one_a_low_score(model, grey):
    (face,) = model.detect(grey)
    x, y, width, height = face.box
    boxes = [
        (x + 0.15 * width, y, width, height),
        (x, y - 0.15 * height, width, height),
        (x - width / 8, y - height / 8, 1.25 * width, 1.25 * height),
        (380, 20, 120, 120),
    ]
    *sloppy, empty = model.detect(grey, boxes)
    assert max(miss(other.points, face.points) for other in sloppy) < 0.03
    assert empty.score < 0.1 < 0.9 < min(other.score for other in sloppy)


def test_a_covered_point_loses_confidence_and_the_others_stay(model, grey):
    (face,) = model.detect(grey)
    covered = grey.copy()
    covered[245:315, 200:335] = clutter(np.random.default_rng(0), 70, 135)
    (after,) = model.detect(covered, [face.box])
    mouth = [model.landmarks.index(name) for name in ("mouth_right", "mouth_left")]
    eyes = [model.landmarks.index(name) for pair in EYES for name in pair]
    assert after.confidence[mouth].mean() < face.confidence[mouth].mean() - 0.1
    assert miss(after.points[eyes], face.points[eyes]) < 0.03


def test_points_outside_the_image_are_estimated_and_not_visible(grey):
    (face,) = bundled("face68").detect(grey[:, 195:])
    assert not face.visible.all()
    np.testing.assert_array_equal(face.visible, face.points[:, 0] >= -0.5)
    assert face.box.x == 0


def test_a_group_comes_largest_first_within_the_limits(model, grey):
    group = np.full((300, 640), 128, np.uint8)
    for left, side in ((10, 90), (130, 280), (450, 160)):
        group[:side, left : left + side] = cv2.resize(
            grey[30:410, 70:450], (side, side), interpolation=cv2.INTER_AREA
        )
    faces = model.detect(group)
    assert [np.digitize(face.box.x, (130, 450)) for face in faces] == [1, 2, 0]
    assert [face.box for face in model.detect(group, max_faces=2)] == [f.box for f in faces[:2]]
    assert len(model.detect(group, min_face=125)) == 1


def test_a_50_megapixel_photo_gives_the_same_points(grey):
    detect = bundled("face68").detect
    large = cv2.imencode(".jpg", cv2.resize(grey, None, fx=12.8, fy=12.8))[1].tobytes()
    (face,), (enlarged,) = detect(grey), detect(large, min_face=400)
    assert miss((enlarged.points + 0.5) / 12.8 - 0.5, face.points) < 0.01


def test_clutter_holds_no_face(model):
    rng = np.random.default_rng(0)
    assert sum(len(model.detect(clutter(rng, 480, 640))) for _ in range(10)) <= 1


def test_the_card_comes_from_the_committed_recipe(model):
    folder = bundled_folder() / model.name
    card = json.loads((folder / "1.json").read_text())
    recipe = read_recipe(ROOT / "recipes" / f"{model.name}.toml")
    assert type(recipe)(**card["recipe"], terms=recipe.terms, limits=card["limits"]) == recipe
    assert card["limits"]
    assert all(source["terms"] and source["credit"] for source in card["data"])
    assert (folder / "1.safetensors").stat().st_size <= 15e6


def test_both_models_have_one_finder():
    cards = [json.loads(path.read_text()) for path in bundled_folder().glob("*/1.json")]
    assert len(cards) == 2
    assert len({card["finder"]["checksum"] for card in cards}) == 1


def test_a_file_that_is_not_yunet_is_refused(grace_hopper):
    with pytest.raises(InvalidInputError, match="not a YuNet model"):
        canthus.load(yunet=grace_hopper)


@pytest.mark.skipif(not YUNET, reason="CANTHUS_BENCHMARK_YUNET names no weights.")
@pytest.mark.parametrize("scale", [0.3, 1, 5])
def test_yunet_finds_the_same_face(model, grey, scale):
    image = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    (ours,), theirs = model.detect(image), canthus.load(model.name, yunet=YUNET).detect(image)
    assert miss(theirs[0].points, ours.points) < 0.03
    assert theirs[0].score != ours.score
