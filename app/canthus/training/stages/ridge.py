"""A refinement's regressor in closed form, in two levels of ridge regression.

Each descriptor is first reduced to the few features that tell how its neighbourhood should move.
One regression on all of the raw descriptors would be slower, and would learn a few images by heart.
"""

import statistics
from collections.abc import Callable, Iterator

import numpy as np

from canthus.arrays import Floats, Ints, Points
from canthus.kernels.regression import SHAPE_GAIN
from canthus.pipeline.layers import Dense
from canthus.training.progress import Progress
from canthus.training.recipe import RefinementRecipe
from canthus.training.stages.regression import BYTE, Table

_BLOCK = 2048
# Of each descriptor, besides one for the length of its own point's move.
_MOVE_FEATURES = 7
# In windows.
_NEIGHBOURHOOD = 0.2
# The spread of the strongest features, which sets the scale of the second level's lambda.
_FEATURE_SPREAD = 0.1
# The first level's lambda, as a share of the second's.
_LOCAL_LAMBDA = 0.15
# Keeps the log lengths from taking the ranks that the moves need.
_DOUBT_GAIN = 0.003


def ridge_layers(
    table: Table, around: Ints, reference: Points, recipe: RefinementRecipe, progress: Progress
) -> Iterator[tuple[Dense, tuple[Dense, ...]]]:
    """Yield the local layer and the others for each lambda. They also estimate log lengths."""
    reducing, summing, solving = progress.split(2, 2, 1)
    count = len(reference)
    lengths = np.abs(table.moves)
    # A wild start would sway least squares, so it counts as it would under the mean distance.
    emphasis = 1 / np.hypot(1, lengths.mean(axis=1) / np.median(lengths.mean(axis=1)))
    emphasis /= emphasis.sum()
    # A guessed point asks for little of its move, so that later stages settle on the labelled ones.
    moves = table.moves * (table.weights / table.weights.max(axis=1, keepdims=True))
    targets = np.c_[moves.view(np.float32), _DOUBT_GAIN * np.log(lengths + 0.01)]
    bias = emphasis @ targets
    targets -= bias

    def looks(block: slice) -> Floats:
        descriptors = table.descriptors[block]
        return descriptors.reshape(len(descriptors), len(around), -1).swapaxes(0, 1) / np.float32(
            BYTE
        )

    look_centre, gram, moments = _sums(looks, targets, emphasis, reducing)
    local_lambda = max(_LOCAL_LAMBDA * statistics.geometric_mean(recipe.lambdas), 1e-6)
    reduction = _reduction(gram, moments, around, reference, local_lambda)
    local = Dense.of(reduction, np.zeros(reduction[:, 0].shape), look_centre, rectify=False)
    shapes = table.shapes.view(np.float32) * SHAPE_GAIN

    def features(block: slice) -> Floats:
        reduced = ((looks(block) - look_centre) @ reduction).swapaxes(0, 1)
        joined: Floats = np.c_[reduced.reshape(len(reduced), -1), shapes[block]][None]
        return joined

    ((centre,),), (gram,), (moments,) = _sums(features, targets, emphasis, summing)
    # The local layer pads each point's features with zeros.
    real = np.arange(local.outputs) % (local.outputs // len(around)) < reduction.shape[2]
    used = np.r_[real, np.ones(2 * count, bool)]
    for regularisation in solving.each(recipe.lambdas):
        solved = np.linalg.solve(gram + regularisation * np.eye(len(gram)), moments)
        weights, mean = np.zeros((len(used), targets.shape[1])), np.zeros(len(used))
        weights[used], mean[used] = solved, centre
        yield local, _factored(weights, moments.T @ solved, mean, bias, recipe.rank)


def _sums(
    inputs_of: Callable[[slice], Floats], targets: Floats, emphasis: Floats, progress: Progress
) -> tuple[Floats, Floats, Floats]:
    """For (groups, rows, inputs) blocks: their mean, covariance and covariance with the targets."""
    # Counting from a rough mean keeps the sums exact in single precision.
    rough = inputs_of(slice(0, _BLOCK)).mean(axis=1, keepdims=True)
    groups, _, width = rough.shape
    shift, gram = np.zeros_like(rough), np.zeros((groups, width, width), np.float32)
    moments = np.zeros((groups, width, targets.shape[1]), np.float32)
    for start in progress.each(range(0, len(targets), _BLOCK)):
        block = slice(start, start + _BLOCK)
        roots = np.sqrt(emphasis[block])[:, None]
        inputs = (inputs_of(block) - rough) * roots
        shift += roots.T @ inputs
        gram += inputs.mT @ inputs
        moments += inputs.mT @ (targets[block] * roots)
    return rough + shift, gram - shift.mT @ shift, moments


def _reduction(
    gram: Floats, moments: Floats, around: Ints, reference: Points, regularisation: float
) -> Floats:
    """Return (described, descriptor, features) by reduced-rank regression on the nearby moves."""
    count = len(reference)
    damped = gram + regularisation * np.eye(gram.shape[1])
    near = np.exp(-0.5 * (np.abs(reference[around, None] - reference) / _NEIGHBOURHOOD) ** 2)
    moves = moments[:, :, : 2 * count] * near.repeat(2, axis=1)[:, None]
    # Whitened, the best directions are the leading eigenvectors of a descriptor-sized matrix.
    whitening = np.linalg.inv(np.linalg.cholesky(damped))
    explained = whitening @ moves
    strengths, directions = np.linalg.eigh(explained @ explained.mT)
    leading = np.s_[..., : -_MOVE_FEATURES - 1 : -1]
    strengths = np.sqrt(strengths[leading].clip(min=0))
    strengths *= _FEATURE_SPREAD / (np.sqrt(np.mean(strengths[:, :2] ** 2)) + 1e-12)
    doubt = whitening @ moments[np.arange(len(around)), :, 2 * count + around][..., None]
    doubt *= _FEATURE_SPREAD / 2 / (np.linalg.norm(doubt, axis=1, keepdims=True) + 1e-12)
    features = np.concatenate((directions[leading] * strengths[:, None], doubt), axis=2)
    reduction: Floats = (whitening.mT @ features).astype(np.float32)
    return reduction


def _factored(
    weights: Floats, explained: Floats, centre: Floats, bias: Floats, rank: int
) -> tuple[Dense, ...]:
    """Keep the directions of the output that the inputs explain best."""
    basis = np.linalg.eigh(explained.astype(np.float64))[1][:, ::-1][:, :rank]
    first = Dense.of((weights @ basis)[None], np.zeros(basis.shape[1]), centre, rectify=False)
    second = np.zeros((first.outputs, len(basis)))
    second[: basis.shape[1]] = basis.T
    units = np.where(np.arange(len(basis)) < len(basis) // 3 * 2, 1, 1 / _DOUBT_GAIN)
    zero = np.zeros(first.outputs)
    return first, Dense.of((second * units)[None], bias * units, zero, rectify=False)
