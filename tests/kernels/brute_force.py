"""Every placement of a small tree of parts, scored straight from the definition."""

from itertools import product

import numpy as np


def placements(parents, regions, reach):
    """Return (n, parts, 2): all the places that keep to the regions and the reaches."""
    spots = [list(product(range(x0, x1), range(y0, y1))) for x0, y0, x1, y1 in regions]
    places = np.array(spots[0])[:, None]
    for part in range(1, len(parents)):
        own = np.array(spots[part])
        apart = own - places[:, parents[part], None]
        rows, columns = (
            ((apart >= reach[part, :2]) & (apart < reach[part, 2:])).all(axis=2).nonzero()
        )
        places = np.concatenate((places[rows], own[columns, None]), axis=1)
    return places


def spring_features(parents, reach, places):
    """Return (..., parts, 4): dx, dy and their squares, from the middle of the reach."""
    stretch = places - places[..., parents, :] - (reach[:, :2] + reach[:, 2:] - 1) / 2
    return np.concatenate((stretch, stretch**2), axis=-1) * (parents >= 0)[:, None]


def totals(scores, parents, reach, springs, places):
    """Return the score of each of (..., parts, 2) placements."""
    looks = scores[np.arange(len(parents)), places[..., 1], places[..., 0]].sum(
        axis=-1, dtype=float
    )
    return looks + (spring_features(parents, reach, places) * springs).sum(axis=(-2, -1))
