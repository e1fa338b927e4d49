"""Trains from a recipe file, and measures the result on the recipe's test sets."""

import tomllib
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from canthus.datasets.dataset import Dataset
from canthus.datasets.limits import Limits
from canthus.datasets.reading import read_dataset
from canthus.errors import InvalidInputError, NotFoundError
from canthus.training.card import Trained
from canthus.training.derived import with_derived
from canthus.training.evaluation.dataset import evaluate, overall
from canthus.training.recipe import Recipe, invalid
from canthus.training.trainer import Run, train


def read_recipe(file: Path) -> Recipe:
    try:
        return Recipe.model_validate(tomllib.loads(file.read_text(encoding="utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InvalidInputError(f"{file} is not TOML: {error}.") from None
    except ValidationError as error:
        raise invalid(f"The recipe {file}", error) from None


def read_named_datasets(recipe: Recipe, folder: Path, limits: Limits) -> dict[str, Dataset]:
    """The test sets too, so that a missing one is noticed before training and not after."""
    names = [source.dataset for source in recipe.data] + [test.dataset for test in recipe.test]
    paths = {name: _path_of(name, folder) for name in names}
    return {name: read_dataset(path, limits) for name, path in paths.items()}


def train_recipe(recipe: Recipe, datasets: dict[str, Dataset], run: Run) -> Trained:
    training, *testing = run.progress.split(50, *(1 for _ in recipe.test))
    pipeline, facts = train(recipe, datasets, replace(run, progress=training))
    searched = {test.dataset for test in recipe.test if not test.boxes_given}
    for test, span in zip(recipe.test, testing, strict=True):
        figures = evaluate(
            pipeline,
            with_derived(datasets[test.dataset], recipe.points),
            recipe.tolerance,
            span.named(f"testing on {test.dataset}"),
            boxes_given=test.boxes_given,
            point_map=test.point_map,
        )
        both_ways = test.boxes_given and test.dataset in searched
        facts["accuracy"][f"{test.dataset}, boxes given" if both_ways else test.dataset] = overall(
            figures
        )
    return Trained(pipeline, facts)


def _path_of(name: str, folder: Path) -> Path:
    for path in (folder / f"{name}.zip", folder / name):
        if path.exists():
            return path
    raise NotFoundError(f"The recipe needs {name}.zip or a folder {name} in {folder}.")
