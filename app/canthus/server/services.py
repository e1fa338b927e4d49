"""What the routes share for as long as the server runs."""

import asyncio
import logging
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, cast

from fastapi import Depends
from fastapi.concurrency import run_in_threadpool
from starlette.requests import HTTPConnection

from canthus.errors import CanthusError, NotFoundError
from canthus.jobs.stores import dataset_store
from canthus.pipeline.model import Model
from canthus.server.capacity import Capacity, OverloadedError
from canthus.server.gate import ONLY_DETECTS
from canthus.server.loaded import LoadedModels
from canthus.server.metrics import Metrics
from canthus.server.warming import warm_up
from canthus.settings import Settings
from canthus.store.bucket import UnreachableError
from canthus.store.models import ModelStore
from canthus.store.names import BUNDLED_NAMES, parse_reference

if TYPE_CHECKING:
    from canthus.jobs.queue import JobQueue

logger = logging.getLogger(__name__)

_RETRY_SECONDS, _LOADING_SECONDS = 5, 20


class Services:
    def __init__(self, settings: Settings, store: ModelStore) -> None:
        self.settings = settings
        self.store = store
        self.models = LoadedModels(store, settings)
        self.datasets = dataset_store(settings)
        self.metrics = Metrics()
        self.metrics.models.set_function(self.models.__len__)
        self.capacity = Capacity(settings, self.metrics)
        self._loading, self._awaiting_models = asyncio.Lock(), 0
        self._stopped = threading.Event()
        self.not_ready: str | None = "The models are warming up."
        self._default_name, _ = parse_reference(settings.model)
        # Event streams ask, since a server that stops waits for every open answer.
        self.is_stopping: Callable[[], bool] = lambda: False
        self._jobs: JobQueue | None = None
        self._opening_jobs = threading.Lock()

    @property
    def jobs(self) -> "JobQueue":
        """Loaded on first use, so that a server that only detects starts sooner and is smaller."""
        from canthus.jobs.queue import JobQueue

        with self._opening_jobs:
            self._jobs = self._jobs or JobQueue(self.settings, self.store, self.datasets)
            return self._jobs

    async def model(self, reference: str | None, caller: HTTPConnection) -> Model:
        """Loading takes one thread at most, and none of detection's, even if the store hangs."""
        reference = reference or self.settings.model
        if (model := self.models.at_hand(reference)) is not None:
            return model
        if self._awaiting_models >= self.settings.threads + self.settings.max_waiting:
            raise OverloadedError("The server is busy: too many requests wait for a model to load.")
        self._awaiting_models += 1
        try:
            async with asyncio.timeout(_LOADING_SECONDS), self._loading:
                return await run_in_threadpool(self.models.get, reference)
        except TimeoutError:
            raise UnreachableError("The store does not answer.") from None
        except NotFoundError:
            if ONLY_DETECTS in caller.scope:  # The store's message lists what it holds.
                raise NotFoundError(f"There is no model named {reference}.") from None
            raise
        finally:
            self._awaiting_models -= 1

    def start(self) -> None:
        # Daemons, so that stopping the server waits for no compilation and no store.
        threading.Thread(target=self._warm_up, name="canthus-warm-up", daemon=True).start()
        threading.Thread(target=self.models.follow, args=(self._stopped,), daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        self.capacity.close()
        if self._jobs is not None:
            self._jobs.close()

    def _warm_up(self) -> None:
        logger.info("Warming up.")
        while self.not_ready and not self._stopped.is_set():
            try:
                self._warm_up_models()
            except Exception as error:
                self.not_ready = f"Warming up failed: {error}"
                logger.error(self.not_ready, exc_info=not isinstance(error, CanthusError | OSError))
                self._stopped.wait(_RETRY_SECONDS)
            else:
                self.not_ready = None
                logger.info("Ready.")

    def _warm_up_models(self) -> None:
        references = {name: name for name in BUNDLED_NAMES if name != self._default_name}
        models = []
        for name, reference in (references | {self._default_name: self.settings.model}).items():
            if self.store.versions(name):
                models.append(self.models.get(reference))
            elif name == self._default_name:  # It may yet be trained or imported.
                logger.warning("The default model, %s, does not exist.", name)
        warm_up(models, self.settings)


async def _services_of(connection: HTTPConnection) -> Services:
    return cast(Services, connection.app.state.services)


Shared = Annotated[Services, Depends(_services_of)]
"""A route's parameter of this type receives the server's Services."""
