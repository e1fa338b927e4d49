"""Shows the progress of training or evaluation on stderr."""

from collections.abc import Iterator
from contextlib import contextmanager

from canthus.cli.terminal import progress_bar, stderr
from canthus.training.progress import Progress, Update


@contextmanager
def shown_progress() -> Iterator[Progress]:
    """A bar, and a line for each validation error, so that a log shows those too."""
    with progress_bar() as bar:
        task, error = bar.add_task("reading", total=1), ""

        def show(update: Update) -> None:
            nonlocal error
            if update.validation_error is not None:
                error = f", validation error {update.validation_error:.2f}"
                stderr.print(f"{update.done:4.0%} {update.stage}{error}")
            bar.update(task, completed=update.done, description=update.stage + error)

        yield Progress(show)
        bar.update(task, completed=1, description=f"done{error}")
