"""Receives files, sent as the body or as multipart fields, without touching the disk."""

import asyncio
import io
from collections.abc import AsyncIterator, Callable
from typing import Any, NamedTuple

from fastapi import HTTPException, Request
from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from canthus.errors import InvalidInputError, TooLargeError

# Of all fields, wanted or not: each costs the event loop some time.
_MOST_PARTS = 10_000
SLOWEST_BYTES_A_SECOND = 5000


class File(NamedTuple):
    name: str
    data: bytes


def upload_schema(field: str, *, several: bool = False) -> dict[str, Any]:
    """The `openapi_extra` of a route that takes an upload."""
    file = {"type": "string", "format": "binary"}
    value = {"type": "array", "items": file, "minItems": 1} if several else file
    form = {"type": "object", "properties": {field: value}, "required": [field]}
    content = {"multipart/form-data": {"schema": form}}
    if not several:
        content["application/octet-stream"] = {"schema": dict(file)}
    return {"requestBody": {"required": True, "content": content}}


async def read_upload(
    request: Request, field: str, max_bytes: int, hold: Callable[[int], None]
) -> bytes:
    """`hold` is told the size of each piece, and may refuse it."""
    data = io.BytesIO()
    async for chunk in stream_upload(request, field, max_bytes):
        hold(len(chunk))
        data.write(chunk)
    return data.getvalue()


async def read_uploads(
    request: Request, field: str, max_bytes: int, hold: Callable[[int], None], most: int
) -> list[File]:
    """Return every multipart field of one name."""
    form, files = _Form(request, field, most), dict[int, io.BytesIO]()
    async for number, chunk in form.pieces(limited_body(request, max_bytes)):
        hold(len(chunk))
        files.setdefault(number, io.BytesIO()).write(chunk)
    return [
        File(name, files.pop(number, io.BytesIO()).getvalue())
        for number, name in enumerate(form.names)
    ]


def stream_upload(request: Request, field: str, max_bytes: int) -> AsyncIterator[bytes]:
    """Yield the file's bytes as they arrive. Any body that is not multipart is the file itself."""
    body = limited_body(request, max_bytes)
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return body
    return (chunk async for _, chunk in _Form(request, field, 1).pieces(body))


async def limited_body(request: Request, max_bytes: int) -> AsyncIterator[bytes]:
    _check_size(int(request.headers.get("content-length", 0)), max_bytes)
    seconds = request.app.state.services.settings.max_silence_seconds
    received, more, now = 0, True, asyncio.get_running_loop().time
    credit = seconds
    while more:
        began = now()
        try:
            async with asyncio.timeout(credit):
                message = await request.receive()
        except TimeoutError:
            raise HTTPException(
                408, f"The body paused, or only trickled, for {seconds:g} seconds."
            ) from None
        if message["type"] == "http.disconnect":
            raise HTTPException(400, "The connection closed before the body ended.")
        chunk, more = message.get("body", b""), message.get("more_body", False)
        received += len(chunk)
        # Bytes buy time, so that a trickle cannot hold the server's memory for ever.
        credit = min(credit - (now() - began) + len(chunk) / SLOWEST_BYTES_A_SECOND, seconds)
        _check_size(received, max_bytes)
        if chunk:
            yield chunk


def _check_size(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise TooLargeError(f"The body is too large: the limit is {max_bytes:,} bytes.")


class _Form:
    """Picks the fields of one name out of a stream. Starlette's parser would spool to disk."""

    def __init__(self, request: Request, field: str, most: int) -> None:
        self.names: list[str] = []
        """The file name of each."""
        self._content_type = request.headers.get("content-type", "")
        self._field, self._most = field, most
        self._wanted = self._ended = False
        self._parts = 0
        self._header_name = self._header_value = b""
        self._pieces: list[tuple[int, bytes]] = []

    async def pieces(self, body: AsyncIterator[bytes]) -> AsyncIterator[tuple[int, bytes]]:
        """Yield the fields' bytes, each piece with its field's number."""
        boundary = parse_options_header(self._content_type)[1].get(b"boundary")
        if not boundary:
            raise InvalidInputError("The Content-Type must be multipart, and name its boundary.")
        try:
            parser = MultipartParser(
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
            async for chunk in body:
                self._pieces = []
                parser.write(chunk)
                for piece in self._pieces:
                    yield piece
        except FormParserError as error:
            raise InvalidInputError(f"The multipart body is malformed: {error}.") from None
        if not self._ended:
            raise InvalidInputError("The multipart body is cut short.")
        if not self.names:
            raise InvalidInputError(f"The multipart body has no field named `{self._field}`.")

    def _add_to_name(self, data: bytes, start: int, end: int) -> None:
        self._header_name += data[start:end]

    def _add_to_value(self, data: bytes, start: int, end: int) -> None:
        self._header_value += data[start:end]

    def _end_header(self) -> None:
        if self._header_name.lower() == b"content-disposition":
            options = parse_options_header(self._header_value)[1]
            self._wanted = options.get(b"name") == self._field.encode()
            if self._wanted:
                self._check_room()
                self.names.append(options.get(b"filename", b"").decode(errors="replace"))
        self._header_name = self._header_value = b""

    def _check_room(self) -> None:
        if len(self.names) == self._most == 1:
            raise InvalidInputError(
                f"This call takes one field named `{self._field}`. /v1/detect/batch takes several."
            )
        if len(self.names) == self._most:
            raise TooLargeError(f"There are too many images: the limit is {self._most}.")

    def _add_data(self, data: bytes, start: int, end: int) -> None:
        if self._wanted:
            self._pieces.append((len(self.names) - 1, data[start:end]))

    def _end_part(self) -> None:
        self._wanted, self._parts = False, self._parts + 1
        if self._parts > max(_MOST_PARTS, self._most):
            raise TooLargeError(f"The multipart body has over {_MOST_PARTS:,} fields.")

    def _end(self) -> None:
        self._ended = True
