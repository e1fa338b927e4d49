"""Steadies one face's points from frame to frame.

The last points are carried along by the motion of the face's own pixels, so they do not lag. Each
measurement then pulls them gently where it differs by noise, and fully where it differs by more.
"""

import numpy as np

from canthus.arrays import Floats, Points
from canthus.kernels.motion import slip
from canthus.pipeline.mipmap import Mipmap, Window

# The compared square: its pixels, and its share of the window, which leaves the background out.
_SIDE, _SHARE = 48, 0.7
_MOST_STEPS = 3
_SETTLED = 0.002
# Of standardised pixels: over this, the two squares do not show the same thing.
_MOST_MISMATCH = 0.3
# A measurement always counts for this much, so that the carrying cannot drift.
_LEAST_GAIN = 0.08
# A difference of so many times the usual noise counts for half.
_REAL_CHANGE = 3.5
# In windows. The usual noise is learned between these, at this rate.
_NOISES, _NOISE_RATE = (0.0005, 0.006), 0.1
_NEIGHBOURHOOD = 0.05


def neighbourhoods(reference: Points) -> Floats:
    """Return weights that average over near points, which move together as an eyelid's do."""
    closeness = np.exp(-0.5 * (np.abs(reference[:, None] - reference) / _NEIGHBOURHOOD) ** 2)
    weights: Floats = closeness / closeness.sum(axis=1, keepdims=True)
    return weights


class Smoother:
    def __init__(self, near: Floats) -> None:
        self._near = near
        self._frames = 0
        self._noise = _NOISES[1]
        self._last: tuple[Floats, Points] | None = None

    def reset(self) -> None:
        self._last = None

    def __call__(self, image: Mipmap, window: Window, points: Points) -> Points:
        """Take this frame's measured points and the window that aligns them."""
        carried = self._carried(image, window)
        if carried is None:
            self._frames = 1
        else:
            self._frames += 1
            change = points - carried
            squares = self._near.dot(np.abs(change / window.axis) ** 2)
            least = max(1 / self._frames, _LEAST_GAIN)
            surprise = (squares / (_REAL_CHANGE * self._noise) ** 2) ** 2
            points = carried + change * (least + (1 - least) * surprise / (1 + surprise))
            noise = min(max(float(squares.sum() / len(squares)) ** 0.5, _NOISES[0]), _NOISES[1])
            self._noise += max(1 / self._frames, _NOISE_RATE) * (noise - self._noise)
        self._last = _square(image, window), (points - window.centre) / window.axis
        return points

    def _carried(self, image: Mipmap, window: Window) -> Points | None:
        """The measured window is the first guess at where the last one has gone."""
        if self._last is None:
            return None
        before, shape = self._last
        for _ in range(_MOST_STEPS):
            shift, growth, mismatch = slip(before, _square(image, window))
            centre, axis = window
            window = Window(centre + axis * _SHARE * shift, axis * (1 + growth))
            if not abs(shift) + abs(growth) < 0.5:
                return None
            if abs(shift) + abs(growth) < _SETTLED:
                break
        return window.centre + window.axis * shape if mismatch < _MOST_MISMATCH else None


def _square(image: Mipmap, window: Window) -> Floats:
    centres, axes = np.array([window.centre]), np.array([window.axis * _SHARE])
    square: Floats = image.squares(centres, axes, _SIDE)[0]
    return square
