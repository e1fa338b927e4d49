"""Decides who may make a request, before any of its body is read."""

import hmac
import ipaddress
import logging
import re
from contextlib import suppress
from functools import lru_cache

from fastapi import Response
from fastapi.concurrency import run_in_threadpool
from pydantic import SecretStr
from starlette.types import ASGIApp, Receive, Scope, Send

from canthus.server.problems import RETRY_SOON, problem
from canthus.settings import Settings
from canthus.store.bucket import StorageError
from canthus.store.keys import generated_key

logger = logging.getLogger(__name__)

# The probes, and the pages that must load before they can ask for a key.
PUBLIC = re.compile(r"/(healthz|readyz|docs|openapi\.json|(page|static-offline-docs)/[\w.-]+)?")
# What a detect-only key opens. Every other path needs an admin key.
_DETECTING = {"/v1/detect", "/v1/detect/batch", "/v1/draw", "/v1/crops", "/v1/track", "/metrics"}
# Marks the scope of a request with such a key.
ONLY_DETECTS = "canthus.only_detects"
_PROXY_HEADERS = {
    b"forwarded",
    b"via",
    b"x-forwarded-for",
    b"x-forwarded-host",
    b"x-forwarded-port",
    b"x-forwarded-proto",
    b"x-forwarded-server",
    b"x-real-ip",
    b"cf-connecting-ip",
    b"true-client-ip",
}
_HOST = re.compile(r"(?:\[(.+)\]|([^:]+))(?::\d+)?")
# A browser cannot set a WebSocket's headers, so there the key is a subprotocol, in hex.
_KEY_PROTOCOL = "key."


@lru_cache(64)
def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        address = ipaddress.ip_address(host)
        return (getattr(address, "ipv4_mapped", None) or address).is_loopback
    return host.lower().removesuffix(".") == "localhost"


class Gate:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        """Raises StorageError if the server needs a generated key and cannot keep one."""
        self._app, self._home = app, settings.home
        self._admin_keys, self._detect_keys = map(_split, (settings.api_key, settings.detect_key))
        is_set = bool(self._admin_keys or self._detect_keys)
        self._always_asks = is_set or not is_loopback(settings.host)
        if self._always_asks:
            self._generate_if_none()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None if scope["type"] == "lifespan" else await self._refusal(scope)
        await (refusal or self._app)(scope, receive, send)

    async def _refusal(self, scope: Scope) -> Response | None:
        headers = dict(scope["headers"])
        # nginx adds no header unless told to, but then it speaks HTTP/1.0.
        proxied = not _PROXY_HEADERS.isdisjoint(headers) or scope.get("http_version") == "1.0"
        if not (self._always_asks or proxied) and is_loopback((scope.get("client") or [""])[0]):
            return _refusal_of_a_web_page(scope, headers)
        if PUBLIC.fullmatch(scope["path"]):
            return None
        if not self._admin_keys:
            try:
                await run_in_threadpool(self._generate_if_none)
            except StorageError:
                return problem(503, "The server cannot read its key from the store.", RETRY_SOON)
        key = _key_of(scope, headers)
        if _is_among(key, self._admin_keys):
            return None
        if not _is_among(key, self._detect_keys):
            cause = (
                "The key is wrong." if key else "This needs a key, as Authorization: Bearer KEY."
            )
            hint = "If none is set, `canthus key` on the server prints the one that it generated."
            return problem(401, f"{cause} {hint}", {"WWW-Authenticate": "Bearer"})
        if scope["path"] not in _DETECTING:
            return problem(403, "This key only detects. This call needs an admin key.")
        scope[ONLY_DETECTS] = True
        return None

    def _generate_if_none(self) -> None:
        if not self._admin_keys:
            self._admin_keys = [generated_key(self._home).encode()]
            logger.warning(
                "No CANTHUS_API_KEY is set, so the admin key is a generated one. "
                "`canthus key`, run with this server's data folder and settings, prints it."
            )


def _split(keys: SecretStr | None) -> list[bytes]:
    return [] if keys is None else keys.get_secret_value().encode().replace(b",", b" ").split()


def _is_among(key: bytes, keys: list[bytes]) -> bool:
    return bool(key) and any(hmac.compare_digest(key, known) for known in keys)


def _key_of(scope: Scope, headers: dict[bytes, bytes]) -> bytes:
    for protocol in scope.get("subprotocols", ()):
        if protocol.startswith(_KEY_PROTOCOL):
            with suppress(ValueError):
                return bytes.fromhex(protocol.removeprefix(_KEY_PROTOCOL))
    scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
    return key.strip() if scheme.lower() == b"bearer" else b""


def _refusal_of_a_web_page(scope: Scope, headers: dict[bytes, bytes]) -> Response | None:
    """With no key, only the Host and the Origin tell this machine's user from a site they visit."""
    host = headers.get(b"host", b"")
    match = _HOST.fullmatch(host.decode("latin-1"))
    if not (match and is_loopback(match[1] or match[2])):
        return problem(
            403,
            "Without a key the Host must be localhost or a loopback address. "
            "Set CANTHUS_API_KEY to serve under another name.",
        )
    origin = headers.get(b"origin")
    only_reads = scope.get("method") in ("GET", "HEAD")
    if origin is not None and not only_reads and origin.lower() != b"http://" + host.lower():
        return problem(403, "The request's Origin is another site, which may not use this server.")
    return None
