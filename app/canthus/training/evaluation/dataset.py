"""Measures a model on whatever a dataset has labels for."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from canthus.datasets.dataset import Dataset, Photo
from canthus.datasets.matching import match_points
from canthus.errors import InvalidInputError
from canthus.pipeline.pipeline import Pipeline
from canthus.pipeline.query import DEFAULT_MIN_FACE, DEFAULT_MIN_SCORE
from canthus.training.evaluation.boxes import FOUND_OVERLAP, finding, judge, overlaps
from canthus.training.evaluation.points import Result, evaluate_points, summary
from canthus.training.head import labelled_pose
from canthus.training.progress import Progress
from canthus.training.sources import Marked, marked_in

# Average precision needs the doubtful results too.
LOWEST_SCORE = 0.02
POSE_TOLERANCE = 15


def matched(
    pipeline: Pipeline, dataset: Dataset, point_map: Mapping[str, str] | None = None
) -> list[Marked]:
    """Return the dataset's objects, with their points in the model's order."""
    pairs = match_points(pipeline.landmarks, pipeline.mean_shape, dataset, point_map)
    return marked_in(dataset, pairs, len(pipeline.landmarks))


def evaluate(
    pipeline: Pipeline,
    dataset: Dataset,
    tolerance: float,
    progress: Progress,
    *,
    boxes_given: bool = False,
    min_face: float = DEFAULT_MIN_FACE,
    point_map: Mapping[str, str] | None = None,
    keep: Callable[[list[Result]], None] | None = None,
) -> dict[str, Any]:
    """Measure points if the dataset has any; else poses if it has those; else finding.

    `keep` is handed each object's result, if points are measured.
    """
    annotations = [annotation for photo in dataset.photos for annotation in photo.annotations]
    if any(annotation.labelled.any() for annotation in annotations):
        objects = matched(pipeline, dataset, point_map)
        results = evaluate_points(
            pipeline, objects, progress, boxes_given=boxes_given, min_face=min_face
        )
        if keep is not None:
            keep(results)
        return summary(results, pipeline.landmarks, tolerance)
    if pipeline.head is not None and any(map(labelled_pose, annotations)):
        return _poses(pipeline, dataset, progress, boxes_given, min_face)
    if boxes_given:
        raise InvalidInputError(
            f"{dataset.name} has only boxes, so with those given nothing is left to measure."
        )

    def judged(photo: Photo) -> tuple[list[tuple[float, bool]], int]:
        faces = pipeline.search(photo.grey(), min_face, None, LOWEST_SCORE)
        return judge([(face.box, face.score) for face in faces], photo.annotations, min_face)

    figures = finding(progress.map(judged, dataset.photos, chunk=2), DEFAULT_MIN_SCORE)
    return {name: round(value, 3) for name, value in figures._asdict().items()}


def overall(figures: dict[str, Any]) -> dict[str, Any]:
    """Leave out the figures for each point."""
    return {name: value for name, value in figures.items() if not isinstance(value, dict)}


def _poses(
    pipeline: Pipeline, dataset: Dataset, progress: Progress, boxes_given: bool, min_face: float
) -> dict[str, Any]:
    def misses(photo: Photo) -> list[tuple[float, float]]:
        grey, found = photo.grey(), []
        faces = [] if boxes_given else pipeline.search(grey, min_face, None, DEFAULT_MIN_SCORE)
        for annotation in photo.annotations:
            if (truth := labelled_pose(annotation)) and annotation.box is not None:
                near = [pipeline.fit(grey, annotation.box)] if boxes_given else faces
                shared = overlaps(annotation.box, [face.box for face in near])
                pose = (
                    near[int(shared.argmax())].pose
                    if shared.max(initial=0) >= FOUND_OVERLAP
                    else None
                )
                found.append(
                    (pose.yaw - truth[0], pose.pitch - truth[1]) if pose else (np.inf, np.inf)
                )
        return found

    gaps = np.abs(
        [gap for gaps in progress.map(misses, dataset.photos, chunk=2) for gap in gaps]
    ).reshape(-1, 2)
    found, yaw, pitch = (
        (100 * np.c_[np.isfinite(gaps[:, 0]), gaps <= POSE_TOLERANCE].mean(axis=0))
        .round(2)
        .tolist()
    )
    return {
        "objects": len(gaps),
        "found": found,
        "tolerance": POSE_TOLERANCE,
        "yaw_within": yaw,
        "pitch_within": pitch,
    }
