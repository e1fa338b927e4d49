"""BSVR, on shapes that vary in two known ways."""

import numpy as np
import pytest

from canthus.training.progress import Progress
from canthus.training.stages.bsvr import _bsvr

MEAN = 0.4 * np.exp(2j * np.pi * np.arange(10) / 10)
PARTS = np.array([0, 2, 3, 5, 7, 8])
UNRELIABLE = 3


def drawn(count, seed):
    """Return what a part model might see, one part being far noisier, and the truth."""
    rng = np.random.default_rng(seed)
    truths = MEAN + rng.normal(0, 0.1, (count, 2)) @ np.array([MEAN.conj(), 2 * MEAN**2])
    noise = (
        rng.normal(size=(count, 10, 2))
        @ (1, 1j)
        * np.where(np.arange(10) == UNRELIABLE, 0.04, 0.002)
    )
    return np.where(np.isin(np.arange(10), PARTS), truths + noise, MEAN), truths


@pytest.fixture(scope="module")
def bsvr():
    return _bsvr(*drawn(400, 0), PARTS, MEAN, Progress())


def test_the_noisy_part_is_not_relied_on(bsvr):
    bsvr.check(10)
    assert bsvr.forward.targets.tolist() == [1, 4, 6, 9]
    assert UNRELIABLE in bsvr.backward.targets


def test_it_fills_in_points_and_relocates_the_noisy_one(bsvr):
    shapes, truths = drawn(100, 1)
    before = np.abs(shapes - truths).mean(axis=0)
    for shape in shapes:
        bsvr.complete(shape)
    after = np.abs(shapes - truths).mean(axis=0)
    mended = [UNRELIABLE, *bsvr.forward.targets]
    assert (after[mended] < before[mended] / 4).all()
    assert after.max() < 0.01


def test_a_regression_is_blind_to_place_size_and_roll(bsvr):
    shape = drawn(1, 2)[0][0]
    moved = 5 - 2j + (3 + 4j) * shape
    bsvr.forward.predict(moved)
    bsvr.forward.predict(shape)
    np.testing.assert_allclose(moved, 5 - 2j + (3 + 4j) * shape)
