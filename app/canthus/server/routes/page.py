"""The web page, and its scripts and styles."""

from functools import cache
from importlib.resources import files

from fastapi import APIRouter, HTTPException, Response

router = APIRouter(include_in_schema=False)

_TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css", "svg": "image/svg+xml"}
_HEADERS = {
    "Cache-Control": "no-cache",
    # It loads nothing from elsewhere, runs no inline script, and no other site may frame it.
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
}


@cache
def _files() -> dict[str, bytes]:
    return {file.name: file.read_bytes() for file in (files("canthus.server") / "page").iterdir()}


@router.get("/")
async def home() -> Response:
    return await page_file("index.html")


@router.get("/page/{name}")
async def page_file(name: str) -> Response:
    if name not in _files():
        raise HTTPException(404)
    return Response(_files()[name], headers=_HEADERS, media_type=_TYPES[name.rpartition(".")[2]])
