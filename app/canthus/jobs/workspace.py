"""The files that a job has on its worker's machine, until it ends."""

import shutil
from contextlib import AbstractContextManager
from pathlib import Path

from canthus.jobs.job import JobRequest
from canthus.store.leases import Leases

# Given back when the job ends, so that on a full disk the database can still record why.
_RESERVE_BYTES = 1_000_000


class Workspace:
    def __init__(self, data_dir: Path, job_id: str) -> None:
        self.job_id = job_id
        self.folder = _root(data_dir) / job_id
        self.request = self.folder / "request.json"
        self.checkpoints = self.folder / "checkpoints"

    def prepare(self, request: JobRequest) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "reserve").write_bytes(bytes(_RESERVE_BYTES))
        self.request.write_text(request.model_dump_json(), encoding="utf-8")

    def occupied(self) -> AbstractContextManager[None]:
        """Waits for a dead worker's attempt to end, so that two never run side by side."""
        return Leases(self.folder).hold("attempt")

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def workspaces(data_dir: Path) -> list[Workspace]:
    return [Workspace(data_dir, folder.name) for folder in _root(data_dir).glob("*")]


def _root(data_dir: Path) -> Path:
    return data_dir.absolute() / "jobs" / "running"
