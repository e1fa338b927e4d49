"""The models that a server holds in memory."""

import time
from functools import lru_cache

from canthus.pipeline.model import Model
from canthus.settings import Settings
from canthus.store.loading import load_from
from canthus.store.models import ModelStore


class LoadedModels:
    """Safe to share between threads.

    A version never changes, so it stays loaded until others crowd it out. What a name stands for
    does change, perhaps in another process, so that is asked again every `refresh_seconds`.
    """

    def __init__(self, store: ModelStore, settings: Settings) -> None:
        self._refresh_seconds = settings.refresh_seconds
        self._changes = 0
        self._resolve = lru_cache(256)(lambda reference, _moment: store.resolve(reference))
        self._load = lru_cache(settings.max_loaded_models)(
            lambda name, version: load_from(store, f"{name}@{version}", settings.yunet)
        )

    def get(self, reference: str) -> Model:
        moment = (time.monotonic() // self._refresh_seconds, self._changes)
        return self._load(*self._resolve(reference, moment))

    def refresh(self) -> None:
        """Let the very next request see a change that this process made to the store."""
        self._changes += 1
