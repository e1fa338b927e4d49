"""Resampling, against scipy and numpy."""

import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from canthus.kernels.warp import halve, standardise, warp, warp_squares


def noise(height, width):
    return np.random.default_rng(0).integers(0, 256, (height, width), np.uint8)


def slow_warp(image, origin, across, down, height, width):
    places = origin + across * np.arange(width) + down * np.arange(height)[:, None]
    return map_coordinates(image.astype(float), (places.imag, places.real), order=1, mode="nearest")


def slow_standardise(frame):
    return (frame - frame.mean()) / np.sqrt(frame.var() + 16)


@pytest.mark.parametrize(
    ("left", "top", "width", "height"),
    [(0, 0, 35, 11), (1, 1, 35, 11), (69, 21, 1, 1), (4, 7, 17, 3)],
)
def test_halve_rounds_the_mean_of_each_block(left, top, width, height):
    image = noise(23, 71)
    image[:4] = 255
    blocks = image[top : top + 2 * height, left : left + 2 * width].reshape(height, 2, width, 2)
    expected = np.floor(blocks.mean(axis=(1, 3)) + 0.5)
    np.testing.assert_array_equal(halve(image, left, top, width, height), expected)


@pytest.mark.parametrize("image_shape", [(2, 2), (2, 41), (37, 3), (45, 53)])
@pytest.mark.parametrize("frame_shape", [(1, 16), (5, 17), (19, 47)])
def test_warp_is_bilinear_and_repeats_the_edge(image_shape, frame_shape):
    rng, image = np.random.default_rng(1), noise(*image_shape)
    for _ in range(10):
        origin = complex(*rng.uniform(-5, np.add(image_shape[::-1], 5)))
        across, down = (complex(*rng.normal(size=2)) for _ in range(2))
        frame = np.full(frame_shape, np.nan, np.float32)
        warp(image, origin, across, down, frame)
        expected = slow_warp(image, origin, across, down, *frame_shape)
        np.testing.assert_allclose(frame, expected, atol=0.01)


def test_the_identity_warp_copies_every_pixel():
    image, frame = noise(9, 21), np.empty((9, 21), np.float32)
    warp(image, 0j, 1 + 0j, 1j, frame)
    np.testing.assert_array_equal(frame, image)


@pytest.mark.parametrize("wild", [np.nan, np.inf, -np.inf, 1e300, -1e300, 3e9])
def test_wild_coordinates_still_read_the_image(wild):
    image, far = noise(7, 9) // 2 + 100, complex(wild, wild)
    for origin, step in ((far, 1 + 0j), (0j, far), (far, -far)):
        frame = np.zeros((3, 19), np.float32)
        warp(image, origin, step, step, frame)
        assert image.min() <= frame.min() <= frame.max() <= image.max()


@pytest.mark.parametrize("shape", [(1, 16), (20, 20), (3, 48), (128, 128)])
@pytest.mark.parametrize("contrast", [0, 0.01, 1])
def test_standardise_centres_and_scales(shape, contrast):
    frame = 255 - noise(*shape).astype(np.float32) * np.float32(contrast)
    expected = slow_standardise(frame.astype(float))
    standardise(frame)
    np.testing.assert_allclose(frame, expected, atol=1e-3)


@pytest.mark.parametrize("side", [16, 20, 36])
def test_squares_are_centred_turned_and_standardised(side):
    image = noise(61, 47)
    centres, steps = np.array([20 + 30j, -3 + 2.5j, 46 + 60j]), np.array([1, 0.4 - 0.7j, -1.3j])
    frames = warp_squares(image, centres, steps, side)
    for frame, centre, step in zip(frames, centres, steps, strict=True):
        origin = centre - (step + step * 1j) * (side - 1) / 2
        expected = slow_standardise(slow_warp(image, origin, step, step * 1j, side, side))
        np.testing.assert_allclose(frame, expected, atol=1e-3)
