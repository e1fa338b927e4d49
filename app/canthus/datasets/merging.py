"""Joins what several annotation files say about one image."""

import numpy as np

from canthus.datasets.dataset import Annotation
from canthus.datasets.placing import bounds
from canthus.errors import InvalidInputError
from canthus.pipeline.faces import Box

# Converters round to whole pixels, and often keep the other format's origin.
_SAME_POINT = 2.0
_SAME_OBJECT = 0.5


def merge(held: list[Annotation], added: list[Annotation]) -> list[Annotation]:
    """Each object once. Two different accounts of one object are an error."""
    merged = list(held)
    for new in added:
        rivals = [index for index, old in enumerate(held) if _same_object(old, new)]
        if not rivals:
            merged.append(new)
            continue
        twin = next((index for index in rivals if _agree(held[index], new)), None)
        if twin is None:
            raise InvalidInputError("they give one object different points")
        old = held[twin]
        fuller = new if new.labelled.sum() > old.labelled.sum() else old
        merged[twin] = Annotation(
            old.box or new.box,
            fuller.points,
            fuller.labelled,
            old.ignore or new.ignore,
            {**new.attributes, **old.attributes},
        )
    return merged


def _same_object(first: Annotation, second: Annotation) -> bool:
    both = first.labelled & second.labelled
    if both.any():
        return _agree(first, second) or _overlap(
            bounds(first.points[both]), bounds(second.points[both])
        )
    return _overlap(*(one.box or bounds(one.points[one.labelled]) for one in (first, second)))


def _agree(first: Annotation, second: Annotation) -> bool:
    gaps = np.abs(first.points - second.points)[first.labelled & second.labelled]
    return bool((gaps <= _SAME_POINT).all())


def _overlap(a: Box, b: Box) -> bool:
    width = min(a.x + a.width, b.x + b.width) - max(a.x, b.x)
    height = min(a.y + a.height, b.y + b.height) - max(a.y, b.y)
    shared = max(width, 0) * max(height, 0)
    return shared > _SAME_OBJECT * (a.width * a.height + b.width * b.height - shared)
