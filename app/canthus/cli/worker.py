"""`canthus worker`."""

import os
import signal
import threading
from typing import Annotated

from typer import Option

from canthus.cli.options import DataDir

# To hand a job back. After that, the next worker takes it over as from a dead one.
_GRACE_SECONDS = 5


def worker(
    data_dir: DataDir = None,
    supervised: Annotated[bool, Option("--supervised", hidden=True)] = False,
) -> None:
    """Run the queued training jobs, one at a time."""
    from canthus.jobs.processes import follow_parent
    from canthus.logs import configure_logging
    from canthus.settings import read_settings

    stopping = threading.Event()

    def stop(*_: object) -> None:
        threading.Timer(_GRACE_SECONDS, os._exit, (0,)).start()
        threading.Thread(target=stopping.set).start()  # The signal may have come inside its wait.

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    if supervised:
        follow_parent()
    settings = read_settings(data_dir=data_dir)
    configure_logging(settings)

    from canthus.jobs.worker import work

    work(settings, stopping)
    # The job's thread is still running, and its process ends with this one.
    os._exit(0)
