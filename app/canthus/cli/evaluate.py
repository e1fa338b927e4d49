"""`canthus evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from canthus.cli.options import DataDir, ModelReference, Yunet, parse_pairs
from canthus.cli.terminal import print_json
from canthus.pipeline.query import DEFAULT_MIN_FACE, DEFAULT_MIN_SCORE, check_search
from canthus.store.loading import load_from
from canthus.store.models import ModelStore


def evaluate(
    dataset: Annotated[str, Argument(help="A zip, a folder or a stored dataset's id.")],
    model: ModelReference = None,
    boxes: Annotated[
        bool, Option("--boxes", help="Skip the search, and fit each object in its box.")
    ] = False,
    min_face: Annotated[
        float | None, Option(help="The smallest object, in pixels.", show_default="the card's")
    ] = None,
    point_map: Annotated[
        list[str] | None,
        Option("--map", metavar="MODEL=DATASET", help="Pair two points by name. Repeatable."),
    ] = None,
    ruler: Annotated[
        str | None,
        Option(
            metavar="A,B:C,D",
            help="Errors are in % of the distance between the means of these points of the model.",
            show_default="the model's",
        ),
    ] = None,
    plot: Annotated[
        Path | None, Option(help="Draw the cumulative error curves to a .png, .svg or .pdf.")
    ] = None,
    data_dir: DataDir = None,
    yunet: Yunet = None,
) -> None:
    """Measure a model on a dataset, and print the figures as JSON."""
    from canthus.cli.progress import shown_progress
    from canthus.cli.sources import open_dataset
    from canthus.settings import read_settings
    from canthus.training.derived import for_card
    from canthus.training.evaluation import dataset as evaluation
    from canthus.training.evaluation.curves import PLOT_SUFFIXES, plot_curves
    from canthus.training.evaluation.points import with_ruler
    from canthus.training.recipe import Recipe

    settings = read_settings(data_dir=data_dir, model=model, yunet=yunet)
    pairs = parse_pairs(point_map, "--map")
    if plot is not None and not (plot.suffix.lower() in PLOT_SUFFIXES and plot.parent.is_dir()):
        raise BadParameter(
            "Name a .png, .svg or .pdf in a folder that exists.", param_hint="--plot"
        )
    if ruler is not None and ruler.count(":") != 1:
        raise BadParameter("It needs one colon, between its two ends.", param_hint="--ruler")
    store = ModelStore(settings.home)
    pinned = store.pin(settings.model)
    loaded, card = load_from(store, pinned, settings.yunet), store.card(pinned)
    pipeline = loaded.pipeline
    if ruler is not None:
        pipeline = with_ruler(pipeline, *(end.split(",") for end in ruler.split(":")))
    min_face = card.get("min_face", DEFAULT_MIN_FACE) if min_face is None else min_face
    check_search(min_face, None, DEFAULT_MIN_SCORE)
    with shown_progress() as progress:
        data = open_dataset(dataset, settings)
        if plot is not None and not data.landmarks:
            raise BadParameter("The dataset has no points to draw errors of.", param_hint="--plot")
        figures = evaluation.evaluate(
            pipeline,
            data if pairs else for_card(data, card),
            card.get("tolerance", Recipe.model_fields["tolerance"].default),
            progress.named("evaluating"),
            boxes_given=boxes,
            min_face=min_face,
            point_map=pairs,
            keep=None if plot is None else lambda results: plot_curves({pinned: results}, plot),
        )
    print_json({"model": {"name": loaded.name, "version": loaded.version}} | figures)
