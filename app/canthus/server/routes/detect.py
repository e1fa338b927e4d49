"""Detection on one image or several, and pictures of the result."""

import asyncio
import base64
from collections.abc import Callable
from typing import Annotated, Literal, NotRequired

import orjson
from fastapi import APIRouter, Query, Request, Response
from PIL import Image
from pydantic import Field
from typing_extensions import TypedDict

from canthus.answers import (
    Detection,
    FoundFace,
    ImageSize,
    ModelVersion,
    describe_detection,
)
from canthus.errors import InvalidInputError, TooLargeError
from canthus.pipeline.alignment import DEFAULT_SIZE, LARGEST_SIZE, template_for
from canthus.pipeline.drawing import draw_faces
from canthus.pipeline.faces import Face
from canthus.pipeline.images import encoded, read_colour, read_grey
from canthus.pipeline.model import Model
from canthus.pipeline.query import Query as Checked
from canthus.server.metrics import Stopwatch
from canthus.server.parameters import DetectQuery, QuickRoute
from canthus.server.problems import problem_of
from canthus.server.services import Services, Shared
from canthus.server.uploads import File, read_upload, read_uploads, upload_schema

router = APIRouter(tags=["detection"], route_class=QuickRoute)

_JSON = "application/json"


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


class BatchEntry(TypedDict):
    """The file's `name`, and its detection or the `error` and `status` that it alone would get."""

    name: str
    model: NotRequired[ModelVersion]
    image: NotRequired[ImageSize]
    faces: NotRequired[list[FoundFace]]
    error: NotRequired[str]
    status: NotRequired[int]


class Batch(TypedDict):
    results: list[BatchEntry]


@router.post("/v1/detect", response_model=Detection, openapi_extra=upload_schema("image"))
async def detect(
    request: Request, query: Annotated[DetectQuery, Query()], services: Shared
) -> Response:
    """Find the faces in an image, sent as the body or as the multipart field `image`."""

    def finish(model: Model, _: bytes, shape: tuple[int, ...], faces: list[Face]) -> bytes:
        return orjson.dumps(describe_detection(model, shape, faces))

    # Ready bytes, so that FastAPI does not validate every landmark again.
    return Response(await _on_upload(request, query, services, finish), media_type=_JSON)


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

    answer = await _on_upload(request, query, services, finish)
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

    return Response(await _on_upload(request, query, services, finish), media_type=_JSON)


@router.post(
    "/v1/detect/batch", response_model=Batch, openapi_extra=upload_schema("image", several=True)
)
async def detect_batch(
    request: Request, query: Annotated[DetectQuery, Query()], services: Shared
) -> Response:
    """Find the faces in each multipart field `image`. A bad image spoils only its own entry."""
    settings, capacity = services.settings, services.capacity
    checked, model = query.checked(settings), await services.model(query.model)
    # A batch takes no more places in the queue than there are threads, so others get their turn.
    turns = asyncio.Semaphore(settings.threads)

    def entry(file: File, stopwatch: Stopwatch) -> orjson.Fragment:
        try:
            shape, faces = _found(model, file.data, checked, settings.max_pixels, stopwatch)
        except InvalidInputError as error:
            described = problem_of(error)
            answer: object = {
                "name": file.name,
                "error": described.detail,
                "status": described.status,
            }
        else:
            answer = {"name": file.name, **describe_detection(model, shape, faces)}
        return orjson.Fragment(orjson.dumps(answer))

    async def in_turn(file: File) -> orjson.Fragment:
        async with turns:
            return await capacity.run(lambda stopwatch: entry(file, stopwatch))

    capacity.check()
    with capacity.buffer() as hold:
        files = await read_uploads(
            request, "image", settings.max_image_bytes, hold, settings.max_batch_images
        )
        if (boxes := len(files) * len(query.box)) > settings.max_boxes:
            raise TooLargeError(
                f"There are {boxes} boxes in all; the limit is {settings.max_boxes}."
            )
        capacity.check()
        results = await asyncio.gather(*map(in_turn, files))
    return Response(orjson.dumps({"results": results}), media_type=_JSON)


async def _on_upload(
    request: Request,
    query: DetectQuery,
    services: Services,
    finish: Callable[[Model, bytes, tuple[int, ...], list[Face]], bytes],
) -> bytes:
    """`finish` makes the answer from the model, the file, the image's shape and its faces."""
    checked, model = query.checked(services.settings), await services.model(query.model)
    kind = model.name, query.min_face, query.max_faces, query.min_score, len(query.box)
    # A picture's cost does not follow from the last one's.
    caller = (request.scope["client"], kind) if type(query) is DetectQuery else object()

    def work(stopwatch: Stopwatch, max_pixels: int) -> bytes:
        answer = finish(model, image, *_found(model, image, checked, max_pixels, stopwatch))
        stopwatch("encode")
        return answer

    services.capacity.check()  # Before the body too, so that a refusal costs next to nothing.
    with services.capacity.buffer() as hold:
        image = await read_upload(request, "image", services.settings.max_image_bytes, hold)
        services.capacity.check()
        return await services.capacity.run_for(caller, work)


def _found(
    model: Model, image: bytes, query: Checked, max_pixels: int, stopwatch: Stopwatch
) -> tuple[tuple[int, ...], list[Face]]:
    grey = read_grey(image, max_pixels)
    stopwatch("decode")
    faces = model.pipeline.answer(grey, query, lambda: stopwatch("find"))
    stopwatch.found(len(faces))
    return grey.shape, faces
