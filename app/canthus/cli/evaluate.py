"""`canthus evaluate`."""

from typing import Annotated

from typer import Argument, Option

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
    data_dir: DataDir = None,
    yunet: Yunet = None,
) -> None:
    """Measure a model on a dataset, and print the figures as JSON."""
    from canthus.cli.progress import shown_progress
    from canthus.cli.sources import open_dataset
    from canthus.settings import read_settings
    from canthus.training.evaluation import dataset as evaluation
    from canthus.training.recipe import Recipe

    settings = read_settings(data_dir=data_dir, model=model, yunet=yunet)
    pairs = parse_pairs(point_map, "--map")
    store = ModelStore(settings.data_dir)
    pinned = store.pin(settings.model)
    loaded, card = load_from(store, pinned, settings.yunet), store.card(pinned)
    min_face = card.get("min_face", DEFAULT_MIN_FACE) if min_face is None else min_face
    check_search(min_face, None, DEFAULT_MIN_SCORE)
    with shown_progress() as progress:
        figures = evaluation.evaluate(
            loaded.pipeline,
            open_dataset(dataset, settings),
            card.get("tolerance", Recipe.model_fields["tolerance"].default),
            progress.named("evaluating"),
            boxes_given=boxes,
            min_face=min_face,
            point_map=pairs,
        )
    print_json({"model": {"name": loaded.name, "version": loaded.version}} | figures)
