"""Answers every error as RFC 9457 problem JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from canthus import errors
from canthus.datasets import dataset
from canthus.datasets.reading import UnusableDatasetError
from canthus.server.capacity import OverloadedError
from canthus.store.bucket import StorageError

MEDIA_TYPE = "application/problem+json"
RETRY_SOON = {"Retry-After": "1"}
_RETRY_AFTER = {429: {"Retry-After": "30"}, 503: RETRY_SOON}

# An error takes the status of its nearest class here.
_STATUS_OF_ERROR: dict[type[Exception], int] = {
    errors.CanthusError: 400,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.TooLargeError: 413,
    errors.InvalidInputError: 422,
    errors.BusyError: 429,
    errors.DamagedModelError: 500,
    OverloadedError: 503,
    StorageError: 503,
}


class Problem(BaseModel):
    """An error, as in RFC 9457. `detail` names the cause."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    problems: list[dict[str, str]] | None = Field(
        default=None, description="For a dataset with no usable image: each `file` and `cause`."
    )


_CONTENT = {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}
PROBLEM_RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {"description": "The request cannot be met as it is.", "content": _CONTENT},
    "5XX": {"description": "The server cannot answer now.", "content": _CONTENT},
}


def problem(
    status: int,
    detail: str,
    headers: Mapping[str, str] | None = None,
    problems: Sequence[dataset.Problem] = (),
) -> Response:
    body = _described(status, detail)
    body.problems = [asdict(entry) for entry in problems] or None
    return Response(body.model_dump_json(exclude_none=True), status, headers, MEDIA_TYPE)


def problem_of(error: Exception) -> Problem:
    kind = next((kind for kind in type(error).__mro__ if kind in _STATUS_OF_ERROR), None)
    if kind is None:
        return _described(
            500, "Canthus met an error that it did not expect. Its log has the cause."
        )
    return _described(_STATUS_OF_ERROR[kind], str(error))


def _described(status: int, detail: str) -> Problem:
    # A cause may quote a caller's text, and JSON can carry half of a surrogate pair.
    detail = detail.encode(errors="replace").decode()
    return Problem(title=HTTPStatus(status).phrase, status=status, detail=detail)


def answer_errors_as_problems(app: FastAPI) -> None:
    for kind in (*_STATUS_OF_ERROR, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _answer)
    # Starlette raises these again once they are answered, so that they are logged.
    app.add_exception_handler(Exception, _answer)


async def _answer(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        detail = error.detail
        if error.status_code in (404, 405):
            detail = f"There is no {request.method} {request.url.path}. /docs lists the calls."
        return problem(error.status_code, detail, error.headers)
    if isinstance(error, RequestValidationError):
        faults = (f"{'.'.join(map(str, f['loc']))}: {f['msg']}." for f in error.errors()[:10])
        return problem(422, " ".join(faults))
    if isinstance(error, UnusableDatasetError):
        return problem(422, str(error), problems=error.problems)
    described = problem_of(error)
    return problem(described.status, described.detail, _RETRY_AFTER.get(described.status))
