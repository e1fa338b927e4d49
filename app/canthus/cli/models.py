"""`canthus models`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer
from rich.console import Console
from rich.table import Table
from typer import Argument, Option

from canthus.cli.options import DataDir
from canthus.cli.terminal import print_json, stderr
from canthus.datasets.writers.cvat import cvat_labels
from canthus.datasets.writers.label_studio import label_studio_config
from canthus.errors import InvalidInputError
from canthus.store.models import ModelStore
from canthus.store.names import check_user_name, parse_reference

app = typer.Typer(help="List, promote, export, import and delete models.", no_args_is_help=True)

Reference = Annotated[str, Argument(help="A model's name, or name@3 for one version.")]


@app.command("list")
def list_models(
    as_json: Annotated[bool, Option("--json", help="Print JSON, with the cards.")] = False,
    data_dir: DataDir = None,
) -> None:
    """List the models and their versions."""
    store = _open_store(data_dir)
    summaries = [store.summary(name) for name in store.names()]
    if as_json:
        print_json([asdict(summary) for summary in summaries])
        return
    table = Table("model", "current", "versions", "points", "source", box=None, pad_edge=False)
    for summary in summaries:
        points = {card["version"]: str(len(card["landmarks"])) for card in summary.versions}
        versions = [*map(str, points), *(f"{number} (damaged)" for number in summary.damaged)]
        table.add_row(
            summary.name,
            str(summary.current),
            ", ".join(versions),
            points.get(summary.current),
            "bundled" if summary.bundled else "yours",
        )
    Console().print(table)


@app.command()
def show(model: Reference, data_dir: DataDir = None) -> None:
    """Print a version's card as JSON."""
    print_json(_open_store(data_dir).card(model))


@app.command()
def labels(
    model: Reference,
    tool: Annotated[Literal["cvat", "label-studio"], Option("--format", help="The tool.")],
    data_dir: DataDir = None,
) -> None:
    """Print the label setup that a labelling tool needs before it takes a model's pre-labels."""
    describe = cvat_labels if tool == "cvat" else label_studio_config
    typer.echo(describe(_open_store(data_dir).load(model)))


@app.command()
def promote(
    model: Annotated[str, Argument(help="The version to make current, as name@3.")],
    data_dir: DataDir = None,
) -> None:
    """Make a version current. Naming an older one rolls back."""
    name, version = parse_reference(model)
    if version is None:
        raise InvalidInputError(f"Name the version to promote, as in {name}@2.")
    _open_store(data_dir).promote(name, version)
    stderr.print(f"{name}@{version} is now current.")


@app.command("export")
def export_version(
    model: Reference,
    file: Annotated[
        Path | None, Argument(help="Where to write.", show_default="NAME-VERSION.safetensors")
    ] = None,
    data_dir: DataDir = None,
) -> None:
    """Write a version to one file, its finder and card included."""
    store = _open_store(data_dir)
    name, version = store.resolve(model)
    file = file or Path(f"{name}-{version}.safetensors")
    file.write_bytes(store.export_file(f"{name}@{version}"))
    stderr.print(f"Exported {name}@{version} to {file}.")


@app.command("import")
def import_version(
    file: Annotated[Path, Argument(help="An exported model.")],
    name: Annotated[str | None, Option(help="In place of the name on its card.")] = None,
    data_dir: DataDir = None,
) -> None:
    """Add an exported file as a model's next version."""
    card = _open_store(data_dir).import_file(file.read_bytes(), name)
    typer.echo(f"{card['name']}@{card['version']}")


@app.command()
def delete(
    model: Annotated[str, Argument(help="name@3 for one version, or a name for all of them.")],
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask before deleting all.")] = False,
    data_dir: DataDir = None,
) -> None:
    """Delete a version or a whole model. Their numbers are never used again."""
    store = _open_store(data_dir)
    name, version = parse_reference(model)
    if version is None and not yes:
        check_user_name(name)
        store.resolve(name)
        typer.confirm(f"Delete every version of {name}?", abort=True, err=True)
    store.delete(model)
    stderr.print(f"Deleted {model}.")


def _open_store(data_dir: Path | None) -> ModelStore:
    from canthus.settings import read_settings

    return ModelStore(read_settings(data_dir=data_dir).home)
