"""Tells live workers from dead ones: by file locks beside SQLite, by heartbeats in Postgres."""

import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, Protocol

from sqlalchemy import create_engine, text

from canthus.jobs.database import database_errors, database_url
from canthus.settings import Settings
from canthus.store.bucket import StorageError
from canthus.store.leases import Leases

_CREATE = """
    SELECT pg_advisory_xact_lock(hashtext('canthus_workers'));
    CREATE TABLE IF NOT EXISTS canthus_workers (id text PRIMARY KEY, seen timestamptz NOT NULL);
    DELETE FROM canthus_workers WHERE seen < now() - interval '1 day'
"""
_BEAT = (
    "INSERT INTO canthus_workers VALUES (:id, now()) ON CONFLICT (id) DO UPDATE SET seen = now()"
)
_ALIVE = """
    SELECT id FROM canthus_workers
    WHERE greatest(seen, pg_postmaster_start_time()) > now() - make_interval(secs => :timeout)
"""
_LEAVE = "DELETE FROM canthus_workers WHERE id = :id"


class Presence(Protocol):
    def announced(self) -> AbstractContextManager[None]:
        """This worker counts as alive within the block."""

    def beat(self) -> None:
        """Call often."""

    def dead(self, workers: Iterable[str]) -> list[str]: ...


class _Locks:
    def __init__(self, settings: Settings, worker_id: str) -> None:
        self._leases, self._id = Leases(settings.data_dir / "jobs" / "workers"), worker_id

    def announced(self) -> AbstractContextManager[None]:
        self._leases.sweep()
        return self._leases.hold(self._id)

    def beat(self) -> None:
        """The lock is held for as long as the process lives."""

    def dead(self, workers: Iterable[str]) -> list[str]:
        return [worker for worker in workers if not self._leases.is_held(worker)]


class _Heartbeats:
    """Only the database's clock counts, so the machines' clocks need not agree."""

    def __init__(self, settings: Settings, worker_id: str) -> None:
        self._engine = create_engine(database_url(settings), pool_pre_ping=True)
        self._values = {"id": worker_id, "timeout": settings.worker_timeout_seconds}
        self._timeout = settings.worker_timeout_seconds
        self._last_beat = self._judges_from = time.monotonic()

    @contextmanager
    def announced(self) -> Iterator[None]:
        self._run(_CREATE)
        self.beat()
        try:
            yield
        finally:
            with suppress(StorageError):
                self._run(_LEAVE)

    def beat(self) -> None:
        self._run(_BEAT)
        now = time.monotonic()
        if now - self._last_beat > self._timeout / 2:
            # What kept this worker silent may have kept the others silent too.
            self._judges_from = now + self._timeout
        self._last_beat = now

    def dead(self, workers: Iterable[str]) -> list[str]:
        if time.monotonic() < self._judges_from:
            return []
        return list(set(workers) - set(self._run(_ALIVE)))

    def _run(self, statement: str) -> list[Any]:
        with database_errors(), self._engine.begin() as connection:
            result = connection.execute(text(statement), self._values)
            return list(result.scalars()) if result.returns_rows else []


def presence_of(settings: Settings, worker_id: str) -> Presence:
    return (_Locks if settings.database_url is None else _Heartbeats)(settings, worker_id)
