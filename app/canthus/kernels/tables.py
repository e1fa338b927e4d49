"""Exact max-sum on a forest of parts whose edges cost what a table says (thesis 3.1.2).

`scores`, `parents` and `regions` are as in `maxsum`. Part i's table begins at `starts[i]`. It has a
row for each place of the parent and a column for each place of the part, both in reading order.
"""

import numpy as np

from canthus.arrays import Floats, Ints
from canthus.kernels.compiler import inlined, kernel
from canthus.kernels.maxsum import NEVER
from canthus.kernels.simd import LANES, at, largest, load, maximum, splat


@inlined
def _number(regions: Ints, places: Ints, part: int) -> int:
    x0, y0, x1, _ = regions[part]
    number: int = (places[part, 1] - y0) * (x1 - x0) + places[part, 0] - x0
    return number


@inlined
def _row(parents: Ints, regions: Ints, starts: Ints, places: Ints, part: int) -> int:
    x0, y0, x1, y1 = regions[part]
    row: int = starts[part] + _number(regions, places, parents[part]) * (x1 - x0) * (y1 - y0)
    return row


@kernel
def maximise(
    scores: Floats, parents: Ints, regions: Ints, starts: Ints, table: Floats
) -> tuple[Floats, Ints]:
    """Return each tree's best total and the places.

    Leaves in `scores` the best that each part's subtree can do, given its parent's place.
    """
    for part in range(len(parents) - 1, -1, -1):
        if parents[part] < 0:
            continue
        x0, y0, x1, y1 = regions[part]
        own, row = scores[part, y0:y1, x0:x1].copy().ravel(), starts[part]
        whole = len(own) - len(own) % LANES
        x0, y0, x1, y1 = regions[parents[part]]
        for y in range(y0, y1):
            for x in range(x0, x1):
                lanes = splat(NEVER, LANES)
                for index in range(0, whole, LANES):
                    sums = load(own, index, LANES) + load(table, row + index, LANES)
                    lanes = maximum(sums, lanes)
                best = largest(lanes)
                for index in range(whole, len(own)):
                    best = max(best, at(own, index) + at(table, row + index))
                scores[parents[part], y, x] += best
                row += len(own)
    totals, places = np.zeros(len(parents)), np.empty((len(parents), 2), np.int64)
    for part, (x0, y0, x1, y1) in enumerate(regions):
        area = scores[part, y0:y1, x0:x1]
        if parents[part] >= 0:
            row = _row(parents, regions, starts, places, part)
            area += table[row : row + area.size].reshape(area.shape)
        y, x = divmod(area.argmax(), x1 - x0)
        totals[part], places[part, 0], places[part, 1] = area[y, x], x0 + x, y0 + y
    return totals[parents < 0], places


@kernel
def entries(parents: Ints, regions: Ints, starts: Ints, places: Ints) -> Ints:
    """Return the entry that these places select on each edge."""
    selected = np.zeros(len(parents), np.int64)
    for part, parent in enumerate(parents):
        if parent >= 0:
            row = _row(parents, regions, starts, places, part)
            selected[part] = row + _number(regions, places, part)
    return selected[parents >= 0]
