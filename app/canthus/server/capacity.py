"""Bounds what detection may hold at once: threads, waiting requests and bodies in memory."""

import asyncio
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import TypeVar

from canthus.errors import BusyError, TooLargeError
from canthus.server.metrics import Metrics, Stopwatch
from canthus.settings import Settings

_Result = TypeVar("_Result")
_QUICK_SECONDS, _QUICK_PIXELS = 0.02, 1_000_000


class OverloadedError(BusyError):
    """The server has no room for this request now."""


class Capacity:
    """Only the event loop's thread may call this."""

    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        self._settings, self._metrics = settings, metrics
        # Apart from the pool of the other routes, so that probes never wait behind detections.
        self._pool = ThreadPoolExecutor(settings.threads, "canthus-detect")
        self._admitted = self._buffered = self._streams = 0
        self._quick_caller: object = None
        metrics.waiting.set_function(lambda: max(self._admitted - settings.threads, 0))
        metrics.running.set_function(lambda: min(self._admitted, settings.threads))
        metrics.streams.set_function(lambda: self._streams)

    def check(self) -> None:
        """Raise OverloadedError if a detection would find no place in the queue."""
        if self._admitted >= self._settings.threads + self._settings.max_waiting:
            limit = self._settings.max_waiting
            raise OverloadedError(f"The server is busy: {limit} detections are already waiting.")

    async def run(self, work: Callable[[Stopwatch], _Result]) -> _Result:
        """Wait for a thread, whether or not the queue has room: `check` first."""
        queued, loop = time.perf_counter(), asyncio.get_running_loop()
        self._admitted, self._quick_caller = self._admitted + 1, None
        try:
            return await loop.run_in_executor(self._pool, lambda: work(self._stopwatch(queued)))
        finally:
            self._admitted -= 1

    async def run_for(self, caller: object, work: Callable[[Stopwatch, int], _Result]) -> _Result:
        """`work` takes a limit on the image's pixels. `caller` is its connection and its kind.

        Waking a thread and being woken by it adds a tenth to a small photo's time. So a caller who
        has the server to themselves, and whose last request was quick, is served on the spot.
        """
        began, limit = time.perf_counter(), self._settings.max_pixels
        is_alone, self._quick_caller = caller == self._quick_caller and not self._admitted, None
        answers = []
        if is_alone:
            with suppress(TooLargeError):
                answers = [work(self._stopwatch(began), min(limit, _QUICK_PIXELS))]
        answer = answers[0] if answers else await self.run(lambda watch: work(watch, limit))
        if not self._admitted and time.perf_counter() - began < _QUICK_SECONDS:
            self._quick_caller = caller
        return answer

    def _stopwatch(self, queued: float) -> Stopwatch:
        stopwatch = Stopwatch(self._metrics, queued)
        stopwatch("queue")
        return stopwatch

    @contextmanager
    def buffer(self) -> Iterator[Callable[[int], None]]:
        """Yield a function that counts bytes as held in memory, until the block ends."""
        held = 0

        def hold(size: int) -> None:
            nonlocal held
            # A request that is alone may always go on, up to its own limit.
            if self._buffered > held and self._buffered + size > self._settings.max_buffered_bytes:
                raise OverloadedError("The server is busy: its memory for bodies is taken.")
            held, self._buffered = held + size, self._buffered + size

        try:
            yield hold
        finally:
            self._buffered -= held

    @contextmanager
    def unread(self, size: int) -> Iterator[None]:
        """Count an answer that its caller is slow to take."""
        self._buffered += size
        try:
            yield
        finally:
            self._buffered -= size

    @contextmanager
    def stream(self) -> Iterator[None]:
        if self._streams >= self._settings.max_streams:
            raise OverloadedError(f"The server is busy: {self._streams} streams are open.")
        self._streams += 1
        try:
            yield
        finally:
            self._streams -= 1

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
