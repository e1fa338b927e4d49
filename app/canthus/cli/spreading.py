"""Works through images on all cores, and hands back the results in order."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from canthus.cli.folders import Source
from canthus.errors import CanthusError

_Result = TypeVar("_Result")
# A fork gets so many images at a time, so that passing messages costs little.
_CHUNK = 16
# With files under this on average, threads would often wait for the GIL.
_SMALL_BYTES = 1_000_000
# A closure cannot be pickled, so a fork inherits it.
_work_of_fork: Callable[[Source], Any]


@contextmanager
def in_order(
    work: Callable[[Source], _Result],
    sources: Sequence[Source],
    workers: int,
    before_forking: Callable[[], None] | None,
) -> Iterator[Iterator[_Result]]:
    """Enter this before starting any thread, whose locks a fork would copy.

    Without `before_forking`, it keeps to threads.
    """
    pool: Executor
    through: Callable[[Sequence[Source]], list[_Result]]
    if before_forking and _gains_from_forks(sources, workers):
        before_forking()
        context = multiprocessing.get_context("fork")
        pool = ProcessPoolExecutor(workers, context, _start_fork, (work,))
        pool.submit(int)  # The first task makes the forks.
        size, through = _CHUNK, _work_in_fork
    else:
        pool = ThreadPoolExecutor(workers)
        size, through = 1, lambda chunk: list(map(work, chunk))

    def results() -> Iterator[_Result]:
        """Runs only a little ahead of its reader, so that memory stays flat."""
        ahead: deque[Future[list[_Result]]] = deque()
        for start in range(0, len(sources), size):
            ahead.append(pool.submit(through, sources[start : start + size]))
            if len(ahead) > 4 * workers:
                yield from ahead.popleft().result()
        while ahead:
            yield from ahead.popleft().result()

    try:
        yield results()
    except BrokenProcessPool:
        raise CanthusError(
            "A process was killed, most likely for want of memory. Try fewer --threads."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _gains_from_forks(sources: Sequence[Source], workers: int) -> bool:
    """Only Linux's libraries are safe to fork."""
    if sys.platform != "linux" or workers == 1 or len(sources) < 4 * _CHUNK * workers:
        return False
    total = 0
    for source in sources:
        with suppress(OSError):  # It is reported when its turn comes.
            total += source.file.stat().st_size
    return total < _SMALL_BYTES * len(sources)


def _start_fork(work: Callable[[Source], Any]) -> None:
    global _work_of_fork
    _work_of_fork = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers Ctrl-C.
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if (parent := multiprocessing.parent_process()) is not None:
        parent.join()
        os._exit(1)


def _work_in_fork(chunk: Sequence[Source]) -> list[Any]:
    return list(map(_work_of_fork, chunk))
