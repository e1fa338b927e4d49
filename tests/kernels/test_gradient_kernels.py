"""Histograms of gradients, against their definitions."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import map_coordinates

from canthus.kernels import gradients
from canthus.kernels.gradients import DESCRIPTOR_BINS, LOBE, NOISE, PLANE_BINS, PLANE_UNIT
from canthus.kernels.linear import filter_planes
from canthus.kernels.maxsum import NEVER
from canthus.pipeline.parts.appearance import Hog


def noise(height, width):
    return np.random.default_rng(0).uniform(0, 255, (height, width)).astype(np.float32)


def slow_corners(frame, cell, bins):
    rows, columns = (np.array(frame.shape) - 2) // cell
    frame = frame[: rows * cell + 2, : columns * cell + 2].astype(float)
    slope = frame[1:-1, 2:] - frame[1:-1, :-2] + 1j * (frame[2:, 1:-1] - frame[:-2, 1:-1])
    off = np.angle(slope)[..., None] - 2 * np.pi * np.arange(bins) / bins
    votes = np.abs(slope)[..., None] * np.maximum(np.cos(off) - LOBE, 0)

    def shares(cells):
        pixels, corners = 1 + np.arange(cells * cell), np.arange(cells + 1) * cell + 0.5
        return np.maximum(1 - np.abs(pixels - corners[:, None]) / cell, 0)

    return np.einsum("iy,jx,yxb->ijb", shares(rows), shares(columns), votes, optimize=True)


@pytest.mark.parametrize(
    ("cell", "shape"), [(1, (5, 18)), (3, (17, 23)), (4, (10, 18)), (4, (29, 53)), (7, (37, 44))]
)
def test_hog_planes(cell, shape):
    frame = noise(*shape)
    corners = slow_corners(frame, cell, PLANE_BINS)
    mass = sliding_window_view(corners.sum(axis=2), (3, 3)).mean(axis=(2, 3))
    expected = corners[1:-1, 1:-1].transpose(2, 0, 1) / (mass + cell**2 * NOISE)
    planes = np.moveaxis(gradients.hog_planes(frame, cell), -1, 1).reshape(expected.shape)
    np.testing.assert_allclose(planes, np.sqrt(expected).clip(max=1.5) / PLANE_UNIT, atol=0.6)


def test_a_flat_frame_has_no_gradients():
    frame = np.full((20, 26), 93.7, np.float32)
    assert not gradients.hog_planes(frame, 4).any()
    assert not gradients.describe(frame, 3, np.array([9 + 9j]), 3, 4.0).any()


@pytest.mark.parametrize(
    ("parts", "side", "height", "width"), [(1, 1, 4, 4), (8, 3, 6, 6), (9, 2, 7, 19), (3, 5, 5, 23)]
)
def test_filter_planes(parts, side, height, width):
    rng = np.random.default_rng(0)
    planes = rng.integers(0, 128, (4, height, width, 4), np.uint8)
    filters = rng.integers(-128, 128, (parts, 4, side, side, 4), np.int8)
    scores = filter_planes(planes, filters, 0.5, np.tile((0, 0, 512, 512), (parts, 1)))
    patches = sliding_window_view(planes, (side, side), axis=(1, 2))
    expected, columns = np.einsum("cyxqij,pcijq->pyx", patches / 2, filters), width - side + 1
    assert len(scores) > parts
    np.testing.assert_array_equal(scores[:parts, :, :columns], expected)
    assert (scores[:parts, :, columns:] == np.float32(NEVER)).all()

    tops = rng.integers(0, height - side + 1, parts)
    regions = np.array([(0, top, width, top + 1) for top in tops])
    scores, each = filter_planes(planes, filters, 0.5, regions), np.arange(parts)
    np.testing.assert_array_equal(scores[each, tops, :columns], expected[each, tops])


@pytest.mark.parametrize(
    ("cell", "side", "spacing", "shape"),
    [(3, 3, 4.5, (41, 35)), (2, 4, 1.0, (19, 21)), (5, 1, 2.0, (7, 22)), (1, 2, 7.3, (11, 18))],
)
def test_describe(cell, side, spacing, shape):
    frame, rng = noise(*shape), np.random.default_rng(1)
    points = rng.uniform(-3, shape[1] + 3, 12) + 1j * rng.uniform(-3, shape[0] + 3, 12)
    corners = slow_corners(frame, cell, DESCRIPTOR_BINS)
    ticks = (np.arange(side) - (side - 1) / 2) * spacing
    places = (points[:, None, None] + ticks + 1j * ticks[:, None] - (0.5 + 0.5j)) / cell
    planes = corners.transpose(2, 0, 1)
    where = places.imag, places.real
    votes = np.stack([map_coordinates(p, where, order=1, mode="nearest") for p in planes], axis=-1)
    expected = votes / (votes.sum(axis=(1, 2, 3), keepdims=True) + (side * cell) ** 2 * NOISE)
    described = gradients.describe(frame, cell, points, side, spacing)
    # The far edges are read a thousandth of a cell early.
    np.testing.assert_allclose(described**2, expected.ravel(), atol=2e-3, rtol=1e-3)


def test_wild_points_are_described_from_the_frame():
    points = np.array([complex(x, y) for x in (np.nan, np.inf, -1e300) for y in (np.nan, 1e300, 4)])
    described = gradients.describe(noise(20, 23), 3, points, 2, 3.0).reshape(len(points), -1)
    np.testing.assert_allclose((described**2).sum(axis=1), 1, atol=0.1)


@pytest.mark.parametrize(("cell", "side"), [(1, 1), (3, 1), (4, 3), (5, 2), (16, 4)])
@pytest.mark.parametrize("places", [(1, 1), (7, 18)])
def test_hog_scores_are_its_features_times_its_weights(cell, side, places):
    hog, rng = Hog(3, cell, side), np.random.default_rng(0)
    regions = np.tile((0, 0, *places), (3, 1))
    encoded = hog.encode(noise(*hog.frame_for(regions)[1:]))
    weights = rng.standard_normal(hog.size, np.float32)
    chosen = np.array([(0, 0), rng.integers(places), np.subtract(places, 1)])
    indices, values = hog.features(encoded, chosen)
    scores = hog.score(encoded, hog.for_scoring(weights), regions)
    total = scores[np.arange(3), chosen[:, 1], chosen[:, 0]].sum()
    assert total == pytest.approx(
        weights[indices] @ values, abs=0.04 * float(np.linalg.norm(values))
    )


@pytest.mark.parametrize(("cell", "side"), [(4, 3), (3, 2), (5, 1)])
def test_mirrored_filters_answer_a_mirrored_frame_alike(cell, side):
    hog, regions = Hog(2, cell, side), np.tile((0, 0, 9, 5), (2, 1))
    frame = noise(*hog.frame_for(regions)[1:])
    weights = np.random.default_rng(1).standard_normal(hog.size, np.float32)
    scores = hog.score(hog.encode(frame), hog.for_scoring(weights), regions)[:2, :, :9]
    mirrored = hog.for_scoring(hog.mirrored(weights))
    flipped = hog.score(hog.encode(frame[:, ::-1].copy()), mirrored, regions)
    np.testing.assert_allclose(flipped[:2, :, 8::-1], scores, atol=0.05)
    # Places mirror as the pixels that they stand for do.
    assert 2 * hog.offset + 8 * hog.stride == frame.shape[1] - 1
