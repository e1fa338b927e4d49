"""Assembles the web application."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import uvicorn
from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from canthus import __version__
from canthus.server.connection import LimitedConnection
from canthus.server.gate import PUBLIC, Gate
from canthus.server.observer import Observer
from canthus.server.problems import PROBLEM_RESPONSES, answer_errors_as_problems
from canthus.server.routes import datasets, detect, health, jobs, models, page, pictures, track
from canthus.server.services import Services
from canthus.settings import Settings
from canthus.store.bucket import check_home
from canthus.store.models import ModelStore

# Routes are tried in order, so the busiest comes first.
ROUTERS = [
    routes.router for routes in (detect, pictures, track, models, datasets, jobs, health, page)
]


MAX_FRAME_BYTES = 16_000_000


def create_app(settings: Settings, store: ModelStore | None = None) -> FastAPI:
    """Raises if the data folder cannot take, or disagrees with, the bundled models."""
    check_home(settings.home)
    services = Services(settings, store or ModelStore(settings.home))
    services.store.copy_bundled()
    services.datasets.sweep()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        services.start()
        yield
        services.stop()

    app: FastAPI = FastAPIOffline(
        title="Canthus",
        summary="Post a photo, get each face's landmarks.",
        version=__version__,
        lifespan=lifespan,
        redoc_url=None,
        responses=PROBLEM_RESPONSES,
        generate_unique_id_function=lambda route: route.name,
        # Swagger UI would otherwise show a badge that it fetches from the internet.
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.state.services = services
    answer_errors_as_problems(app)
    for router in ROUTERS:
        app.include_router(router)
    _describe_keys(app)
    # Outermost, so that even the answer to a bug has its request's id.
    gate = Gate(app.build_middleware_stack(), settings)
    app.middleware_stack = Observer(gate, services.metrics, settings.access_log)
    return app


def create_server(settings: Settings, store: ModelStore | None = None) -> uvicorn.Server:
    app = create_app(settings, store)
    services: Services = app.state.services
    config = uvicorn.Config(
        app,
        host=settings.host,
        port=settings.port,
        http=partial(LimitedConnection, services.capacity, settings.max_silence_seconds),  # type: ignore[arg-type]
        log_config=None,
        # Below this level it logs each WebSocket's headers and bytes, which hold keys and photos.
        log_level="info" if settings.log_level == "debug" else settings.log_level,
        access_log=False,
        server_header=False,
        # Longer than a proxy keeps an idle connection, so that it never reuses a closing one.
        timeout_keep_alive=75,
        timeout_graceful_shutdown=settings.shutdown_seconds,
        ws_max_size=min(settings.max_image_bytes, MAX_FRAME_BYTES),
        ws_per_message_deflate=False,
    )
    # It would log the address of each WebSocket, query and all.
    logging.getLogger("uvicorn.error").addFilter(_is_not_about_a_socket)
    server = uvicorn.Server(config)
    services.is_stopping = lambda: server.should_exit
    return server


def _is_not_about_a_socket(record: logging.LogRecord) -> bool:
    message = str(record.msg)
    return not ('"WebSocket %s"' in message or message.startswith("connection "))


def _describe_keys(app: FastAPI) -> None:
    """The gate stands before the routes, so FastAPI does not know of it."""
    plain = app.openapi

    def schema() -> dict[str, Any]:
        document = plain()
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        for path, calls in document["paths"].items():
            for call in () if PUBLIC.fullmatch(path) else calls.values():
                call["security"] = [{"key": []}, {}]
        return document

    app.openapi = schema  # type: ignore[method-assign]
