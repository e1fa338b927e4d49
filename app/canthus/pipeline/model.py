"""A named version of a pipeline: the object that users detect with."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from canthus.pipeline.faces import Face
from canthus.pipeline.images import ImageSource, read_grey
from canthus.pipeline.pipeline import Pipeline
from canthus.pipeline.query import DEFAULT_MIN_FACE, DEFAULT_MIN_SCORE, check_boxes, check_search


@dataclass(frozen=True)
class Model:
    """Safe to share between threads."""

    name: str
    version: int
    pipeline: Pipeline

    @property
    def landmarks(self) -> tuple[str, ...]:
        """The points' names, in the order of every face's `points`."""
        return self.pipeline.landmarks

    def detect(
        self,
        image: ImageSource,
        boxes: Sequence[Sequence[float]] | np.ndarray | None = None,
        min_face: float = DEFAULT_MIN_FACE,
        max_faces: int | None = None,
        min_score: float = DEFAULT_MIN_SCORE,
    ) -> list[Face]:
        """Find the faces in a path, a file's bytes, or an RGB or grey array, largest first.

        With `boxes` (x, y, width, height) there is one face a box, in that order, never filtered.
        """
        check_search(min_face, max_faces, min_score)
        grey = read_grey(image)
        if boxes is None:
            return self.pipeline.search(grey, min_face, max_faces, min_score)
        return [self.pipeline.fit(grey, box) for box in check_boxes(boxes, grey.shape)]

    def warm_up(self) -> None:
        """Compile or load every kernel that this model uses."""
        noise = np.random.default_rng(0).integers(0, 256, (160, 160), np.uint8)
        self.detect(noise, min_score=0)
        self.detect(noise, boxes=[(0, 0, 160, 160)])
