"""Sorts a recipe's datasets by role, and keeps a part of each back."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from canthus.arrays import Bools, Points
from canthus.datasets.dataset import Annotation, Dataset, Photo
from canthus.datasets.matching import match_points
from canthus.errors import InvalidInputError
from canthus.training.recipe import Recipe, Source
from canthus.training.shapes import as_points, as_xy, fit_window, procrustes_mean


class Marked(NamedTuple):
    """An object with its points in the model's order."""

    photo: Photo
    annotation: Annotation
    points: Points
    labelled: Bools


@dataclass
class Split:
    """What each role gives, on one side of the split."""

    marked: list[Marked] = field(default_factory=list)
    posed: list[Photo] = field(default_factory=list)
    boxed: list[Photo] = field(default_factory=list)
    empty: list[Photo] = field(default_factory=list)


@dataclass(frozen=True)
class Sources:
    landmarks: tuple[str, ...]
    mean: Points
    """Centred, and of unit spread."""
    train: Split
    kept: Split


def rank(photo: Photo, group: str | None = None) -> float:
    """Return a number in 0..1 that a photo keeps whatever dataset it is in."""
    found = re.search(group, PurePosixPath(photo.name).name) if group else None
    digest = hashlib.sha256(found[0].encode()).hexdigest() if found else photo.digest
    return int(digest[:12], 16) / 16**12


def is_kept_back(photo: Photo, source: Source) -> bool:
    return "validation" in source.roles or rank(photo, source.group) < source.kept_back


def marked_in(dataset: Dataset, pairs: list[tuple[int, int]], count: int) -> list[Marked]:
    """Return a dataset's objects that have points; `pairs` are model and dataset indices."""
    ours, theirs = np.array(pairs).T
    objects = []
    for photo in dataset.photos:
        for annotation in photo.annotations:
            points, labelled = np.zeros(count, complex), np.zeros(count, bool)
            points[ours], labelled[ours] = (
                as_points(annotation.points)[theirs],
                annotation.labelled[theirs],
            )
            if labelled.any() and not annotation.ignore:
                objects.append(Marked(photo, annotation, points, labelled))
    return objects


def own_points(dataset: Dataset) -> list[Marked]:
    """Return a dataset's objects, with its own points as the model's."""
    count = len(dataset.landmarks)
    objects = marked_in(dataset, [(i, i) for i in range(count)], count) if count else []
    objects = [marked for marked in objects if has_extent(marked) or count == 1]
    if not objects:
        raise InvalidInputError("The dataset has no object with labelled points to learn from.")
    return objects


def has_extent(marked: Marked) -> bool:
    """Whether its labelled points tell its size and roll."""
    points = marked.points[marked.labelled]
    return bool(np.abs(points - points[0]).max() >= 1)


def stacked(objects: list[Marked]) -> tuple[Points, Bools]:
    return np.array([o.points for o in objects]), np.array([o.labelled for o in objects])


def axes_of(objects: list[Marked], reference: Points) -> Points:
    """Return each object's size and roll, as the axis of the window that fits it."""
    return np.array([fit_window(o.points, o.labelled, reference).axis for o in objects])


def gather(recipe: Recipe, datasets: Mapping[str, Dataset]) -> Sources:
    """The first `points` dataset defines the points; the others are matched to it."""
    first = next((source for source in recipe.data if "points" in source.roles), None)
    if first is None:
        raise InvalidInputError("The recipe gives no dataset the role 'points'.")
    leading = own_points(datasets[first.dataset])
    mean = procrustes_mean(*stacked(leading))
    landmarks = tuple(recipe.landmarks or datasets[first.dataset].landmarks)
    if len(set(landmarks)) != len(mean) or len(landmarks) != len(mean):
        raise InvalidInputError(f"The recipe must give {len(mean)} different names for the points.")
    train, kept = Split(), Split()
    for source in recipe.data:
        dataset = datasets[source.dataset]
        objects = leading if source is first else []
        if source is not first and {"points", "validation"} & set(source.roles):
            pairs = match_points(landmarks, as_xy(mean), dataset, source.point_map)
            objects = list(filter(has_extent, marked_in(dataset, pairs, len(mean))))
        for marked in objects:
            (kept if is_kept_back(marked.photo, source) else train).marked.append(marked)
        for photo in dataset.photos:
            split = kept if is_kept_back(photo, source) else train
            for role, photos in (
                ("pose", split.posed),
                ("boxes", split.boxed),
                ("negatives", split.empty),
            ):
                if role in source.roles:
                    photos.append(photo)
    if not train.marked or not kept.marked:
        raise InvalidInputError(
            f"Training needs labelled images both to learn from and to check on, but has "
            f"{len(train.marked)} and {len(kept.marked)}. Add images, or change kept_back."
        )
    return Sources(landmarks, mean, train, kept)
