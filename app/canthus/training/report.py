"""A new version's report: how it does on the images that it was not trained on."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from canthus.datasets.dataset import Dataset
from canthus.datasets.matching import Pairs, match_points
from canthus.errors import InvalidInputError
from canthus.pipeline.pipeline import Pipeline
from canthus.pipeline.query import DEFAULT_MIN_FACE
from canthus.training.card import Trained
from canthus.training.drawing import draw_result
from canthus.training.evaluation.curves import share_within
from canthus.training.evaluation.points import (
    Result,
    evaluate_points,
    measured,
    ruler_length,
    summary,
)
from canthus.training.progress import Progress
from canthus.training.sources import Marked, has_extent, marked_in, rank

_WORST = 8
_CURVE_POINTS = 41
_CURVE_TOLERANCES = 4

Keeper = Callable[[bytes], str]
"""Keeps a drawn JPEG outside the version, and returns its address."""


def make_report(
    new: Trained,
    dataset: Dataset,
    current: Trained | str,
    keep: Keeper | None,
    progress: Progress,
) -> dict[str, Any]:
    """`current` is the version to compare with, or the reason why there is none."""
    measuring, comparing, drawing = progress.split(4, 4, 1)
    objects = _objects(new.pipeline, dataset, _own_pairs(new.pipeline, dataset))
    notes: dict[str, Any] = {}
    unseen = _unseen(objects, new.facts["kept_back"])
    if not unseen:
        unseen = _unseen(objects, new.facts["recipe"]["data"][0]["kept_back"])
        notes["note"] = "The model that this one started from may have trained on these images."
    results = _search(new, unseen, measuring)
    tolerance = new.facts["tolerance"]
    worst = sorted(results, key=lambda result: -result.error)[:_WORST]
    if isinstance(current, str):
        comparison: dict[str, Any] = {"reason": current}
    else:
        comparison = {"version": current.facts["version"]}
        try:
            comparison |= _compare(new, results, current, dataset, comparing)
        except InvalidInputError as error:
            comparison["reason"] = str(error)
    return notes | {
        "validation": summary(results, new.pipeline.landmarks, tolerance),
        "curve": _curve(results, tolerance),
        "comparison": comparison,
        "worst": [
            {
                "photo": result.truth.photo.name,
                "error": None if result.face is None else round(result.error, 3),
                "drawing": keep and keep(draw_result(result)),
            }
            for result in drawing.each(worst)
        ],
    }


def _own_pairs(pipeline: Pipeline, dataset: Dataset) -> Pairs:
    """A model has its dataset's points, though a recipe may rename or reorder them."""
    if set(pipeline.landmarks) == set(dataset.landmarks):
        return list(enumerate(map(dataset.landmarks.index, pipeline.landmarks)))
    return [(index, index) for index in range(len(pipeline.landmarks))]


def _objects(pipeline: Pipeline, dataset: Dataset, pairs: Pairs) -> list[Marked]:
    return list(filter(has_extent, marked_in(dataset, pairs, len(pipeline.landmarks))))


def _unseen(objects: list[Marked], kept_back: float) -> list[Marked]:
    return [marked for marked in objects if rank(marked.photo) < kept_back]


def _search(model: Trained, objects: list[Marked], progress: Progress) -> list[Result]:
    min_face = model.facts.get("min_face", DEFAULT_MIN_FACE)
    return evaluate_points(model.pipeline, objects, progress, min_face=min_face)


def _curve(results: Sequence[Result], tolerance: float) -> dict[str, list[float]]:
    """The % of the objects whose error is at most each value; a missed one never is."""
    limits = np.linspace(0, _CURVE_TOLERANCES * tolerance, _CURVE_POINTS)
    within = share_within([result.error for result in results], limits)
    return {"error": limits.round(3).tolist(), "within": within.round(2).tolist()}


def _compare(
    new: Trained, results: list[Result], current: Trained, dataset: Dataset, progress: Progress
) -> dict[str, Any]:
    """Both on the same objects and points, and by the new version's ruler and tolerance."""
    if not isinstance(kept_back := current.facts.get("kept_back"), int | float):
        raise InvalidInputError("The current version's card does not say what it was trained on.")
    ours = theirs = _own_pairs(new.pipeline, dataset)
    if current.pipeline.landmarks != new.pipeline.landmarks:
        theirs = match_points(current.pipeline.landmarks, current.pipeline.mean_shape, dataset)
    shared = {column for _, column in theirs}
    ours = [pair for pair in ours if pair[1] in shared]
    kept_back = min(kept_back, new.facts["kept_back"])
    truths = _unseen(_objects(current.pipeline, dataset, theirs), kept_back)
    if not truths:
        raise InvalidInputError("The dataset has no labelled image that both versions kept back.")

    our_truths = {marked.annotation: marked for marked in _objects(new.pipeline, dataset, ours)}
    our_faces = {result.truth.annotation: result.face for result in results}
    before, after = [], []
    for result in _search(current, truths, progress):
        truth = our_truths.get(result.truth.annotation)
        if truth is None or truth.annotation not in our_faces:
            continue
        scale = ruler_length(current.pipeline, result.truth) / ruler_length(new.pipeline, truth)
        before.append(replace(result, errors=result.errors * scale))
        face = our_faces[truth.annotation]
        missed = Result(truth, None, np.empty(0))
        after.append(missed if face is None else measured(new.pipeline, truth, face))
    return {
        "images": len({result.truth.photo for result in after}),
        "current": summary(before, current.pipeline.landmarks, new.facts["tolerance"]),
        "new": summary(after, new.pipeline.landmarks, new.facts["tolerance"]),
    }
