"""The layers that small networks are made of."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from canthus.arrays import Floats, Ints
from canthus.kernels.linear import convolve, dense
from canthus.kernels.simd import LANES
from canthus.pipeline.packing import require, require_array, require_whole, stored


def _padded(array: Floats, multiple: int, axis: int = -1) -> Floats:
    widths = [(0, 0)] * array.ndim
    widths[axis] = (0, -array.shape[axis] % multiple)
    return np.ascontiguousarray(np.pad(array, widths), np.float32)


@stored("convolution")
@dataclass(frozen=True, eq=False)
class Convolution:
    """Without padding, on (n, h, w, channels) maps."""

    weights: Floats
    """(side, side, inputs, outputs), the outputs a multiple of LANES."""
    bias: Floats
    stride: int
    rectify: bool

    def __post_init__(self) -> None:
        side = len(self.weights)
        require_array(self.weights, np.float32, (side, side, None, len(self.bias)), "a filter")
        require_array(self.bias, np.float32, (None,), "a filter's bias")
        require(self.weights.size and len(self.bias) % LANES == 0, "a filter has the wrong width")
        require_whole(self.stride, 1, 16, "a filter's stride")
        require(isinstance(self.rectify, bool), "a filter's rectify must be true or false")

    @classmethod
    def of(cls, weights: Floats, bias: Floats, stride: int, *, rectify: bool) -> Self:
        """Build one with any number of outputs; the added ones are zero."""
        return cls(_padded(weights, LANES), _padded(bias, LANES), stride, rectify)

    def __call__(self, maps: Floats) -> Floats:
        return convolve(maps, self.weights, self.bias, self.stride, self.rectify)


@stored("dense")
@dataclass(frozen=True, eq=False)
class Dense:
    """An 8-bit layer on one vector. With several groups, each sees only its own run of it."""

    weights: Ints
    scales: Floats
    bias: Floats
    rectify: bool

    def __post_init__(self) -> None:
        require_array(self.weights, np.int8, (None, None, None, LANES), "a layer's weights")
        require(self.weights.size and self.weights.shape[2] % 2 == 0, "a layer has the wrong width")
        require_array(self.scales, np.float32, (self.outputs,), "a layer's scales")
        require_array(self.bias, np.float32, (self.outputs,), "a layer's bias")
        require(isinstance(self.rectify, bool), "a layer's rectify must be true or false")

    @classmethod
    def of(cls, weights: Floats, bias: Floats, centre: Floats, *, rectify: bool) -> Self:
        """Quantise x -> (x - centre) @ weights + bias, for (groups, inputs, outputs) weights.

        `centre` is the inputs' mean: rounding then adds no bias. Outputs are padded to LANES.
        """
        weights = _padded(weights, LANES)
        groups, inputs, outputs = weights.shape
        scales = np.abs(weights).max(axis=1, keepdims=True) / 127 + np.float32(1e-20)
        rounded = np.rint(weights / scales)
        shift = (centre.reshape(groups, 1, inputs) @ (rounded * scales))[:, 0]
        blocks = rounded.reshape(groups, inputs, outputs // LANES, LANES).transpose(0, 2, 1, 3)
        offsets = (_padded(bias.reshape(groups, -1), LANES) - shift).astype(np.float32)
        return cls(np.ascontiguousarray(blocks, np.int8), scales.ravel(), offsets.ravel(), rectify)

    @property
    def inputs(self) -> int:
        return int(self.weights.shape[0] * self.weights.shape[2])

    @property
    def outputs(self) -> int:
        return int(self.weights.shape[0] * self.weights.shape[1]) * LANES

    def __call__(self, inputs: Floats) -> Floats:
        return dense(inputs, self.weights, self.scales, self.bias, self.rectify)
