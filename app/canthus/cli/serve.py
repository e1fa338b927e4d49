"""`canthus serve`."""

from contextlib import nullcontext, suppress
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
    no_worker: Annotated[
        bool | None, Option("--no-worker", help="Leave the jobs to `canthus worker`.")
    ] = None,
) -> None:
    """Run the HTTP service, and a worker for its training jobs."""
    import uvicorn

    from canthus.jobs.supervisor import supervised_worker
    from canthus.server.app import create_app
    from canthus.settings import configure_logging, read_settings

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
    stderr.print(f"Data folder: {settings.data_dir.absolute()}")
    app = create_app(settings)
    server = uvicorn.Server(
        uvicorn.Config(
            app,
            host=settings.host,
            port=settings.port,
            log_config=None,
            log_level=settings.log_level,
            access_log=settings.access_log,
        )
    )
    app.state.services.is_stopping = lambda: server.should_exit
    with (
        nullcontext() if settings.no_worker else supervised_worker(settings),
        suppress(KeyboardInterrupt),
    ):
        server.run()
