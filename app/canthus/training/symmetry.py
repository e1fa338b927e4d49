"""Finds which points swap in a mirror, if the objects are symmetric at all."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from canthus.arrays import Ints, Points
from canthus.pipeline.mipmap import Mipmap
from canthus.training.progress import Progress
from canthus.training.shapes import as_xy, fit_window, mirrored
from canthus.training.sources import Marked

# How far the mirrored mean shape may lie from itself, in its own spread.
_LOPSIDED = 0.2
# How well the mean image must correlate with its mirror image.
_ALIKE = 0.6
_THINNEST = 0.1
_MOST_IMAGES = 60
_SIDE = 32


def mirror_twins(objects: list[Marked], mean: Points, progress: Progress) -> Ints | None:
    """Return each point's twin across the upright axis of a centred mean shape of unit spread."""
    upright, everything = mean, np.arange(len(mean))
    for _ in range(3):
        twins: Ints = linear_sum_assignment(
            np.abs(upright[:, None] - mirrored(upright, everything)) ** 2
        )[1]
        tilt = np.angle(np.vdot(upright, mirrored(upright, twins))) / 2
        upright = upright * np.exp(1j * tilt)
    # Each axis by its own spread, or the two ends of any long object would pass for twins.
    spreads = np.maximum(as_xy(upright).std(axis=0), _THINNEST)
    gap = np.sqrt(np.mean((as_xy(upright - mirrored(upright, twins)) / spreads) ** 2))
    if (
        gap > _LOPSIDED
        or (twins[twins] != everything).any()
        or abs(np.angle(np.vdot(mean, upright))) > 0.25
    ):
        return None

    # Points can be symmetric on an object that is not, such as the corners of a page.
    def frame(marked: Marked) -> np.ndarray:
        centre, axis = fit_window(marked.points, marked.labelled, upright)
        square: np.ndarray = Mipmap(marked.photo.grey()).squares(
            np.array([centre]), np.array([3 * axis]), _SIDE
        )[0]
        return square

    look = np.mean(
        list(progress.map(frame, objects[:: len(objects) // _MOST_IMAGES + 1], chunk=4)), axis=0
    )
    ramp = np.linspace(-1, 1, _SIDE)
    look -= ramp * np.polyfit(ramp, look.mean(axis=0), 1)[0]  # light from one side
    return twins if np.vdot(look, look[:, ::-1]) >= _ALIKE * np.vdot(look, look) else None
