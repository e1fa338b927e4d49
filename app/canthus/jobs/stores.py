"""The stores that the settings name."""

from canthus.settings import Settings
from canthus.store.datasets import DatasetStore


def dataset_store(settings: Settings) -> DatasetStore:
    return DatasetStore(settings.data_dir, settings.dataset_limits, settings.store_url)
