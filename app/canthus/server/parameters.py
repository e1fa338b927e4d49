"""The query parameters that detection's calls share."""

from pydantic import BaseModel, Field

from canthus.answers import parse_box
from canthus.errors import InvalidInputError, TooLargeError
from canthus.pipeline.query import DEFAULT_MIN_FACE, DEFAULT_MIN_SCORE, Query
from canthus.settings import Settings


class SearchQuery(BaseModel):
    model: str | None = Field(None, description="`name` or `name@3`; by default the server's.")
    min_face: float = Field(DEFAULT_MIN_FACE, description="The smallest face, in pixels.")
    max_faces: int | None = Field(None, description="Keep only so many, the largest.")
    min_score: float = Field(DEFAULT_MIN_SCORE, description="The lowest score to keep, 0 to 1.")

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
