"""`canthus serve`."""

import logging
from typing import Annotated

from typer import Option

from canthus.cli.options import DataDir, ModelReference, Threads, Yunet
from canthus.cli.terminal import stderr


def serve(
    host: Annotated[
        str | None, Option(help="The address to listen on.", show_default="127.0.0.1")
    ] = None,
    port: Annotated[int | None, Option(help="0 takes a free one.", show_default="8000")] = None,
    data_dir: DataDir = None,
    model: ModelReference = None,
    threads: Threads = None,
    yunet: Yunet = None,
) -> None:
    """Run the HTTP service."""
    import uvicorn

    from canthus.server.app import create_app
    from canthus.settings import read_settings

    settings = read_settings(
        host=host, port=port, data_dir=data_dir, model=model, threads=threads, yunet=yunet
    )
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("canthus").setLevel(settings.log_level.upper())
    stderr.print(f"Data folder: {settings.data_dir.absolute()}")
    uvicorn.run(
        create_app(settings),
        host=settings.host,
        port=settings.port,
        log_config=None,
        log_level=settings.log_level,
        access_log=settings.access_log,
    )
