"""Tells a listener how far training is, and spreads loops over the cores."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, pairwise
from multiprocessing.connection import wait
from typing import NamedTuple, Self, TypeVar

from canthus.training.forks import WORKERS, Send, forked, receive, usable_forks

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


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
        """Apply `function` in threads, in order, holding only a few chunks' results at a time."""

        def apply(start: int) -> list[_Result]:
            return [function(item) for item in items[start : start + chunk]]

        starts = range(0, len(items), chunk)
        with ThreadPoolExecutor(WORKERS) as pool:
            ahead = [pool.submit(apply, start) for start in starts[: WORKERS + 1]]
            for index in self.each(range(len(starts))):
                results = ahead.pop(0).result()
                ahead += [pool.submit(apply, s) for s in starts[index + WORKERS + 1 :][:1]]
                yield from results

    def compute(
        self, function: Callable[[_Item], _Result], items: Sequence[_Item], chunk: int = 16
    ) -> Iterator[_Result]:
        """Like `map`, in processes. So `function` must change nothing and read no shared file."""
        starts = range(1, len(items), chunk)
        count = min(usable_forks(), len(starts))
        if count < 2:
            yield from map(function, self.each(items))
            return

        def work(first: int, send: Send) -> None:
            for start in starts[first::count]:
                send([function(item) for item in items[start : start + chunk]])

        yield function(items[0])  # loads the kernels once for all
        with forked(work, count) as pipes:
            for index in self.each(range(len(starts))):
                yield from receive(pipes[index % count])

    def side_by_side(
        self,
        function: Callable[[_Item, Callable[[float], None]], _Result],
        items: Sequence[_Item],
        *,
        one_at_a_time: bool = False,
    ) -> list[_Result]:
        """Run long tasks in processes. Each gets a function to call with the share it has done."""
        count = 1 if one_at_a_time else min(usable_forks(), len(items))
        if count < 2:
            spans = self.split(*[1] * len(items))
            return [function(item, span.tick) for item, span in zip(items, spans, strict=True)]

        def work(first: int, send: Send) -> None:
            for index in range(first, len(items), count):
                result = function(items[index], partial(_tell, send, index))
                send((index, 1.0, [result]))
            send(None)

        shares, results = [0.0] * len(items), {}
        with forked(work, count) as pipes:
            busy = list(pipes)
            while busy:
                pipe = busy[busy.index(wait(busy)[0])]  # type: ignore[arg-type]
                if (message := receive(pipe)) is None:
                    busy.remove(pipe)
                    continue
                index, share, results[index] = message
                shares[index] = max(share, shares[index])
                self.tick(sum(shares) / len(shares))
        return [results[index][0] for index in range(len(items))]


def _tell(send: Send, index: int, share: float) -> None:
    send((index, share, []))
