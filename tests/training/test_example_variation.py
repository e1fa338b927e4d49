"""However an example is altered, its labels stay on what they mark."""

from contextlib import closing

import numpy as np
import pytest

from canthus.pipeline.mipmap import Window
from canthus.training.examples import Example, PixelFile
from canthus.training.recipe import Variation
from canthus.training.shapes import into
from canthus.training.variation import vary

SHAPE = np.array([-0.3 - 0.25j, 0.32 - 0.28j, 0.02j, -0.25 + 0.3j, 0.27 + 0.33j])
TWINS = np.array([1, 0, 2, 4, 3])
PLAIN = {"turn": 0, "stretch": 0, "occlusion": 0, "degradation": 0, "cut": 0}


def marked(centre=190.3 + 160.8j, axis=140 + 35j):
    """Return an example with a blob on each point."""
    points, grid = centre + axis * SHAPE, np.arange(401) + 1j * np.arange(333)[:, None]
    blobs = np.exp(-((np.abs(grid[..., None] - points) / (0.04 * abs(axis))) ** 2))
    grey = np.rint(255 * blobs.sum(axis=2)).astype(np.uint8)
    labelled, depths = (
        np.array([True, False, True, True, True]),
        np.array([0, 0.02, 0.2, 0.05, 0.04]),
    )
    return Example(lambda: grey, Window(centre, axis), points, labelled, depths, 12.0)


def misses(example):
    """Return each label's distance in pixels from the middle of the blob around it."""
    grey = example.grey()
    ys, xs = np.indices(grey.shape)
    offsets = (xs + 1j * ys) - example.points[:, None, None]
    weights = grey * (np.abs(offsets) < 0.15 * abs(example.window.axis))
    return np.abs(np.average(offsets, axis=(1, 2), weights=weights))


def test_mirroring_swaps_the_twins_and_undoes_itself():
    example = marked()
    flipped = example.mirrored(TWINS)
    assert misses(flipped).max() < 0.02
    np.testing.assert_allclose(into(flipped.window, flipped.points), -SHAPE[TWINS].conj())
    assert flipped.labelled.tolist() == [False, True, True, True, True]
    assert (flipped.yaw, flipped.depths[0]) == (-12, 0.02)
    back = flipped.mirrored(TWINS)
    np.testing.assert_array_equal(back.grey(), example.grey())
    np.testing.assert_allclose(back.points, example.points)


@pytest.mark.parametrize("resolution", [37, 50, 71.3, 500])
@pytest.mark.parametrize(
    "window", [(190.3 + 160.8j, 100j), (70 + 75j, 140 + 35j), (340 + 270j, -90 + 0j)]
)
def test_a_cut_keeps_the_labels_on_their_marks(resolution, window):
    with closing(PixelFile()) as pixels:
        pixels.keep(np.zeros((3, 5), np.uint8))
        cut = marked(*window).cut(resolution, pixels)
        assert misses(cut).max() < 0.05
        assert max(cut.grey().shape) < 2.5 * abs(cut.window.axis)
    assert abs(cut.window.axis) == pytest.approx(min(resolution, abs(window[1])))
    np.testing.assert_allclose(into(cut.window, cut.points), SHAPE)


@pytest.mark.parametrize("resolution", [41, 64, 110, 300])
@pytest.mark.parametrize(
    ("changes", "allowed"), [({}, 0.002), ({"stretch": 0.15}, 0.002), ({"turn": 15}, 0.006)]
)
def test_variation_keeps_the_labels_on_their_marks(resolution, changes, allowed):
    example, variation = marked(), Variation(**PLAIN | changes)
    for seed in range(6):
        varied = vary(example, variation, [], resolution, np.random.default_rng(seed))
        assert misses(varied).max() < allowed * abs(varied.window.axis), seed


@pytest.mark.parametrize("resolution", [48, 110])
def test_cropping_moves_no_pixel(resolution):
    example, variation = marked(), Variation(**PLAIN | {"cut": 1})
    for seed in range(8):
        varied = vary(example, variation, [], resolution, np.random.default_rng(seed))
        # The crop may pass through the outer marks, but never through the middle one.
        middle = Example(varied.grey, varied.window, varied.points[2:3], None, None, 0)
        assert misses(middle)[0] < 0.1


def test_a_turn_moves_the_nearest_point_the_way_of_the_yaw():
    example, variation = marked(), Variation(**PLAIN | {"turn": 15})
    varied = [vary(example, variation, [], 48, np.random.default_rng(seed)) for seed in range(20)]
    leads = [(one.points[2] - one.points.mean()).real for one in varied]
    assert np.corrcoef(leads, [one.yaw for one in varied])[0, 1] > 0.95


def test_variation_is_seeded_and_spares_its_source():
    example, backdrop = marked(), np.random.default_rng(0).integers(0, 256, (50, 9), np.uint8)
    before, variation = example.grey().copy(), Variation(turn=10, occlusion=1, degradation=1, cut=1)
    first, again, other = (
        vary(example, variation, [lambda: backdrop], 48, np.random.default_rng(seed))
        .grey()
        .tobytes()
        for seed in (1, 1, 2)
    )
    assert first == again != other
    np.testing.assert_array_equal(example.grey(), before)
