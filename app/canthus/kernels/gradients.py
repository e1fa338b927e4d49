"""Histograms of oriented gradients: as planes for part filters, and as descriptors at points."""

import numpy as np

from canthus.arrays import Floats, Grey, Points
from canthus.kernels.compiler import inlined, kernel
from canthus.kernels.quads import LEVELS, spread_quads
from canthus.kernels.simd import (
    LANES,
    at,
    load,
    maximum,
    minimum,
    splat,
    sqrt,
    store,
    total,
    truncate,
)

PLANE_BINS = 16
DESCRIPTOR_BINS = 8
# A gradient votes for the directions within this angle of its own, by how far within it they are.
LOBE = np.cos(np.radians(50))
# Added to a histogram's mass for each pixel in it, so that flat areas stay near zero.
NOISE = 0.25
# What one level of a plane stands for.
PLANE_UNIT = 1.5 / LEVELS


def _directions(bins: int) -> Floats:
    angles = 2 * np.pi * np.arange(bins) / bins
    return np.array([np.cos(angles), np.sin(angles)], np.float32)


_PLANE_DIRECTIONS, _DESCRIPTOR_DIRECTIONS = _directions(PLANE_BINS), _directions(DESCRIPTOR_BINS)


@inlined
def _pool(frame: Floats, cell: int, directions: Floats, bins: int) -> Floats:
    """Return (rows + 1, columns + 1, bins) votes, shared bilinearly among the cells' corners.

    The frame is `cell` pixels a cell plus a border of one, and at least LANES + 2 wide. Corner
    (i, j) lies at frame pixel (i * cell + 0.5, j * cell + 0.5).
    """
    width = frame.shape[1]
    rows, columns = (frame.shape[0] - 2) // cell, (width - 2) // cell
    corners = np.empty((rows + 1, columns + 1, bins), np.float32)
    gradients, pitch = np.empty((cell, 3, width), np.float32), (columns + 1) * bins
    cosines, sines, zero = load(directions, 0, bins), load(directions, bins, bins), splat(0.0, bins)
    share = np.float32(1 / cell)
    for place in range(0, pitch, bins):
        store(corners, place, zero)
    for row in range(rows):
        for y in range(cell):
            for block in range(0, width - 2, LANES):
                x = min(block, width - 2 - LANES)
                centre, out = (row * cell + y + 1) * width + x + 1, 3 * y * width + x
                across = load(frame, centre + 1, LANES) - load(frame, centre - 1, LANES)
                down = load(frame, centre + width, LANES) - load(frame, centre - width, LANES)
                store(gradients, out, across)
                store(gradients, out + width, down)
                store(gradients, out + 2 * width, sqrt(across * across + down * down) * -LOBE)
        top_right = bottom_right = zero
        for column in range(columns):
            # A sum of running sums weighs each vote by its distance from the far edge.
            whole = left = upper = upper_left = zero
            for y in range(cell):
                line = leftward = zero
                for step in range(cell):
                    x = 3 * y * width + column * cell + step
                    vote = cosines * at(gradients, x) + at(gradients, x + 2 * width)
                    line += maximum(sines * at(gradients, x + width) + vote, 0)
                    leftward += line
                whole, left = whole + line, left + (leftward - line * 0.5)
                upper, upper_left = upper + whole, upper_left + left
            upper, top_left = (upper - whole * 0.5) * share, (upper_left - left * 0.5) * share**2
            bottom_left, place = left * share - top_left, row * pitch + column * bins
            store(corners, place, load(corners, place, bins) + top_left + top_right)
            store(corners, place + pitch, bottom_left + bottom_right)
            top_right, bottom_right = upper - top_left, whole - upper - bottom_left
        place = row * pitch + columns * bins
        store(corners, place, load(corners, place, bins) + top_right)
        store(corners, place + pitch, bottom_right)
    return corners


