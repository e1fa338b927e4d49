"""Small training jobs over HTTP, and the processes that run them."""

import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx

from support.servers import CANTHUS, PATIENCE

Json = dict[str, Any]


def stages(*samples: int) -> Json:
    """Recipe overrides with one refinement for each count, and no finder to train."""
    refinements = [{"kind": "refinement", "resolution": 32, "samples": count} for count in samples]
    return {"finder": None, "mirror": None, "kept_back": 0.3, "stages": refinements}


QUICK = stages(200)
ENDLESS = stages(200, 5_000_000)


def upload(server: httpx.Client, path: Path) -> str:
    response = server.post("/v1/datasets", content=path.read_bytes())
    assert response.status_code == 201, response.text
    return response.json()["id"]


def submit(server: httpx.Client, dataset: str, recipe: Json = QUICK, **fields: Any) -> str:
    body = {"dataset": dataset, "model": "beetles", "bundled_weights": False, "recipe": recipe}
    response = server.post("/v1/jobs", json=body | fields)
    assert response.status_code == 202, response.text
    return response.json()["id"]


def job_when(server: httpx.Client, job_id: str, condition: Callable[[Json], object]) -> Json:
    deadline = time.monotonic() + PATIENCE
    while not condition(job := server.get(f"/v1/jobs/{job_id}").json()):
        assert not job["finished"], job
        assert time.monotonic() < deadline, job
        time.sleep(0.05)
    return job


def ended(server: httpx.Client, job_id: str) -> Json:
    return job_when(server, job_id, lambda job: job["finished"])


def in_stage(server: httpx.Client, job_id: str, stage: str) -> Json:
    return job_when(server, job_id, lambda job: (job["stage"] or "").startswith(stage))


@contextmanager
def working(*options: Any, **popen: Any) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen([*CANTHUS, "worker", *options], **popen) as worker:
        try:
            yield worker
        finally:
            worker.terminate()


def _status(pid: int | str) -> list[str]:
    """A Linux process's state, its parent and so on; nothing once it is gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return []


def children(pid: int) -> list[int]:
    pids = (path.name for path in Path("/proc").glob("[0-9]*"))
    return [int(other) for other in pids if _status(other)[1:2] == [str(pid)]]


def is_alive(pid: int) -> bool:
    """An ended process that nobody has waited for yet does not count."""
    return _status(pid)[:1] not in ([], ["Z"])
