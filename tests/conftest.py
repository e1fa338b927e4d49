"""Fixtures that every test may use."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from importlib.resources import files
from pathlib import Path
from typing import Any

import httpx
import pytest

from canthus.settings import Settings
from canthus.store.bundled import replace_bundled
from canthus.store.models import ModelStore
from drawn import write_beetles
from support.models import plain_pipeline
from support.servers import serving, wait_for


@pytest.fixture(autouse=True)
def data_dir(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """The default data folder, not yet created. No test sees the developer's own settings."""
    for name in [name for name in os.environ if name.startswith("CANTHUS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("CANTHUS_DATA_DIR", str(tmp_path / "data"))
    # At idle priority, a job would hardly move on a busy machine.
    monkeypatch.setenv("CANTHUS_TRAINING_PRIORITY", "normal")
    return tmp_path / "data"


@pytest.fixture(scope="session")
def astronaut() -> Path:
    """Eileen Collins, by NASA, in the public domain: a 512x512 PNG."""
    return Path(str(files("skimage") / "data" / "astronaut.png"))


@pytest.fixture(scope="session")
def grace_hopper() -> Path:
    """Grace Hopper, by the US Navy, in the public domain: a 512x600 JPEG."""
    return Path(str(files("matplotlib") / "mpl-data" / "sample_data" / "grace_hopper.jpg"))


@pytest.fixture(scope="session")
def beetles(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A COCO zip of 30 drawn objects with 10 points each."""
    return write_beetles(tmp_path_factory.mktemp("drawn") / "beetles.zip", 30, seed=0)


@pytest.fixture
def store(data_dir: Path, tmp_path: Path) -> ModelStore:
    """A store whose one bundled model is a plain `face68`, so that nothing needs compiling."""
    replace_bundled(tmp_path / "bundled", "face68", plain_pipeline(68), {"terms": "none"})
    return ModelStore(data_dir, tmp_path / "bundled")


@pytest.fixture
def start_server(store: ModelStore) -> Iterator[Callable[..., httpx.Client]]:
    """Start a ready server on loopback, on `store` unless given another, with these settings."""
    with ExitStack() as stack:

        def start(store: ModelStore = store, **settings: Any) -> httpx.Client:
            client = stack.enter_context(serving(Settings(**settings), store))
            wait_for(lambda: client.get("/readyz").is_success)
            return client

        yield start


@pytest.fixture
def server(start_server: Callable[..., httpx.Client]) -> httpx.Client:
    """A client of a live server on `store`, with the default settings."""
    return start_server()
