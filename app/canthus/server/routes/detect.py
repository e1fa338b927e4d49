"""Detection on one image or several."""

import asyncio
from typing import Annotated, NotRequired

import orjson
from fastapi import APIRouter, Query, Request, Response
from typing_extensions import TypedDict

from canthus.answers import (
    Detection,
    FoundFace,
    ImageSize,
    ModelVersion,
    describe_detection,
)
from canthus.errors import InvalidInputError, TooLargeError
from canthus.pipeline.faces import Face
from canthus.pipeline.model import Model
from canthus.server.detecting import answer_upload, faces_of
from canthus.server.metrics import Stopwatch
from canthus.server.parameters import DetectQuery, QuickRoute
from canthus.server.problems import problem_of
from canthus.server.services import Shared
from canthus.server.uploads import File, read_uploads, upload_schema

router = APIRouter(tags=["detection"], route_class=QuickRoute)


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
    return Response(
        await answer_upload(request, query, services, finish), media_type="application/json"
    )


@router.post(
    "/v1/detect/batch", response_model=Batch, openapi_extra=upload_schema("image", several=True)
)
async def detect_batch(
    request: Request, query: Annotated[DetectQuery, Query()], services: Shared
) -> Response:
    """Find the faces in each multipart field `image`. A bad image spoils only its own entry."""
    settings, capacity = services.settings, services.capacity
    checked, model = query.checked(settings), await services.model(query.model, request)
    # A batch takes no more places in the queue than there are threads, so others get their turn.
    turns = asyncio.Semaphore(settings.threads)

    def entry(file: File, stopwatch: Stopwatch) -> orjson.Fragment:
        try:
            shape, faces = faces_of(model, file.data, checked, settings.max_pixels, stopwatch)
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
    return Response(orjson.dumps({"results": results}), media_type="application/json")
