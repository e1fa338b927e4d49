"""How well faces are found: average precision, as the WIDER benchmark has it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from canthus.arrays import Floats
from canthus.datasets.dataset import Annotation
from canthus.pipeline.faces import Box

# Loose, because detectors differ in their habits of drawing a box.
FOUND_OVERLAP = 0.3


class Finding(NamedTuple):
    average_precision: float
    recall: float
    """In %, as is the average precision, of the results that reach the threshold."""
    false_faces_an_image: float
    faces: int


def overlaps(box: Box, others: Sequence[Box]) -> Floats:
    """Return the intersection over union of a box with each of the others."""
    rest, own = np.array(others, float).reshape(-1, 4), np.array(box)
    sides = np.minimum(rest[:, :2] + rest[:, 2:], own[:2] + own[2:]) - np.maximum(
        rest[:, :2], own[:2]
    )
    shared = sides.clip(min=0).prod(axis=1)
    ratios: Floats = shared / (rest[:, 2:].prod(axis=1) + own[2:].prod() - shared + 1e-12)
    return ratios


def judge(
    results: Sequence[tuple[Box, float]], annotations: Sequence[Annotation], min_face: float
) -> tuple[list[tuple[float, bool]], int]:
    """Return one image's scores, each marked true or false, and its number of faces to find.

    Results on faces to ignore, and false ones under `min_face`, are left out.
    """
    boxes = [a.box for a in annotations if a.box is not None]
    wanted = np.array(
        [not a.ignore and max(a.box[2:]) >= min_face for a in annotations if a.box], bool
    )
    free, marks = wanted.copy(), []
    for box, score in sorted(results, key=lambda result: -result[1]):
        shared = overlaps(box, boxes)
        if (shared * free).max(initial=0) >= FOUND_OVERLAP:
            free[(shared * free).argmax()] = False
            marks.append((score, True))
        elif (shared * ~wanted).max(initial=0) < FOUND_OVERLAP and max(box[2:]) >= min_face:
            marks.append((score, False))
    return marks, int(wanted.sum())


def finding(images: Iterable[tuple[list[tuple[float, bool]], int]], threshold: float) -> Finding:
    """Sum up what `judge` gave for each image."""
    judged = list(images)
    marks = sorted((mark for marks, _ in judged for mark in marks), key=lambda mark: -mark[0])
    scores, true = np.array([m[0] for m in marks]), np.array([m[1] for m in marks], bool)
    faces = sum(count for _, count in judged)
    precision = np.cumsum(true) / np.arange(1, len(true) + 1)
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    passing = true[scores >= threshold]
    percent = 100 / max(faces, 1)
    return Finding(
        float(envelope[true].sum() * percent),
        float(passing.sum() * percent),
        float((~passing).sum() / max(len(judged), 1)),
        faces,
    )
