"""Max-sum, against trying every placement."""

import numpy as np
import pytest
from scipy.ndimage import maximum_filter

from canthus.kernels import maxsum
from kernels import brute_force

# Height, width, the most parts in a tree, and the longest reach.
SIZES = [(4, 5, 4, 2), (1, 16, 5, 3), (3, 17, 3, 4), (2, 37, 3, 20), (19, 3, 3, 18), (7, 33, 2, 40)]


def random_tree(rng, height, width, most_parts, longest):
    """Regions and reaches are drawn around one placement, so that at least that one is allowed."""
    count = rng.integers(1, most_parts + 1)
    parents = np.array([-1, *(rng.integers(part) for part in range(1, count))])
    places = rng.integers((width, height), size=(count, 2))
    regions = np.c_[rng.integers(places + 1), rng.integers(places, (width, height)) + 1]
    if rng.random() < 0.3:
        regions[:] = 0, 0, width, height
    apart, (below, above) = places - places[parents], rng.integers(longest + 1, size=(2, count, 2))
    springs = rng.normal(0, (0.2, 0.2, 0.03, 0.03), (count, 4)).astype(np.float32)
    scores = np.full((count, height, width), np.nan, np.float32)
    for own, (x0, y0, x1, y1) in zip(scores, regions, strict=True):
        own[y0:y1, x0:x1] = rng.normal(size=(y1 - y0, x1 - x0))
    return scores, parents, regions, np.c_[apart - below, apart + above + 1], springs


def believed(trees):
    """Return the beliefs and the forest of these trees, and each tree's parts."""
    scores, parents, regions, reach, springs = map(np.concatenate, zip(*trees, strict=True))
    ends = np.cumsum([len(tree[0]) for tree in trees])
    spans = [slice(end - len(tree[0]), end) for tree, end in zip(trees, ends, strict=True)]
    for span in spans:
        parents[span][1:] += span.start
    beliefs = np.concatenate((scores, np.full_like(scores[:1], np.nan)))
    maxsum.pass_messages(beliefs, (parents, regions, reach, springs))
    return (beliefs, (parents, regions, reach, springs)), spans


def every_total(tree):
    scores, parents, regions, reach, springs = tree
    places = brute_force.placements(parents, regions, reach)
    return places, brute_force.totals(scores, parents, reach, springs, places)


@pytest.mark.parametrize("size", SIZES, ids=str)
def test_best_places_equal_brute_force(size):
    for seed in range(25):
        rng = np.random.default_rng(seed)
        trees = [random_tree(rng, *size) for _ in range(1 + seed % 3)]
        forest, spans = believed(trees)
        best, places = maxsum.best_places(*forest)
        for tree, span, total in zip(trees, spans, best, strict=True):
            options, totals = every_total(tree)
            assert total == pytest.approx(totals.max(), abs=1e-4), seed
            np.testing.assert_array_equal(places[span], options[totals.argmax()], str(seed))


@pytest.mark.parametrize("size", SIZES, ids=str)
def test_peaks_are_the_local_maxima_of_brute_force(size):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        trees = [random_tree(rng, *size) for _ in range(1 + seed % 3)]
        biases, tried = rng.normal(size=len(trees)), [every_total(tree) for tree in trees]
        maps = np.full((len(trees), *size[:2]), -np.inf)
        for own, (options, totals), bias in zip(maps, tried, biases, strict=True):
            np.maximum.at(own, (options[:, 0, 1], options[:, 0, 0]), totals + bias)
        best = maps.max(axis=0)
        ys, xs = np.nonzero((best == maximum_filter(best, 3, mode="nearest")) & (best > 0.5))
        forest, spans = believed(trees)
        scores, roots = maxsum.summits(*forest, biases, 0.5)
        views, places = maxsum.placements(*forest, roots)
        np.testing.assert_allclose(scores, best[ys, xs], atol=1e-4)
        np.testing.assert_array_equal(views, maps.argmax(axis=0)[ys, xs])
        for x, y, view, found in zip(xs, ys, views, places, strict=True):
            options, totals = tried[view]
            rooted = (options[:, 0] == (x, y)).all(axis=1)
            expected = np.zeros_like(found)
            expected[spans[view]] = options[rooted][totals[rooted].argmax()]
            np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("size", SIZES[:3], ids=str)
