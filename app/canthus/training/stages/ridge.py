"""A refinement's regressor in closed form: ridge regression, reduced in rank."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import blas, cho_factor, cho_solve

from canthus.arrays import Floats
from canthus.errors import InvalidInputError
from canthus.pipeline.layers import Dense
from canthus.pipeline.stages.refinement import SHAPE_GAIN
from canthus.training.progress import Progress
from canthus.training.recipe import RefinementRecipe
from canthus.training.stages.regression import BYTE, Table

_BLOCK = 2048
# Keeps the log lengths from taking the ranks that the moves need.
_DOUBT_GAIN = 0.003


def ridge_layers(
    table: Table, recipe: RefinementRecipe, progress: Progress
) -> Iterator[tuple[Dense, ...]]:
    """Yield the layers for each lambda. Besides each move, they estimate the log of its length."""
    summing, solving = progress.split(4, 1)
    rows, count = table.moves.shape
    shapes = table.shapes.view(np.float32) * SHAPE_GAIN

    def inputs_of(block: slice) -> Floats:
        return np.concatenate((table.descriptors[block] / np.float32(BYTE), shapes[block]), axis=1)

    lengths = np.abs(table.moves)
    # A wild start would sway least squares, so it counts as it would under the mean distance.
    emphasis = np.sqrt(
        1 / (1 + (lengths.mean(axis=1) / np.median(lengths.mean(axis=1))) ** 2) ** 0.5
    )
    emphasis /= np.sqrt(np.mean(emphasis**2))
    targets = np.c_[table.moves.view(np.float32), _DOUBT_GAIN * np.log(lengths + 0.01)]
    bias = np.average(targets, axis=0, weights=emphasis**2)
    centre = np.zeros(table.descriptors.shape[1] + 2 * count, np.float32)
    for start in range(0, rows, _BLOCK):
        block = slice(start, start + _BLOCK)
        centre += emphasis[block] ** 2 @ inputs_of(block) / rows
    gram = np.zeros((len(centre), len(centre)), np.float32, order="F")
    moments = np.zeros((len(centre), targets.shape[1]), np.float32)
    for start in summing.each(range(0, rows, _BLOCK)):
        block = slice(start, start + _BLOCK)
        inputs = (inputs_of(block) - centre) * emphasis[block, None]
        gram = blas.ssyrk(1 / rows, inputs.T, 1, gram, overwrite_c=True)
        moments += inputs.T @ ((targets[block] - bias) * emphasis[block, None] / rows)
    for regularisation in solving.each(recipe.lambdas):
        damped = gram.copy(order="F")
        damped[np.diag_indices_from(damped)] += regularisation
        try:
            factor = cho_factor(damped, overwrite_a=True, check_finite=False)
        except np.linalg.LinAlgError:
            raise InvalidInputError(
                f"A refinement's lambda of {regularisation:g} is too small to solve with."
            ) from None
        weights = cho_solve(factor, moments, check_finite=False)
        yield _factored(weights, moments.T @ weights, centre, bias, recipe.rank)


def _factored(
    weights: Floats, explained: Floats, centre: Floats, bias: Floats, rank: int
) -> tuple[Dense, ...]:
    """Keep the directions of the output that the inputs explain best."""
    basis = np.linalg.eigh(explained.astype(np.float64))[1][:, ::-1][:, :rank]
    first = Dense.of((weights @ basis)[None], np.zeros(basis.shape[1]), centre, rectify=False)
    second = np.zeros((first.outputs, len(basis)))
    second[: basis.shape[1]] = basis.T
    units = np.where(np.arange(len(basis)) < len(basis) // 3 * 2, 1, 1 / _DOUBT_GAIN)
    return first, Dense.of(
        (second * units)[None], bias * units, np.zeros(first.outputs), rectify=False
    )
