"""The thesis's other appearances, against their definitions."""

import numpy as np
import pytest

from canthus.kernels.patches import FLAT_BLOCK, FLAT_VARIANCE
from canthus.pipeline.parts.patches import BlockHog, Derivatives, Intensities, LbpHistogram
from canthus.training.parts.layout import frame_around


def intensities(frame, top, left, rows, columns, kinds=2):
    def patch(down=0, across=0):
        return frame[top + down :, left + across :][:rows, :columns]

    spread = np.sqrt(patch().var() + FLAT_VARIANCE)
    normal = (patch() - patch().mean()) / spread
    steps = [((patch(*step) - patch()) / spread) ** 2 for step in ((0, 1), (1, 0))]
    return np.stack([normal, normal**2, *steps][:kinds], axis=-1)


def derivatives(*place):
    return intensities(*place, kinds=4)


def histogram(frame, top, left, rows, columns):
    counts = np.zeros(256)
    for y, x in np.ndindex(rows - 2, columns - 2):
        block = frame[top + y :, left + x :][:3, :3].ravel()
        counts[(np.delete(block, 4) >= block[4]) @ 2 ** np.arange(8)] += 1
    return counts / np.linalg.norm(counts)


def hog(frame, top, left, rows, columns):
    cells = np.zeros((rows // 2, columns // 2, 9))
    for y, x in np.ndindex(rows // 2 * 2, columns // 2 * 2):
        around = frame[top + y - 1 :, left + x - 1 :]
        gradient = complex(around[1, 2] - around[1, 0], around[2, 1] - around[0, 1])
        apart = (np.angle(gradient, deg=True) - 20 * np.arange(9) + 90) % 180 - 90
        cells[y // 2, x // 2] += abs(gradient) * np.maximum(1 - np.abs(apart) / 20, 0)
    blocks = np.lib.stride_tricks.sliding_window_view(cells, (2, 2), axis=(0, 1))
    return blocks / np.sqrt((blocks**2).sum(axis=(2, 3, 4), keepdims=True) + FLAT_BLOCK)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("kind", "reference"),
    [
        (Intensities, intensities),
        (Derivatives, derivatives),
        (LbpHistogram, histogram),
        (BlockHog, hog),
    ],
)
def test_features_and_scores_equal_their_definition(kind, reference, seed):
    rng = np.random.default_rng(seed)
    appearance = kind(rng.integers(4, 12, (2, 2)))
    corners = rng.integers(0, 5, (2, 2))
    shape, regions = frame_around(
        appearance, np.c_[corners, corners + rng.integers(1, (20, 4), (2, 2))], 16
    )
    frame = rng.integers(0, 256, (shape.height, shape.width)).astype(float)
    frame[: shape.height // 2, : shape.width // 2] = 250  # a flat area
    encoded, weights = appearance.encode(np.float32(frame)), rng.standard_normal(appearance.size)
    scores = appearance.score(encoded, np.float32(weights), regions)

    def expected(part, x, y):
        columns, rows = appearance.patches[part]
        return reference(frame, y - rows // 2, x - columns // 2, rows, columns).ravel()

    for places in (regions[:, :2], regions[:, 2:] - 1):
        features = [expected(part, *place) for part, place in enumerate(places)]
        indices, values = appearance.features(encoded, places.copy())
        np.testing.assert_array_equal(indices, np.arange(appearance.size))
        np.testing.assert_allclose(values, np.concatenate(features), atol=1e-3)
    for part, own in enumerate(np.split(weights, [len(features[0])])):
        x0, y0, x1, y1 = regions[part]
        wanted = [[own @ expected(part, x, y) for x in range(x0, x1)] for y in range(y0, y1)]
        np.testing.assert_allclose(scores[part, y0:y1, x0:x1], wanted, rtol=1e-3, atol=1e-2)
