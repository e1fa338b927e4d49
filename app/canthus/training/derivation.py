"""Derives a recipe from a dataset, so that a user need choose nothing."""

import math
from dataclasses import dataclass

import numpy as np

from canthus.arrays import Points
from canthus.datasets.dataset import Dataset
from canthus.errors import InvalidInputError
from canthus.pipeline.finding import Finder
from canthus.training.options import Preset
from canthus.training.progress import Progress
from canthus.training.recipe import (
    FinderRecipe,
    Jitter,
    PartRecipe,
    Point,
    Recipe,
    RefinementRecipe,
    ScannerRecipe,
    Source,
    StageRecipe,
    StructuredRecipe,
    Variation,
    ViewRecipe,
)
from canthus.training.reference import in_found_windows, in_windows, whole_photo
from canthus.training.shapes import (
    MOST_OFF_CENTRE,
    into,
    off_centre,
    procrustes_mean,
    upright_window,
)
from canthus.training.sources import Marked, axes_of, own_points, rank, stacked
from canthus.training.symmetry import mirror_twins

FEWEST_PHOTOS = 5
_KEPT_BACK, _FEWEST_KEPT = 0.1, 2
# The share of the objects that a face finder must find for them to count as faces.
_FACES = 0.6
# The roll that one view of a scanner covers, in degrees.
_VIEW_ROLL = 24
# The spread, in a window, of a shape that fills it.
_FULL_SPREAD = 0.27
# A finder looks for objects down to this share of the smallest seen. It has learned nothing of the
# textures at finer scales, and searching them would take most of its time.
_SMALLER = 0.4
_RETRY_UNDER = 0.35
# The most points that the first refinement describes, and the later ones.
_LOOKED_AT = (30, 100)
# An LBP pyramid would learn a few images by heart, were they not altered.
_FEW_FRAMES = Variation(stretch=0.08, occlusion=0.15, degradation=0.5, cut=0)


@dataclass(frozen=True)
class _Effort:
    samples: tuple[int, int, int]
    """For each stage: so many an object, but at least and at most these."""
    resolutions: tuple[int, ...]
    lambdas: tuple[float, ...]
    """Those to try, as multiples of the likeliest."""


_EFFORTS: dict[Preset, _Effort] = {
    "fast": _Effort((6, 2400, 15_000), (48, 68, 92, 120), (1,)),
    "default": _Effort((15, 3000, 45_000), (48, 66, 88, 112, 136), (0.5, 2)),
    "best": _Effort((60, 12_000, 120_000), (40, 52, 64, 78, 94, 110, 126, 144), (0.1, 0.3, 1, 3)),
}


def derive_recipe(
    dataset: Dataset,
    preset: Preset,
    face_finder: tuple[str, Finder] | None,
    progress: Progress,
    start_from: str | None = None,
) -> Recipe:
    """`face_finder` and its model's name are used if the objects prove to be faces."""
    objects, effort = _usable(dataset), _EFFORTS[preset]
    mean = procrustes_mean(*stacked(objects))
    mirroring, trying = progress.split(1, 1)
    twins = mirror_twins(objects, mean, mirroring)

    finder, start = None, Recipe.model_fields["start"].default
    reference, share = (
        in_found_windows(face_finder[1], objects, mean, trying) if face_finder else (mean, 0)
    )
    if face_finder is not None and share >= _FACES:
        finder = FinderRecipe(reuse=face_finder[0])
    elif (framed := _framing(dataset, objects, mean)) is not None:
        reference, start = framed
    else:
        reference = into(upright_window(mean, 1), mean)
        finder = _finder(objects, reference, preset)
    mirror: list[tuple[Point, Point]] | None = None
    # An object that lies to one side of a given window would lie on the other in a mirror.
    own_window = finder is not None and finder.scanner is not None
    if twins is not None and (own_window or off_centre(reference, twins) < MOST_OFF_CENTRE):
        mirror = [(point, twin) for point, twin in enumerate(twins.tolist()) if point < twin]
    stages = _stages(reference, len(objects), effort, start if finder is None else None)
    # Few images leave more to be made up.
    stretch = round(min(max(0.5 * len(objects) ** -0.3, 0.05), 0.2), 2)
    return Recipe(
        data=[Source(dataset=dataset.name, kept_back=_kept_back(objects))],
        mirror=mirror,
        tolerance=4,
        retry_under=0 if finder is None else _RETRY_UNDER,
        finder=None if start_from else finder,
        start=start,
        start_from=start_from,
        stages=stages[-2:] if start_from else stages,
        variation=Variation(stretch=stretch, occlusion=0.15, cut=0.04),
    )


