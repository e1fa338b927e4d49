"""Loads a model's kernels. Any compiling is left to a child, whose 150 MB then go with it."""

import logging
import subprocess
import sys
import threading

import numpy as np

from canthus.jobs.processes import follow_parent, start_child
from canthus.kernels.compiler import NotCachedError, only_from_cache
from canthus.pipeline.model import Model
from canthus.settings import Settings, read_settings
from canthus.store.models import ModelStore

logger = logging.getLogger(__name__)


def warm_up(models: list[Model], settings: Settings) -> None:
    try:
        with only_from_cache():
            for model in models:
                model.warm_up()
    except NotCachedError:
        logger.info("Compiling the kernels for this CPU. Only the first start does this.")
        references = [f"{model.name}@{model.version}" for model in models]
        child = start_child(settings, __name__, *references, stdout=subprocess.PIPE)
        assert child.stdout is not None
        child.stdout.readline()
        threading.Thread(target=child.wait, daemon=True).start()
        for model in models:
            model.warm_up()


def _compile(references: list[str]) -> None:
    follow_parent()
    models = list(map(ModelStore(read_settings().home).load, references))
    for model in models:
        model.warm_up()
    sys.stdout.write("Detection is compiled.\n")
    sys.stdout.flush()
    # The server is ready without the tracker's kernels, and finds them when it needs them.
    tracker = models[-1].tracker(min_score=0)
    for _ in range(2):
        tracker.update(np.random.default_rng(0).integers(0, 256, (160, 160), np.uint8))


if __name__ == "__main__":
    _compile(sys.argv[1:])
