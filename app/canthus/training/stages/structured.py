"""Learns one pass of the thesis's detector, or its baseline, by steps 1 to 5 of Algorithm 1."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from canthus.errors import InvalidInputError
from canthus.pipeline.parts.deformation import MOST_TABLE_ENTRIES, Springs, Table, table_sizes
from canthus.pipeline.parts.model import PartModel
from canthus.pipeline.pipeline import Pipeline
from canthus.pipeline.stages.placement import ON_GRID, Placement
from canthus.training.material import Material
from canthus.training.parts.independent import BinaryProblem
from canthus.training.parts.layout import widest_reach
from canthus.training.parts.losses import Loss, MaximalDeviation, MeanDeviation, MeanPointLoss
from canthus.training.parts.structured import StructuredProblem, part_model
from canthus.training.progress import Progress
from canthus.training.recipe import AppearanceName, IndependentRecipe, PartsRecipe, StructuredRecipe
from canthus.training.solvers import Solver
from canthus.training.solvers.bmrm import Bmrm
from canthus.training.solvers.sgd import Sgd
from canthus.training.stages.bsvr import with_bsvr
from canthus.training.stages.frames import Frames, appearance_of, cut_frames
from canthus.training.stages.starts import Start, advanced, mean_error

# What the study favours under the normalised loss. A search tries a third and thrice as well.
_USUAL_LAMBDA: dict[AppearanceName, float] = {
    "lbp_pyramid": 0.02,
    "intensities": 1e-3,
    "derivatives": 1e-3,
    "lbp_histogram": 1e-5,
    "hog": 3e-5,
}
# A loss in frame pixels is about this many times smaller, and needs a lambda as much larger.
_PERCENT_A_PIXEL = 7
_SPRING_GAIN = 0.25
# The soft-argmax's sharpness is searched within this many doublings of the first guess.
_DOUBLINGS = 6

Notes = dict[str, Any]
# From a lambda to a model, the factor on its scores, and what the solver has to say.
_Learner = Callable[[float, Callable[[float], None]], tuple[PartModel, float, Notes]]


def learn_structured(
    recipe: StructuredRecipe | IndependentRecipe,
    before: Pipeline,
    material: Material,
    checks: list[Start],
    progress: Progress,
) -> tuple[Placement, list[Notes]]:
    """Return the stage with the best lambda, and how each lambda fared."""
    in_pixels = isinstance(recipe, StructuredRecipe) and recipe.loss in ("mean", "maximal")
    loss_ratio = _PERCENT_A_PIXEL if in_pixels else 1
    usual = _USUAL_LAMBDA[recipe.appearance] * loss_ratio
    lambdas = recipe.lambdas or [usual / 3, usual, usual * 3]
    cutting, solving, completing = progress.split(6, recipe.passes * len(lambdas), recipe.bsvr)
    frames = cut_frames(recipe, before, material, cutting)
    if isinstance(recipe, IndependentRecipe):
        learn = _independent(recipe, frames, material)
    else:
        learn = _structured(recipe, frames, material)

    def learned(regularisation: float, tick: Callable[[float], None]) -> tuple[Placement, Notes]:
        start = time.perf_counter()
        model, gain, notes = learn(regularisation, tick)
        notes = {
            "lambda": regularisation,
            **notes,
            "seconds": round(time.perf_counter() - start, 1),
        }
        sharpness = len(frames.patches) * loss_ratio / gain if recipe.subpixel else ON_GRID
        stage, error = _sharpened(
            Placement(model, frames.frame, (frames.view,), sharpness),
            lambda stage: mean_error(material, advanced(before, checks, stage)),
        )
        return stage, notes | {"validation_error": round(error, 3)}

    # The bundle method takes all cores by itself.
    found = solving.side_by_side(learned, lambdas, one_at_a_time=recipe.solver == "bmrm")
    best, _ = min(found, key=lambda pair: pair[1]["validation_error"])
    if recipe.bsvr:
        best = with_bsvr(best, before, material, recipe.jitter, completing)
    return best, [notes for _, notes in found]


def structured_problem(
    recipe: StructuredRecipe, frames: Frames, material: Material
) -> StructuredProblem:
    springs, loss = frames.springs, _loss(recipe, frames, material)
    if recipe.deformation == "displacement":
        return StructuredProblem(frames.appearance, springs, loss, frames.labelled, _SPRING_GAIN)
    if (entries := int(table_sizes(springs.parents, springs.regions).sum())) > MOST_TABLE_ENTRIES:
        raise InvalidInputError(
            f"The deformation table would have {entries:,} entries, over the limit of "
            f"{MOST_TABLE_ENTRIES:,}. Lower the stage's resolution, or use fewer parts."
        )
    table = Table(springs.parents, springs.regions)
    return StructuredProblem(frames.appearance, table, loss, frames.labelled)


def _loss(recipe: StructuredRecipe, frames: Frames, material: Material) -> Loss:
    if recipe.loss == "maximal":
        return MaximalDeviation()
    if recipe.loss != "own":
        return MeanDeviation(normalised=recipe.loss == "normalised")
    if material.point_loss is None:
        raise InvalidInputError('The loss "own" needs a function, which only canthus.train takes.')
    names = (*material.sources.landmarks, None)
    return MeanPointLoss(material.point_loss, tuple(names[point] for point in frames.view.placed))


def _solver(recipe: PartsRecipe, material: Material) -> Solver:
    if recipe.solver == "bmrm":
        return Bmrm(recipe.gap, recipe.iterations)
    return Sgd(recipe.epochs, material.recipe.seed, recipe.t0)


def _structured(recipe: StructuredRecipe, frames: Frames, material: Material) -> _Learner:
    problem, solver = structured_problem(recipe, frames, material), _solver(recipe, material)

    def learn(
        regularisation: float, tick: Callable[[float], None]
    ) -> tuple[PartModel, float, Notes]:
        weights, notes = solver.solve(problem, regularisation, tick)
        return *problem.model(weights), dict(notes)

    return learn


def _independent(recipe: IndependentRecipe, frames: Frames, material: Material) -> _Learner:
    problems = [
        BinaryProblem.of(
            appearance_of(recipe.appearance, patches[None]),
            patches.max(axis=0),
            frames.labelled,
            part,
            material.rng(13, part),
        )
        for part, patches in enumerate(frames.patches)
    ]
    parents, regions = frames.springs.parents, frames.springs.regions
    slack = Springs(parents, regions, widest_reach(parents, regions))
    solver = _solver(recipe, material)

    def learn(
        regularisation: float, tick: Callable[[float], None]
    ) -> tuple[PartModel, float, Notes]:
        def solved(part: int) -> Any:
            return solver.solve(
                problems[part], regularisation, lambda share: tick((part + share) / len(problems))
            )

        weights, notes = zip(*map(solved, range(len(problems))), strict=True)
        looks = np.concatenate(weights)
        return *part_model(frames.appearance, slack, looks, np.zeros(slack.size)), {"parts": notes}

    return learn


def _sharpened(stage: Placement, error: Callable[[Placement], float]) -> tuple[Placement, float]:
    """Double or halve the soft-argmax's sharpness for as long as that lowers the error."""
    if stage.sharpness == ON_GRID:
        return stage, error(stage)

    def doubled(times: int) -> Placement:
        return replace(stage, sharpness=min(stage.sharpness * 2.0**times, ON_GRID))

    error_at, best = cache(lambda times: error(doubled(times))), 0
    for step in (-1, 1):
        while abs(best + step) <= _DOUBLINGS and error_at(best + step) < error_at(best):
            best += step
    return doubled(best), error_at(best)
