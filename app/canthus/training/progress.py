"""Tells a listener how far training is, and spreads loops over the cores."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import NamedTuple, Self, TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
# The loops hold the GIL between kernels, so more threads than this only queue for it.
THREADS = min(_CORES, 4)


class Update(NamedTuple):
    stage: str
    done: float
    """The share of the whole run."""
    validation_error: float | None = None
    """Given once a stage is learned, in % of the ruler."""


@dataclass(frozen=True)
class Progress:
    """A span of a run. The listener is called often, from the run's own thread, and may raise."""

    listener: Callable[[Update], None] = lambda _: None
    stage: str = ""
    start: float = 0
    end: float = 1

    def split(self, *weights: float) -> list[Self]:
        """Cut the span in proportion."""
        unit = (self.end - self.start) / (sum(weights) or 1)
        edges = pairwise(accumulate((weight * unit for weight in weights), initial=self.start))
        return [replace(self, start=start, end=end) for start, end in edges]

    def named(self, stage: str) -> Self:
        return replace(self, stage=stage)

    def tick(self, share: float, validation_error: float | None = None) -> None:
        done = self.start + (self.end - self.start) * share
        self.listener(Update(self.stage, min(done, 1.0), validation_error))

    def each(self, items: Sequence[_Item]) -> Iterator[_Item]:
        for index, item in enumerate(items):
            self.tick(index / len(items))
            yield item

    def map(
        self, function: Callable[[_Item], _Result], items: Sequence[_Item], chunk: int = 32
    ) -> Iterator[_Result]:
        """Apply `function` on all cores, in order, holding only a few chunks' results at a time."""

        def apply(start: int) -> list[_Result]:
            return [function(item) for item in items[start : start + chunk]]

        starts = range(0, len(items), chunk)
        with ThreadPoolExecutor(THREADS) as pool:
            ahead = [pool.submit(apply, start) for start in starts[: THREADS + 1]]
            for index in self.each(range(len(starts))):
                results = ahead.pop(0).result()
                ahead += [pool.submit(apply, s) for s in starts[index + THREADS + 1 :][:1]]
                yield from results

    def side_by_side(
        self,
        function: Callable[[_Item, Callable[[float], None]], _Result],
        items: Sequence[_Item],
        *,
        one_at_a_time: bool = False,
    ) -> list[_Result]:
        """Run long tasks on all cores. Each gets a function to call with the share it has done."""
        shares, abandoned = [0.0] * len(items), threading.Event()

        def task(index: int) -> _Result:
            def tick(share: float) -> None:
                if abandoned.is_set():
                    raise CancelledError
                shares[index] = max(share, shares[index])

            return function(items[index], tick)

        with ThreadPoolExecutor(1 if one_at_a_time else THREADS) as pool:
            tasks = [pool.submit(task, index) for index in range(len(items))]
            try:
                while wait(tasks, timeout=0.2).not_done:
                    self.tick(sum(shares) / len(shares))
            finally:
                abandoned.set()
        return [task.result() for task in tasks]
