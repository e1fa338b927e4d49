"""Assembles the web application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from canthus import __version__
from canthus.server.problems import PROBLEM_RESPONSES, answer_errors_as_problems
from canthus.server.routes import datasets, detect, health, home, jobs, models
from canthus.server.services import Services
from canthus.settings import Settings
from canthus.store.models import ModelStore

# Routes are tried in order, so the busiest comes first.
ROUTERS = (detect.router, models.router, datasets.router, jobs.router, health.router, home.router)


def create_app(settings: Settings, store: ModelStore | None = None) -> FastAPI:
    """Raises if the data folder cannot take, or disagrees with, the bundled models."""
    services = Services(settings, store or ModelStore(settings.data_dir))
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
    return app