def test_the_best_tree_is_that_of_brute_force(size):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        trees, biases = [random_tree(rng, *size) for _ in range(3)], rng.normal(size=3)
        tried = [every_total(tree) for tree in trees]
        (beliefs, forest), _ = believed(trees)
        beliefs[:-1] = np.concatenate([tree[0] for tree in trees])
        best, points, _ = maxsum.best_tree(beliefs, forest, biases, 1e9)
        assert best == np.argmax([totals.max() for _, totals in tried] + biases)
        options, totals = tried[best]
        np.testing.assert_allclose(points, options[totals.argmax()] @ (1, 1j), atol=1e-6)


def lone_part(scores):
    regions, reach = np.array([(0, 0, *scores.shape[::-1])]), np.array([(0, 0, 1, 1)])
    tree = (
        scores[None].astype(np.float32),
        np.array([-1]),
        regions,
        reach,
        np.zeros((1, 4), np.float32),
    )
    return believed([tree])[0]


def test_a_plateau_gives_one_peak():
    scores = np.zeros((6, 7))
    scores[2:4, 3:6] = 1
    assert maxsum.summits(*lone_part(scores), np.zeros(1), 0.5)[0].tolist() == [1]


def test_regions_are_cut_to_the_score_maps():
    scores, parents, regions, *rest = random_tree(np.random.default_rng(0), 5, 19, 4, 3)
    scores, regions[:] = np.nan_to_num(scores), (0, 0, 19, 5)
    roaming = np.tile((0, 0, 512, 512), (len(parents), 1))
    cut, free = (
        maxsum.best_places(*believed([(scores, parents, own, *rest)])[0])
        for own in (regions, roaming)
    )
    np.testing.assert_equal(free, cut)


@pytest.mark.parametrize("fill", [0.0, np.nan, np.inf, -np.inf])
@pytest.mark.parametrize(
    "reach", [(-512, -512, -500, -500), (500, 0, 512, 1), (-512, -512, 512, 512)]
)
def test_hopeless_trees_still_keep_to_their_regions(fill, reach):
    regions = np.array([(1, 0, 17, 3), (4, 2, 9, 3), (16, 1, 17, 2)])
    scores, springs = np.full((3, 3, 17), fill, np.float32), np.full((3, 4), -3e38, np.float32)
    forest, _ = believed([(scores, np.array([-1, 0, 1]), regions, np.tile(reach, (3, 1)), springs)])
    _, places = maxsum.best_places(*forest)
    assert ((regions[:, :2] <= places) & (places < regions[:, 2:])).all()
    points, _ = maxsum.soften(*forest, places, 0, 3, 1.0)
    assert not (np.abs(points - places @ (1, 1j)) > 3).any()


@pytest.mark.parametrize("peak", [8 + 4j, 7.3 + 4.45j, 12.5 + 3.8j])
def test_soften_recovers_a_peak_between_places(peak):
    grid = np.arange(17) + 1j * np.arange(9)[:, None]
    forest = lone_part(3 - np.abs(grid - peak) ** 2 / 4)
    (best,), places = maxsum.best_places(*forest)
    (point,), ((height, spread),) = maxsum.soften(*forest, places, 0, 1, 4.0)
    assert point == pytest.approx(peak, abs=0.01)
    assert height == pytest.approx(4 * best)
    assert spread == pytest.approx(1, abs=0.03)  # a variance of a half along each axis


def test_soften_follows_the_spring_where_a_part_sees_nothing():
    scores = np.zeros((2, 11, 17), np.float32)
    scores[0, 4, 5] = 100
    regions, reach = np.tile((0, 0, 17, 11), (2, 1)), np.tile((0, -3, 7, 6), (2, 1))
    springs = np.tile(np.float32((0.6, -0.4, -1, -1)), (2, 1))
    forest, _ = believed([(scores, np.array([-1, 0]), regions, reach, springs)])
    points, _ = maxsum.soften(*forest, maxsum.best_places(*forest)[1], 0, 2, 1.0)
    np.testing.assert_allclose(points, [5 + 4j, 8.3 + 4.8j], atol=0.01)


def test_stretches_are_what_the_springs_weigh():
    rng, parents = np.random.default_rng(0), np.array([-1, 0, 0, 2, -1, 4])
    reach = np.c_[rng.integers(-9, 0, (6, 2)), rng.integers(1, 9, (6, 2))]
    places = rng.integers(0, 20, (6, 2))
    expected = brute_force.spring_features(parents, reach, places)
    np.testing.assert_array_equal(maxsum.stretches(parents, reach, places), expected)
