"""Learns the box that goes with a shape."""

import numpy as np

from canthus.pipeline.mipmap import Window
from canthus.pipeline.outline import BOUND_TERMS, Outline, outline_terms
from canthus.pipeline.pipeline import Pipeline, window_of
from canthus.training.boxed import estimates, robust_ridge
from canthus.training.material import Material
from canthus.training.progress import Progress
from canthus.training.shapes import into
from canthus.training.stages.starts import Start

_MOST_PHOTOS = 1200
_SMALLEST = 40
# A tilted face's box is wider than its own upright one.
_UPRIGHT = np.radians(12)
_PENALTY = 1e-3


def outline_from_boxes(pipeline: Pipeline, material: Material, progress: Progress) -> Outline:
    """Follow the habit of the recipe's `boxes` datasets."""
    photos = material.sources.train.boxed
    photos = photos[:: len(photos) // _MOST_PHOTOS + 1]
    terms, boxes = [], []
    for annotation, (window, shape, *_) in estimates(
        pipeline, photos, lambda a: a.box is not None and max(a.box[2:]) >= _SMALLEST, progress
    ):
        assert annotation.box is not None
        if abs(np.angle(window.axis)) < _UPRIGHT:
            centre = (window_of(annotation.box).centre - window.centre) / window.axis
            terms.append(outline_terms(shape))
            boxes.append(
                (centre.real, centre.imag, *np.divide(annotation.box[2:], abs(window.axis)))
            )
    return _fitted(np.array(terms), np.array(boxes), _PENALTY)


def outline_from_finder(
    pipeline: Pipeline, checks: list[Start], lender: Pipeline
) -> Outline | None:
    """Follow the habit of the model whose finder is reused, if it has one."""
    if lender.outline is None:
        return None
    *_, width, height = lender.outline(Window(0j, 1 + 0j), lender.reference)
    terms, boxes, aspect = [], [], min(width / height, 1)
    for _, image, (window, shape, *_), _ in checks:
        found, _ = pipeline.inspect(image, window)
        centre, size = complex(into(window, np.array(found.centre))), abs(found.axis / window.axis)
        terms.append(outline_terms(shape))
        boxes.append((centre.real, centre.imag, aspect * size, size))
    return _fitted(np.array(terms), np.array(boxes), 10 * _PENALTY)


def _fitted(terms: np.ndarray, boxes: np.ndarray, penalty: float) -> Outline:
    penalties = np.full(terms.shape[1], penalty)
    penalties[:BOUND_TERMS] = (1e-4, 1e-4, 1e-4, 1e-4, 0)
    return Outline(robust_ridge(terms, boxes, penalties, 0.05))
