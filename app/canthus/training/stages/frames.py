"""Lays a thesis's part model out on the data, and cuts the frames that it learns from."""

from typing import NamedTuple

import numpy as np

from canthus.arrays import Ints, Points
from canthus.errors import DamagedModelError, InvalidInputError
from canthus.pipeline.parts.appearance import Appearance, LbpPyramid
from canthus.pipeline.parts.deformation import Springs
from canthus.pipeline.parts.patches import BlockHog, Derivatives, Intensities, LbpHistogram
from canthus.pipeline.pipeline import Pipeline
from canthus.pipeline.stages.placement import NormalizedFrame, View
from canthus.training.material import Material
from canthus.training.parts.layout import extent, frame_around, nearest_allowed, reach_of
from canthus.training.parts.losses import Labelled
from canthus.training.progress import Progress
from canthus.training.recipe import AppearanceName, PartsRecipe
from canthus.training.shapes import into, spanning_tree
from canthus.training.stages.starts import Start, training_start

_SURVEY = 3000
_ONE_PATCH = {
    "intensities": Intensities,
    "derivatives": Derivatives,
    "lbp_histogram": LbpHistogram,
    "hog": BlockHog,
}


class Frames(NamedTuple):
    patches: Ints
    """(parts, levels, 2), in the tree's order, as all of the rest."""
    appearance: Appearance
    springs: Springs
    """The tree, its regions, and how far apart the parts are seen to lie."""
    frame: NormalizedFrame
    view: View
    labelled: list[Labelled]


def appearance_of(name: AppearanceName, patches: Ints) -> Appearance:
    """Only the pyramid has levels; the others take a part's largest patch."""
    try:
        if name == "lbp_pyramid":
            return LbpPyramid(patches)
        appearance: Appearance = _ONE_PATCH[name](patches.max(axis=1))  # type: ignore[assignment]
    except DamagedModelError as error:
        raise InvalidInputError(f"The recipe's patches do not suit {name}. {error}") from None
    return appearance


def cut_frames(
    recipe: PartsRecipe, before: Pipeline, material: Material, progress: Progress
) -> Frames:
    """A frame whose truth lies outside the regions or the reaches is left out."""
    surveying, cutting = progress.split(1, 5)
    samples = recipe.samples or len(material.train)
    members = [material.indices(part.points) for part in recipe.parts]
    blend = np.zeros((len(members), len(material.reference)), complex)
    for part, points in enumerate(members):
        np.add.at(blend[part], points, 1 / len(points))
    if all(len(points) > 1 for points in members):
        raise InvalidInputError("A stage needs a part with a single point, or it places nothing.")

    def drawn(index: int) -> tuple[Start, Points]:
        start, _ = training_start(
            before, material, index, recipe.variation, 1.3 * recipe.resolution, recipe.jitter
        )
        return start, blend @ into(start.estimate.window, start.example.points)

    survey = range(min(_SURVEY, samples // 4 + 100, samples) if recipe.outliers else samples)
    places = np.array(list(surveying.compute(lambda i: drawn(i)[1], survey))) * recipe.resolution
    order, parents = _tree(recipe, places)
    blend, places, patches = blend[order], places[:, order], _patches(recipe)[order]
    appearance = appearance_of(recipe.appearance, patches)
    frame, regions = frame_around(appearance, extent(places, recipe.outliers), recipe.resolution)
    springs = Springs(parents, regions, reach_of(places, parents, recipe.outliers))
    origin, step = frame.grid(appearance)

    def labelled(index: int) -> Labelled | None:
        (example, image, estimate, _), shape = drawn(index)
        on_grid = (shape - origin) / step
        if (nearest := nearest_allowed(springs, on_grid)) is None:
            return None
        unit = 100 * step * abs(estimate.window.axis) / material.ruler_length(example)
        pixels = np.rint(frame.cut(image, estimate.window)).astype(np.uint8)
        return Labelled(pixels, on_grid, nearest, unit)

    kept = [one for one in cutting.compute(labelled, range(samples)) if one is not None]
    placed = np.array([members[part][0] if len(members[part]) == 1 else -1 for part in order])
    return Frames(patches, appearance, springs, frame, View(placed, material.reference), kept)


def _tree(recipe: PartsRecipe, places: Points) -> tuple[Ints, Ints]:
    if all(part.parent is None for part in recipe.parts):
        return spanning_tree(places)
    parents = [-1 if part.parent is None else part.parent for part in recipe.parts]
    if parents[0] != -1 or not all(0 <= parent < i for i, parent in enumerate(parents) if i):
        raise InvalidInputError("Each part but the first must have an earlier part as its parent.")
    return np.arange(len(parents)), np.array(parents)


def _patches(recipe: PartsRecipe) -> Ints:
    """A part with fewer levels than another has empty ones."""
    sizes = [part.patches or recipe.patches for part in recipe.parts]
    levels = max(map(len, sizes))
    return np.array([own + [(0, 0)] * (levels - len(own)) for own in sizes], np.int64)