@kernel
def hog_planes(frame: Floats, cell: int) -> Grey:
    """Return roots of votes over the mass of the 3x3 cells around, in PLANE_UNITs.

    The shape is (PLANE_BINS / 4, rows, columns, 4). Cell (i, j) is centred on frame pixel
    ((i + 1) * cell + 0.5, (j + 1) * cell + 0.5); the ring outside those only normalises.
    """
    if cell == 4:  # a constant lets the usual case unroll
        corners = _pool(frame, 4, _PLANE_DIRECTIONS, PLANE_BINS)
    else:
        corners = _pool(frame, cell, _PLANE_DIRECTIONS, PLANE_BINS)
    rows, columns, pitch = corners.shape[0] - 2, corners.shape[1] - 2, corners.shape[1]
    mass = np.empty((rows + 2) * pitch, np.float32)
    for index in range(len(mass)):
        mass[index] = total(load(corners, index * PLANE_BINS, PLANE_BINS))
    gains, noise = np.empty(rows * pitch - 2, np.float32), np.float32(9 * cell * cell * NOISE)
    for index in range(len(gains)):
        around = noise
        for line in (index, index + pitch, index + 2 * pitch):
            around += at(mass, line) + at(mass, line + 1) + at(mass, line + 2)
        gains[index] = np.float32(9 / PLANE_UNIT**2) / around
    planes = np.empty((PLANE_BINS // 4, rows, columns, 4), np.uint8)
    for y in range(rows):
        for x in range(columns):
            votes = load(corners, ((y + 1) * pitch + x + 1) * PLANE_BINS, PLANE_BINS)
            roots = sqrt(maximum(votes * at(gains, y * pitch + x), 0))
            levels = truncate(minimum(roots + 0.5, LEVELS))
            spread_quads(planes, 4 * (y * columns + x), 4 * rows * columns, levels)
    return planes


@kernel
def describe(frame: Floats, cell: int, points: Points, side: int, spacing: float) -> Floats:
    """Return, flat, (points, side, side, DESCRIPTOR_BINS) roots of each point's shares of votes.

    A point's histograms lie `spacing` frame pixels apart, each interpolated between cells.
    """
    if cell == 3:  # a constant lets the usual case unroll
        corners = _pool(frame, 3, _DESCRIPTOR_DIRECTIONS, DESCRIPTOR_BINS)
    else:
        corners = _pool(frame, cell, _DESCRIPTOR_DIRECTIONS, DESCRIPTOR_BINS)
    height, width, bins = corners.shape
    size = side * side * bins
    descriptors = np.empty(len(points) * size, np.float32)
    places, shares = np.empty(2 * side, np.int64), np.empty(2 * side, np.float32)
    inset, stride = 0.5 + spacing * (side - 1) / 2, spacing / cell
    for index, point in enumerate(points):
        for tick in range(side):
            x = (point.real - inset) / cell + tick * stride
            y = (point.imag - inset) / cell + tick * stride
            x, y = min(x, width - 1.001) if x > 0 else 0.0, min(y, height - 1.001) if y > 0 else 0.0
            places[tick], places[side + tick] = int(x) * bins, int(y) * width * bins
            shares[tick], shares[side + tick] = x - int(x), y - int(y)
        out, mass = index * size, splat(0.0, DESCRIPTOR_BINS)
        for row in range(side, 2 * side):
            for column in range(side):
                top, rightward = at(places, row) + at(places, column), at(shares, column)
                bottom = top + width * bins
                upper = load(corners, top, DESCRIPTOR_BINS)
                upper += (load(corners, top + bins, DESCRIPTOR_BINS) - upper) * rightward
                lower = load(corners, bottom, DESCRIPTOR_BINS)
                lower += (load(corners, bottom + bins, DESCRIPTOR_BINS) - lower) * rightward
                votes = maximum(upper + (lower - upper) * at(shares, row), 0)
                store(descriptors, out, votes)
                mass += votes
                out += bins
        gain = 1 / (total(mass) + side * side * cell * cell * NOISE)
        for place in range(index * size, out, bins):
            store(descriptors, place, sqrt(load(descriptors, place, DESCRIPTOR_BINS) * gain))
    return descriptors
