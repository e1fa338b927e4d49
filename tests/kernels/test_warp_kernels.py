"""Resampling, against scipy and numpy."""

import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from canthus.pipeline.mipmap import Mipmap


def noise(height, width):
    return np.random.default_rng(0).integers(0, 256, (height, width), np.uint8)


def slow_warp(image, origin, step, height, width):
    places = origin + step * (np.arange(width) + 1j * np.arange(height)[:, None])
    return map_coordinates(image.astype(float), (places.imag, places.real), order=1, mode="nearest")


@pytest.mark.parametrize("shape", [(23, 71), (8, 32), (40, 65), (9, 201)])
def test_a_level_rounds_the_mean_of_each_block(shape):
    image, (height, width) = noise(*shape), np.floor_divide(shape, 2)
    image[:4] = 255
    blocks = image[: 2 * height, : 2 * width].reshape(height, 2, width, 2)
    frame = Mipmap(image).frame(0.5 + 0.5j, 2 + 0j, height, width)
    np.testing.assert_allclose(frame, np.floor(blocks.mean(axis=(1, 3)) + 0.5), atol=0.01)


@pytest.mark.parametrize("image_shape", [(2, 2), (2, 41), (37, 3), (8, 16), (45, 53)])
@pytest.mark.parametrize("frame_shape", [(1, 16), (5, 17), (19, 47), (3, 800)])
def test_a_frame_is_bilinear_and_repeats_the_edge(image_shape, frame_shape):
    rng, image = np.random.default_rng(1), noise(*image_shape)
    for _ in range(40):
        origin = complex(*rng.uniform(-5, np.add(image_shape[::-1], 5)))
        step = min(rng.uniform(0, 2), 1.499) * np.exp(2j * np.pi * rng.random())
        frame = Mipmap(image).frame(origin, step, *frame_shape)
        np.testing.assert_allclose(frame, slow_warp(image, origin, step, *frame_shape), atol=0.03)


@pytest.mark.parametrize("wild", [np.nan, np.inf, -np.inf, 1e300, -1e300, 3e9, 2e4])
def test_wild_coordinates_still_read_the_image(wild):
    image, far = noise(17, 39) // 2 + 100, complex(wild, wild)
    for origin, step in ((far, 1 + 0j), (0j, far), (far, -far)):
        frame = Mipmap(image).frame(origin, step, 3, 19)
        assert image.min() <= frame.min() <= frame.max() <= image.max()


@pytest.mark.parametrize("side", [16, 20, 36])
@pytest.mark.parametrize("contrast", [0, 0.02, 1])
def test_squares_are_centred_turned_and_standardised(side, contrast):
    image = 255 - (noise(61, 47) * contrast).astype(np.uint8)
    centres, steps = np.array([20 + 30j, -3 + 2.5j, 46 + 60j]), np.array([1, 0.4 - 0.7j, -1.3j])
    frames = Mipmap(image).squares(centres, steps * side, side)
    for frame, centre, step in zip(frames, centres, steps, strict=True):
        plain = slow_warp(image, centre - (step + step * 1j) * (side - 1) / 2, step, side, side)
        expected = (plain - plain.mean()) / np.sqrt(plain.var() + 16)
        np.testing.assert_allclose(frame, expected, atol=1e-3)