def _usable(dataset: Dataset) -> list[Marked]:
    objects = own_points(dataset)
    counts = stacked(objects)[1].sum(axis=0)
    if unlabelled := [dataset.landmarks[index] for index in np.flatnonzero(counts == 0)]:
        raise InvalidInputError(
            f"No object has a label for these points: {', '.join(unlabelled[:20])}."
        )
    if len(dataset.landmarks) < 2:
        raise InvalidInputError(
            "Training needs at least two points an object, to tell its size and roll."
        )
    if (photos := len({marked.photo.digest for marked in objects})) < FEWEST_PHOTOS:
        raise InvalidInputError(
            f"Training needs at least {FEWEST_PHOTOS} different labelled images, but the dataset "
            f"has {photos}."
        )
    return objects


def _kept_back(objects: list[Marked]) -> float:
    """A tenth, moved just as far as leaves a small dataset a few images on both sides."""
    ranks = sorted({rank(marked.photo) for marked in objects})
    least = (ranks[_FEWEST_KEPT - 1] + ranks[_FEWEST_KEPT]) / 2
    return min(max(_KEPT_BACK, least), ranks[len(ranks) // 2], 0.9)


def _framing(dataset: Dataset, objects: list[Marked], mean: Points) -> tuple[Points, Jitter] | None:
    """If each image is one object, framed alike, return its mean shape and how that varies."""
    if any(len(photo.annotations) != 1 for photo in dataset.photos):
        return None
    reference, centres, axes = in_windows(objects, mean, whole_photo)
    shift = float(np.sqrt(np.mean(np.abs(centres) ** 2) / 2))
    scale, roll = float(np.log(np.abs(axes)).std()), float(np.degrees(np.angle(axes)).std())
    size = abs(upright_window(reference, 1).axis)
    if size < 0.45 or shift > 0.1 * size or scale > 0.14 or roll > 14:
        return None
    return reference, Jitter(
        shift=1.1 * shift + 0.02, scale=1.1 * scale + 0.02, roll=1.1 * roll + 2
    )


def _spread_out(shape: Points, count: int) -> list[Point]:
    """Return up to `count` points, each as far as can be from those before it."""
    chosen = [int(np.abs(shape - shape.mean()).argmin())]
    while len(chosen) < min(count, len(shape)):
        gaps = np.abs(shape[:, None] - shape[chosen]).min(axis=1)
        gaps[chosen] = -1
        chosen.append(int(gaps.argmax()))
    return [*sorted(chosen)]


def _finder(objects: list[Marked], reference: Points, preset: Preset) -> FinderRecipe:
    axes = axes_of(objects, reference)
    low, high = np.quantile(np.angle(axes, deg=True), (0.01, 0.99))
    if high - low > 280:
        low, high = -180, 180
    count = max(math.ceil((high - low) / _VIEW_ROLL), 1)
    points = _spread_out(reference, 9)
    views = [
        ViewRecipe(points=points, roll=low + (high - low) * (i + 0.5) / count) for i in range(count)
    ]
    # With few parts, each must see more of the object.
    side = 3 if len(points) > 5 else 5
    scanner = ScannerRecipe(
        views=views,
        resolution=32,
        side=side,
        samples=1500 * (count + 1),
        rounds=2 if preset == "fast" else 3,
        cost=0.05,
    )
    sizes, sides = np.abs(axes), np.array([max(o.photo.width, o.photo.height) for o in objects])
    least = _SMALLER * sizes.min(), min(_SMALLER * (sizes / sides).min(), 1)
    return FinderRecipe(scanner=scanner, smallest=(round(least[0]), round(least[1], 3)))


def _stages(
    reference: Points, objects: int, effort: _Effort, framing: Jitter | None
) -> list[StageRecipe]:
    each, least, most = effort.samples
    samples = min(max(each * objects, least), max(most, min(objects, 3 * most)))
    # Points that huddle in their window, as a face's inner ones do, get finer frames.
    zoom = float(np.clip(_FULL_SPREAD / reference.std(), 0.8, 2) ** (0.5 if framing is None else 1))

    def lambdas(for_one: float) -> list[float]:
        return [float(f"{for_one * factor / math.sqrt(objects):.2g}") for factor in effort.lambdas]

    stages: list[StageRecipe] = [
        StructuredRecipe(
            parts=[PartRecipe(points=[point]) for point in _spread_out(reference, 12)],
            resolution=36 * zoom,
            patches=[(10, 10), (20, 20)],
            jitter=Jitter(shift=0.02, scale=0.04, roll=3),
            variation=_FEW_FRAMES if objects < 1000 else None,
            lambdas=lambdas(0.4),
            samples=max(samples // 2, min(objects, samples)),
            epochs=2,
            bsvr=True,
        )
    ]
    for number, resolution in enumerate(effort.resolutions):
        count = _LOOKED_AT[min(number, 1)]
        stages.append(
            RefinementRecipe(
                resolution=min(resolution * zoom, 256),
                points=_spread_out(reference, count) if count < len(reference) else None,
                side=3 if len(reference) > 20 else 5,
                samples=samples,
                starts=6,
                lambdas=lambdas(0.07),
                rank=96,
                optional=True,
            )
        )
    return stages
