"""Matrix products, against numpy."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from canthus.kernels.linear import propagate
from canthus.kernels.simd import LANES
from canthus.pipeline.layers import Convolution, Dense, network_of


@pytest.fixture
def normal():
    rng = np.random.default_rng(0)
    return lambda *shape: rng.standard_normal(shape, np.float32)


def slow_convolve(maps, weights, bias, stride):
    patches = sliding_window_view(maps, weights.shape[:2], axis=(0, 1))[::stride, ::stride]
    return np.einsum("yxcij,ijco->yxo", patches, weights) + bias


def run(laid, values):
    padded = np.pad(values.ravel(), (0, -values.size % LANES), "edge").astype(np.float32)
    return propagate(padded, network_of([laid]))


@pytest.mark.parametrize(
    ("size", "channels", "side", "stride", "outputs"),
    [(4, 1, 1, 1, 16), (9, 1, 3, 2, 5), (11, 5, 4, 3, 48), (5, 16, 5, 1, 32), (8, 32, 3, 1, 16)],
)
@pytest.mark.parametrize("rectify", [False, True])
def test_a_convolution_is_exact_on_values_that_fit_its_bytes(
    normal, size, channels, side, stride, outputs, rectify
):
    rng = np.random.default_rng(1)
    maps = rng.integers(0, 128, (size, size, channels)) / 4 - 9
    weights = rng.integers(-127, 128, (side, side, channels, outputs)) / 64
    maps.flat[:2], weights[0, 0, 0], bias = (-9, 127 / 4 - 9), 127 / 64, normal(outputs)
    layer = Convolution.of(weights, bias, stride, rectify=rectify)
    expected = slow_convolve(maps, weights, bias, stride).clip(min=0 if rectify else -np.inf)
    out = run(layer.laid(size), maps).reshape(-1, len(layer.bias))[: len(expected) ** 2]
    np.testing.assert_allclose(out[:, :outputs], expected.reshape(-1, outputs), atol=2e-3)
    assert not out[:, outputs:].any()


@pytest.mark.parametrize(("groups", "blocks", "count"), [(1, 1, 1), (1, 3, 38), (5, 2, 13)])
@pytest.mark.parametrize("rectify", [False, True])
def test_dense_keeps_14_bits_of_its_inputs(normal, groups, blocks, count, rectify):
    weights = np.random.default_rng(1).integers(-128, 128, (groups, blocks, count, LANES), np.int8)
    inputs, (scales, bias) = normal(groups, count), normal(2, groups * blocks * LANES)
    expected = np.einsum("gk,gbkl->gbl", inputs, weights).ravel() * scales + bias
    out = run(Dense(weights, scales, bias, rectify).laid(), inputs)
    allowed = np.ptp(inputs) / 2**14 * np.abs(weights / 1).sum(axis=2).ravel() * np.abs(scales)
    assert (np.abs(out - expected.clip(min=0 if rectify else -np.inf)) <= allowed + 1e-3).all()


@pytest.mark.parametrize(
    ("groups", "inputs", "outputs"), [(1, 2, 1), (1, 50, 21), (3, 18, 16), (4, 6, 5)]
)
def test_quantising_errs_by_half_a_step_and_not_at_the_centre(normal, groups, inputs, outputs):
    weights, bias = normal(groups, inputs, outputs), normal(groups, outputs)
    centre, offset = normal(groups, inputs) + 5, normal(groups, inputs)
    weights[0, :, 0] = 0
    layer = Dense.of(weights, bias, centre, rectify=False)
    at_centre, away = (run(layer.laid(), x).reshape(groups, -1) for x in (centre, centre + offset))
    np.testing.assert_allclose(at_centre[:, :outputs], bias, atol=1e-2)
    error = np.abs(away[:, :outputs] - np.einsum("gi,gio->go", offset, weights) - bias)
    allowed = np.abs(weights).max(axis=1) / 254 * np.abs(offset).sum(axis=1, keepdims=True)
    assert (error <= allowed + 1e-2).all()
    assert not away[:, outputs:].any()
