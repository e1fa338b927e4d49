"""`canthus.train`: training from Python, in the caller's process."""

import logging
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from canthus.datasets.reading import read_dataset
from canthus.jobs.job import check_training
from canthus.jobs.lending import lender_of
from canthus.jobs.publishing import train_and_publish
from canthus.pipeline.model import Model
from canthus.settings import read_settings
from canthus.store.models import ModelStore
from canthus.training.options import Options, Preset
from canthus.training.parts.losses import PointLoss
from canthus.training.progress import Progress, Update
from canthus.training.recipe import invalid
from canthus.training.trainer import Run


def train(
    dataset: str | os.PathLike[str],
    model: str,
    *,
    preset: Preset = "default",
    bundled_weights: bool = True,
    start_from: str | None = None,
    recipe: Mapping[str, Any] | None = None,
    loss: PointLoss | None = None,
    progress: Callable[[Update], None] = lambda _: None,
    data_dir: str | os.PathLike[str] | None = None,
) -> Model:
    """Train `model`'s next version on a zip or a folder, publish it, and return it.

    The options are a job's. `loss(name, dx, dy)` replaces the loss of the SO-SVM stages.
    """
    settings = read_settings(data_dir=data_dir)
    store = ModelStore(settings.home)
    try:
        options = Options(
            preset=preset,
            bundled_weights=bundled_weights,
            start_from=start_from,
            recipe=dict(recipe or {}),
        )
    except ValidationError as error:
        raise invalid("An option", error) from None
    check_training(store, model, options)
    data = read_dataset(Path(dataset), settings.dataset_limits, verify=True)
    for problem in data.problems:
        logging.getLogger(__name__).warning("%s: %s", problem.file, problem.cause)
    run = Run(lender_of(store), Progress(progress), point_loss=loss)
    return store.load(f"{model}@{train_and_publish(store, model, data, options, run)}")
