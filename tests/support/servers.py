"""Real servers on loopback, in a thread or in a process of their own."""

import os
import re
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx
import pytest
from websockets.sync.client import ClientConnection, connect

from canthus.server.app import create_server
from canthus.settings import Settings
from canthus.store.models import ModelStore

CANTHUS = (sys.executable, "-m", "canthus")
# Long enough for a first start, which compiles the kernels, on a busy machine.
PATIENCE = 180


def wait_for(condition: Callable[[], object], seconds: float = PATIENCE) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"Still waiting after {seconds} s."
        time.sleep(0.01)


def problem_detail(response: httpx.Response, status: int) -> str:
    """Check that the response is an RFC 9457 problem of this status, and return its cause."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert problem["status"] == status
    assert problem["title"]
    return problem["detail"]


@contextmanager
def serving(settings: Settings, store: ModelStore) -> Iterator[httpx.Client]:
    """Yield a client as soon as the server listens, which may be before it is ready."""
    server = create_server(settings.model_copy(update={"port": 0}), store)
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    try:
        wait_for(lambda: server.started or not thread.is_alive())
        with _client(server.servers[0].sockets[0].getsockname()[1]) as client:
            yield client
    finally:
        server.should_exit = True
        thread.join()


@contextmanager
def serving_process(
    log: Path, *options: str, command: Sequence[str] = CANTHUS
) -> Iterator[httpx.Client]:
    """Run `canthus serve` in the folder of `log`, and yield a client once it is ready."""
    with server_and_process(log, *options, command=command) as (client, _):
        yield client


@contextmanager
def server_and_process(
    log: Path, *options: str, command: Sequence[str] = CANTHUS
) -> Iterator[tuple[httpx.Client, subprocess.Popen[bytes]]]:
    arguments = [*command, "serve", "--port", "0", *options]
    with (
        log.open("wb") as output,
        subprocess.Popen(arguments, stdout=output, stderr=output, cwd=log.parent) as process,
    ):
        try:
            wait_for(
                lambda: process.poll() is not None or re.search("Ready|ERROR", log.read_text())
            )
            assert "Ready" in log.read_text(), log.read_text()
            address = re.compile(r"http://[\d.]+:(\d+)")
            wait_for(lambda: process.poll() is not None or address.search(log.read_text()))
            with _client(int(address.findall(log.read_text())[0])) as client:
                yield client, process
        finally:
            process.terminate()


def _client(port: int) -> httpx.Client:
    # A proxy named in the environment must not get the requests.
    return httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=PATIENCE, trust_env=False)


def metrics_of(server: httpx.Client) -> dict[str, float]:
    """Each sample of /metrics, by its name and labels as they are written."""
    lines = server.get("/metrics").text.splitlines()
    pairs = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
    return {name: float(value) for name, value in pairs}


def socket_to(server: httpx.Client, query: str = "", **options: Any) -> ClientConnection:
    return connect(f"ws://127.0.0.1:{server.base_url.port}/v1/track{query}", proxy=None, **options)


def program(name: str) -> str:
    """Skip the test without it, unless REQUIRE_PROGRAMS is set, as in CI."""
    if (path := shutil.which(name)) is None:
        (pytest.fail if os.environ.get("REQUIRE_PROGRAMS") else pytest.skip)(f"No {name} on PATH.")
    return path
