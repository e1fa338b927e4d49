"""POST /v1/detect."""

import asyncio
from typing import Annotated

import orjson
from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from canthus.answers import Detection, describe_detection, parse_box
from canthus.errors import TooLargeError
from canthus.pipeline.images import read_grey
from canthus.pipeline.query import DEFAULT_MIN_FACE, DEFAULT_MIN_SCORE, check_search
from canthus.server.services import Services, Shared
from canthus.server.uploads import read_upload, upload_schema

router = APIRouter(tags=["detection"])


class DetectQuery(BaseModel):
    model: str | None = Field(None, description="`name` or `name@3`; by default the server's.")
    box: list[str] = Field(
        [], description="`x,y,width,height`, repeatable. Skips the search: one face a box."
    )
    min_face: float = Field(DEFAULT_MIN_FACE, description="The smallest face, in pixels.")
    max_faces: int | None = Field(None, description="Keep only so many, the largest.")
    min_score: float = Field(DEFAULT_MIN_SCORE, description="The lowest score to keep, 0 to 1.")


@router.post("/v1/detect", response_model=Detection, openapi_extra=upload_schema("image"))
async def detect(
    request: Request, query: Annotated[DetectQuery, Query()], services: Shared
) -> Response:
    """Find the faces in an image, sent as the body or as the multipart field `image`."""
    settings = services.settings
    check_search(query.min_face, query.max_faces, query.min_score)
    if len(query.box) > settings.max_boxes:
        raise TooLargeError(
            f"There are {len(query.box)} boxes, and the limit is {settings.max_boxes}."
        )
    image = await read_upload(request, "image", settings.max_image_bytes)
    loop = asyncio.get_running_loop()
    answer = await loop.run_in_executor(services.detection_pool, _answer, services, image, query)
    # Ready bytes, so that FastAPI does not validate every landmark again.
    return Response(answer, media_type="application/json")


def _answer(services: Services, image: bytes, query: DetectQuery) -> bytes:
    boxes = [parse_box(text) for text in query.box] or None
    model = services.models.get(query.model or services.settings.model)
    grey = read_grey(image, services.settings.max_pixels)
    faces = model.detect(grey, boxes, query.min_face, query.max_faces, query.min_score)
    return orjson.dumps(describe_detection(model, grey, faces))
