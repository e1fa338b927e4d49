"""The models that ship with the package."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import orjson

from canthus.pipeline.pipeline import Pipeline
from canthus.store import modelfile
from canthus.store.bucket import Bucket
from canthus.store.layout import version_path
from canthus.store.names import check_bundled_name


def bundled_folder() -> Path:
    """model_store/: inside the package in a wheel, and beside app/ in a checkout."""
    package = Path(__file__).resolve().parents[1]
    in_wheel = package / "model_store"
    return in_wheel if in_wheel.is_dir() else package.parents[1] / "model_store"


def replace_bundled(
    folder: Path, name: str, pipeline: Pipeline, facts: Mapping[str, Any]
) -> modelfile.Card:
    """For maintainers: write version 1 of a bundled model, and its readable card, to `folder`."""
    check_bundled_name(name)
    data = modelfile.encode(name, 1, pipeline, facts)
    _, card = modelfile.decode(data, f"The new {name}")
    bucket = Bucket(folder)
    bucket.replace(version_path(name, 1), data)
    readable = orjson.dumps(card, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)
    bucket.replace(f"{name}/1.json", readable)
    return card
