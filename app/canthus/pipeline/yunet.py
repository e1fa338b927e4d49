"""YuNet as an optional finder, run by OpenCV from a weights file that the user supplies."""

import threading
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from canthus.errors import InvalidInputError
from canthus.pipeline.finding import Candidates, Finder
from canthus.pipeline.mipmap import Mipmap, Window
from canthus.pipeline.pipeline import Pipeline

# The image is reduced until the smallest wanted face has this many pixels.
_SMALLEST = 24
# YuNet misses faces much larger than this, so a large image gets further, smaller passes.
_LARGEST = 320
_SAME_FACE = 0.3


class YuNet:
    """It finds faces and scores them; the model's own finder fits the windows to them."""

    def __init__(self, weights: Path, own: Finder) -> None:
        self._weights, self._own = np.fromfile(weights, np.uint8), own
        self._local = threading.local()  # a detector holds its input's size
        try:
            self._detect(np.zeros((32, 32), np.uint8), 0.5)
        except cv2.error as error:
            raise InvalidInputError(
                f"{weights} is not a YuNet model that OpenCV can run."
            ) from error

    def search(
        self, image: Mipmap, min_face: float, least: float, wanted: int | None = None
    ) -> Candidates:
        rows, step = [np.empty((0, 15))], max(min_face / _SMALLEST, 1)
        while True:
            height, width = (max(round(side / step), 32) for side in (image.height, image.width))
            frame = image.frame((step - 1) / 2 * (1 + 1j), complex(step), height, width)
            found = self._detect(frame.astype(np.uint8), 1 / (1 + np.exp(-least)))
            rows.append(found * np.r_[np.full(14, step), 1])
            if min(height, width) <= _LARGEST:
                break
            step *= 4
        x, y, width, height, *_, scores = np.concatenate(rows).T
        centres, axes = x + width / 2 + 1j * (y + height / 2), np.maximum(width, height) + 0j
        chances = scores.clip(1e-6, 1 - 1e-6)
        faces = Candidates(centres, axes, np.log(chances / (1 - chances))).distinct(_SAME_FACE, 0.7)
        for index, window in enumerate(faces.windows()):
            faces.centres[index], faces.axes[index] = self._own.inspect(image, window)[0]
        return faces

    def inspect(self, image: Mipmap, window: Window, quick: bool = False) -> tuple[Window, float]:
        return self._own.inspect(image, window, quick)

    def _detect(self, grey: np.ndarray, threshold: float) -> np.ndarray:
        if not hasattr(self._local, "detector"):
            self._local.detector = cv2.FaceDetectorYN.create(
                "onnx", self._weights, np.empty(0, np.uint8), (32, 32)
            )
        self._local.detector.setInputSize(grey.shape[::-1])
        self._local.detector.setScoreThreshold(max(threshold, 0.01))
        _, found = self._local.detector.detect(cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR))
        return np.empty((0, 15)) if found is None else np.asarray(found)


def with_yunet(pipeline: Pipeline, weights: Path) -> Pipeline:
    """Return the pipeline with YuNet as its finder. One that is not for faces stays as it is."""
    if pipeline.finder is None or pipeline.outline is None:
        return pipeline
    return replace(pipeline, finder=YuNet(weights, pipeline.finder))
