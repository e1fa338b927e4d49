"""Opens the dataset that a command names."""

from pathlib import Path

from canthus.cli.terminal import report_problems
from canthus.datasets.dataset import Dataset
from canthus.datasets.reading import read_dataset
from canthus.jobs.stores import dataset_store
from canthus.settings import Settings
from canthus.store.datasets import is_dataset_id


def is_stored(source: str) -> bool:
    return is_dataset_id(source) and not Path(source).exists()


def open_dataset(source: str, settings: Settings) -> Dataset:
    """`source` is a zip, a folder or a stored dataset's id."""
    if is_stored(source):
        return dataset_store(settings).open(source)
    dataset = read_dataset(Path(source), settings.dataset_limits, verify=True)
    report_problems(dataset.problems)
    return dataset
