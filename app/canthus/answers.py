"""A detection as JSON, the same over HTTP and on the command line.

The types are plain dictionaries: they give the OpenAPI schema, and cost nothing to build.
"""

from collections.abc import Sequence
from typing import NotRequired

import numpy as np
from typing_extensions import TypedDict  # Before Python 3.12, pydantic accepts only this one.

from canthus.arrays import Floats
from canthus.errors import InvalidInputError
from canthus.pipeline.faces import Box, Face
from canthus.pipeline.model import Model


class ModelVersion(TypedDict):
    name: str
    version: int


class ImageSize(TypedDict):
    """Pixels of the image as a viewer shows it."""

    width: int
    height: int


class FaceBox(TypedDict):
    """Pixels; (0, 0) is the centre of the top-left pixel."""

    x: float
    y: float
    width: float
    height: float


class HeadPose(TypedDict):
    """Degrees. Positive is turned to the image's right, looking up, and tilted clockwise."""

    yaw: float
    pitch: float
    roll: float


class Landmark(TypedDict):
    """`confidence` is the probability that the point lies within the model's tolerance."""

    name: str
    x: float
    y: float
    confidence: float
    visible: bool


class FoundFace(TypedDict):
    """`score` is the probability that a face is there. `pose` is null for a model with none.

    Only a tracked face has an `id`.
    """

    id: NotRequired[int]
    box: FaceBox
    score: float
    pose: HeadPose | None
    landmarks: list[Landmark]


class Detection(TypedDict):
    """Faces come largest first, or in the order of the caller's boxes."""

    model: ModelVersion
    image: ImageSize
    faces: list[FoundFace]


def parse_box(text: str) -> Box:
    """Read `x,y,width,height`."""
    try:
        return Box(*map(float, text.split(",")))
    except (TypeError, ValueError):
        raise InvalidInputError(
            f"A box must be four numbers, x,y,width,height, not {text[:80]!r}."
        ) from None


def describe_detection(model: Model, shape: tuple[int, ...], faces: Sequence[Face]) -> Detection:
    return {
        "model": {"name": model.name, "version": model.version},
        "image": {"width": shape[1], "height": shape[0]},
        "faces": [_describe_face(face, model.landmarks) for face in faces],
    }


def _describe_face(face: Face, names: Sequence[str]) -> FoundFace:
    left, top, width, height = (round(float(value), 2) for value in face.box)
    pose: HeadPose | None = None
    if face.pose is not None:
        yaw, pitch, roll = (round(float(angle), 2) for angle in face.pose)
        pose = {"yaw": yaw, "pitch": pitch, "roll": roll}
    xs, ys = _rounded(face.points.T, 2).tolist()
    confidences = _rounded(face.confidence, 4).tolist()
    rows = zip(names, xs, ys, confidences, face.visible.tolist(), strict=True)
    described: FoundFace = {
        "box": {"x": left, "y": top, "width": width, "height": height},
        "score": round(float(face.score), 4),
        "pose": pose,
        "landmarks": [
            {"name": name, "x": x, "y": y, "confidence": confidence, "visible": visible}
            for name, x, y, confidence, visible in rows
        ],
    }
    if face.id is not None:
        described["id"] = face.id
    return described


def _rounded(values: Floats, decimals: int) -> Floats:
    # A rounded float32 would still print with seventeen digits.
    return values.astype(np.float64).round(decimals)
