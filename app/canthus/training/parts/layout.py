"""Learns where parts may lie, and the frame that holds them (thesis figure 3.2)."""

import numpy as np

from canthus.arrays import Floats, Ints, Points
from canthus.pipeline.parts.appearance import Appearance
from canthus.pipeline.parts.deformation import Springs
from canthus.pipeline.stages.placement import NormalizedFrame
from canthus.training.shapes import as_xy


def extent(places: Points, outliers: float) -> Ints:
    """Return (parts, 4) regions that hold (n, parts) places, but for a share on each side."""
    low, high = np.rint(np.quantile(as_xy(places), (outliers, 1 - outliers), axis=0))
    return np.concatenate((low, high + 1), axis=1).astype(np.int64)


def reach_of(places: Points, parents: Ints, outliers: float) -> Ints:
    """Return how far each part lies from its parent, with a step to spare on each side."""
    displacements = np.where(parents < 0, 0, places - places[:, parents])
    return np.add(extent(displacements, outliers), (-1, -1, 1, 1))


def widest_reach(parents: Ints, regions: Ints) -> Ints:
    """Return the reaches that rule out no pair of places."""
    lows, highs = regions[:, :2], regions[:, 2:]
    return np.concatenate((lows - highs[parents] + 1, highs - lows[parents]), axis=1)


def frame_around(
    appearance: Appearance, regions: Ints, resolution: float
) -> tuple[NormalizedFrame, Ints]:
    """Given regions about the window's centre, return the least frame and the regions in it."""
    # Each axis in turn: with the other one far off, the least coordinate is this one's.
    shift = [
        -appearance.frame_for(regions + np.tile(far, 2))[0] for far in ((0, 10_000), (10_000, 0))
    ]
    regions = regions + np.tile(shift, 2)
    _, height, width = appearance.frame_for(regions)
    x, y = (appearance.offset + appearance.stride * step for step in shift)
    return NormalizedFrame(float(resolution), float(x), float(y), height, width), regions


def nearest_allowed(springs: Springs, places: Points) -> Ints | None:
    """Round (parts,) places to the grid; None if they leave the regions or the reaches."""
    nearest: Ints = np.rint(places.view(np.float64)).astype(np.int64).reshape(-1, 2)
    apart = np.where(springs.parents[:, None] < 0, 0, nearest - nearest[springs.parents])
    for values, limits in ((nearest, springs.regions), (apart, springs.reach)):
        if (values < limits[:, :2]).any() or (values >= limits[:, 2:]).any():
            return None
    return nearest


def distances(places: Points, height: int, width: int) -> Floats:
    """Return (parts, height, width) distances from each grid point to each part's place."""
    across = (np.arange(width, dtype=np.float32) - places.real.astype(np.float32)[:, None]) ** 2
    down = (np.arange(height, dtype=np.float32) - places.imag.astype(np.float32)[:, None]) ** 2
    lengths: Floats = np.sqrt(down[:, :, None] + across[:, None])
    return lengths
