"""Every choice that the thesis offers trains, survives packing and detects, on drawn beetles."""

import tomllib
from contextlib import closing
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import get_args

import numpy as np
import pytest

from canthus.datasets.dataset import Annotation, Dataset, Photo
from canthus.datasets.reading import read_dataset
from canthus.errors import InvalidInputError
from canthus.pipeline.packing import pack, unpack
from canthus.pipeline.pipeline import Pipeline
from canthus.training.derived import with_derived
from canthus.training.evaluation.points import evaluate_points, summary
from canthus.training.examples import PixelFile
from canthus.training.material import prepare
from canthus.training.progress import Progress
from canthus.training.recipe import AppearanceName, IndependentRecipe, Recipe, StructuredRecipe
from canthus.training.reference import reference_for
from canthus.training.shapes import as_xy
from canthus.training.sources import gather
from canthus.training.stages.starts import checking_starts
from canthus.training.stages.structured import learn_structured
from drawn import write_framed_beetles

RECIPES = Path(__file__).parents[2] / "recipes"
APPEARANCES, SOLVERS = get_args(AppearanceName), ("sgd", "bmrm")
QUICK = {
    "parts": [{"points": [point]} for point in ("head", "tail")],
    "resolution": 24,
    "patches": [(7, 7), (10, 10)],
    "jitter": {"shift": 0, "scale": 0, "roll": 0},
    "samples": 100,
    "epochs": 3,
    "iterations": 12,
}


def allowance(appearance, usual):
    """A histogram hardly knows where it is, as the thesis found too: it need only stay in range."""
    return 2.5 if appearance == "lbp_histogram" else usual


@pytest.fixture(scope="module")
def learn(tmp_path_factory):
    """Returns a function from a stage's recipe to the errors of its points, before and after."""
    path = write_framed_beetles(tmp_path_factory.mktemp("framed") / "beetles.zip", 70, seed=0)
    start = {"shift": 0.07, "scale": 0.03, "roll": 3}
    recipe = Recipe(data=[{"dataset": "", "kept_back": 0.2}], start=start)
    sources, quiet = gather(recipe, {"": read_dataset(path)}), Progress()
    with closing(PixelFile()) as pixels:
        material = prepare(
            recipe, sources, reference_for(recipe, sources, None, quiet), pixels, quiet
        )
        material = replace(material, point_loss=lambda _, dx, dy: np.abs(dx) + np.abs(dy))
        plain = Pipeline(sources.landmarks, as_xy(material.reference))
        checks = checking_starts(plain, material, quiet)[:20]

        def error(pipeline):
            results = evaluate_points(pipeline, sources.train.marked[:25], quiet)
            errors = summary(results, sources.landmarks, 4)["point_errors"]
            return errors["head"] + errors["tail"]

        def learned(stage_recipe):
            stage, _ = learn_structured(stage_recipe, plain, material, checks, quiet)
            return error(plain), error(unpack(*pack(replace(plain, stages=(stage,)))))

        yield learned


@pytest.mark.parametrize(
    ("appearance", "deformation", "loss", "solver"),
    list(
        product(
            APPEARANCES,
            ("displacement", "table"),
            ("mean", "normalised", "maximal", "own"),
            SOLVERS,
        )
    ),
)
def test_each_combination_learns(learn, appearance, deformation, loss, solver):
    choices = {"appearance": appearance, "deformation": deformation, "loss": loss, "solver": solver}
    before, after = learn(StructuredRecipe(**QUICK, **choices, lambdas=[0.02]))
    assert after < allowance(appearance, 0.75) * before


@pytest.mark.parametrize(("appearance", "solver"), list(product(APPEARANCES, SOLVERS)))
def test_the_baseline_learns(learn, appearance, solver):
    recipe = IndependentRecipe(**QUICK, appearance=appearance, solver=solver, lambdas=[0.02])
    before, after = learn(recipe)
    assert after < allowance(appearance, 1) * before


def test_what_cannot_be_learned_is_named(learn):
    for fields, cause in [
        ({"appearance": "hog", "patches": [(2, 9)]}, "4 to 128 pixels"),
        ({"deformation": "table", "resolution": 256, "jitter": {"shift": 0.2}}, "Lower the"),
        ({"parts": [{"points": ["head", "tail"]}]}, "single point"),
    ]:
        with pytest.raises(InvalidInputError, match=cause):
            learn(StructuredRecipe(**QUICK | fields))


def test_the_faces_centre_is_halfway_to_the_mouths_foot_on_the_eyes_normal():
    recipe = Recipe(**tomllib.loads((RECIPES / "thesis/centre_star.toml").read_text()))
    names = ("right_eye_outer", "right_eye_inner", "left_eye_inner", "left_eye_outer")
    names += ("mouth_right", "mouth_left")
    upright, turn = np.array([0, 2, 8, 10, 5 + 8j, 9 + 8j]), np.exp(0.4j)
    whole, partial = (
        Annotation(None, as_xy(upright * turn), np.arange(6) < count) for count in (6, 5)
    )
    dataset = Dataset("", names, (Photo("", 9, 9, "", (whole, partial), bytes),))
    derived = with_derived(dataset, recipe.points)
    whole, partial = derived.photos[0].annotations
    assert derived.landmarks == ("right_eye", "left_eye", "mouth", "centre")
    np.testing.assert_allclose(whole.points, as_xy(np.array([1, 9, 7 + 8j, 5 + 4j]) * turn))
    assert partial.labelled.tolist() == [True, True, False, False]


@pytest.mark.parametrize("path", sorted(RECIPES.rglob("*.toml")), ids=lambda path: path.stem)
def test_the_committed_recipes_are_valid(path):
    assert Recipe(**tomllib.loads(path.read_text())).stages
