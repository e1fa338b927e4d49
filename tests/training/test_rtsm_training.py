"""The stages of face68's recipe train on drawn beetles: nothing in them is particular to faces."""

import numpy as np
import pytest

from canthus.datasets.reading import read_dataset
from canthus.training.evaluation.dataset import evaluate
from canthus.training.progress import Progress
from canthus.training.recipe import Recipe
from canthus.training.trainer import Run, train
from drawn import write_beetles

PARTS = {"points": [0, 1, 2, 3, 6, 7]}
SCANNER = {"views": [PARTS], "resolution": 32, "samples": 1500, "rounds": 2, "cost": 0.05}
RTSM = {
    "data": [{"dataset": "beetles", "roles": ["points", "boxes"], "kept_back": 0.2}],
    "mirror": [(2, 3), (4, 5), (6, 7), (8, 9)],
    "finder": {"scanner": SCANNER},
    "stages": [{"kind": "latent", "views": [PARTS], "resolution": 48, "samples": 800}],
}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Returns a function from changes of the recipe to the model, and its errors and figures."""
    folder = tmp_path_factory.mktemp("rtsm")
    data, test = (
        read_dataset(write_beetles(folder / f"{seed}.zip", count, seed, roll=10))
        for seed, count in ((0, 60), (1, 30))
    )

    def run(**changes):
        run = Run(None, checkpoints=folder / "steps")
        pipeline, facts = train(Recipe(**RTSM | changes), {"beetles": data}, run)
        errors = list(facts["accuracy"]["validation"].values())
        return pipeline, errors, evaluate(pipeline, test, 8, Progress())

    return run


def test_the_tsms_find_and_place_and_bsvr_completes(trained):
    pipeline, (start, placed), figures = trained()
    bsvr = pipeline.stages[0].views[0].bsvr
    assert sorted(bsvr.forward.targets) == [4, 5, 8, 9]
    assert np.union1d(bsvr.backward.sources, bsvr.backward.targets).tolist() == list(range(10))
    assert placed < start / 2
    assert figures["found"] >= 85
    assert figures["error"] < 7


def test_a_verifier_and_a_network_learn(trained):
    pytest.importorskip("torch")
    layers = [(4, 2, 16), (3, 2, 16), (3, 2, 32), (3, 1, 32)]
    finder = {"scanner": SCANNER, "verifiers": [{"side": 32, "layers": layers, "samples": 60_000}]}
    network = {"kind": "refinement", "resolution": 64, "samples": 6000, "network": {"hidden": [64]}}
    _, (*_, placed, refined), figures = trained(finder=finder, stages=[*RTSM["stages"], network])
    assert refined < 0.8 * placed
    assert figures["found"] >= 55  # a brief training leaves it unsure
    assert figures["error"] < 7
