"""The one path from a grey image to faces."""

from dataclasses import dataclass

import numpy as np

from canthus.arrays import Floats, Grey
from canthus.pipeline.faces import Box, Face
from canthus.pipeline.packing import require_array, stored


@stored("pipeline")
@dataclass(frozen=True, eq=False)
class Pipeline:
    landmarks: tuple[str, ...]
    mean_shape: Floats
    """(N, 2) about the box's centre, in lengths of its longer side."""

    def __post_init__(self) -> None:
        require_array(self.mean_shape, np.float64, (len(self.landmarks), 2), "the mean shape")

    def search(self, grey: Grey, min_face: float, max_faces: int | None, min_score: float) -> list[Face]:
        return [self.fit(grey, Box(-0.5, -0.5, grey.shape[1], grey.shape[0]))]

    def fit(self, grey: Grey, box: Box) -> Face:
        centre = (box.x + box.width / 2, box.y + box.height / 2)
        points = self.mean_shape * max(box.width, box.height) + centre
        count = len(points)
        return Face(box, 1.0, points, np.full(count, 0.5), np.ones(count, bool), None)
