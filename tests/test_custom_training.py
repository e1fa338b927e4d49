"""`canthus.train` with nothing to go on but the data."""

import json
import tomllib
from pathlib import Path

import cv2
import numpy as np
import pytest

import canthus
from canthus.errors import InvalidInputError
from canthus.pipeline.images import read_grey
from canthus.store.models import ModelStore
from drawn import (
    NAMES,
    beetle_photo,
    clutter,
    draw_beetle,
    write_beetles,
    write_coco,
    write_framed_beetles,
)
from support.commands import run

FEW = {"structured": {"samples": 400}, "refinement": {"samples": 900}}


@pytest.fixture(scope="module")
def portraits(astronaut, grace_hopper, tmp_path_factory):
    """Turned and scaled copies of two portraits, model-labelled by face7."""
    face7, rng, photos = canthus.load("face7"), np.random.default_rng(0), []
    for path in (astronaut, grace_hopper):
        grey = read_grey(path)
        (face,) = face7.detect(grey)
        for _ in range(10):
            centre = face.points.mean(axis=0)
            scale = rng.uniform(70, 110) / face.box.height
            matrix = cv2.getRotationMatrix2D(centre, rng.uniform(-15, 15), scale)
            matrix[:, 2] += rng.uniform(80, 160, 2) - centre
            points = face.points @ matrix[:, :2].T + matrix[:, 2]
            photos.append((cv2.warpAffine(grey, matrix, (240, 240)), points))
    path = tmp_path_factory.mktemp("portraits") / "portraits.zip"
    return write_coco(path, photos, face7.landmarks, boxed=True)


def test_objects_on_clutter_get_a_finder_and_mirror_pairs(data_dir, tmp_path):
    model = canthus.train(write_beetles(tmp_path / "b.zip", 60, seed=0), "beetles", preset="fast")
    card = ModelStore(data_dir).card("beetles")
    assert (card["terms"], card["finder"].get("from")) == ("", None)
    assert card["recipe"]["mirror"] == [[2, 3], [4, 5], [6, 7], [8, 9]]
    assert card["recipe"]["stages"][0]["kind"] == "structured"
    rng, errors = np.random.default_rng(99), []
    for image, points in (beetle_photo(rng) for _ in range(40)):
        misses = [np.linalg.norm(f.points - points, axis=1).mean() for f in model.detect(image)]
        errors.append(min(misses, default=np.inf) / np.ptp(points, axis=0).max())
    assert np.mean(np.less(errors, 0.08)) >= 0.85
    assert np.median(errors) < 0.04


def test_framed_objects_use_the_whole_image_and_a_job_can_build_on_that(data_dir, tmp_path):
    path = write_framed_beetles(tmp_path / "framed.zip", 50, seed=0)
    first = canthus.train(path, "framed", preset="fast", recipe=FEW)
    assert (first.pipeline.finder, first.landmarks) == (None, tuple(NAMES))
    errors = ModelStore(data_dir).card("framed")["accuracy"]["validation"]
    assert list(errors.values())[-1] < errors["start"] / 2

    second = canthus.train(
        path, "framed", preset="fast", start_from="framed", recipe={"refinement": FEW["refinement"]}
    )
    card = ModelStore(data_dir).card("framed@2")
    assert len(second.pipeline.stages) >= len(first.pipeline.stages)
    assert card["recipe"]["start_from"] == "framed@1"
    assert card["report"]["comparison"]["new"]["error"] < errors["start"] / 2


def test_faces_reuse_the_bundled_finder_and_inherit_its_terms(portraits, grace_hopper, data_dir):
    model = canthus.train(portraits, "mine", preset="fast", recipe=FEW)
    card = ModelStore(data_dir).card("mine")
    assert card["finder"]["checksum"] == ModelStore(data_dir).card("face68")["finder"]["checksum"]
    assert "non-commercial" in card["terms"]
    (face,), (truth,) = model.detect(grace_hopper), canthus.load("face7").detect(grace_hopper)
    assert np.linalg.norm(face.points - truth.points, axis=1).mean() < 4
    np.testing.assert_allclose(face.box, truth.box, atol=0.15 * truth.box.height)
    with pytest.raises(InvalidInputError, match="comes with terms"):
        canthus.train(portraits, "mine", start_from="mine", bundled_weights=False)


def test_without_bundled_weights_faces_get_a_finder_of_their_own(portraits, data_dir):
    canthus.train(portraits, "mine", preset="fast", bundled_weights=False, recipe=FEW)
    card = ModelStore(data_dir).card("mine")
    assert (card["terms"], card["finder"].get("from")) == ("", None)
    assert card["report"]["validation"]["found"] == 100


def test_a_users_loss_sees_every_point_and_shapes_the_model(tmp_path, data_dir):
    path, seen = write_framed_beetles(tmp_path / "framed.zip", 20, seed=0), tmp_path / "seen"
    seen.mkdir()

    def loss(name, dx, dy):
        (seen / name).touch()
        return np.minimum(np.hypot(dx, dy), 5)

    for own in (None, loss):
        canthus.train(path, "framed", preset="fast", recipe=FEW, loss=own)
    plain, shaped = (ModelStore(data_dir).card(f"framed@{version}") for version in (1, 2))
    assert {file.name for file in seen.iterdir()} == set(NAMES)
    assert shaped["recipe"]["stages"][0]["loss"] == "own"
    assert shaped["checksum"] != plain["checksum"]


