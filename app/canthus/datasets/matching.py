"""Pairs a model's points with a dataset's."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from canthus.arrays import Bools, Floats, Points
from canthus.datasets.dataset import Dataset
from canthus.errors import InvalidInputError

Pairs = list[tuple[int, int]]

# In units of the model shape's RMS radius. Profiles lie 0.25 to 0.3 from a frontal mean face.
_FARTHEST = 0.4
# Points are misordered when another order fits this much better: by a factor, and past noise.
_BETTER_ORDER = 0.7
_NOISE = 0.01
_SAMPLE = 2_000


def match_points(
    model_names: Sequence[str],
    model_mean_shape: Floats,
    dataset: Dataset,
    given: Mapping[str, str] | None = None,
) -> Pairs:
    """Return (model index, dataset index) for each point in common, in the model's order.

    `given` maps the model's names to the dataset's. Without it points are matched by name, else by
    position when the counts and the mean shapes agree. `model_mean_shape` is (N, 2).
    """
    names = dataset.landmarks
    if not names:
        raise InvalidInputError(f"The dataset {dataset.name} has no landmarks.")
    if given:
        return _by_map(model_names, names, given)
    rows = {name: row for row, name in enumerate(names)}
    by_name = [(index, rows[name]) for index, name in enumerate(model_names) if name in rows]
    by_position = [(index, index) for index in range(len(names))]
    same_count = len(names) == len(model_names)
    nested = len(by_name) == min(len(names), len(model_names))
    # A number says nothing about which point it is, so shapes must confirm it.
    meaningful = bool(by_name) and not (_mere_numbers(model_names) and _mere_numbers(names))
    if meaningful and nested:
        return by_name
    candidates = [by_name] if nested else []
    if same_count and (not meaningful or set(by_name) <= set(by_position)):
        candidates.append(by_position)
    causes = []
    for pairs in candidates:
        cause = _disagreement(model_mean_shape, dataset, pairs)
        if cause is None:
            return pairs
        causes.append(cause)
    if meaningful:
        return by_name
    counts = f"the model has {len(model_names)} points and the dataset {len(names)}"
    raise InvalidInputError(
        f"The points of {dataset.name} cannot be matched with the model's by name or by position: "
        f"{causes[0] if causes else counts}. Give a map from the model's names to the dataset's."
    )


def _by_map(model_names: Sequence[str], names: Sequence[str], given: Mapping[str, str]) -> Pairs:
    for owner, known, asked in (("model", model_names, given), ("dataset", names, given.values())):
        if unknown := [name for name in asked if name not in known]:
            raise InvalidInputError(
                f"The map names {unknown[0]!r}, which is not a point of the {owner}. "
                f"Its points are {', '.join(known)}."
            )
    if len(set(given.values())) < len(given):
        raise InvalidInputError("The map sends two of the model's points to one of the dataset's.")
    return sorted((model_names.index(ours), names.index(theirs)) for ours, theirs in given.items())


def _mere_numbers(names: Sequence[str]) -> bool:
    """Such as 0, 1, 2 or p1, p2, p3."""
    forms = {re.sub(r"\d+", "#", name) for name in names}
    return len(forms) == 1 and "#" in forms.pop()


def _disagreement(model_mean_shape: Floats, dataset: Dataset, pairs: Pairs) -> str | None:
    """Why the paired points are not the same arrangement, if they are not."""
    ours, theirs = np.array(pairs).T
    model = model_mean_shape[ours] @ np.array([1, 1j])
    objects = [
        annotation
        for photo in dataset.photos
        for annotation in photo.annotations
        # Any two points can be aligned with any other two.
        if not annotation.ignore and annotation.labelled[theirs].sum() >= min(3, len(pairs))
    ]
    if not objects:
        return "no object has enough labelled points to compare shapes"
    if len(pairs) < 3:
        return None
    objects = objects[:: 1 + len(objects) // _SAMPLE]
    labelled = np.array([annotation.labelled[theirs] for annotation in objects])
    shapes = np.array([annotation.points[theirs] for annotation in objects]) @ np.array([1, 1j])
    seen = labelled.any(axis=0)
    mean = _aligned(shapes, labelled, model).sum(axis=0)[seen] / labelled.sum(axis=0)[seen]
    squares = np.abs(mean[:, None] - model[seen]) ** 2 / model.var()
    distance = np.sqrt(squares.diagonal().mean())
    best = np.sqrt(squares[linear_sum_assignment(squares)].mean())
    if distance <= _FARTHEST and distance * _BETTER_ORDER <= best + _NOISE:
        return None
    worst = dataset.landmarks[theirs[seen][squares.diagonal().argmax()]]
    return f"their mean shapes disagree, most at the dataset's point {worst!r}"


def _aligned(shapes: Points, labelled: Bools, model: Points) -> Points:
    """Each shape moved, turned and scaled onto the model's same points; 0 where unlabelled."""
    count = labelled.sum(axis=1, keepdims=True)
    centre = (model * labelled).sum(axis=1, keepdims=True) / count
    target = (model - centre) * labelled
    source = (shapes - (shapes * labelled).sum(axis=1, keepdims=True) / count) * labelled
    turn = np.exp(1j * np.angle((source.conj() * target).sum(axis=1, keepdims=True)))
    # Equal sizes, since least squares would shrink a wrong shape until it looked close.
    sizes = [np.linalg.norm(points, axis=1, keepdims=True) for points in (target, source)]
    aligned: Points = (source * turn * sizes[0] / np.maximum(sizes[1], 1e-12) + centre) * labelled
    return aligned
