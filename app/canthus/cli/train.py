"""`canthus train`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from canthus.cli.options import DataDir
from canthus.store.bundled import bundled_folder, replace_bundled
from canthus.store.models import ModelStore
from canthus.store.names import check_bundled_name, check_user_name


def train(
    dataset: Annotated[str, Argument(help="The folder that holds the recipe's datasets.")],
    model: Annotated[str, Option(help="The name of the model that gets a new version.")],
    recipe: Annotated[Path, Option(help="A TOML file that makes every choice.")],
    checkpoints: Annotated[
        Path | None, Option(help="A folder for finished steps, from which a rerun goes on.")
    ] = None,
    bundle: Annotated[
        bool, Option("--bundle", help="For maintainers: replace the bundled model.")
    ] = False,
    data_dir: DataDir = None,
) -> None:
    """Train a model's next version, and print its name@version."""
    from canthus.cli.progress import shown_progress
    from canthus.datasets.limits import DEFAULT_LIMITS
    from canthus.jobs.lending import lender_of
    from canthus.jobs.recipes import read_named_datasets, read_recipe, train_recipe
    from canthus.settings import read_settings

    settings = read_settings(data_dir=data_dir)
    (check_bundled_name if bundle else check_user_name)(model)
    # The bundled folder has no models of its own, so no data folder's copy can stand in.
    store = ModelStore(bundled_folder() if bundle else settings.data_dir)
    plan = read_recipe(recipe)
    with shown_progress() as progress:
        datasets = read_named_datasets(plan, Path(dataset), DEFAULT_LIMITS)
        trained = train_recipe(plan, datasets, lender_of(store), progress, checkpoints)
    if bundle:
        version = replace_bundled(bundled_folder(), model, *trained)["version"]
    else:
        version = store.publish(model, *trained)
    typer.echo(f"{model}@{version}")
