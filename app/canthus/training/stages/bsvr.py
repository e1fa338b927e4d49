"""Learns each view's BSVR from the mistakes that its part model really makes."""

import warnings
from dataclasses import replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVR

from canthus.arrays import Floats, Ints, Points
from canthus.kernels.geometry import align
from canthus.pipeline.pipeline import Pipeline
from canthus.pipeline.stages.bsvr import Bsvr, ShapeRegression
from canthus.pipeline.stages.placement import Placement
from canthus.training.material import Material
from canthus.training.progress import Progress
from canthus.training.recipe import Jitter
from canthus.training.shapes import into
from canthus.training.stages.starts import training_start

_SAMPLES_A_VIEW = 1200
# The share of the points that count as reliable.
_RELIABLE = 0.6
# Coordinates are in these parts of a window, which suits the solver's tolerances.
_UNIT = 0.1


def with_bsvr(
    stage: Placement, before: Pipeline, material: Material, jitter: Jitter, progress: Progress
) -> Placement:
    """Return the stage with a BSVR for every view that has points to fill in."""
    placing, *fitting = progress.split(len(stage.views), *[1] * len(stage.views))

    def placed(index: int) -> tuple[int, Points, Points]:
        (example, image, (window, *_), _), _ = training_start(
            before,
            material,
            10**7 + index,
            material.recipe.variation,
            1.3 * stage.frame.resolution,
            jitter,
        )
        view, shape, _ = stage.place(stage.model.appearance.encode(stage.frame.cut(image, window)))
        return view, shape, into(window, example.points)

    # Some views are chosen less often than others.
    spare = 2 if len(stage.views) > 1 else 1
    count = min(spare * _SAMPLES_A_VIEW * len(stage.views), 30 * len(material.train))
    chosen, shapes, truths = map(np.array, zip(*placing.compute(placed, range(count)), strict=True))
    views = list(stage.views)
    for index, (view, span) in enumerate(zip(stage.views, fitting, strict=True)):
        rows, parts = (
            np.flatnonzero(chosen == index)[:_SAMPLES_A_VIEW],
            view.placed[view.placed >= 0],
        )
        if len(rows) >= 20 and 2 <= len(parts) < stage.points:
            views[index] = replace(
                view, bsvr=_bsvr(shapes[rows], truths[rows], parts, view.mean_shape, span)
            )
    return replace(stage, views=tuple(views))


def _bsvr(shapes: Points, truths: Points, parts: Ints, mean: Points, progress: Progress) -> Bsvr:
    first, second = progress.split(1, 1)
    forward = _regression(shapes, truths, parts, mean, first)
    for shape in shapes:
        forward.predict(shape)
    ranked = np.argsort(np.abs(shapes - truths).mean(axis=0))
    reliable = np.sort(ranked[: max(round(_RELIABLE * len(ranked)), 2)])
    return Bsvr(forward, _regression(shapes, truths, reliable, mean, second))


def _regression(
    shapes: Points, truths: Points, sources: Ints, mean: Points, progress: Progress
) -> ShapeRegression:
    """Fit one epsilon-insensitive SVR (RTSM's equation 8) for each coordinate of the others."""
    targets, reference = np.setdiff1d(np.arange(len(mean)), sources), mean[sources]
    origins, axes = np.array([align(shape[sources], reference) for shape in shapes]).T[:, :, None]
    inputs, outputs = (
        np.ascontiguousarray((points - origins) / axes).view(np.float64)
        for points in (shapes[:, sources], truths[:, targets])
    )
    centre, middle = inputs.mean(axis=0), np.median(outputs, axis=0)

    def fitted(row: int) -> tuple[Floats, float]:
        svr = LinearSVR(epsilon=0.05, C=0.3, tol=1e-2, max_iter=60, random_state=0)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            svr.fit((inputs - centre) / _UNIT, (outputs[:, row] - middle[row]) / _UNIT)
        return svr.coef_, svr.intercept_[0] * _UNIT + middle[row] - svr.coef_ @ centre

    rows = progress.compute(fitted, range(outputs.shape[1]))
    weights, bias = map(np.array, zip(*rows, strict=True))
    return ShapeRegression(sources, targets, reference, weights, bias)
