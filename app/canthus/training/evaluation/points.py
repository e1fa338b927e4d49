"""How near a model's points come to a dataset's."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np

from canthus.arrays import Floats, Points
from canthus.errors import InvalidInputError
from canthus.pipeline.confidence import Ruler
from canthus.pipeline.faces import Box, Face
from canthus.pipeline.pipeline import Pipeline
from canthus.pipeline.query import DEFAULT_MIN_FACE, DEFAULT_MIN_SCORE
from canthus.training.evaluation.boxes import FOUND_OVERLAP, overlaps
from canthus.training.progress import Progress
from canthus.training.recipe import Point
from canthus.training.shapes import as_points, fit_window, ruler_weights, upright_window
from canthus.training.sources import Marked


@dataclass(frozen=True, eq=False)
class Result:
    """What became of one labelled object."""

    truth: Marked
    face: Face | None
    """None if it was missed."""
    errors: Floats
    """Of the labelled points in order, in % of the ruler; empty if it was missed."""

    @property
    def error(self) -> float:
        return float(self.errors.mean()) if self.face is not None else np.inf

    @property
    def maximal_error(self) -> float:
        return float(self.errors.max()) if self.face is not None else np.inf


def square_around(points: Points) -> Box:
    centre, axis = upright_window(points, 1)
    return Box(centre.real - abs(axis) / 2, centre.imag - abs(axis) / 2, abs(axis), abs(axis))


def with_ruler(pipeline: Pipeline, start: Sequence[Point], end: Sequence[Point]) -> Pipeline:
    """Return the pipeline measuring by another ruler. Its confidences then mean nothing."""
    if pipeline.confidence is None:
        raise InvalidInputError("This model has no ruler to replace.")
    ruler = Ruler(ruler_weights(start, end, pipeline.landmarks), pipeline.confidence.ruler.shortest)
    return replace(pipeline, confidence=replace(pipeline.confidence, ruler=ruler))


def ruler_length(pipeline: Pipeline, truth: Marked) -> float:
    """The model's ruler, if its points are labelled; else the longer side of the object's box."""
    if pipeline.confidence is not None:
        weights = pipeline.confidence.ruler.weights
        if truth.labelled[weights != 0].all() and (length := abs(weights @ truth.points)):
            return float(length)
    return max((truth.annotation.box or square_around(truth.points[truth.labelled]))[2:])


def result_of(pipeline: Pipeline, truth: Marked, faces: Sequence[Face]) -> Result:
    """Score the face that overlaps the object's box most, or its points if it has no box."""
    if truth.annotation.box is not None and pipeline.outline is not None:
        shared = overlaps(truth.annotation.box, [face.box for face in faces])
    else:
        squares = [square_around(as_points(face.points)[truth.labelled]) for face in faces]
        shared = overlaps(square_around(truth.points[truth.labelled]), squares)
    if shared.max(initial=0) < FOUND_OVERLAP and pipeline.finder is not None:
        return Result(truth, None, np.empty(0))
    return measured(pipeline, truth, faces[int(shared.argmax())])


def measured(pipeline: Pipeline, truth: Marked, face: Face) -> Result:
    misses = np.abs(as_points(face.points) - truth.points)[truth.labelled]
    return Result(truth, face, misses * (100 / ruler_length(pipeline, truth)))


def evaluate_points(
    pipeline: Pipeline,
    objects: Sequence[Marked],
    progress: Progress,
    *,
    boxes_given: bool = False,
    min_face: float = DEFAULT_MIN_FACE,
) -> list[Result]:
    """Search each photo, or fit each object in its box."""

    def box_of(truth: Marked) -> Box:
        centre, axis = fit_window(truth.points, truth.labelled, pipeline.reference)
        spanned = (
            pipeline.reference * axis if pipeline.framed else np.array((-0.5, 0.5)) * abs(axis)
        )
        return truth.annotation.box or square_around(centre + spanned)

    def in_photo(truths: list[Marked]) -> list[Result]:
        grey = truths[0].photo.grey()
        if boxes_given:
            return [
                measured(pipeline, truth, pipeline.fit(grey, box_of(truth))) for truth in truths
            ]
        faces = pipeline.search(grey, min_face, None, DEFAULT_MIN_SCORE)
        return [result_of(pipeline, truth, faces) for truth in truths]

    photos = [list(truths) for _, truths in groupby(objects, lambda truth: truth.photo)]
    return [result for results in progress.map(in_photo, photos, chunk=2) for result in results]


def summary(
    results: Sequence[Result], landmarks: Sequence[str], tolerance: float
) -> dict[str, Any]:
    """Return the figures of the thesis's Algorithm 1, in %.

    Errors are over the objects found; a missed one is within no limit.
    """
    found = [result for result in results if result.face is not None]
    errors = np.full((len(found), len(landmarks)), np.nan)
    for row, result in zip(errors, found, strict=True):
        row[result.truth.labelled] = result.errors
    points = {
        name: column[known]
        for name, column in zip(landmarks, errors.T, strict=True)
        if (known := ~np.isnan(column)).any()
    }

    def share(chosen: Iterable[bool]) -> float:
        return round(100 * sum(chosen) / max(len(results), 1), 2)

    def mean(values: Sequence[float] | Floats) -> float | None:
        return round(float(np.mean(values)), 3) if len(values) else None

    return {
        "objects": len(results),
        "found": share(result.face is not None for result in results),
        "error": mean([result.error for result in found]),
        "maximal_error": mean([result.maximal_error for result in found]),
        "tolerance": tolerance,
        "within_tolerance": share(result.error <= tolerance for result in results),
        "within_10": share(result.error <= 10 for result in results),
        "maximal_within_10": share(result.maximal_error <= 10 for result in results),
        "point_errors": {name: mean(own) for name, own in points.items()},
        "point_maximal_errors": {name: round(float(own.max()), 3) for name, own in points.items()},
    }
