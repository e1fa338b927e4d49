"""Lends a store's models to training, which does not know the store."""

from collections.abc import Callable
from functools import cache

from canthus.store.models import ModelStore
from canthus.training.card import Trained

Lender = Callable[[str], Trained]


def lender_of(store: ModelStore) -> Lender:
    """Make one for each run: a name keeps its version, whatever is promoted meanwhile."""

    @cache
    def lend(reference: str) -> Trained:
        pinned = store.pin(reference)
        return Trained(store.load(pinned).pipeline, store.card(pinned))

    return lend
