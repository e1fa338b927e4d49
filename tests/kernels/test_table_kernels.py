"""Max-sum with a table of costs, on random trees, against every placement."""

import numpy as np
import pytest

from canthus.pipeline.parts.deformation import Table
from canthus.training.parts.layout import widest_reach
from kernels import brute_force


@pytest.mark.parametrize("seed", range(12))
def test_the_best_placement_equals_brute_force(seed):
    rng = np.random.default_rng(seed)
    count = rng.integers(1, 5)
    parents = np.array([-1, *(rng.integers(part) for part in range(1, count))])
    corners = rng.integers(0, 4, (count, 2))
    sizes = rng.integers(1, 4, (count, 2))
    sizes[rng.integers(count)] = 7, 5  # more than two vectors long
    table = Table(parents, np.c_[corners, corners + sizes])
    scores = rng.standard_normal((count + 1, 9, 11), np.float32)
    weights = rng.standard_normal(table.size, np.float32)

    options = brute_force.placements(parents, table.regions, widest_reach(parents, table.regions))
    assert len(options) == sizes.prod()
    totals, first = scores[np.arange(count), options[..., 1], options[..., 0]].sum(axis=1), 0
    for part, parent in list(enumerate(parents))[1:]:
        shape = (*sizes[parent, ::-1], *sizes[part, ::-1])
        costs, first = (
            weights[first : first + np.prod(shape)].reshape(shape),
            first + np.prod(shape),
        )
        offsets = (options - corners)[:, :, ::-1]
        totals += costs[*offsets[:, parent].T, *offsets[:, part].T]

    (best,), places = table.maximise(scores.copy(), weights)
    assert best == pytest.approx(totals.max(), abs=1e-4)
    np.testing.assert_array_equal(places, options[totals.argmax()])
    _, softened, _ = table.best_tree(scores, weights, np.zeros(1), 1e9)
    np.testing.assert_allclose(softened, places @ (1, 1j), atol=1e-6)
