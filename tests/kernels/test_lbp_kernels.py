"""The LBP pyramid, against equation 3.8 and its own sparse features."""

import numpy as np
import pytest

from canthus.kernels.lbp import STRIP, lbp_codes, lbp_indices, lbp_scores
from canthus.pipeline.parts.appearance import LbpPyramid

PATCHES = {
    "one code": [[(3, 3)]],
    "one full strip": [[(10, 5)]],
    "several strips": [[(21, 4), (23, 7)], [(11, 11), (6, 6)]],
    "empty levels and parts": [
        [(0, 0), (9, 13), (25, 14)],
        [(2, 2), (0, 0), (0, 0)],
        [(7, 2), (7, 7), (12, 12)],
    ],
}


def slow_code(frame, level, x, y):
    step = 2**level
    blocks = frame[y : y + 3 * step, x : x + 3 * step].reshape(3, step, 3, step).sum(axis=(1, 3))
    neighbours = np.delete(blocks.ravel(), 4)
    return int((neighbours >= blocks[1, 1]) @ 2 ** np.arange(8))


def drawn_case(patches):
    """Return a pyramid, regions that touch the limits of their frame, and that frame."""
    rng, pyramid = np.random.default_rng(0), LbpPyramid(np.array(patches))
    corners = rng.integers(0, 3, (pyramid.parts, 2))
    regions = np.c_[corners, corners + rng.integers((1, 1), (14, 5), corners.shape)]
    regions -= pyramid.frame_for(regions)[0]
    frame = rng.integers(0, 256, pyramid.frame_for(regions)[1:]).astype(np.float32)
    return pyramid, regions, frame


@pytest.mark.parametrize("shape", [(3, 3), (13, 17), (27, 25)])
@pytest.mark.parametrize("shades", [3, 256])
def test_codes_compare_eight_blocks_with_the_middle_one(shape, shades):
    frame = np.random.default_rng(0).integers(0, shades, shape).astype(np.float32)
    codes = lbp_codes(frame, 5)
    assert codes.shape == (5, *shape)
    for level in range(5):
        for y, x in np.ndindex(*(max(side - 3 * 2**level + 1, 0) for side in shape)):
            assert codes[level, y, x] == slow_code(frame, level, x, y)


def test_rounding_noise_sets_no_bits():
    frame = (100 + np.random.default_rng(0).normal(0, 1e-3, (16, 16))).astype(np.float32)
    assert (lbp_codes(frame, 2)[:, :11, :11] == 255).all()


@pytest.mark.parametrize("patches", PATCHES.values(), ids=PATCHES)
def test_indices_hold_every_code_of_a_centred_patch_once(patches):
    pyramid, regions, frame = drawn_case(patches)
    for places in (regions[:, :2].copy(), regions[:, 2:] - 1):
        expected = []
        for part, level in np.ndindex(pyramid.patches.shape[:2]):
            step = 2**level
            size = pyramid.patches[part, level] // step * step
            first = places[part] - size // 2
            xs, ys = (range(first[i], first[i] + size[i] - 2 * step, step) for i in (0, 1))
            expected += [slow_code(frame, level, x, y) for y in ys for x in xs]
        indices = lbp_indices(pyramid.encode(frame), pyramid.strips, places)
        rows, codes, lanes = np.unravel_index(indices, (pyramid.size // 256 // STRIP, 256, STRIP))
        assert sorted(codes) == sorted(expected)
        assert len(set(zip(rows, lanes, strict=True))) == len(expected)


@pytest.mark.parametrize("patches", PATCHES.values(), ids=PATCHES)
@pytest.mark.parametrize("kind", [np.float32, np.int8])
def test_scores_are_the_sum_of_the_indexed_weights(patches, kind):
    pyramid, regions, frame = drawn_case(patches)
    table = np.random.default_rng(1).integers(-128, 128, pyramid.size).astype(kind)
    # The lanes that a narrow strip leaves unused are never learned, so they hold zeros.
    for *_, rows, columns, first in pyramid.strips:
        table.reshape(-1, 256, STRIP)[first : first + rows, :, : STRIP - columns] = 0
    codes = pyramid.encode(frame)
    scores = lbp_scores(codes, pyramid.strips, table, regions)
    assert len(scores) == pyramid.parts + 1
    for part, (x0, y0, x1, y1) in enumerate(regions):
        own = pyramid.strips[pyramid.strips[:, 0] == part]
        for y in range(y0, y1):
            for x in range(x0, x1):
                indices = lbp_indices(codes, own, np.tile((x, y), (pyramid.parts, 1)))
                assert scores[part, y, x] == table[indices].sum(dtype=float)
