"""The files that a job has until it ends: on its worker's machine, and its checkpoints on S3."""

import shutil
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from canthus.jobs.job import JobRequest
from canthus.settings import Settings
from canthus.store.bucket import Bucket, StorageError
from canthus.store.leases import Leases

# Given back when the job ends, so that on a full disk the database can still record why.
_RESERVE_BYTES = 1_000_000
_RUNNING = "jobs/running"


class Workspace:
    def __init__(self, settings: Settings, job_id: str) -> None:
        self.job_id = job_id
        self.folder = _root(settings) / job_id
        self.request = self.folder / "request.json"
        self.checkpoints = self.folder / "checkpoints"
        self._shared = Bucket(settings.store_url, _RUNNING) if settings.store_url else None
        self._in_store: set[str] = set()

    def prepare(self, request: JobRequest) -> None:
        self.checkpoints.mkdir(parents=True, exist_ok=True)
        (self.folder / "reserve").write_bytes(bytes(_RESERVE_BYTES))
        self.request.write_text(request.model_dump_json(), encoding="utf-8")

    def occupied(self) -> AbstractContextManager[None]:
        """Waits for a dead worker's attempt to end, so that two never run side by side."""
        return Leases(self.folder).hold("attempt")

    def fetch_checkpoints(self) -> None:
        """Take those that a worker on another machine left."""
        if self._shared is not None:
            self._in_store = set(self._shared.files(self.job_id))
            for name in self._in_store:
                (self.checkpoints / name).write_bytes(self._shared.read(f"{self.job_id}/{name}"))

    def share_checkpoints(self) -> None:
        """Copy the new ones to where any worker finds them, if the store answers."""
        if self._shared is not None:
            with suppress(StorageError):
                for file in self.checkpoints.glob("*.safetensors"):
                    if file.name not in self._in_store:
                        self._shared.create(f"{self.job_id}/{file.name}", file.read_bytes())
                        self._in_store.add(file.name)

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        if self._shared is not None:
            with suppress(StorageError):  # A later patrol finds what is left.
                self._shared.delete_folder(self.job_id)


def workspaces(settings: Settings, in_store: bool) -> list[Workspace]:
    names = {folder.name for folder in _root(settings).glob("*")}
    if in_store and settings.store_url:
        names.update(Bucket(settings.store_url, _RUNNING).folders())
    return [Workspace(settings, name) for name in names]


def _root(settings: Settings) -> Path:
    return settings.data_dir.absolute() / _RUNNING
