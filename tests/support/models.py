"""Models that need no training."""

import numpy as np

from canthus.pipeline.pipeline import Pipeline


def plain_pipeline(points: int = 3, seed: int = 0) -> Pipeline:
    """Has no stages: it puts a seeded mean shape in the box, or in the whole image."""
    shape = np.random.default_rng(seed).uniform(-0.4, 0.4, (points, 2))
    return Pipeline(tuple(f"point_{index}" for index in range(points)), shape)
