"""A frame shows the place that it claims to, whichever level it is read from."""

import numpy as np
import pytest

from canthus.pipeline.mipmap import Mipmap, Window

SPOT = 611.3 + 402.6j


def blob(spread):
    across, down = np.arange(1203) - SPOT.real, np.arange(901) - SPOT.imag
    shades = np.outer(*(np.exp(-((along / spread) ** 2) / 2) for along in (down, across)))
    return np.rint(255 * shades).astype(np.uint8)


def centroid(frame):
    ys, xs = np.indices(frame.shape)
    return np.average(xs + 1j * ys, weights=frame)


def noise(height, width):
    return np.random.default_rng(0).integers(0, 256, (height, width), np.uint8)


@pytest.mark.parametrize("length", [0.7, 1.4, 1.6, 3.1, 7, 13, 25, 49])
@pytest.mark.parametrize("regional", [False, True])
def test_a_blob_lands_where_it_should(length, regional):
    step, place = length * np.exp(0.4j), 9.3 + 11.6j
    image = Mipmap(blob(2 * length), Window(SPOT, 12 * step) if regional else None)
    frame = image.frame(SPOT - step * place, step, 23, 21)
    assert centroid(frame) == pytest.approx(place, abs=0.02)


def test_squares_of_mixed_sizes_are_centred_and_in_order():
    axes = np.array([400, 60j, -170, 65, 390 + 90j])
    offsets = np.array([0.1, -0.05j, 0, 0.04 + 0.08j, -0.1j])
    frames = Mipmap(blob(6)).squares(SPOT - axes * offsets, axes, 48)
    found = [centroid(frame - frame.min()) for frame in frames]
    np.testing.assert_allclose(found, 23.5 + 23.5j + 48 * offsets, atol=0.06)


@pytest.mark.parametrize("length", [1, 2, 4, 8, 16, 32])
@pytest.mark.parametrize("centre", [700 + 650j, 20 + 30j, 1290 + 1100j])
def test_a_region_agrees_with_the_whole_image(length, centre):
    grey, step = noise(1111, 1301), length * np.exp(0.3j)
    view = centre - step * (8 + 8j), step, 17, 17
    regional = Mipmap(grey, Window(centre, 12 * step))
    np.testing.assert_allclose(regional.frame(*view), Mipmap(grey).frame(*view), atol=0.05)


def test_fine_stripes_do_not_alias():
    stripes = np.tile(np.uint8((0, 254)), (200, 100))
    np.testing.assert_allclose(Mipmap(stripes).frame(10 + 10j, 4 + 0j, 16, 16), 127)


@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (50, 1), (2, 2), (3, 200), (5, 7), (67, 33)])
def test_any_window_on_any_image_reads_its_pixels(shape):
    grey = np.full(shape, 77, np.uint8)
    windows = [
        Window(centre, axis) for centre in (0j, 40 + 3j, -900j, 900 + 0j) for axis in (1e-9, 9, 1e4)
    ]
    for window in (None, *windows):
        for step in (0j, 1e-300 + 0j, 2 + 0j, 7j, 1e9 + 0j):
            assert (Mipmap(grey, window).frame(-3 - 3j, step, 2, 16) == 77).all()


@pytest.mark.parametrize("view", [np.transpose, lambda grey: grey[:20, :20]], ids=["turned", "cut"])
def test_a_strided_image_gives_the_same_frame_as_its_copy(view):
    grey = view(noise(40, 40))
    np.testing.assert_allclose(Mipmap(grey).frame(0j, 1 + 0j, 20, 20), grey[:20, :20], atol=0.01)
