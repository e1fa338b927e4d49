"""Runs a pipeline in labelled boxes, for what is learned from boxes and their attributes."""

from collections.abc import Callable

import numpy as np

from canthus.arrays import Floats
from canthus.datasets.dataset import Annotation, Photo
from canthus.pipeline.mipmap import Mipmap
from canthus.pipeline.pipeline import Estimate, Pipeline, window_of
from canthus.training.progress import Progress


def estimates(
    pipeline: Pipeline,
    photos: list[Photo],
    wanted: Callable[[Annotation], bool],
    progress: Progress,
) -> list[tuple[Annotation, Estimate]]:
    """Return the estimates in the wanted objects' boxes, where the finder sees a face."""

    def in_photo(photo: Photo) -> list[tuple[Annotation, Estimate]]:
        image, found = Mipmap(photo.grey()), []
        for annotation in photo.annotations:
            if annotation.box is not None and not annotation.ignore and wanted(annotation):
                window, log_odds = pipeline.inspect(image, window_of(annotation.box))
                if log_odds > 0:
                    found.append((annotation, pipeline.estimate(image, window)))
        return found

    return [pair for found in progress.map(in_photo, photos, chunk=4) for pair in found]


def robust_ridge(inputs: Floats, targets: Floats, penalties: Floats, usual_miss: float) -> Floats:
    """Return (targets, inputs) weights. Rows that miss by far more than usual count for less."""
    emphasis = np.ones(len(inputs))
    for _ in range(6):
        weighted = inputs.T * emphasis / emphasis.sum()
        weights = np.linalg.solve(weighted @ inputs + np.diag(penalties + 1e-9), weighted @ targets)
        emphasis = 1 / np.hypot(usual_miss, np.linalg.norm(inputs @ weights - targets, axis=1))
    return np.ascontiguousarray(weights.T)
