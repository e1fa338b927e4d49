"""`canthus train`."""

import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, BadParameter, Option

from canthus.cli.options import DataDir, parse_pairs
from canthus.cli.terminal import stderr
from canthus.store.bundled import bundled_folder, replace_bundled
from canthus.store.models import ModelStore
from canthus.store.names import check_bundled_name, check_user_name

if TYPE_CHECKING:
    from canthus.settings import Settings
    from canthus.training.options import Options


def train(
    dataset: Annotated[
        str,
        Argument(help="A zip, a folder or a stored id. With --recipe, the folder of its datasets."),
    ],
    model: Annotated[str, Option(help="The name of the model that gets a new version.")],
    preset: Annotated[
        Literal["fast", "default", "best"], Option(help="Trades training time for accuracy.")
    ] = "default",
    bundled_weights: Annotated[
        bool, Option(help="Without them, the model is wholly from your data.")
    ] = True,
    start_from: Annotated[
        str | None, Option(help="A model with the same points to build upon.")
    ] = None,
    overrides: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=JSON", help="Replace a field of the derived recipe."),
    ] = None,
    recipe: Annotated[
        Path | None, Option(help="A TOML file that makes every choice, so that none is derived.")
    ] = None,
    checkpoints: Annotated[
        Path | None, Option(help="A folder for finished steps, from which a rerun goes on.")
    ] = None,
    bundle: Annotated[
        bool, Option("--bundle", help="For maintainers: replace the bundled model. Needs --recipe.")
    ] = False,
    data_dir: DataDir = None,
) -> None:
    """Train a model's next version, and print its name@version."""
    from canthus.settings import read_settings
    from canthus.training.options import Options

    settings = read_settings(data_dir=data_dir)
    options = Options(
        preset=preset,
        bundled_weights=bundled_weights,
        start_from=start_from,
        recipe={key: _json(key, text) for key, text in parse_pairs(overrides, "--set").items()},
    )
    if recipe is None:
        if bundle:
            raise BadParameter("It needs --recipe.", param_hint="--bundle")
        version = _from_data(settings, dataset, model, options, checkpoints)
    elif options.model_dump(exclude_defaults=True):
        raise BadParameter(
            "It makes every choice, so --preset, --set, --start-from and --no-bundled-weights "
            "cannot go with it.",
            param_hint="--recipe",
        )
    else:
        version = _from_recipe(settings, Path(dataset), model, recipe, checkpoints, bundle)
    typer.echo(f"{model}@{version}")


def _json(key: str, text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError:
        raise BadParameter(
            f"The value of {key} is not JSON. Text needs double quotes.", param_hint="--set"
        ) from None


def _from_data(
    settings: "Settings", source: str, model: str, options: "Options", checkpoints: Path | None
) -> int:
    from canthus.cli.progress import shown_progress
    from canthus.cli.sources import is_stored, open_dataset
    from canthus.jobs.job import check_training
    from canthus.jobs.lending import lender_of
    from canthus.jobs.publishing import train_and_publish
    from canthus.jobs.stores import dataset_store
    from canthus.training.trainer import Run

    store = ModelStore(settings.home)
    check_training(store, model, options)
    datasets = dataset_store(settings)
    keep = partial(datasets.add_drawing, source) if is_stored(source) else None
    with shown_progress() as progress:
        dataset = open_dataset(source, settings)
        run = Run(lender_of(store), progress, checkpoints)
        version = train_and_publish(store, model, dataset, options, run, keep=keep)
    figures = store.card(f"{model}@{version}")["report"]["validation"]
    stderr.print(
        f"Of {figures['objects']} kept-back objects it finds {figures['found']:g}%, "
        f"with an error of {figures['error']}."
    )
    return version


def _from_recipe(
    settings: "Settings",
    folder: Path,
    model: str,
    file: Path,
    checkpoints: Path | None,
    bundle: bool,
) -> int:
    from canthus.cli.progress import shown_progress
    from canthus.jobs.lending import lender_of
    from canthus.jobs.recipes import read_named_datasets, read_recipe, train_recipe
    from canthus.training.trainer import Run

    (check_bundled_name if bundle else check_user_name)(model)
    # With the bundled folder as the data folder, no older copy of a bundled model can stand in.
    store = ModelStore(bundled_folder() if bundle else settings.home)
    recipe = read_recipe(file)
    with shown_progress() as progress:
        datasets = read_named_datasets(recipe, folder, settings.dataset_limits)
        trained = train_recipe(recipe, datasets, Run(lender_of(store), progress, checkpoints))
    if bundle:
        return int(replace_bundled(bundled_folder(), model, *trained)["version"])
    return store.publish(model, *trained)
