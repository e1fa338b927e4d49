"""Keeps each finished step of a run, so that a rerun or a restart goes on from there."""

import hashlib
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar, cast
from uuid import uuid4

from pydantic_core import to_json
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from canthus.errors import DamagedModelError
from canthus.pipeline.packing import pack, unpack

_Result = TypeVar("_Result")


class Checkpoints:
    """A step is known by its settings and by those of every step before it."""

    def __init__(self, folder: Path | None, inputs: object) -> None:
        self._folder = folder
        self._history = hashlib.sha256(to_json(inputs))
        self.seconds: dict[str, float] = {}
        """What each step took when it was computed."""

    def step(self, name: str, settings: object, compute: Callable[[], _Result]) -> _Result:
        """Return what `compute` gives, which must be something that a model file can hold."""
        self._history.update(to_json((name, settings)))
        path = self._folder and self._folder / f"{self._history.hexdigest()[:32]}.safetensors"
        if path and path.exists():
            try:
                with safe_open(path, "numpy") as file:
                    self.seconds[name], description = json.loads(file.metadata()["step"])
                return cast(_Result, unpack(description, load_file(path)))
            except (SafetensorError, DamagedModelError):
                path.unlink(missing_ok=True)  # cut short by a power failure
        start = time.perf_counter()
        result = compute()
        self.seconds[name] = round(time.perf_counter() - start, 1)
        if path:
            description, arrays = pack(result)
            path.parent.mkdir(parents=True, exist_ok=True)
            partial = path.with_suffix(f".{uuid4().hex}")
            partial.write_bytes(
                save(arrays, {"step": json.dumps((self.seconds[name], description))})
            )
            partial.replace(path)
        return result
