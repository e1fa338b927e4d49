"""The query parameters that detection's calls share."""

from collections.abc import Callable, Coroutine
from typing import Any, Self, get_type_hints
from urllib.parse import parse_qsl

from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, Field, ValidationError
from starlette.types import Scope

from canthus.answers import parse_box
from canthus.errors import InvalidInputError, TooLargeError
from canthus.pipeline.query import DEFAULT_MIN_FACE, DEFAULT_MIN_SCORE, Query
from canthus.settings import Settings


class SearchQuery(BaseModel):
    model: str | None = Field(None, description="`name` or `name@3`; by default the server's.")
    min_face: float = Field(DEFAULT_MIN_FACE, description="The smallest face, in pixels.")
    max_faces: int | None = Field(None, description="Keep only so many, the largest.")
    min_score: float = Field(DEFAULT_MIN_SCORE, description="The lowest score to keep, 0 to 1.")

    @classmethod
    def of(cls, scope: Scope) -> Self:
        pairs = parse_qsl(scope["query_string"].decode("latin-1"), keep_blank_values=True)
        boxes = [value for name, value in pairs if name == "box"]
        try:
            return cls.model_validate({**dict(pairs), "box": boxes})
        except ValidationError as error:
            faults = (f"query.{fault['loc'][0]}: {fault['msg']}." for fault in error.errors())
            raise InvalidInputError(" ".join(faults)) from None

    def checked(self, settings: Settings) -> Query:
        return Query(None, self._min_face(settings), self.max_faces, self.min_score)

    def _min_face(self, settings: Settings) -> float:
        least = settings.smallest_min_face
        if self.min_face < least and self.min_face != DEFAULT_MIN_FACE:
            raise InvalidInputError(f"min_face must be {least:g} or more, not {self.min_face:g}.")
        return max(self.min_face, least)


class DetectQuery(SearchQuery):
    box: list[str] = Field(
        [], description="`x,y,width,height`, repeatable. Skips the search: one face a box."
    )

    def checked(self, settings: Settings) -> Query:
        if len(self.box) > settings.max_boxes:
            raise TooLargeError(
                f"There are {len(self.box)} boxes, and the limit is {settings.max_boxes}."
            )
        boxes = [parse_box(text) for text in self.box] or None
        return Query(boxes, self._min_face(settings), self.max_faces, self.min_score)


class QuickRoute(APIRoute):
    """For calls of (request, query, services). FastAPI's own parsing would add 0.2 ms to each."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        endpoint, kind = self.endpoint, get_type_hints(self.endpoint)["query"]

        async def handle(request: Request) -> Response:
            answer: Response = await endpoint(
                request, kind.of(request.scope), request.app.state.services
            )
            return answer

        return handle
