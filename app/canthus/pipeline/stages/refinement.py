"""One step of a cascade that regresses the remaining error from the look of the current points."""

from dataclasses import dataclass, field

import numpy as np

from canthus.arrays import Floats, Ints, Points
from canthus.kernels.gradients import DESCRIPTOR_BINS
from canthus.kernels.linear import Network
from canthus.kernels.regression import describe_shape, refine
from canthus.pipeline.layers import Dense, network_of
from canthus.pipeline.mipmap import Mipmap, Window
from canthus.pipeline.packing import (
    require,
    require_array,
    require_indices,
    require_real,
    require_whole,
    stored,
)

_WIDEST = 4_000_000


@stored("descriptors")
@dataclass(frozen=True, eq=False)
class Descriptors:
    """A side x side grid of gradient histograms around each of some points."""

    around: Ints
    resolution: float
    """Frame pixels across the window."""
    cell: int
    side: int
    spacing: float

    def __post_init__(self) -> None:
        require(len(self.around) > 0, "descriptors need a point")
        require_real(self.resolution, 4, 512, "the descriptors' resolution")
        require_whole(self.cell, 1, 16, "the descriptors' cell")
        require_whole(self.side, 1, 16, "the descriptors' side")
        require_real(self.spacing, 0.5, 32, "the descriptors' spacing")
        require(self.resolution <= 256 * self.cell, "the descriptors' cells are too small")

    @property
    def each(self) -> int:
        """The length of one point's descriptor."""
        return self.side**2 * DESCRIPTOR_BINS

    def __call__(self, image: Mipmap, window: Window, shape: Points) -> Floats:
        grid = self.resolution, self.cell, self.side, self.spacing
        return describe_shape(image.levels, tuple(window), shape, self.around, grid)  # type: ignore[arg-type]


@stored("refinement")
@dataclass(frozen=True, eq=False)
class Refinement:
    points: int
    descriptors: Descriptors
    local: Dense | None
    """Turns each point's descriptor into features of its own."""
    layers: tuple[Dense, ...]
    """From those and the shape to each point's move, then each point's expected error."""
    templates: Floats | None = None
    """(points, descriptor): large products mean that a point looks as it should."""
    _network: Network = field(init=False, repr=False)
    _templates: Floats = field(init=False, repr=False)

    def __post_init__(self) -> None:
        require_whole(self.points, 1, 10_000, "the number of points")
        require(isinstance(self.descriptors, Descriptors), "a refinement has no descriptors")
        require_indices(self.descriptors.around, self.points, "the described points")
        width = len(self.descriptors.around) * self.descriptors.each
        require(width <= _WIDEST and len(self.layers) <= 16, "a refinement is too large")
        if self.templates is not None:
            require_array(
                self.templates, np.float32, (self.points, self.descriptors.each), "templates"
            )
            require(self.templates.size == width, "templates need every point described")
        if self.local is not None:
            require(isinstance(self.local, Dense) and self.local.inputs == width, "a layer misfits")
            width = self.local.outputs
        width += 2 * self.points
        for layer in self.layers:
            require(isinstance(layer, Dense) and layer.inputs == width, "a layer misfits")
            width = layer.outputs
        require(self.layers and width >= 3 * self.points, "a refinement has too few outputs")
        layers = self.layers if self.local is None else (self.local, *self.layers)
        object.__setattr__(self, "_network", network_of([layer.laid() for layer in layers]))
        blank = np.empty((self.points, 0), np.float32)
        object.__setattr__(self, "_templates", blank if self.templates is None else self.templates)

    def apply(self, image: Mipmap, window: Window, shape: Points) -> tuple[Points, Floats]:
        descriptors, local = self.descriptors(image, window, shape), int(self.local is not None)
        return refine(descriptors, shape, self._network, local, self._templates)
