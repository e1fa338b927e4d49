"""Models that need no training."""

from functools import cache

import numpy as np

import canthus
from canthus.pipeline.pipeline import Pipeline


def plain_pipeline(points: int = 3, seed: int = 0) -> Pipeline:
    """Has no stages: it puts a seeded mean shape in the box, or in the whole image."""
    shape = np.random.default_rng(seed).uniform(-0.4, 0.4, (points, 2))
    return Pipeline(tuple(f"point_{index}" for index in range(points)), shape)


@cache
def bundled(name: str = "face68") -> canthus.Model:
    return canthus.load(name)


def five_points(model: canthus.Model, face: canthus.Face) -> np.ndarray:
    """The eyes' centres, the nose's tip and the mouth's corners."""
    starts = ("right_eye", "left_eye", "nose_tip", "mouth_right", "mouth_left")
    groups = ([name.startswith(start) for name in model.landmarks] for start in starts)
    return np.array([face.points[group].mean(axis=0) for group in groups])
