"""A version's report, on models whose answers are known."""

import io

import numpy as np
import pytest
from PIL import Image

from canthus.datasets.reading import read_dataset
from canthus.pipeline.pipeline import Pipeline
from canthus.training.card import Trained
from canthus.training.progress import Progress
from canthus.training.report import make_report
from canthus.training.sources import rank
from drawn import NAMES


@pytest.fixture(scope="module")
def dataset(beetles):
    return read_dataset(beetles)


def model(order=range(10), **facts):
    """It puts one fixed shape in the whole image."""
    shape = np.random.default_rng(0).uniform(-0.2, 0.2, (10, 2))[list(order)]
    pipeline = Pipeline(tuple(NAMES[index] for index in order), shape)
    return Trained(pipeline, {"version": 1, "tolerance": 20, "kept_back": 0.6} | facts)


def report(dataset, current, keep=None):
    return make_report(model(), dataset, current, keep, Progress())


def test_it_covers_the_kept_back_images_and_draws_the_worst(dataset):
    drawings = []
    made = report(dataset, "None yet.", lambda jpeg: drawings.append(jpeg) or str(len(drawings)))
    kept = {photo.name for photo in dataset.photos if rank(photo) < 0.6}
    assert made["validation"]["objects"] == len(kept)
    assert made["comparison"] == {"reason": "None yet."}
    curve = dict(zip(made["curve"]["error"], made["curve"]["within"], strict=True))
    assert curve[0] == 0 < curve[80]
    assert curve[20] == made["validation"]["within_tolerance"]
    errors = [entry["error"] for entry in made["worst"]]
    assert errors == sorted(errors, reverse=True)
    assert errors[0] > made["validation"]["error"]
    assert {entry["photo"] for entry in made["worst"]} <= kept
    assert [entry["drawing"] for entry in made["worst"]] == list("12345678")
    red, _, blue = np.array(Image.open(io.BytesIO(drawings[0])), int).T
    assert (red - blue).min() < -150 < 150 < (red - blue).max()


@pytest.mark.parametrize("order", [range(10), [4, 1, 0, 7]])
def test_versions_are_compared_on_what_both_kept_back_and_both_place(dataset, order):
    comparison = report(dataset, model(order, kept_back=0.3))["comparison"]
    assert comparison["images"] == sum(rank(photo) < 0.3 for photo in dataset.photos)
    assert comparison["current"] == comparison["new"]
    assert len(comparison["new"]["point_errors"]) == len(order)


@pytest.mark.parametrize(("kept_back", "cause"), [(None, "does not say"), (0, "both versions")])
def test_it_says_why_there_is_no_comparison(dataset, kept_back, cause):
    assert cause in report(dataset, model(kept_back=kept_back))["comparison"]["reason"]
