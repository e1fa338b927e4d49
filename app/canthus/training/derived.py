"""Gives a dataset the points that a recipe defines in terms of its own."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from canthus.datasets.dataset import Annotation, Dataset
from canthus.errors import InvalidInputError
from canthus.training.recipe import DerivedPoint
from canthus.training.shapes import as_points, as_xy, indices_of


def with_derived(dataset: Dataset, points: Mapping[str, DerivedPoint]) -> Dataset:
    """Return the dataset with just these points. One that has no points stays as it is."""
    if not points or not dataset.landmarks:
        return dataset
    names, steps = list(dataset.landmarks), []
    for name, point in points.items():
        steps.append((indices_of(point.of, names), indices_of(point.on_bisector or (), names)))
        names.append(name)
    first = len(dataset.landmarks)

    def derived(annotation: Annotation) -> Annotation:
        places = np.r_[as_points(annotation.points), np.zeros(len(steps))]
        known = np.r_[annotation.labelled, np.zeros(len(steps), bool)]
        for index, (sources, ends) in enumerate(steps, first):
            places[index], known[index] = places[sources].mean(), known[[*sources, *ends]].all()
            if len(ends) and (line := places[ends[1]] - places[ends[0]]):
                places[index] -= line * ((places[index] - places[ends].mean()) / line).real
        return replace(annotation, points=as_xy(places * known)[first:], labelled=known[first:])

    photos = (replace(p, annotations=tuple(map(derived, p.annotations))) for p in dataset.photos)
    return replace(dataset, landmarks=tuple(points), photos=tuple(photos))


def for_card(dataset: Dataset, card: Mapping[str, Any]) -> Dataset:
    """Derive a model's points as its training did, if the dataset has what they came from."""
    points = TypeAdapter(dict[str, DerivedPoint]).validate_python(
        card.get("recipe", {}).get("points", {})
    )
    try:
        return with_derived(dataset, points)
    except InvalidInputError:
        return dataset
