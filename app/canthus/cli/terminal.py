"""Results go to stdout; progress and messages go to stderr."""

from collections.abc import Iterable

import orjson
import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from canthus.datasets.dataset import Problem
from canthus.kernels.compiler import on_first_compilation

stderr = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)


def progress_bar() -> Progress:
    """Live on a terminal; elsewhere it prints its final state once."""
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        console=stderr,
        redirect_stdout=False,
    )


def note_first_start() -> None:
    """Say why the first answer takes long, if it turns out that kernels must be compiled."""
    on_first_compilation(
        lambda: stderr.print("Compiling the kernels for this CPU. Only the first run does this.")
    )


def cause_of(error: Exception) -> str:
    """The error's message, without the number and the path that an OSError adds."""
    return f"{error.strerror}." if isinstance(error, OSError) and error.strerror else str(error)


def report_error(error: Exception, path: object = None) -> None:
    path = path or (error.filename if isinstance(error, OSError) else None)
    stderr.print(f"error: {f'{path}: ' if path else ''}{cause_of(error)}", style="red")


def report_problems(problems: Iterable[Problem]) -> None:
    for problem in problems:
        stderr.print(f"{problem.file}: {problem.cause}", style="yellow")


def print_json(value: object) -> None:
    typer.echo(orjson.dumps(value, option=orjson.OPT_INDENT_2 | orjson.OPT_NON_STR_KEYS))
