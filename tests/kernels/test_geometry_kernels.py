"""Similarity transforms, suppression and projection."""

import numpy as np
import pytest

from canthus.kernels.geometry import align, bounds, follow, project, realign
from canthus.kernels.suppression import suppress


@pytest.fixture
def points():
    rng = np.random.default_rng(0)
    return lambda count: rng.normal(size=count) + 1j * rng.normal(size=count)


def slow_suppress(centres, sizes, scores, overlap, cover):
    def clash(one, other):
        shared, halves = 1, sizes[[one, other]] / 2
        for along in (centres.real[[one, other]], centres.imag[[one, other]]):
            shared *= max(min(along + halves) - max(along - halves), 0)
        areas = sizes[[one, other]] ** 2
        return shared > overlap * (areas.sum() - shared) or shared > cover * areas.min()

    kept = []
    for index in sorted(range(len(scores)), key=lambda index: -scores[index]):
        if not any(clash(index, better) for better in kept):
            kept.append(index)
    return kept


@pytest.mark.parametrize("count", [2, 3, 69])
def test_align_recovers_a_similarity(points, count):
    reference = points(count)
    assert align(3 - 7j + (-2 + 5j) * reference, reference) == pytest.approx((3 - 7j, -2 + 5j))


def test_align_turns_by_least_squares_and_matches_the_spread(points):
    shape, reference = points(11), points(11)
    origin, axis = align(shape, reference)
    _, fitted = np.linalg.lstsq(np.c_[np.ones(11), reference], shape)[0]
    assert np.angle(axis) == pytest.approx(np.angle(fitted))
    assert (origin + axis * reference).mean() == pytest.approx(shape.mean())
    assert (axis * reference).std() == pytest.approx(shape.std())


def test_degenerate_shapes_align_with_a_usable_axis(points):
    assert align(np.array([4 + 2j]), np.array([1j])) == (4 + 1j, 1)
    assert align(np.full(4, 2 + 2j), points(4))[1] == pytest.approx(1e-3)


def test_realign_changes_the_frame_and_not_the_points(points):
    shape, reference = points(7), points(7)
    centre, axis, aligned = realign(40 + 9j, 30 - 4j, shape, reference)
    np.testing.assert_allclose(centre + axis * aligned, 40 + 9j + (30 - 4j) * shape)
    assert align(aligned, reference) == pytest.approx((0, 1))


def test_bounds_stay_within_the_limit():
    assert bounds(np.array([1 - 2j, -3 + 0.5j, 0j]), 10.0) == (-3 - 2j, 1 + 0.5j)
    assert bounds(np.array([complex(np.inf, np.nan), 1 + 1j]), 2.0) == (1 - 2j, 2 + 1j)


@pytest.mark.parametrize("count", [0, 1, 61])
@pytest.mark.parametrize(("overlap", "cover"), [(0.35, 0.7), (0.55, np.inf), (0.0, np.inf)])
def test_suppress_is_greedy_and_stable(points, count, overlap, cover):
    rng = np.random.default_rng(1)
    squares = 20 * points(count), rng.uniform(10, 29, count), rng.integers(0, 9, count) / 8
    centres, sizes, scores = squares
    expected = [index for index in slow_suppress(*squares, overlap, cover) if scores[index] > 0]
    assert suppress(centres, sizes * 1j, scores, 0.0, overlap, cover).tolist() == expected


@pytest.mark.parametrize("inside", [35 + 0j, -35 + 0j, 35j])
def test_a_covered_square_goes_unless_it_is_the_better_one_and_far_smaller(inside):
    for size, score, kept in ((10.0, 2.0, [0, 1]), (10.0, 0.5, [1]), (34.0, 2.0, [0])):
        squares = np.array([inside, 0j]), np.array([size, 100j]), np.array([score, 1.0])
        assert suppress(*squares, 0.0, 0.35, 0.7).tolist() == kept


def test_follow_keeps_placed_points_and_carries_the_others(points):
    mean, parts, placed = points(6), points(4), np.array([4, -1, 0, 2])
    cues = np.arange(8, dtype=np.float32).reshape(4, 2)
    shape, point_cues = follow(parts, cues, 1 - 2j, 0.25, placed, mean)
    found = 1 - 2j + 0.25 * parts[[0, 2, 3]]
    origin, axis = align(found, mean[[4, 0, 2]])
    np.testing.assert_allclose(shape[[4, 0, 2]], found)
    np.testing.assert_allclose(shape[1::2], origin + axis * mean[1::2])
    np.testing.assert_array_equal(point_cues[[4, 0, 2]], cues[[0, 2, 3]])
    assert (point_cues[1::2] == cues.mean(axis=0)).all()


def test_project_counts_the_outer_half_pixel_as_inside():
    pixels = np.array([-0.5 - 0.5j, 9.5 + 4.5j, -0.75, 9.75, 3 - 0.75j, 3 + 4.75j])
    xy, inside = project(4 + 2j, 2j, (pixels - (4 + 2j)) / 2j, 10, 5)
    np.testing.assert_array_equal(xy, np.c_[pixels.real, pixels.imag])
    assert inside.tolist() == [True, True, False, False, False, False]
