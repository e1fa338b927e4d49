"""`canthus worker`."""

import os
import signal
from typing import Annotated

from typer import Option

from canthus.cli.options import DataDir


def worker(
    data_dir: DataDir = None,
    supervised: Annotated[bool, Option("--supervised", hidden=True)] = False,
) -> None:
    """Run the queued training jobs, one at a time."""
    from canthus.jobs.processes import follow_parent
    from canthus.settings import configure_logging, read_settings

    # There is nothing to save: the next worker goes on from the job's checkpoints.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: os._exit(0))
    if supervised:
        follow_parent()
    settings = read_settings(data_dir=data_dir)
    configure_logging(settings)

    from canthus.jobs.worker import work

    work(settings)
