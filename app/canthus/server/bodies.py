"""Routes for JSON bodies, which are small, so that one cannot fill the server's memory."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute
from starlette.types import Message

from canthus.server.uploads import limited_body

MAX_JSON_BYTES = 1_000_000


class LimitedJsonRoute(APIRoute):
    """A router's `route_class`. FastAPI's own limit would answer in plain text, not a problem."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        if self.body_field is None:
            return handle

        async def handle_limited(request: Request) -> Response:
            body = b"".join([chunk async for chunk in limited_body(request, MAX_JSON_BYTES)])

            async def replay() -> Message:
                return {"type": "http.request", "body": body}

            return await handle(Request(request.scope, replay))

        return handle_limited
