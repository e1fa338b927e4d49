"""Loops that are spread over processes give what a plain loop gives, and leave nothing running."""

import os
import signal
import sys

import pytest

from canthus.errors import InvalidInputError
from canthus.training import forks
from canthus.training.progress import Progress
from support.jobs import children

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere nothing forks.")


@pytest.fixture(autouse=True)
def three_cores(monkeypatch):
    monkeypatch.setattr(forks, "WORKERS", 3)
    before = children(os.getpid())
    yield
    assert children(os.getpid()) == before


@pytest.mark.parametrize("count", [0, 1, 17, 200])
def test_results_come_in_order(count):
    results = list(Progress().compute(lambda item: (item**2, os.getpid()), range(count)))
    assert [square for square, _ in results] == [item**2 for item in range(count)]
    assert len({pid for _, pid in results}) == (4 if count == 200 else min(count, 1))


def test_long_tasks_report_their_shares():
    def task(item, tick):
        tick(0.5)
        return -item

    updates = []
    assert Progress(updates.append).side_by_side(task, range(4)) == [0, -1, -2, -3]
    assert [update.done for update in updates] == [step / 8 for step in range(1, 9)]


def test_an_error_or_a_death_in_a_process_is_raised():
    def refusing(item):
        if item == 40:
            raise InvalidInputError("Not this one.")

    with pytest.raises(InvalidInputError, match="Not this one"):
        list(Progress().compute(refusing, range(100)))

    class LocalError(Exception):
        pass

    def unpicklable(item):
        if item == 40:
            raise LocalError("Nor this.")

    with pytest.raises(RuntimeError, match="Nor this"):
        list(Progress().compute(unpicklable, range(100)))
    with pytest.raises(forks.ForkKilledError):
        list(Progress().compute(lambda i: i == 40 and signal.raise_signal(9), range(100)))


def test_a_listener_that_raises_stops_the_processes():
    def endless(_, tick):
        while True:
            tick(0)

    def stop(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Progress(stop).side_by_side(endless, range(2))
