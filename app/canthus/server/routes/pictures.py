"""/v1/draw and /v1/crops."""

import base64
from typing import Annotated, Literal

import orjson
from fastapi import APIRouter, Query, Request, Response
from PIL import Image
from pydantic import Field
from typing_extensions import TypedDict

from canthus.answers import (
    FoundFace,
    ImageSize,
    ModelVersion,
    describe_detection,
)
from canthus.errors import TooLargeError
from canthus.pipeline.alignment import DEFAULT_SIZE, LARGEST_SIZE, template_for
from canthus.pipeline.drawing import draw_faces
from canthus.pipeline.faces import Face
from canthus.pipeline.images import encoded, read_colour
from canthus.pipeline.model import Model
from canthus.server.detecting import answer_upload
from canthus.server.parameters import DetectQuery, QuickRoute
from canthus.server.services import Shared
from canthus.server.uploads import upload_schema

router = APIRouter(tags=["pictures"], route_class=QuickRoute)


class DrawQuery(DetectQuery):
    format: Literal["jpeg", "png"] = "jpeg"


class CropQuery(DetectQuery):
    size: int = Field(DEFAULT_SIZE, ge=8, le=LARGEST_SIZE, description="A crop's side in pixels.")
    format: Literal["jpeg", "png"] = "png"


class CroppedFace(FoundFace):
    """`crop` is an image file in base64. `transform` @ (x, y, 1) is a point's place in it."""

    crop: str
    transform: list[list[float]]


class Crops(TypedDict):
    model: ModelVersion
    image: ImageSize
    faces: list[CroppedFace]


@router.post(
    "/v1/draw",
    response_class=Response,
    responses={200: {"content": {"image/jpeg": {}, "image/png": {}}}},
    openapi_extra=upload_schema("image"),
)
async def draw(
    request: Request, query: Annotated[DrawQuery, Query()], services: Shared
) -> Response:
    """The upright image with its faces drawn on it."""

    def finish(model: Model, image: bytes, shape: tuple[int, ...], faces: list[Face]) -> bytes:
        picture = read_colour(image, services.settings.max_pixels)
        draw_faces(picture, faces)
        return encoded(picture, query.format)

    answer = await answer_upload(request, query, services, finish)
    return Response(answer, media_type=f"image/{query.format}")


@router.post("/v1/crops", response_model=Crops, openapi_extra=upload_schema("image"))
async def crops(
    request: Request, query: Annotated[CropQuery, Query()], services: Shared
) -> Response:
    """The detection, with each face aligned to ArcFace's five points or the model's mean shape."""

    def finish(model: Model, image: bytes, shape: tuple[int, ...], faces: list[Face]) -> bytes:
        if len(faces) * query.size**2 > (limit := services.settings.max_crop_pixels):
            raise TooLargeError(
                f"{len(faces)} crops of {query.size} pixels a side are over the limit of "
                f"{limit:,} pixels. Lower size or max_faces."
            )
        detection, template = (
            describe_detection(model, shape, faces),
            template_for(model.pipeline, query.size),
        )
        picture, cropped = read_colour(image, services.settings.max_pixels), []
        for face, described in zip(faces, detection["faces"], strict=True):
            crop = template.crop(picture, face)
            text = base64.b64encode(encoded(Image.fromarray(crop.pixels), query.format)).decode()
            cropped.append({**described, "crop": text, "transform": crop.transform.tolist()})
        return orjson.dumps({**detection, "faces": cropped})

    return Response(
        await answer_upload(request, query, services, finish), media_type="application/json"
    )
