"""Everything that the learners draw on, prepared once."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

import numpy as np
from numpy.random import Generator

from canthus.arrays import Floats, Grey, Ints, Points
from canthus.datasets.dataset import Photo
from canthus.errors import InvalidInputError
from canthus.kernels.geometry import align
from canthus.pipeline.confidence import Ruler
from canthus.pipeline.mipmap import Window
from canthus.pipeline.pipeline import window_of
from canthus.training.examples import Example, PixelFile, shrink
from canthus.training.parts.losses import PointLoss
from canthus.training.progress import Progress
from canthus.training.recipe import Recipe, Variation
from canthus.training.shapes import (
    MOST_OFF_CENTRE,
    fit_window,
    indices_of,
    into,
    mirrored,
    off_centre,
    ruler_weights,
)
from canthus.training.solid import Solid, learn_solid
from canthus.training.sources import Marked, Sources, stacked
from canthus.training.variation import Backdrops, vary

_BACKDROP_SIDE = 256
_MOST_BACKDROPS = 1000


@dataclass(frozen=True, eq=False)
class Material:
    recipe: Recipe
    sources: Sources
    reference: Points
    """The mean shape, in the finder's window."""
    twins: Ints | None
    """Each point's counterpart in a mirror."""
    ruler: Ruler
    solid: Solid | None
    train: list[Example]
    kept: list[Example]
    backdrops: Backdrops
    point_loss: PointLoss | None = None

    def indices(self, points: list[int | str]) -> Ints:
        return indices_of(points, self.sources.landmarks)

    def rng(self, *keys: int) -> Generator:
        """Return a stream of its own for each draw, so that threads cannot change a result."""
        return np.random.default_rng((self.recipe.seed, *keys))

    def draw(
        self,
        example: Example,
        variation: Variation | None,
        resolution: float,
        rng: Generator,
        span: float = 1.7,
    ) -> Example:
        """Return the example mirrored half of the time, and altered if there is a `variation`."""
        if self.twins is not None and rng.random() < 0.5:
            example = example.mirrored(self.twins)
        if variation is None:
            return example
        varied = vary(example, variation, self.backdrops, resolution, rng, span)
        return replace(varied, window=Window(*align(varied.points, self.reference)))

    def ruler_length(self, example: Example) -> float:
        """In the example's pixels."""
        return self.ruler(into(example.window, example.points)) * abs(example.window.axis)

    def errors(self, example: Example, points: Points) -> Floats:
        """Return each point's distance from the example's, in % of the ruler."""
        return np.abs(points - example.points) * (100 / self.ruler_length(example))


def twins_of(recipe: Recipe, landmarks: tuple[str, ...]) -> Ints | None:
    if recipe.mirror is None:
        return None
    twins = np.arange(len(landmarks))
    for pair in recipe.mirror:
        one, other = indices_of(pair, landmarks)
        if twins[one] != one or twins[other] != other:
            raise InvalidInputError(f"A point of the mirror pair {list(pair)} is in another too.")
        twins[one], twins[other] = other, one
    return twins


def prepare(
    recipe: Recipe, sources: Sources, reference: Points, pixels: PixelFile, progress: Progress
) -> Material:
    """Cut out every labelled object, and guess the points that lack a label."""
    twins = twins_of(recipe, sources.landmarks)
    if twins is not None and recipe.start_from is None:
        own_window = recipe.finder is not None and recipe.finder.reuse is None
        if not own_window and off_centre(reference, twins) > 2 * MOST_OFF_CENTRE:
            raise InvalidInputError(
                "With these mirror pairs the points do not lie symmetrically in their window. "
                "Correct the pairs, or leave mirror out."
            )
        reference = (reference + mirrored(reference, twins)) / 2
    solid = None
    if recipe.head:
        if twins is None:
            raise InvalidInputError("A head needs mirror pairs, and this recipe has none.")
        solid = learn_solid(*stacked(sources.train.marked), reference, twins)
    resolution = 1.15 * max([80, *(stage.resolution for stage in recipe.stages)])
    spans = progress.split(
        len(sources.train.marked), len(sources.kept.marked), len(sources.train.empty)
    )
    train, kept = (
        _examples(split.marked, reference, solid, lambda e: e.cut(resolution, pixels), span)
        for split, span in zip((sources.train, sources.kept), spans, strict=False)
    )

    def backdrop(photo: Photo) -> Callable[[], Grey]:
        return pixels.keep(shrink(photo.grey(), _BACKDROP_SIDE / min(photo.height, photo.width))[0])

    backdrops = list(spans[2].map(backdrop, sources.train.empty[:_MOST_BACKDROPS], chunk=4))
    ruler = _ruler(recipe, sources.landmarks, reference)
    return Material(recipe, sources, reference, twins, ruler, solid, train, kept, backdrops)


def _ruler(recipe: Recipe, landmarks: tuple[str, ...], reference: Points) -> Ruler:
    if recipe.ruler is None:
        return Ruler(np.zeros(len(landmarks), complex), 1.0)
    weights = ruler_weights(recipe.ruler.start, recipe.ruler.end, landmarks)
    return Ruler(weights, max(0.7 * float(abs(weights @ reference)), 1e-3))


def _examples(
    objects: list[Marked],
    reference: Points,
    solid: Solid | None,
    cut: Callable[[Example], Example],
    progress: Progress,
) -> list[Example]:
    shapes, labelled = stacked(objects)
    if solid is not None:
        shapes, depths, yaws = solid.complete(shapes, labelled)
    else:
        depths, yaws = np.zeros(shapes.shape), np.zeros(len(shapes))
        for shape, mask in zip(shapes, labelled, strict=True):
            centre, axis = fit_window(shape, mask, reference)
            shape[~mask] = centre + axis * reference[~mask]

    def from_photo(rows: list[int]) -> list[Example]:
        grey, examples = partial(np.asarray, objects[rows[0]].photo.grey()), []
        for row in rows:
            window = Window(*align(shapes[row], reference))
            unit_depths = (depths[row] - depths[row].mean()) / abs(window.axis)
            example = Example(grey, window, shapes[row], labelled[row], unit_depths, yaws[row])
            if (box := objects[row].annotation.box) is not None:
                centre, axis = window_of(box)
                relative = Window((centre - window.centre) / window.axis, axis / window.axis)
                example = replace(example, box=relative)
            examples.append(cut(example))
        return examples

    photos = [
        list(rows) for _, rows in groupby(range(len(objects)), lambda row: objects[row].photo)
    ]
    return [
        example for examples in progress.map(from_photo, photos, chunk=4) for example in examples
    ]
