"""The bundled models' stated accuracy, where CANTHUS_BENCHMARK_DATA names the public sets."""

import os
from pathlib import Path

import pytest

import canthus
from canthus.datasets.reading import read_dataset
from canthus.training.evaluation.dataset import evaluate
from canthus.training.progress import Progress

DATA = os.environ.get("CANTHUS_BENCHMARK_DATA")


@pytest.mark.skipif(not DATA, reason="CANTHUS_BENCHMARK_DATA names no folder.")
@pytest.mark.parametrize(
    ("model", "dataset", "at_most", "at_least"),
    [
        ("face7", "lfw-test", {"error": 4.7}, {"within_10": 97}),
        ("face68", "300w-common", {"error": 3.4}, {"found": 99.5}),
        ("face68", "300w-ibug", {}, {"within_tolerance": 80}),
        ("face68", "cfp-profile-test", {"error": 3.5}, {"found": 95}),
        ("face68", "pointing04-test", {}, {"yaw_within": 80, "pitch_within": 75}),
        (
            "face68",
            "wider-test",
            {"false_faces_an_image": 0.1},
            {"average_precision": 90, "recall": 80},
        ),
    ],
)
def test_accuracy(model, dataset, at_most, at_least):
    pipeline, data = canthus.load(model).pipeline, read_dataset(Path(DATA) / f"{dataset}.zip")
    figures = evaluate(pipeline, data, 8, Progress(), boxes_given=model == "face7")
    assert all(figures[name] <= limit for name, limit in at_most.items()), figures
    assert all(figures[name] >= limit for name, limit in at_least.items()), figures