@pytest.mark.parametrize("name", ["nose_star", "centre_star", "corner_tree"])
def test_a_thesis_recipe_serves_as_a_jobs_and_is_evaluated(name, portraits, tmp_path):
    recipe = tomllib.loads((Path(__file__).parents[1] / f"recipes/thesis/{name}.toml").read_text())
    del recipe["data"], recipe["test"]
    recipe["stages"][0] |= {"samples": 200, "solver": "bmrm", "gap": 0.3, "lambdas": [1]}
    canthus.train(portraits, "thesis", recipe=recipe | {"finder": None})
    plot = tmp_path / "curves.svg"
    options = ["--model", "thesis", "--boxes", "--plot", plot]
    figures = json.loads(run("evaluate", portraits, *options).stdout)
    assert figures["error"] < figures["maximal_error"] < 20
    assert figures["within_10"] >= max(figures["maximal_within_10"], 80)
    assert len(figures["point_maximal_errors"]) == (7 if name == "corner_tree" else 4)
    assert "maximal deviation" in plot.read_text()


def test_another_ruler_rescales_the_errors(portraits):
    def error(*options):
        return json.loads(run("evaluate", portraits, "--model", "face68", *options).stdout)["error"]

    assert error("--ruler", "right_eye_inner:left_eye_inner") > 2 * error()


def test_the_same_data_gives_the_same_model(tmp_path, data_dir):
    path = write_framed_beetles(tmp_path / "framed.zip", 20, seed=0)
    for name in "ab":
        canthus.train(path, name, preset="fast", recipe=FEW)
    assert ModelStore(data_dir).card("a")["checksum"] == ModelStore(data_dir).card("b")["checksum"]


def shifted_beetles(count, seed, stretch=1, roll=0):
    """Framed alike, but left of the middle."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        image, axis = clutter(rng, 128, 160), 95 * np.exp(1j * rng.normal(np.radians(roll), 0.03))
        points = draw_beetle(image, rng, complex(*rng.normal((56, 60), 2)), axis)
        image = cv2.resize(image, None, fx=stretch, fy=1)
        yield image, (np.c_[points.real, points.imag] + 0.5) * (stretch, 1) - 0.5


def test_an_object_to_one_side_of_its_frame_is_placed_with_or_without_its_box(tmp_path):
    path = write_coco(tmp_path / "left.zip", shifted_beetles(24, 0), NAMES)
    model = canthus.train(path, "left", preset="fast", recipe=FEW)
    assert model.pipeline.finder is None
    for boxed in (False, True):
        misses = []
        for image, points in shifted_beetles(10, 1):
            boxes = [(*points.min(axis=0), *np.ptp(points, axis=0))] if boxed else None
            misses.append(np.linalg.norm(model.detect(image, boxes)[0].points - points, axis=1))
        assert np.mean(misses) < 3


def test_long_objects_fill_wide_images_and_their_ends_are_not_twins(tmp_path, data_dir):
    def photos(count, seed):
        rng = np.random.default_rng(seed)
        for image, points in shifted_beetles(count, seed, stretch=3, roll=90):
            left = rng.integers(300)
            wide = clutter(rng, 90, 800)
            wide[:, left : left + 480] = image[15:105]
            yield wide, points + np.array((left, -15))

    path = write_coco(tmp_path / "long.zip", photos(24, 0), NAMES)
    model = canthus.train(path, "long", preset="fast", recipe=FEW)
    assert "mirror" not in ModelStore(data_dir).card("long")["recipe"]
    assert sum(len(model.detect(image)) == 1 for image, _ in photos(10, 1)) >= 7


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"recipe": {"mirror": [[2, 3], [3, 4]]}}, "in another too"),
        ({"recipe": {"mirror": [[0, 2]]}}, "symmetrically"),
        ({"recipe": {"mirror": None, "head": True}}, "needs mirror pairs"),
        ({"recipe": {"refinement": {"points": []}}}, "points"),
        ({"recipe": {"structured": {"loss": "own"}}}, "canthus.train"),
        ({"recipe": {"finder": None}, "start_from": "face7"}, "comes from that model"),
        ({"start_from": "face7"}, "points"),
        ({"preset": "slow"}, "preset"),
    ],
)
def test_options_that_cannot_work_are_refused_with_the_cause(tmp_path, options, cause):
    path = write_framed_beetles(tmp_path / "framed.zip", 8, seed=0)
    with pytest.raises(InvalidInputError, match=cause):
        canthus.train(path, "framed", **options)


def test_objects_too_small_to_find_are_refused(tmp_path):
    rng = np.random.default_rng(0)
    path = write_coco(tmp_path / "tiny.zip", (beetle_photo(rng, side=36) for _ in range(8)), NAMES)
    with pytest.raises(InvalidInputError, match="Enlarge the images"):
        canthus.train(path, "tiny")
