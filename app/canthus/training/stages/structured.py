"""Learns one pass of the thesis's detector."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from canthus.arrays import Ints, Points
from canthus.errors import InvalidInputError
from canthus.pipeline.parts.appearance import LbpPyramid
from canthus.pipeline.parts.deformation import Springs
from canthus.pipeline.pipeline import Pipeline
from canthus.pipeline.stages.placement import Placement, View
from canthus.training.material import Material
from canthus.training.parts.layout import extent, frame_around, nearest_allowed, reach_of
from canthus.training.parts.structured import Labelled, NormalisedDeviation, StructuredProblem
from canthus.training.progress import Progress
from canthus.training.recipe import StructuredRecipe
from canthus.training.shapes import into, spanning_tree
from canthus.training.solvers.sgd import Sgd
from canthus.training.stages.bsvr import with_bsvr
from canthus.training.stages.starts import Start, advanced, mean_error, training_start

_SURVEY = 3000
# The share of faces that a search region may leave out on each side.
_OUTLIERS = 0.002
# In % of the ruler: a place this much worse in score counts e times less in the soft-argmax.
_TEMPERATURES = (0.5, 1.0, 2.0, 4.0)


def learn_structured(
    recipe: StructuredRecipe,
    before: Pipeline,
    material: Material,
    checks: list[Start],
    progress: Progress,
) -> Placement:
    surveying, cutting, solving, completing = progress.split(
        1, 5, 6 * len(recipe.lambdas), recipe.bsvr
    )
    members = [material.indices(part.points) for part in recipe.parts]
    blend = np.zeros((len(members), len(material.reference)), complex)
    for part, points in enumerate(members):
        blend[part, points] = 1 / len(points)

    def drawn(index: int) -> tuple[Start, Points]:
        resolution = 1.3 * recipe.resolution
        start, _ = training_start(
            before, material, index, recipe.variation, resolution, recipe.jitter
        )
        return start, blend @ into(start.estimate.window, start.example.points)

    survey = range(min(_SURVEY, recipe.samples))
    places = np.array([shape for _, shape in surveying.map(drawn, survey)]) * recipe.resolution
    order, parents = _tree(recipe, places)
    blend, places = blend[order], places[:, order]
    appearance = LbpPyramid(_patches(recipe)[order])
    frame, regions = frame_around(appearance, extent(places, _OUTLIERS), recipe.resolution)
    springs = Springs(parents, regions, reach_of(places, parents, _OUTLIERS))
    origin, step = frame.grid(appearance)

    def labelled(index: int) -> Labelled | None:
        (example, image, estimate, _), shape = drawn(index)
        on_grid = (shape - origin) / step
        if (nearest := nearest_allowed(springs, on_grid)) is None:
            return None
        unit = 100 * step * abs(estimate.window.axis) / material.ruler_length(example)
        return Labelled(
            np.rint(frame.cut(image, estimate.window)).astype(np.uint8), on_grid, nearest, unit
        )

    frames = [frame for frame in cutting.map(labelled, range(recipe.samples)) if frame is not None]
    problem = StructuredProblem(appearance, springs, NormalisedDeviation(), frames)
    view = View(
        np.array([members[p][0] if len(members[p]) == 1 else -1 for p in order]), material.reference
    )
    solver = Sgd(recipe.epochs, material.recipe.seed)

    def judged(stage: Placement) -> float:
        return mean_error(material, advanced(before, checks, stage))

    def learned(regularisation: float, tick: Callable[[float], None]) -> Placement:
        model, gain = problem.model(solver.solve(problem, regularisation, tick))
        return Placement(model, frame, (view,), len(order) / gain)

    best = min(solving.side_by_side(learned, recipe.lambdas), key=judged)
    best = min((replace(best, sharpness=best.sharpness / t) for t in _TEMPERATURES), key=judged)
    return with_bsvr(best, before, material, recipe.jitter, completing) if recipe.bsvr else best


def _tree(recipe: StructuredRecipe, places: Points) -> tuple[Ints, Ints]:
    if all(part.parent is None for part in recipe.parts):
        return spanning_tree(places)
    parents = [-1 if part.parent is None else part.parent for part in recipe.parts]
    if parents[0] != -1 or not all(0 <= parent < i for i, parent in enumerate(parents) if i):
        raise InvalidInputError("Each part but the first must have an earlier part as its parent.")
    return np.arange(len(parents)), np.array(parents)


def _patches(recipe: StructuredRecipe) -> Ints:
    """Return (parts, levels, 2) sizes; a part with fewer levels has empty ones."""
    sizes = [part.patches or recipe.patches for part in recipe.parts]
    levels = max(map(len, sizes))
    return np.array([own + [(0, 0)] * (levels - len(own)) for own in sizes], np.int64)
