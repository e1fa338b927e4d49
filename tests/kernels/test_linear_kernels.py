"""Matrix products, against numpy."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from canthus.kernels.linear import ROWS, convolve, dense, multiply
from canthus.kernels.simd import LANES
from canthus.pipeline.layers import Convolution, Dense


@pytest.fixture
def normal():
    rng = np.random.default_rng(0)
    return lambda *shape: rng.standard_normal(shape, np.float32)


def slow_convolve(maps, weights, bias, stride):
    patches = sliding_window_view(maps, weights.shape[:2], axis=(1, 2))[:, ::stride, ::stride]
    return np.einsum("nyxcij,ijco->nyxo", patches, weights) + bias


@pytest.mark.parametrize(
    ("rows", "inner", "columns"), [(ROWS, 1, 16), (ROWS, 7, 17), (3 * ROWS, 13, 45)]
)
@pytest.mark.parametrize("biased", [False, True])
def test_multiply_fills_its_columns_and_no_others(normal, rows, inner, columns, biased):
    a, b, bias = normal(rows, inner), normal(inner, columns), normal(columns)
    out, taps = np.full((rows, columns + 3), 99, np.float32), np.arange(inner)
    operands = a, np.arange(rows) * inner, taps, b, taps * columns
    multiply(*operands, columns, bias if biased else None, -0.5, out, columns + 3)
    np.testing.assert_allclose(out[:, :columns], np.maximum(a @ b + bias * biased, -0.5), atol=1e-5)
    assert (out[:, columns:] == 99).all()


@pytest.mark.parametrize(
    ("shape", "side", "stride", "outputs"),
    [
        ((1, 1, 1, 1), 1, 1, 16),
        ((3, 9, 7, 1), 3, 2, 16),
        ((2, 8, 11, 5), 4, 3, 48),
        ((1, 5, 5, 16), 5, 1, 32),
    ],
)
@pytest.mark.parametrize("rectify", [False, True])
def test_convolve(normal, shape, side, stride, outputs, rectify):
    maps, weights, bias = normal(*shape), normal(side, side, shape[3], outputs), normal(outputs)
    expected = slow_convolve(maps, weights, bias, stride).clip(min=0 if rectify else -np.inf)
    np.testing.assert_allclose(convolve(maps, weights, bias, stride, rectify), expected, atol=2e-4)


def test_a_convolution_pads_its_outputs_with_zeros(normal):
    maps, weights, bias = normal(2, 7, 6, 3), normal(3, 3, 3, 5), normal(5)
    out = Convolution.of(weights, bias, 2, rectify=False)(maps)
    np.testing.assert_allclose(out[..., :5], slow_convolve(maps, weights, bias, 2), atol=1e-4)
    assert not out[..., 5:].any()


@pytest.mark.parametrize(("groups", "blocks", "count"), [(1, 1, 2), (1, 3, 38), (5, 2, 14)])
@pytest.mark.parametrize("rectify", [False, True])
def test_dense(normal, groups, blocks, count, rectify):
    weights = np.random.default_rng(1).integers(-128, 128, (groups, blocks, count, LANES), np.int8)
    inputs, (scales, bias) = normal(groups, count), normal(2, groups * blocks * LANES)
    expected = np.einsum("gk,gbkl->gbl", inputs, weights).ravel() * scales + bias
    out = dense(inputs.ravel(), weights, scales, bias, rectify)
    np.testing.assert_allclose(out, expected.clip(min=0 if rectify else -np.inf), atol=2e-3)


@pytest.mark.parametrize(
    ("groups", "inputs", "outputs"), [(1, 2, 1), (1, 50, 21), (3, 18, 16), (4, 6, 5)]
)
def test_quantising_errs_by_half_a_step_and_not_at_the_centre(normal, groups, inputs, outputs):
    weights, bias = normal(groups, inputs, outputs), normal(groups, outputs)
    centre, offset = normal(groups, inputs) + 5, normal(groups, inputs)
    weights[0, :, 0] = 0
    layer = Dense.of(weights, bias, centre, rectify=False)
    at_centre, away = (layer(x.ravel()).reshape(groups, -1) for x in (centre, centre + offset))
    np.testing.assert_allclose(at_centre[:, :outputs], bias, atol=1e-4)
    error = np.abs(away[:, :outputs] - np.einsum("gi,gio->go", offset, weights) - bias)
    allowed = np.abs(weights).max(axis=1) / 254 * np.abs(offset).sum(axis=1, keepdims=True)
    assert (error <= allowed + 1e-4).all()
    assert not away[:, outputs:].any()
