"""Places points with a part model: each pass of the thesis's detector, and RTSM's r-TSM."""

from dataclasses import dataclass

import numpy as np

from canthus.arrays import Array, Floats, Ints, Points
from canthus.kernels.geometry import follow
from canthus.pipeline.mipmap import Mipmap, Window
from canthus.pipeline.packing import require, require_array, require_indices, require_real, stored
from canthus.pipeline.parts.appearance import Appearance
from canthus.pipeline.parts.model import PartModel
from canthus.pipeline.stages.bsvr import Bsvr

# The sharpness at which the soft-argmax is the plain one.
ON_GRID = 1e9


@stored("normalized_frame")
@dataclass(frozen=True)
class NormalizedFrame:
    """The thesis's normalized image frame: a window, cut out at a fixed size."""

    resolution: float
    """Pixels across the window."""
    centre_x: float
    centre_y: float
    height: int
    width: int

    def cut(self, image: Mipmap, window: Window) -> Floats:
        """Return the frame's pixels."""
        step = window.axis / self.resolution
        origin = window.centre - step * complex(self.centre_x, self.centre_y)
        return image.frame(origin, step, self.height, self.width)

    def grid(self, appearance: Appearance) -> tuple[complex, float]:
        """Return `origin` and `step`: the parts' place p is origin + step * p in the window."""
        origin = complex(appearance.offset - self.centre_x, appearance.offset - self.centre_y)
        return origin / self.resolution, appearance.stride / self.resolution


@stored("view")
@dataclass(frozen=True, eq=False)
class View:
    """What one tree of a part model means."""

    placed: Ints
    """(its parts,) the point that each part places, or -1 for a part that only guides."""
    mean_shape: Points
    """Without BSVR, points that have no part follow the others in this shape."""
    bsvr: Bsvr | None = None


@stored("placement")
@dataclass(frozen=True, eq=False)
class Placement:
    model: PartModel
    frame: NormalizedFrame
    views: tuple[View, ...]
    sharpness: float
    """Of the soft-argmax that puts points between the grid's."""

    def __post_init__(self) -> None:
        require(isinstance(self.model, PartModel), "a placement has no part model")
        require(isinstance(self.frame, NormalizedFrame), "a placement has no frame")
        trees = self.model.trees()
        require(len(self.views) == len(trees), "the views and trees differ in number")
        for view, tree in zip(self.views, trees, strict=True):
            require(isinstance(view, View), "a view is none")
            require_array(view.mean_shape, np.complex128, (self.points,), "a view's mean shape")
            require_indices(view.placed, self.points, "a view's points", least=-1)
            require(len(view.placed) == tree.stop - tree.start, "a view does not fit its tree")
            require((view.placed >= 0).any(), "a view places no point")
            if view.bsvr is not None:
                require(isinstance(view.bsvr, Bsvr), "a view's BSVR is none")
                view.bsvr.check(self.points)
        least, *size = self.model.appearance.frame_for(self.model.deformation.regions)
        fits = least >= 0 and [self.frame.height, self.frame.width] == size
        require(
            fits and type(self.frame.height) is type(self.frame.width) is int, "a frame is wrong"
        )
        require(max(size) <= 2048, "a frame is too large")
        self.model.require_small_work(size[0] * size[1] // self.model.appearance.stride**2)
        require_real(self.frame.resolution, 4, 1024, "a frame's resolution")
        require_real(self.frame.centre_x, -4096, 4096, "a frame's centre")
        require_real(self.frame.centre_y, -4096, 4096, "a frame's centre")
        require_real(self.sharpness, 0, ON_GRID, "the sharpness")

    @property
    def points(self) -> int:
        return len(self.views[0].mean_shape)

    def apply(self, image: Mipmap, window: Window, shape: Points) -> tuple[Points, Floats]:
        view, placed, cues = self.place(self.model.appearance.encode(self.frame.cut(image, window)))
        if (bsvr := self.views[view].bsvr) is not None:
            bsvr.complete(placed)
        return placed, cues

    def place(self, encoded: Array) -> tuple[int, Points, Floats]:
        """Return the best view of an encoded frame, its shape before BSVR, and the cues."""
        model = self.model
        best, parts, cues = model.deformation.best_tree(
            model.scores(encoded), model.deformation_weights, model.biases, self.sharpness
        )
        view = self.views[best]
        origin, step = self.frame.grid(model.appearance)
        return best, *follow(parts, cues, origin, step, view.placed, view.mean_shape)
