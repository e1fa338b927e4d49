"""`canthus datasets`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.table import Table
from typer import Argument, Option

from canthus.cli.options import DataDir
from canthus.cli.terminal import print_json, report_problems, stderr
from canthus.store.models import ModelStore

if TYPE_CHECKING:
    from canthus.store.datasets import DatasetStore

app = typer.Typer(help="Add, list, inspect and delete stored datasets.", no_args_is_help=True)

DatasetId = Annotated[str, Argument(help="A stored dataset's id.")]


@app.command()
def add(
    path: Annotated[Path, Argument(help="A zip or a folder of annotated images.")],
    name: Annotated[str | None, Option(help="In place of the zip's or the folder's.")] = None,
    data_dir: DataDir = None,
) -> None:
    """Check a dataset, keep a copy, and print its id."""
    record = _open_store(data_dir).add(path, name)
    report_problems(record.problems)
    stderr.print(
        f"Added {record.images} images with {record.objects} objects "
        f"of {len(record.landmarks)} points."
    )
    typer.echo(record.id)


@app.command("list")
def list_datasets(
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    data_dir: DataDir = None,
) -> None:
    """List the stored datasets, newest first."""
    records = _open_store(data_dir).records()
    if as_json:
        print_json(
            [record.model_dump(mode="json", exclude={"problems", "samples"}) for record in records]
        )
        return
    table = Table("id", "name", "images", "objects", "points", "problems", box=None, pad_edge=False)
    table.columns[0].no_wrap = True
    for record in records:
        counts = (record.images, record.objects, len(record.landmarks), len(record.problems))
        table.add_row(record.id, record.name, *map(str, counts))
    Console(markup=False, emoji=False).print(table)


@app.command()
def show(dataset: DatasetId, data_dir: DataDir = None) -> None:
    """Print a dataset's description and problems as JSON."""
    print_json(_open_store(data_dir).record(dataset).model_dump(mode="json"))


@app.command()
def delete(dataset: DatasetId, data_dir: DataDir = None) -> None:
    """Delete a dataset and its drawings, unless a queued or running job needs it."""
    from canthus.jobs.queue import JobQueue
    from canthus.settings import read_settings

    settings = read_settings(data_dir=data_dir)
    JobQueue(settings, ModelStore(settings.home), _open_store(data_dir)).delete_dataset(dataset)
    stderr.print(f"Deleted {dataset}.")


def _open_store(data_dir: Path | None) -> "DatasetStore":
    from canthus.jobs.stores import dataset_store
    from canthus.settings import read_settings

    settings = read_settings(data_dir=data_dir)
    return dataset_store(settings)
