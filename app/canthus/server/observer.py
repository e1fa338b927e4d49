"""Gives each request an id, and logs and counts it."""

import logging
import random
import re
import time

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from canthus.logs import fields, request_id
from canthus.server.metrics import Metrics

logger = logging.getLogger(__name__)

_USABLE_ID = re.compile(rb"[\w.:=/+-]{1,128}")
_UNLOGGED = {"alive", "ready", "metrics"}
# Other sites' pages may neither embed an answer nor have it taken for a script.
_HEADERS = (
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
)
_STATUS_OF_SOCKET = {"websocket.accept": 101, "websocket.close": 403}


class Observer:
    def __init__(self, app: ASGIApp, metrics: Metrics, access_log: bool) -> None:
        self._app, self._metrics, self._access_log = app, metrics, access_log

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        given = next((value for name, value in scope["headers"] if name == b"x-request-id"), b"")
        own_id = given if _USABLE_ID.fullmatch(given) else b"%016x" % random.getrandbits(64)
        request_id.set(own_id.decode())
        began, status = time.perf_counter(), 0

        async def send_noted(message: Message) -> None:
            nonlocal status
            status = status or message.get("status") or _STATUS_OF_SOCKET.get(message["type"], 0)
            if "status" in message:
                message["headers"] = [*message["headers"], *_HEADERS, (b"x-request-id", own_id)]
            await send(message)

        try:
            await self._app(scope, receive, send_noted)
        finally:
            self._note(scope, status, time.perf_counter() - began)
        return None

    def _note(self, scope: Scope, status: int, seconds: float) -> None:
        route = scope.get("route")
        call = getattr(route, "name", "other")
        self._metrics.requests.labels(call, status).inc()
        self._metrics.request_seconds.labels(call).observe(seconds)
        if self._access_log and call not in _UNLOGGED:
            # Neither the query nor an unknown path, where a caller may have put a key.
            facts = fields(
                method=scope.get("method", "GET"),
                path=scope["path"][:200] if route else None,
                status=status,
                ms=round(1000 * seconds, 2),
                client=(scope.get("client") or [None])[0],
            )
            logger.info("request", extra=facts)
