"""Learns the r-TSM: a mixture over views that places sparse points in a found window."""

from typing import NamedTuple

import numpy as np

from canthus.arrays import Array, Floats, Ints, Points
from canthus.errors import InvalidInputError
from canthus.pipeline.parts.appearance import Hog
from canthus.pipeline.parts.deformation import Springs
from canthus.pipeline.parts.model import PartModel
from canthus.pipeline.pipeline import Pipeline
from canthus.pipeline.stages.placement import NormalizedFrame, Placement, View
from canthus.training.material import Material
from canthus.training.parts.latent import Mixture, Sample, Template
from canthus.training.parts.layout import distances, extent, reach_of
from canthus.training.progress import Progress
from canthus.training.recipe import LatentRecipe
from canthus.training.shapes import into, mirrored, spanning_tree
from canthus.training.stages.bsvr import with_bsvr
from canthus.training.stages.starts import Start, advanced, mean_error, training_start

_OUTLIERS = 0.003
# A face is a negative for the views whose yaws are this many degrees from its own.
_OTHER_VIEW = 12
# In steps of the grid: a latent part stays this near its label, and a misplaced one this far off.
_ON, _OFF = 0.8, 1.3
_SHARPNESSES = (5.0, 10.0, 20.0, 40.0, 80.0)


class _Face(NamedTuple):
    encoded: Array
    places: Points
    """Of all the points, on the grid's scale."""
    yaw: float


def learn_latent(
    recipe: LatentRecipe,
    before: Pipeline,
    material: Material,
    checks: list[Start],
    progress: Progress,
) -> Placement:
    cutting, *rounds, completing = progress.split(2, *[2] * recipe.rounds, 2 * recipe.bsvr)
    hog = Hog(1, recipe.cell, recipe.side)
    # The frame is symmetric about the window's centre, so a view and its mirror image share it.
    last = 2 * round(0.62 * recipe.resolution / recipe.cell)
    centre, side = hog.offset + last / 2 * recipe.cell, hog.pixels_for(last + 1)
    frame = NormalizedFrame(float(recipe.resolution), centre, centre, side, side)
    origin, step = frame.grid(hog)

    def face(index: int) -> _Face:
        (example, image, (window, *_), _), _ = training_start(
            before,
            material,
            index,
            material.recipe.variation,
            1.3 * recipe.resolution,
            recipe.jitter,
        )
        encoded = hog.encode(frame.cut(image, window))
        return _Face(encoded, (into(window, example.points) - origin) / step, example.yaw)

    faces = list(cutting.compute(face, range(recipe.samples)))
    yaws, shapes = np.array([f.yaw for f in faces]), np.array([f.places for f in faces])
    templates, views, ranges = [], [], []
    for view in recipe.views:
        own, points = (
            shapes[(view.yaw[0] <= yaws) & (yaws <= view.yaw[1])],
            material.indices(view.points),
        )
        if not len(own):
            raise InvalidInputError(f"No labelled face has a yaw in {view.yaw}, as a view asks.")
        order, parents = spanning_tree(own[:, points])
        places = own[:, points[order]]
        regions = extent(places, _OUTLIERS).clip((0, 0, 1, 1), (last, last, last + 1, last + 1))
        springs = Springs(parents, regions, reach_of(places, parents, 10 * _OUTLIERS))
        twins = material.twins if view.mirrored else None
        templates.append(
            Template(Hog(len(points), recipe.cell, recipe.side), springs, twins is not None)
        )
        views.append(View(points[order], origin + step * own.mean(axis=0)))
        ranges.append(view.yaw)
        if twins is not None:
            views.append(View(twins[points[order]], mirrored(views[-1].mean_shape, twins)))
            ranges.append((-view.yaw[1], -view.yaw[0]))
    mixture = Mixture(templates, last)

    for span in rounds:
        placing, solving = span.split(3, 1)
        _round(mixture, views, ranges, faces, recipe.cost, material, placing, solving)
    model = mixture.model()
    _, height, width = model.appearance.frame_for(model.deformation.regions)
    frame = NormalizedFrame(frame.resolution, centre, centre, height, width)
    stage = min(
        (Placement(model, frame, tuple(views), sharpness) for sharpness in _SHARPNESSES),
        key=lambda stage: mean_error(material, advanced(before, checks, stage)),
    )
    return with_bsvr(stage, before, material, recipe.jitter, completing) if recipe.bsvr else stage


def _round(
    mixture: Mixture,
    views: list[View],
    ranges: list[tuple[float, float]],
    faces: list[_Face],
    cost: float,
    material: Material,
    placing: Progress,
    solving: Progress,
) -> None:
    """Positives are the best placements on the labels. Negatives are the best off them."""
    model, points = mixture.model(), np.concatenate([view.placed for view in views])
    low, high = np.array(ranges).T

    def samples(index: int) -> tuple[list[Sample], list[Sample]]:
        face, rng = faces[index], material.rng(12, index, round(placing.start * 1e6))
        encoded = face.encoded
        scores = model.scores(encoded)[: len(points) + 1]
        away = distances(face.places[points], *scores.shape[1:])
        gaps = np.maximum(low - face.yaw, face.yaw - high)
        own = int(gaps.argmin())
        # The penalty is finite, so that a label just outside its region still gives a placement.
        _, near = _best(model, scores, -20 * np.maximum(away - _ON, 0) - 0.01 * away)
        forced = rng.random(len(points)) < rng.uniform(0.3, 1)
        totals, far = _best(
            model,
            scores,
            np.where(forced[:, None, None] & (away < _OFF), np.float32(-1e4), np.float32(0)),
        )
        wrong = np.flatnonzero(gaps > _OTHER_VIEW)
        rivals = [own, *wrong[np.argsort(-totals[wrong])[:1]]]
        negatives = [
            mixture.sample(encoded, t, far[mixture.parts(t)]) for t in rivals if totals[t] > -1.05
        ]
        return [mixture.sample(encoded, own, near[mixture.parts(own)])], negatives

    found = list(placing.compute(samples, range(len(faces))))
    positives, negatives = ([sample for pair in found for sample in pair[side]] for side in (0, 1))
    mixture.learn(positives, negatives, cost, solving)


def _best(model: PartModel, scores: Floats, penalties: Floats) -> tuple[Floats, Ints]:
    penalised = scores.copy()
    with np.errstate(all="ignore"):  # Outside the regions, scores hold any bits.
        penalised[:-1] += penalties
    totals, places = model.deformation.maximise(penalised, model.deformation_weights)
    return totals + model.biases, places
