"""Learns one step of the refinement cascade."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from canthus.arrays import Floats, Grey, Points
from canthus.kernels.geometry import realign
from canthus.pipeline.mipmap import Window
from canthus.pipeline.pipeline import Pipeline
from canthus.pipeline.stages.refinement import Descriptors, Refinement
from canthus.training.extras import require_torch
from canthus.training.material import Material
from canthus.training.progress import Progress
from canthus.training.recipe import RefinementRecipe
from canthus.training.shapes import into
from canthus.training.stages.regression import BYTE, Table
from canthus.training.stages.ridge import ridge_layers
from canthus.training.stages.starts import Start, advanced, mean_error, training_start

# What a guessed point counts for, beside a labelled one.
_GUESSED = 0.15
# With no more kept-back faces than this, made-up errors are as large as theirs.
_FEW_KEPT = 16


class _Row(NamedTuple):
    descriptors: Grey
    shape: Points
    move: Points
    weights: Floats


def learn_refinement(
    recipe: RefinementRecipe,
    before: Pipeline,
    material: Material,
    checks: list[Start],
    progress: Progress,
) -> Refinement:
    count = len(material.reference)
    around = np.arange(count) if recipe.points is None else material.indices(recipe.points)
    descriptors = Descriptors(
        around, float(recipe.resolution), recipe.cell, recipe.side, float(recipe.spacing)
    )
    drawing, fitting = progress.split(1, 1)
    table = _table(recipe, descriptors, before, material, checks, drawing)
    if recipe.network is not None:
        require_torch("A refinement network")
        from canthus.training.stages.network import network_layers

        local, layers = network_layers(
            table, len(around), recipe.network, material.recipe.seed, fitting
        )
        stage = Refinement(count, descriptors, local, layers)
    else:
        fitted = ridge_layers(table, around, material.reference, recipe, fitting)
        stage, *others = (Refinement(count, descriptors, *layers) for layers in fitted)
        if others:
            stage = min(
                (stage, *others),
                key=lambda stage: mean_error(material, advanced(before, checks, stage)),
            )
    return replace(stage, templates=_templates(table)) if recipe.points is None else stage


def _table(
    recipe: RefinementRecipe,
    descriptors: Descriptors,
    before: Pipeline,
    material: Material,
    checks: list[Start],
    progress: Progress,
) -> Table:
    """Describe the pipeline's own estimates, and the same with kept-back faces' errors added.

    The stages before have seen the training faces, so their own errors alone are too small.
    """
    errors = np.array(
        [
            into(s.example.window, s.estimate.points) - into(s.example.window, s.example.points)
            for s in checks
        ]
    )
    yaws = np.array([start.example.yaw for start in checks])
    errors, yaws = errors[np.argsort(yaws)], np.sort(yaws)

    noise = np.median(np.abs(errors).mean(axis=1)) * min(_FEW_KEPT / len(material.kept), 1) ** 0.5

    def borrowed(yaw: float, rng: Generator) -> Points:
        """Errors depend on the pose, so take them from faces that look a similar way."""
        near = np.searchsorted(yaws, yaw) if np.ptp(yaws) else len(yaws) / 2
        spread = len(yaws) / (12 if np.ptp(yaws) else 2)
        rows = np.clip(near + rng.uniform(-spread, spread, 2), 0, len(yaws) - 1).astype(int)
        mixed: Points = rng.normal(0, 0.75, 2) @ errors[rows]
        # A few kept-back faces err in only a few ways. How two shapes differ adds all the others.
        one, other = (material.train[row] for row in rng.integers(len(material.train), size=2))
        gap = into(one.window, one.points) - into(other.window, other.points)
        mixed += gap * (rng.normal(0, noise) / (np.abs(gap).mean() + 1e-9))
        return mixed

    def rows(index: int) -> list[_Row]:
        resolution = max(1.15 * recipe.resolution, 80)
        (example, image, estimate, _), rng = training_start(
            before, material, index, material.recipe.variation, resolution
        )
        truth, own = into(example.window, example.points), into(example.window, estimate.points)
        weights = np.where(example.labelled, 1, _GUESSED) / material.ruler(truth)
        drawn = []
        for start in range(recipe.starts):
            shape = (
                truth + rng.uniform(0, 1.2) * (own - truth) + borrowed(example.yaw, rng)
                if start
                else own
            )
            centre, axis, shape = realign(*example.window, shape, material.reference)
            window = Window(centre, axis)
            looks = (descriptors(image, window, shape) * BYTE + 0.5).clip(max=255).astype(np.uint8)
            drawn.append(_Row(looks, shape, into(window, example.points) - shape, weights))
        return drawn

    images = -(-recipe.samples // recipe.starts)
    total, count = images * recipe.starts, len(material.reference)
    table = Table(
        np.empty((total, len(descriptors.around) * descriptors.each), np.uint8),
        np.empty((total, count), np.complex64),
        np.empty((total, count), np.complex64),
        np.empty((total, count), np.float32),
    )
    for index, row in enumerate(
        row for drawn in progress.compute(rows, range(images)) for row in drawn
    ):
        for column, value in zip(table, row, strict=True):
            column[index] = value
    return table


def _templates(table: Table) -> Floats:
    """Return the direction in which each point's descriptor tells that it is already near."""
    rows, count = min(len(table.moves), 20_000), table.moves.shape[1]
    looks = table.descriptors[:rows].reshape(rows, count, -1)
    templates = np.empty(looks.shape[1:], np.float32)
    for point in range(count):
        own = looks[:, point] / np.float32(BYTE)
        own -= own.mean(axis=0)
        nearness = -np.log(np.abs(table.moves[:rows, point]) + 0.01)
        templates[point] = np.linalg.solve(
            own.T @ own + 1e-3 * rows * np.eye(own.shape[1]), own.T @ nearness
        )
    return templates
