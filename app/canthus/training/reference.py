"""Sets the mean shape in the window that the pipeline's finder gives."""

import numpy as np

from canthus.arrays import Points
from canthus.kernels.geometry import align
from canthus.pipeline.finding import Finder
from canthus.pipeline.mipmap import Mipmap, Window
from canthus.training.examples import shrink
from canthus.training.progress import Progress
from canthus.training.shapes import fit_window, into
from canthus.training.sources import Marked

_MOST_TRIED = 120
# The points' spread is brought to at most this many pixels, which makes the search quick.
_SPREAD = 32


def in_found_windows(
    finder: Finder, objects: list[Marked], mean: Points, progress: Progress
) -> tuple[Points, float]:
    """Return the mean shape in the finder's windows, and the share of objects that it finds so."""

    def placed(marked: Marked) -> tuple[complex, complex] | None:
        centre, axis = fit_window(marked.points, marked.labelled, mean)
        grey, scale = shrink(marked.photo.grey(), _SPREAD / abs(axis))
        centre, axis = (centre + 0.5 + 0.5j) * scale - 0.5 - 0.5j, axis * scale
        found = finder.search(Mipmap(grey), max(1.2 * abs(axis), 20), 0)
        gaps = np.abs(found.centres - centre) / np.abs(found.axes)
        if gaps.min(initial=1) > 0.6:
            return None
        window = found.windows()[int(gaps.argmin())]
        return (centre - window.centre) / window.axis, axis / window.axis

    tried = objects[:: len(objects) // _MOST_TRIED + 1]
    fits = np.array([fit for fit in progress.map(placed, tried, chunk=2) if fit is not None])
    if not len(fits):
        return mean, 0.0
    origin, axis = np.median(fits.real, axis=0) + 1j * np.median(fits.imag, axis=0)
    alike = (np.abs(fits[:, 0] - origin) < 0.25) & (np.abs(fits[:, 1] / axis - 1) < 0.5)
    return origin + axis * mean, float(alike.sum() / len(tried))


def whole_image(marked: Marked) -> Window:
    """Return the window of a pipeline that has no finder."""
    width, height = marked.photo.width, marked.photo.height
    return Window(complex(width - 1, height - 1) / 2, complex(max(width, height)))


def in_whole_images(objects: list[Marked], mean: Points) -> tuple[Points, Points, Points]:
    """Return the mean shape in the whole image's window, and each image's window in its object's.

    Those are given as centres and axes.
    """
    fits = np.array(
        [align(into(whole_image(o), o.points)[o.labelled], mean[o.labelled]) for o in objects]
    )
    turn = np.exp(1j * np.angle((fits[:, 1] / np.abs(fits[:, 1])).mean()))
    origin, axis = fits[:, 0].mean(), turn * np.exp(np.log(np.abs(fits[:, 1])).mean())
    axes = fits[:, 1] / axis
    return origin + axis * mean, -(fits[:, 0] - axes * origin) / axes, 1 / axes
