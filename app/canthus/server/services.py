"""What the routes share for as long as the server runs."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Annotated, cast

from fastapi import Depends, Request

from canthus.errors import CanthusError
from canthus.server.loaded import LoadedModels
from canthus.settings import Settings
from canthus.store.datasets import DatasetStore
from canthus.store.models import ModelStore
from canthus.store.names import BUNDLED_NAMES, parse_reference

if TYPE_CHECKING:
    from canthus.jobs.queue import JobQueue

logger = logging.getLogger(__name__)


class Services:
    def __init__(self, settings: Settings, store: ModelStore) -> None:
        self.settings = settings
        self.store = store
        self.models = LoadedModels(store, settings)
        self.datasets = DatasetStore(settings.data_dir, settings.dataset_limits)
        # Apart from the pool of the other routes, so that probes never wait behind detections.
        self.detection_pool = ThreadPoolExecutor(settings.threads, "canthus-detect")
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

    def start(self) -> None:
        # A daemon, so that stopping the server does not wait for a compilation.
        threading.Thread(target=self._warm_up, name="canthus-warm-up", daemon=True).start()

    def stop(self) -> None:
        self.detection_pool.shutdown()
        if self._jobs is not None:
            self._jobs.close()

    def _warm_up(self) -> None:
        logger.info("Warming up. The very first start compiles the kernels, and takes longer.")
        references = {name: name for name in BUNDLED_NAMES}
        references[self._default_name] = self.settings.model
        try:
            for name, reference in references.items():
                if self.store.versions(name):
                    self.models.get(reference).warm_up()
                elif name == self._default_name:  # It may yet be trained or imported.
                    logger.warning("The default model, %s, does not exist.", name)
        except Exception as error:
            self.not_ready = f"Warming up failed: {error}"
            logger.error(self.not_ready, exc_info=not isinstance(error, CanthusError))
        else:
            self.not_ready = None
            logger.info("Ready.")


async def _services_of(request: Request) -> Services:
    return cast(Services, request.app.state.services)


Shared = Annotated[Services, Depends(_services_of)]
"""A route's parameter of this type receives the server's Services."""
