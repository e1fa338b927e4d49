"""One step of a cascade that regresses the remaining error from the look of the current points."""

from dataclasses import dataclass

import numpy as np

from canthus.arrays import Floats, Ints, Points
from canthus.kernels.geometry import bounds
from canthus.kernels.gradients import DESCRIPTOR_BINS, describe
from canthus.kernels.simd import LANES
from canthus.pipeline.layers import Dense
from canthus.pipeline.mipmap import Mipmap, Window
from canthus.pipeline.packing import (
    require,
    require_array,
    require_indices,
    require_real,
    require_whole,
    stored,
)
from canthus.pipeline.stages import CUES

# However wild a shape is, a frame spans no more than this many windows from the centre.
_FARTHEST = 1.5
# The shape enters the layers at this many times its size, to share a scale with the features.
SHAPE_GAIN = 16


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

    @property
    def each(self) -> int:
        """The length of one point's descriptor."""
        return self.side**2 * DESCRIPTOR_BINS

    def __call__(self, image: Mipmap, window: Window, shape: Points) -> Floats:
        points = shape[self.around]
        margin = self.spacing * (self.side - 1) / 2 + self.cell + 1
        low, high = bounds(points, _FARTHEST)
        corner = low * self.resolution - complex(margin, margin)
        extent = (high - low) * self.resolution + complex(2 * margin, 2 * margin)
        height = int(extent.imag / self.cell + 1) * self.cell + 2
        width = int(max(extent.real, LANES) / self.cell + 1) * self.cell + 2
        step = window.axis / self.resolution
        frame = image.frame(window.centre + step * corner, step, height, width)
        return describe(
            frame, self.cell, points * self.resolution - corner, self.side, self.spacing
        )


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

    def __post_init__(self) -> None:
        require_whole(self.points, 1, 10_000, "the number of points")
        require(isinstance(self.descriptors, Descriptors), "a refinement has no descriptors")
        require_indices(self.descriptors.around, self.points, "the described points")
        width = len(self.descriptors.around) * self.descriptors.each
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

    def apply(self, image: Mipmap, window: Window, shape: Points) -> tuple[Points, Floats]:
        descriptors = self.descriptors(image, window, shape)
        features = descriptors if self.local is None else self.local(descriptors)
        values = np.concatenate((features, shape.view(np.float64) * SHAPE_GAIN), dtype=np.float32)
        for layer in self.layers:
            values = layer(values)
        count = self.points
        cues = np.zeros((count, CUES), np.float32)
        cues[:, 0] = values[2 * count : 3 * count]
        if self.templates is not None:
            cues[:, 1] = np.vecdot(self.templates, descriptors.reshape(count, -1))
        return shape + values[: 2 * count].view(np.complex64), cues
