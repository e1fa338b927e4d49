"""The layers that small networks are made of, and their layout for the kernels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from canthus.arrays import Array, Floats, Ints
from canthus.kernels.linear import ROWS, Network
from canthus.kernels.simd import LANES
from canthus.pipeline.packing import require, require_array, require_whole, stored


def _padded(array: Array, multiple: int, axis: int = -1) -> Array:
    widths = [(0, 0)] * array.ndim
    widths[axis] = (0, -array.shape[axis] % multiple)
    return np.ascontiguousarray(np.pad(array, widths) if widths[axis][1] else array)


def _in_bytes(weights: Floats) -> tuple[Ints, Floats]:
    """Round (groups, inputs, outputs) weights. Returns blocks of LANES outputs, and the scales."""
    groups, inputs, outputs = weights.shape
    scales = np.abs(weights).max(axis=1, keepdims=True) / 127 + np.float32(1e-20)
    blocks = np.rint(weights / scales).reshape(groups, inputs, outputs // LANES, LANES)
    return np.ascontiguousarray(blocks.transpose(0, 2, 1, 3), np.int8), scales.ravel()


class Laid(NamedTuple):
    """One layer's share of a `Network`."""

    weights: Ints
    terms: Floats
    offsets: Ints
    plan: tuple[int, ...]


def _laid(
    blocks: Ints, scales: Floats, bias: Floats, runs: Ints, taps: Ints | None, rectify: bool
) -> Laid:
    """`blocks` is (groups, blocks, inputs, LANES). With `taps`, all runs share the one group."""
    blocks = _padded(blocks, 8 if taps is None else 4, axis=2)
    quads, outputs = blocks.shape[2] // 4, blocks.shape[1] * LANES
    sums = blocks.sum(axis=2, dtype=np.int32)
    terms = np.stack([np.reshape(term, (-1, LANES)) for term in (scales, bias, sums)], axis=1)
    offsets = runs if taps is None else np.r_[runs, taps, np.arange(quads) * 4 * LANES]
    weights = np.stack([blocks[:, :, byte::4] for byte in range(4)], axis=-1)
    plan = (len(runs), quads, outputs, taps is not None, rectify)
    return Laid(weights.ravel(), terms.astype(np.float32).ravel(), offsets, plan)


def network_of(layers: Sequence[Laid]) -> Network:
    starts = np.cumsum([(0, 0, 0), *(tuple(map(len, layer[:3])) for layer in layers)], axis=0)
    weights, terms, offsets, plan = zip(*layers, strict=True)
    rows = np.ascontiguousarray(np.c_[starts[:-1], plan], np.int64)
    return _on_cache_lines(np.concatenate(weights)), *map(np.concatenate, (terms, offsets)), rows  # type: ignore[return-value]


def _on_cache_lines(array: Ints) -> Ints:
    """A vector that straddles two lines takes twice as long to read."""
    room = np.empty(len(array) + 64, np.int8)
    aligned = room[-room.ctypes.data % 64 :][: len(array)]
    aligned[:] = array
    return aligned


@stored("convolution")
@dataclass(frozen=True, eq=False)
class Convolution:
    """Without padding, on (h, w, channels) maps. It runs in 8 bits."""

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
        weights, bias = (_padded(array.astype(np.float32), LANES) for array in (weights, bias))
        return cls(weights, bias, stride, rectify)

    def laid(self, side: int) -> Laid:
        """Lay it out for maps of side x side pixels."""
        reach, _, channels, outputs = self.weights.shape
        if reach == side:
            blocks, scales = _in_bytes(self.weights.reshape(1, -1, outputs))
            return _laid(blocks, scales, self.bias, np.zeros(1, np.int64), None, self.rectify)
        lines = _padded(self.weights.reshape(reach, -1, outputs), 4, axis=1)
        blocks, scales = _in_bytes(lines.reshape(1, -1, outputs))
        corners = np.arange(0, side - reach + 1, self.stride) * channels
        runs = _padded((corners[:, None] * side + corners).ravel(), ROWS)
        taps = np.arange(reach)[:, None] * side * channels + np.arange(0, lines.shape[1], 4)
        return _laid(blocks, scales, self.bias, runs, taps.ravel(), self.rectify)


@stored("dense")
@dataclass(frozen=True, eq=False)
class Dense:
    """An 8-bit layer on one vector. With several groups, each sees only its own run of it."""

    weights: Ints
    """(groups, blocks, inputs a group, LANES)."""
    scales: Floats
    bias: Floats
    rectify: bool

    def __post_init__(self) -> None:
        require_array(self.weights, np.int8, (None, None, None, LANES), "a layer's weights")
        require(self.weights.size, "a layer has the wrong width")
        require_array(self.scales, np.float32, (self.outputs,), "a layer's scales")
        require_array(self.bias, np.float32, (self.outputs,), "a layer's bias")
        require(isinstance(self.rectify, bool), "a layer's rectify must be true or false")

    @classmethod
    def of(cls, weights: Floats, bias: Floats, centre: Floats, *, rectify: bool) -> Self:
        """Quantise x -> (x - centre) @ weights + bias, for (groups, inputs, outputs) weights.

        `centre` is the inputs' mean: rounding then adds no bias. Outputs are padded to LANES.
        """
        groups = len(weights)
        blocks, scales = _in_bytes(_padded(weights.astype(np.float32), LANES))
        shift = (centre.reshape(groups, 1, 1, -1) @ blocks).ravel() * scales
        offsets = _padded(bias.reshape(groups, -1), LANES).ravel() - shift
        return cls(blocks, scales, offsets.astype(np.float32), rectify)

    @property
    def inputs(self) -> int:
        return int(self.weights.shape[0] * self.weights.shape[2])

    @property
    def outputs(self) -> int:
        return int(self.weights.shape[0] * self.weights.shape[1]) * LANES

    def laid(self) -> Laid:
        runs = np.arange(0, self.inputs, self.weights.shape[2])
        return _laid(self.weights, self.scales, self.bias, runs, None, self.rectify)
