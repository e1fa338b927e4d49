"""Images as a finder learns from them: windows that hold a face, and places that hold none."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from canthus.arrays import Bools, Floats, Grey
from canthus.datasets.dataset import Photo
from canthus.pipeline.finding import Candidates
from canthus.pipeline.mipmap import Mipmap, Window
from canthus.pipeline.pipeline import window_of
from canthus.training.examples import Example, PixelFile, shrink
from canthus.training.material import Material
from canthus.training.progress import Progress
from canthus.training.shapes import as_points, fit_window, upright_window
from canthus.training.sources import Split

# Smaller faces are neither learned from nor taken for background.
SMALLEST = 18
# Photos are reduced until their typical face is no larger, or their area no greater.
_TYPICAL = 96
_MOST_PIXELS = 1_000_000
# A window is on a face from this overlap up, and on none below the next.
_ON, _OFF = 0.4, 0.2


@dataclass(frozen=True, eq=False)
class Scene:
    grey: Callable[[], Grey]
    faces: Candidates
    """A score of 1 marks a face to find; 0 marks one to ignore."""
    example: Example | None = None
    """Set if the one face has points. Its roll is then known, but other faces may be unlabelled."""

    def image(self) -> Mipmap:
        return Mipmap(self.grey())

    @property
    def wanted(self) -> Candidates:
        return self.faces.only(self.faces.scores > 0)

    def hits(self, found: Candidates) -> Bools:
        """Return (found, wanted) whether each window is on each face."""
        return overlaps(found, self.wanted) >= _ON

    def misses(self, found: Candidates) -> Bools:
        """Return which windows are surely not on a face."""
        clear: Bools = overlaps(found, self.faces).max(axis=1, initial=0) < _OFF
        if self.example is None:
            return clear
        # Only the face itself is known to hold no other.
        size = np.abs(self.faces.axes[0])
        inside = np.abs(found.centres - self.faces.centres[0]) < 0.45 * size
        clear &= inside & (np.abs(found.axes) < size)
        return clear


def overlaps(one: Candidates, other: Candidates) -> Floats:
    """Return the intersection over union of each pair of windows, taken as upright squares."""
    sizes, other_sizes = np.abs(one.axes)[:, None], np.abs(other.axes)
    gaps = one.centres[:, None] - other.centres
    span, smaller = (sizes + other_sizes) / 2, np.minimum(sizes, other_sizes)
    shared = np.clip(span - np.abs(gaps.real), 0, smaller) * np.clip(
        span - np.abs(gaps.imag), 0, smaller
    )
    ratios: Floats = shared / (sizes**2 + other_sizes**2 - shared)
    return ratios


def box_window(example: Example, forehead: float) -> Window:
    """Return the window that a finder should give for an example."""
    axis = example.window.axis
    return upright_window(example.points, axis / abs(axis), forehead)


def photo_scenes(
    split: Split, material: Material, pixels: PixelFile, progress: Progress
) -> list[Scene]:
    """Return the photos in which every face is labelled."""
    forehead = material.recipe.finder.forehead if material.recipe.finder else 0

    def scene(photo: Photo) -> Scene:
        windows, wanted = [], []
        for face in photo.annotations:
            if len(face.labelled) == len(material.reference) and face.labelled.sum() >= 2:
                points = as_points(face.points)
                centre, axis = fit_window(points, face.labelled, material.reference)
                points = np.where(face.labelled, points, centre + axis * material.reference)
                windows.append(upright_window(points, axis / abs(axis), forehead))
            elif face.box is not None:
                windows.append(window_of(face.box))
            else:
                continue
            wanted.append(not face.ignore)
        centres, axes = np.array(windows, complex).reshape(-1, 2).T
        scale = (_MOST_PIXELS / (photo.width * photo.height)) ** 0.5
        if windows:
            typical = float(np.median(np.abs(axes)))
            scale = min(max(scale, 2 * SMALLEST / typical), _TYPICAL / typical)
        grey, scale = shrink(photo.grey(), scale)
        centres, axes = (centres + 0.5 + 0.5j) * scale - 0.5 - 0.5j, axes * scale
        scores = (np.array(wanted, bool) & (np.abs(axes) >= SMALLEST)).astype(float)
        return Scene(pixels.keep(grey), Candidates(centres, axes, scores))

    return list(progress.map(scene, split.boxed + split.empty, chunk=4))


def example_scenes(
    material: Material, count: int, pixels: PixelFile, progress: Progress
) -> list[Scene]:
    """Return altered examples, each alone in a small image."""
    forehead = material.recipe.finder.forehead if material.recipe.finder else 0

    def scene(index: int) -> Scene:
        example, rng = material.train[index % len(material.train)], material.rng(1, index)
        drawn = material.draw(
            example, material.recipe.variation, rng.uniform(44, 80), rng, span=2.7
        )
        centre, axis = box_window(drawn, forehead)
        face = Candidates(np.array([centre]), np.array([axis]), np.ones(1))
        return Scene(pixels.keep(drawn.grey()), face, drawn)

    return list(progress.map(scene, range(count)))


def chosen(count: int, most: int, rng: np.random.Generator) -> list[int]:
    """Return up to `most` of `count` indices, at random."""
    indices: list[int] = np.sort(rng.permutation(count)[:most]).tolist()
    return indices
