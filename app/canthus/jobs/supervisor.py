"""Keeps one worker running beside a server."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from canthus.jobs.processes import start_child
from canthus.settings import Settings

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.2
_LONGEST_PAUSE = 10.0
# A worker that ends sooner than this probably could not start.
_STARTED_SECONDS = 5


@contextmanager
def supervised_worker(settings: Settings) -> Iterator[None]:
    stopping = threading.Event()
    thread = threading.Thread(target=_supervise, args=(settings, stopping), name="canthus-worker")
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


def _supervise(settings: Settings, stopping: threading.Event) -> None:
    pause = 0.0
    while not stopping.wait(pause):
        began = time.monotonic()
        with start_child(settings, "canthus", "worker", "--supervised") as worker:
            while worker.poll() is None:
                if stopping.wait(_POLL_SECONDS):
                    worker.terminate()  # It hands its job back, and ends within seconds.
                    worker.wait()
                    return
        logger.warning("The worker ended with status %d. Starting another.", worker.returncode)
        started = time.monotonic() - began > _STARTED_SECONDS
        pause = 0 if started else min(2 * pause + _POLL_SECONDS, _LONGEST_PAUSE)
