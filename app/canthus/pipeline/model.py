"""A named version of a pipeline: the object that users detect with."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from canthus.arrays import Array
from canthus.pipeline.alignment import DEFAULT_SIZE, Crop, Places, template_for
from canthus.pipeline.drawing import draw_faces
from canthus.pipeline.faces import Face
from canthus.pipeline.images import ImageSource, read_colour, read_grey
from canthus.pipeline.pipeline import Pipeline
from canthus.pipeline.query import DEFAULT_MIN_FACE, DEFAULT_MIN_SCORE, Boxes, Query
from canthus.pipeline.tracker import Tracker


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
        boxes: Boxes | None = None,
        min_face: float = DEFAULT_MIN_FACE,
        max_faces: int | None = None,
        min_score: float = DEFAULT_MIN_SCORE,
    ) -> list[Face]:
        """Find the faces in a path, a file's bytes, or an RGB or grey array, largest first.

        With `boxes` (x, y, width, height) there is one face a box, in that order, never filtered.
        """
        query = Query(boxes, min_face, max_faces, min_score)
        return self.pipeline.answer(read_grey(image), query)

    def draw(self, image: ImageSource, faces: Sequence[Face] | None = None) -> Array:
        """Return an RGB copy of the image with its faces drawn on it, by default all of them."""
        picture = read_colour(image)
        draw_faces(picture, self.detect(image) if faces is None else faces)
        return np.array(picture)

    def crops(
        self,
        image: ImageSource,
        faces: Sequence[Face] | None = None,
        size: int = DEFAULT_SIZE,
        template: Places | None = None,
    ) -> list[Crop]:
        """Return each face aligned to a template, by default ArcFace's five points."""
        chosen, picture = template_for(self.pipeline, size, template), read_colour(image)
        faces = self.detect(image) if faces is None else faces
        return [chosen.crop(picture, face) for face in faces]

    def tracker(
        self,
        min_face: float = DEFAULT_MIN_FACE,
        max_faces: int | None = None,
        min_score: float = DEFAULT_MIN_SCORE,
    ) -> Tracker:
        """Return a tracker for one video. Give each frame to its `update`."""
        return Tracker(self.pipeline, min_face, max_faces, min_score)

    def warm_up(self) -> None:
        """Compile or load every kernel that this model detects with."""
        noise = np.random.default_rng(0).integers(0, 256, (160, 160), np.uint8)
        self.detect(noise, min_score=0)
        self.detect(noise, boxes=[(0, 0, 160, 160)])
