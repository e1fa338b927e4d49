"""Trains on a user's dataset: derives the recipe, applies their overrides, and runs it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from canthus.datasets.dataset import Dataset
from canthus.datasets.matching import match_points
from canthus.errors import InvalidInputError, NotFoundError
from canthus.pipeline.finding import Finder
from canthus.pipeline.pipeline import Pipeline
from canthus.pipeline.query import DEFAULT_MIN_FACE, SMALLEST_MIN_FACE
from canthus.training.card import Trained
from canthus.training.derivation import derive_recipe
from canthus.training.derived import with_derived
from canthus.training.options import Options, check_options, overridden
from canthus.training.shapes import upright_window
from canthus.training.sources import axes_of, own_points
from canthus.training.trainer import Run, train

FACE_MODEL = "face68"
_FEWEST_PIXELS = 20


def train_custom(dataset: Dataset, options: Options, run: Run) -> Trained:
    """The card's `kept_back` is the rank below which no photo was trained on."""
    points = check_options(options).points
    deriving, training = run.progress.split(1, 30)
    unseen_below = 1.0
    if options.start_from is not None:
        base, facts = run.lender(options.start_from)
        if facts.get("terms") and not options.bundled_weights:
            raise InvalidInputError(
                f"{options.start_from} comes with terms, which bundled_weights: false rules out."
            )
        dataset = _in_order_of(base, options.start_from, dataset)
        unseen_below = facts.get("kept_back", 1.0)
    face_finder = _face_finder(run.lender) if options.bundled_weights else None
    learned = with_derived(dataset, points)
    derived = derive_recipe(
        learned, options.preset, face_finder, deriving.named("reading"), options.start_from
    )
    recipe = overridden(derived, options.recipe)
    if recipe.finder is not None and recipe.finder.scanner is not None:
        _check_findable(learned)
    pipeline, facts = train(recipe, {dataset.name: dataset}, replace(run, progress=training))
    kept_back = min(recipe.data[0].kept_back, unseen_below)
    min_face = _min_face(pipeline, learned)
    return Trained(pipeline, facts | {"kept_back": kept_back, "min_face": min_face})


def _check_findable(dataset: Dataset) -> None:
    spans = [abs(upright_window(o.points[o.labelled], 1).axis) for o in own_points(dataset)]
    if (usual := np.median(spans)) < _FEWEST_PIXELS:
        raise InvalidInputError(
            f"The objects' points span about {usual:.0f} pixels, and a finder needs "
            f"{_FEWEST_PIXELS}. Enlarge the images, or crop each around its object."
        )


def _min_face(pipeline: Pipeline, dataset: Dataset) -> float:
    """Return the default, or less if it would miss the dataset's smaller objects."""
    smallest = np.quantile(np.abs(axes_of(own_points(dataset), pipeline.reference)), 0.02)
    return float(np.clip(np.floor(smallest), SMALLEST_MIN_FACE, DEFAULT_MIN_FACE))


def _face_finder(lender: Callable[[str], Trained]) -> tuple[str, Finder] | None:
    try:
        finder = lender(FACE_MODEL).pipeline.finder
    except NotFoundError:
        return None
    return None if finder is None else (FACE_MODEL, finder)


def _in_order_of(base: Pipeline, name: str, dataset: Dataset) -> Dataset:
    """Return the dataset with its points in a model's order."""
    pairs = sorted(match_points(base.landmarks, base.mean_shape, dataset))
    if not len(pairs) == len(base.landmarks) == len(dataset.landmarks):
        raise InvalidInputError(
            f"To start from {name} the dataset needs exactly its {len(base.landmarks)} points, but "
            f"has {len(dataset.landmarks)}, of which {len(pairs)} match."
        )
    order = np.array(pairs)[:, 1]
    photos = tuple(
        replace(
            photo,
            annotations=tuple(
                replace(a, points=a.points[order], labelled=a.labelled[order])
                for a in photo.annotations
            ),
        )
        for photo in dataset.photos
    )
    return replace(dataset, landmarks=tuple(dataset.landmarks[i] for i in order), photos=photos)
