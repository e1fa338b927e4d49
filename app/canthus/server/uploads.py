"""Receives one file, sent as the body or as a multipart field, without touching the disk."""

from collections.abc import AsyncIterator
from typing import Any

from fastapi import Request
from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from canthus.errors import InvalidInputError, TooLargeError


def upload_schema(field: str) -> dict[str, Any]:
    """The `openapi_extra` of a route that takes an upload."""
    file = {"type": "string", "format": "binary"}
    form = {"type": "object", "properties": {field: file}, "required": [field]}
    content = {
        "multipart/form-data": {"schema": form},
        "application/octet-stream": {"schema": file},
    }
    return {"requestBody": {"required": True, "content": content}}


async def read_upload(request: Request, field: str, max_bytes: int) -> bytes:
    return b"".join([chunk async for chunk in stream_upload(request, field, max_bytes)])


def stream_upload(request: Request, field: str, max_bytes: int) -> AsyncIterator[bytes]:
    """Yield the file's bytes as they arrive. Any body that is not multipart is the file itself."""
    body = limited_body(request, max_bytes)
    content_type = request.headers.get("content-type", "")
    if not content_type.lower().startswith("multipart/form-data"):
        return body
    return _field_of_form(body, content_type, field)


async def limited_body(request: Request, max_bytes: int) -> AsyncIterator[bytes]:
    _check_size(int(request.headers.get("content-length", 0)), max_bytes)
    received = 0
    async for chunk in request.stream():
        received += len(chunk)
        _check_size(received, max_bytes)
        if chunk:
            yield chunk


def _check_size(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise TooLargeError(f"The body is too large: the limit is {max_bytes:,} bytes.")


async def _field_of_form(
    body: AsyncIterator[bytes], content_type: str, field: str
) -> AsyncIterator[bytes]:
    boundary = parse_options_header(content_type)[1].get(b"boundary")
    if not boundary:
        raise InvalidInputError("The multipart body's Content-Type names no boundary.")
    try:
        form = _Form(boundary, field)
        async for chunk in body:
            for piece in form.feed(chunk):
                yield piece
    except FormParserError as error:
        raise InvalidInputError(f"The multipart body is malformed: {error}.") from None
    if not form.ended:
        raise InvalidInputError("The multipart body is cut short.")
    if form.matches != 1:
        raise InvalidInputError(
            f"The multipart body must have one field named `{field}`; it has {form.matches}."
        )


class _Form:
    """Picks one field out of a multipart stream. Starlette's parser would spool it to disk."""

    def __init__(self, boundary: bytes, field: str) -> None:
        self.matches = 0
        self.ended = False
        self._field = field.encode()
        self._wanted = False
        self._header_name = self._header_value = b""
        self._pieces: list[bytes] = []
        self._parser = MultipartParser(
            boundary,
            {
                "on_header_field": self._add_to_name,
                "on_header_value": self._add_to_value,
                "on_header_end": self._end_header,
                "on_part_data": self._add_data,
                "on_part_end": self._end_part,
                "on_end": self._end,
            },
        )

    def feed(self, chunk: bytes) -> list[bytes]:
        self._pieces = []
        self._parser.write(chunk)
        return self._pieces

    def _add_to_name(self, data: bytes, start: int, end: int) -> None:
        self._header_name += data[start:end]

    def _add_to_value(self, data: bytes, start: int, end: int) -> None:
        self._header_value += data[start:end]

    def _end_header(self) -> None:
        if self._header_name.lower() == b"content-disposition":
            self._wanted = parse_options_header(self._header_value)[1].get(b"name") == self._field
            self.matches += self._wanted
        self._header_name = self._header_value = b""

    def _add_data(self, data: bytes, start: int, end: int) -> None:
        if self._wanted:
            self._pieces.append(data[start:end])

    def _end_part(self) -> None:
        self._wanted = False

    def _end(self) -> None:
        self.ended = True
