"""`canthus serve`."""

import logging
import signal
from contextlib import nullcontext, suppress
from typing import Annotated

from typer import Option

from canthus.cli.options import DataDir, ModelReference, Threads, Yunet


def serve(
    host: Annotated[
        str | None, Option(help="The address to listen on.", show_default="127.0.0.1")
    ] = None,
    port: Annotated[int | None, Option(help="0 takes a free one.", show_default="8000")] = None,
    data_dir: DataDir = None,
    model: ModelReference = None,
    threads: Threads = None,
    yunet: Yunet = None,
    no_worker: Annotated[
        bool | None, Option("--no-worker", help="Leave the jobs to `canthus worker`.")
    ] = None,
) -> None:
    """Run the HTTP service, and a worker for its training jobs."""
    from canthus.jobs.supervisor import supervised_worker
    from canthus.logs import configure_logging
    from canthus.server.app import create_server
    from canthus.settings import read_settings

    settings = read_settings(
        host=host,
        port=port,
        data_dir=data_dir,
        model=model,
        threads=threads,
        yunet=yunet,
        no_worker=no_worker,
    )
    configure_logging(settings)
    logging.getLogger(__name__).info("Data folder: %s", settings.data_dir.absolute())
    server = create_server(settings)
    # uvicorn raises the signal again once it has stopped, before the worker has handed back.
    signal.signal(signal.SIGTERM, lambda *_: setattr(server, "should_exit", True))
    with (
        nullcontext() if settings.no_worker else supervised_worker(settings),
        suppress(KeyboardInterrupt),
    ):
        server.run()
