"""Sets the mean shape in the window that the pipeline's finder gives."""

from collections.abc import Callable

import numpy as np

from canthus.arrays import Points
from canthus.errors import InvalidInputError
from canthus.pipeline.finding import Finder
from canthus.pipeline.mipmap import Mipmap, Window
from canthus.pipeline.pipeline import whole_image, window_of
from canthus.training.examples import shrink
from canthus.training.progress import Progress
from canthus.training.recipe import Recipe
from canthus.training.shapes import fit_window, into, upright_window
from canthus.training.sources import Marked, Sources

_MOST_TRIED = 80
# The points' spread is brought to at most this many pixels, which makes the search quick.
_SPREAD = 32


def reference_for(
    recipe: Recipe, sources: Sources, finder: Finder | None, progress: Progress
) -> Points:
    """`finder` is the one that the recipe reuses."""
    objects = sources.train.marked
    if recipe.start == "boxes":
        for marked in objects + sources.kept.marked:
            labelled_box(marked)
    if recipe.finder is None:
        framing = labelled_box if recipe.start == "boxes" else whole_photo
        return in_windows(objects, sources.mean, framing)[0]
    if recipe.finder.reuse is not None:
        if finder is None:
            raise InvalidInputError(f"{recipe.finder.reuse} has no finder to reuse.")
        reference, share = in_found_windows(finder, objects, sources.mean, progress)
        if not share:
            raise InvalidInputError(
                f"The finder of {recipe.finder.reuse} finds none of the labelled objects."
            )
        return reference
    if recipe.finder.scanner is None:
        raise InvalidInputError("A recipe's finder needs a scanner, or a model to reuse.")
    return into(upright_window(sources.mean, 1, recipe.finder.forehead), sources.mean)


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


def whole_photo(marked: Marked) -> Window:
    """Return the window of a pipeline that has no finder, when the caller gives no box."""
    return whole_image(marked.photo.height, marked.photo.width)


def labelled_box(marked: Marked) -> Window:
    if marked.annotation.box is None:
        raise InvalidInputError(
            f"The recipe starts from boxes, but an object in {marked.photo.name} has none."
        )
    return window_of(marked.annotation.box)


def in_windows(
    objects: list[Marked], mean: Points, framing: Callable[[Marked], Window]
) -> tuple[Points, Points, Points]:
    """Return the mean shape in the objects' windows, and how those miss the ones that fit it.

    The misses are the windows' centres and axes, in units of the fitting ones.
    """
    fits = np.array([fit_window(into(framing(o), o.points), o.labelled, mean) for o in objects])
    turn = np.exp(1j * np.angle((fits[:, 1] / np.abs(fits[:, 1])).mean()))
    origin, axis = fits[:, 0].mean(), turn * np.exp(np.log(np.abs(fits[:, 1])).mean())
    axes = fits[:, 1] / axis
    return origin + axis * mean, -(fits[:, 0] - axes * origin) / axes, 1 / axes
