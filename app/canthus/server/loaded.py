"""The models that a server holds in memory."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count

from canthus.errors import CanthusError, NotFoundError
from canthus.pipeline.model import Model
from canthus.settings import Settings
from canthus.store.bucket import StorageError, UnreachableError
from canthus.store.loading import load_from
from canthus.store.models import ModelStore
from canthus.store.names import parse_reference

logger = logging.getLogger(__name__)

_PATIENCE_SECONDS = 20


class LoadedModels:
    """Safe to share between threads.

    A version never changes, so it stays loaded until others crowd it out. What a name stands for
    does, so `follow` keeps asking the store. No request waits for that, even if the store is down.
    """

    def __init__(self, store: ModelStore, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._models: dict[tuple[str, int], Model] = {}
        self._current: dict[str, int] = {}
        self._last_use: dict[tuple[str, int], int] = {}
        self._clock = count()
        self._changing = threading.Lock()

    def __len__(self) -> int:
        return len(self._models)

    def at_hand(self, reference: str) -> Model | None:
        """Return the model if it is loaded. This never waits."""
        name, version = parse_reference(reference)
        key = name, self._current.get(name, 0) if version is None else version
        if (model := self._models.get(key)) is not None:
            self._last_use[key] = next(self._clock)
        return model

    def get(self, reference: str) -> Model:
        with self._asking():
            return self.at_hand(reference) or self._load(reference)

    def refresh(self) -> None:
        """Let the very next request see a change that this process made to the store."""
        with suppress(StorageError):
            self._catch_up()

    def follow(self, stopping: threading.Event) -> None:
        """Keep up with other processes' promotions and deletions."""
        pause = self._settings.refresh_seconds or (1.0 if self._settings.store_url else 0.2)
        failing = False
        while not stopping.wait(pause):
            try:
                self._catch_up()
            except Exception as error:
                if not failing:
                    logger.warning("Going on with the loaded models. %s", error)
                failing = True
            else:
                if failing:
                    logger.info("The store answers again.")
                failing = False

    def _catch_up(self) -> None:
        for name in {name for name, _ in list(self._models)}:
            with self._asking():
                versions = self._store.versions(name)
                try:
                    if name in self._current:
                        self._load(name)
                except CanthusError as error:  # The next request for it gets the cause.
                    self._current.pop(name)
                    if not isinstance(error, NotFoundError):
                        logger.warning("%s", error)
                for key in list(self._models):
                    if key[0] == name and key[1] not in versions:
                        self._drop(key)

    def _load(self, reference: str) -> Model:
        """A name moves to a new version only once that is in memory."""
        key = name, version = self._store.resolve(reference)
        if key not in self._models:
            self._models[key] = load_from(self._store, f"{name}@{version}", self._settings.yunet)
            self._last_use[key] = next(self._clock)
        if reference == name:
            self._current[name] = version
        model = self._models[key]
        while len(self._models) > self._settings.max_loaded_models:
            # The default model goes last, so that it outlasts an outage of the store.
            self.at_hand(self._settings.model)
            self._drop(min(self._models.keys() - {key}, key=lambda old: self._last_use[old]))
        return model

    def _drop(self, key: tuple[str, int]) -> None:
        del self._models[key], self._last_use[key]
        if self._current.get(key[0]) == key[1]:
            del self._current[key[0]]

    @contextmanager
    def _asking(self) -> Iterator[None]:
        if not self._changing.acquire(timeout=_PATIENCE_SECONDS):
            raise UnreachableError("The store does not answer.")
        try:
            yield
        finally:
            self._changing.release()
