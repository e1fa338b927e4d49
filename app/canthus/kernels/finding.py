"""The finder's steps, each whole in one call, so that threads seldom wait for the GIL."""

import math

import numpy as np

from canthus.arrays import Floats, Ints, Points
from canthus.kernels.compiler import brief_kernel, helper, kernel, small
from canthus.kernels.gradients import hog_planes
from canthus.kernels.linear import Network, filter_planes, propagate
from canthus.kernels.maxsum import Forest, pass_messages, placements, summits
from canthus.kernels.suppression import suppress
from canthus.kernels.warp import Levels, cut, square

# Each tile proposes at least this many. Large faces have few rivals, so a second look is cheap.
FEWEST = 5
# How far under the threshold those may score.
LENIENCE = 1.0
# Places along a tile's side. Tiles keep the score maps in the cache, and memory flat.
TILE = 120
# Between steps only near-copies go, as the next step may tell neighbours apart.
_SAME_WINDOW = 0.55

Windows = tuple[Points, Points, Floats]
"""Centres, axes and scores."""

Views = tuple[Points, Points, Floats]
"""For each view: what takes the sum of its parts' places to the window's centre and the window's
axis, all in frame pixels, as that centre's offset, the axis, and the sum's factor."""


@brief_kernel
def locate(
    origin: complex, step: complex, views: Views, trees: Ints, places: Ints
) -> tuple[Points, Points]:
    """Return the centres and axes of the windows that placements in one frame stand for."""
    offsets, spans, factors = views
    centres, axes = np.empty(len(trees), np.complex128), np.empty(len(trees), np.complex128)
    for index, tree in enumerate(trees):
        place = 0j
        for part in range(places.shape[1]):
            place += complex(places[index, part, 0], places[index, part, 1])
        centres[index] = origin + step * (place * factors[tree] + offsets[tree])
        axes[index] = step * spans[tree]
    return centres, axes


@small
def _runs(length: float, cell: int, overlap: int) -> tuple[int, int]:
    """Cut a length into overlapping runs of places. Returns how many, and how far apart."""
    fresh = math.ceil(length / cell) + 1 - overlap
    runs = max(math.ceil(fresh / (TILE - overlap)), 1)
    return runs, max(math.ceil(fresh / runs), 0)


@brief_kernel
def tiling(
    size: complex, turn: complex, steps: Floats, grid: tuple[float, float, int, int, int]
) -> Points:
    """Return (n, 3) tiles that cover an image at each scale, in a view turned by quarter turns.

    A tile is a frame's origin, step, and width + i * height. `grid` is the margin around the
    image, the first place's pixel, a cell, the places of overlap, and a frame's spare pixels.
    """
    margin, offset, cell, overlap, spare = grid
    turned = size * turn.conjugate()
    width, height = abs(turned.real), abs(turned.imag)
    corner = (size - (1 + 1j) - complex(width - 1, height - 1) * turn) * 0.5
    tiles = []
    for step in steps:
        across, rightward = _runs(width / step + 2 * margin, cell, overlap)
        down, downward = _runs(height / step + 2 * margin, cell, overlap)
        pixels = complex(rightward + overlap, downward + overlap) * cell + spare * (1 + 1j)
        for y in range(down):
            for x in range(across):
                start = complex(x * rightward, y * downward) * cell - (margin + offset) * (1 + 1j)
                tiles.append((corner + start * step * turn, step * turn, pixels))
    table = np.empty((len(tiles), 3), np.complex128)
    for index, tile in enumerate(tiles):
        table[index, 0], table[index, 1], table[index, 2] = tile
    return table


@helper
def _select(scores: Floats, roots: Ints, threshold: float) -> int:
    """Move the proposals to the front, and count them."""
    count = 0
    for index in range(len(scores)):
        best = index
        if count < FEWEST:
            for other in range(index + 1, len(scores)):
                best = other if scores[other] > scores[best] else best
        if count < FEWEST or scores[best] > threshold:
            scores[count], scores[best] = scores[best], scores[count]
            for column in range(3):
                roots[count, column], roots[best, column] = (
                    roots[best, column],
                    roots[count, column],
                )
            count += 1
    return count


@kernel
def scan(
    levels: Levels,
    tiles: Points,
    cell: int,
    filters: tuple[Ints, float],
    forest: Forest,
    biases: Floats,
    views: Views,
    threshold: float,
) -> Windows:
    """Return the windows of the part model's best placements in some tiles."""
    found = []
    for origin, step, pixels in tiles:
        frame = cut(levels, origin, step, int(pixels.imag), int(pixels.real))
        beliefs = filter_planes(hog_planes(frame, cell), filters[0], filters[1], forest[1])
        pass_messages(beliefs, forest)
        scores, roots = summits(beliefs, forest, biases, threshold - LENIENCE)
        trees, places = placements(beliefs, forest, roots[: _select(scores, roots, threshold)])
        centres, axes = locate(origin, step, views, trees, places)
        for index in range(len(trees)):
            found.append((centres[index], axes[index], complex(scores[index])))
    centres, axes = np.empty(len(found), np.complex128), np.empty(len(found), np.complex128)
    scores = np.empty(len(found))
    for index, (centre, axis, score) in enumerate(found):
        centres[index], axes[index], scores[index] = centre, axis, score.real
    return centres, axes, scores


@kernel
def look(
    levels: Levels, centre: complex, axis: complex, verifier: tuple[float, int, Network]
) -> tuple[complex, complex, float]:
    """Return a window as a verifier corrects it, within sane limits, and its score.

    `verifier` is the window lengths that it sees, the side of its input, and its network.
    """
    context, side, network = verifier
    outputs = propagate(square(levels, centre, axis * context, side), network)
    for term in range(1, 5):
        outputs[term] = min(outputs[term], 1.0) if outputs[term] > -1 else -1.0
    move, turn = complex(outputs[1], outputs[2]), np.exp(complex(outputs[3], outputs[4]))
    return centre + axis * move, axis * turn, min(outputs[0], 1e3) if outputs[0] > -1e3 else -1e3


@small
def _drop_on(centre: complex, axis: complex, windows: Windows) -> None:
    """Give up the windows that lie on a face, or on a large part of it."""
    centres, axes, scores = windows
    size = abs(axis)
    for index in range(len(scores)):
        gap = centres[index] - centre
        if max(abs(gap.real), abs(gap.imag)) < 0.3 * size and 3 * abs(axes[index]) > size:
            scores[index] = -np.inf


@kernel
def sift(
    levels: Levels,
    windows: Windows,
    bars: tuple[float, float, float],
    known: Windows,
    verifier: tuple[float, int, Network],
) -> Windows:
    """`look` at each distinct window over the first bar, best first.

    It skips those on a `known` face, or on one that it has scored over the second bar. A window
    that comes in over the third is kept as it is.
    """
    centres, axes, before = windows[0], windows[1], windows[2].copy()
    for face in range(len(known[0])):
        _drop_on(known[0][face], known[1][face], (centres, axes, before))
    kept = suppress(centres, axes, before, bars[0], _SAME_WINDOW, np.inf)
    moved, turned = np.empty(len(kept), np.complex128), np.empty(len(kept), np.complex128)
    scores, count = np.empty(len(kept)), 0
    for index in kept:
        if before[index] > bars[0]:
            centre, axis, score = centres[index], axes[index], before[index]
            if score <= bars[2]:
                centre, axis, score = look(levels, centre, axis, verifier)
            moved[count], turned[count], scores[count] = centre, axis, score
            count += 1
            if score > bars[1]:
                _drop_on(centre, axis, (centres, axes, before))
    return moved[:count], turned[:count], scores[:count]
