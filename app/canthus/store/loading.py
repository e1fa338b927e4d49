"""From a model's name to the object that detects, for every interface."""

import os
from dataclasses import replace
from pathlib import Path

from platformdirs import user_data_path

from canthus.pipeline.model import Model
from canthus.store.models import ModelStore
from canthus.store.names import DEFAULT_MODEL

PathLike = str | os.PathLike[str]


def default_data_dir() -> Path:
    return user_data_path("canthus", appauthor=False)


def load(
    name: str = DEFAULT_MODEL, data_dir: PathLike | None = None, yunet: PathLike | None = None
) -> Model:
    """Return the model `name` or `name@3`, bundled or from the data folder. Writes nothing.

    `yunet` is the path of a YuNet ONNX file to find faces with, in place of the model's finder.
    Both default to their settings, CANTHUS_DATA_DIR and CANTHUS_YUNET. CANTHUS_STORE_URL, if set,
    takes the data folder's place.
    """
    # Read without the settings class, whose import would slow every script's start.
    folder = Path(data_dir or os.environ.get("CANTHUS_DATA_DIR") or default_data_dir())
    store = ModelStore(os.environ.get("CANTHUS_STORE_URL") or folder.expanduser())
    return load_from(store, name, yunet or os.environ.get("CANTHUS_YUNET"))


def load_from(store: ModelStore, reference: str, yunet: PathLike | None) -> Model:
    model = store.load(reference)
    if not yunet:
        return model
    from canthus.pipeline.yunet import with_yunet

    return replace(model, pipeline=with_yunet(model.pipeline, Path(yunet)))
