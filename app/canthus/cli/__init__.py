"""The `canthus` command. Each command imports its heavy libraries only when it runs."""

import atexit
import gc
from typing import Annotated

import typer

from canthus import __version__
from canthus.cli import datasets, detect, evaluate, key, models, serve, track, train, worker
from canthus.cli.terminal import report_error
from canthus.errors import CanthusError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(serve.serve)
app.command()(worker.worker)
app.command()(key.key)
app.command()(detect.detect)
app.command()(track.track)
app.command()(train.train)
app.command()(evaluate.evaluate)
app.add_typer(datasets.app, name="datasets")
app.add_typer(models.app, name="models")


@app.callback(invoke_without_command=True)
def _root(
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Facial landmarks on the CPU. Every setting is also an environment variable, CANTHUS_*."""
    if version:
        typer.echo(f"canthus {__version__}")
        raise typer.Exit


def main() -> None:
    # Searching numba's modules for garbage, as they load and at exit, is a quarter of a short run.
    gc.freeze()
    atexit.register(gc.freeze)
    try:
        app(prog_name="canthus")
    except (CanthusError, OSError) as error:
        report_error(error)
        raise SystemExit(1) from None
