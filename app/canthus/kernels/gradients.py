"""Histograms of oriented gradients: as planes for part filters, and as descriptors at points."""

import numpy as np

from canthus.arrays import Floats, Points
from canthus.kernels.compiler import inlined, kernel
from canthus.kernels.linear import ROWS, multiply
from canthus.kernels.maxsum import NEVER
from canthus.kernels.simd import LANES, at, load, maximum, splat, sqrt, store, total

PLANE_BINS = 16
DESCRIPTOR_BINS = 8
# A gradient votes for the directions within this angle of its own, by how far within it they are.
LOBE = np.cos(np.radians(50))
# Added to a histogram's mass for each pixel in it, so that flat areas stay near zero.
NOISE = 0.25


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
    corners = np.zeros((rows + 1, columns + 1, bins), np.float32)
    gradients = np.empty((3, width), np.float32)
    shares = ((np.arange(cell) + 0.5) / cell).astype(np.float32)
    cosines, sines, zero = load(directions, 0, bins), load(directions, bins, bins), splat(0.0, bins)
    for y in range(rows * cell):
        for block in range(0, width - 2, LANES):
            x = min(block, width - 2 - LANES)
            centre = (y + 1) * width + x + 1
            across = load(frame, centre + 1, LANES) - load(frame, centre - 1, LANES)
            down = load(frame, centre + width, LANES) - load(frame, centre - width, LANES)
            store(gradients, x, across)
            store(gradients, width + x, down)
            store(gradients, 2 * width + x, sqrt(across * across + down * down) * -LOBE)
        upper, downward = y // cell * (columns + 1) * bins, at(shares, y % cell)
        lower = upper + (columns + 1) * bins
        carried = zero
        for column in range(columns + 1):
            whole = rightward = zero
            if column < columns:
                for step in range(cell):
                    x = column * cell + step
                    vote = cosines * at(gradients, x) + at(gradients, 2 * width + x)
                    vote = maximum(sines * at(gradients, width + x) + vote, 0)
                    whole += vote
                    rightward += vote * at(shares, step)
            votes, carried = carried + whole - rightward, rightward
            above, below = upper + column * bins, lower + column * bins
            store(corners, above, load(corners, above, bins) + votes * (1 - downward))
            store(corners, below, load(corners, below, bins) + votes * downward)
    return corners


@kernel
def hog_planes(frame: Floats, cell: int) -> Floats:
    """Return (PLANE_BINS, rows, columns): roots of votes over the mass of the 3x3 cells around.

    Cell (i, j) is centred on frame pixel ((i + 1) * cell + 0.5, (j + 1) * cell + 0.5); the ring
    outside those only normalises.
    """
    if cell == 4:  # a constant lets the usual case unroll
        corners = _pool(frame, 4, _PLANE_DIRECTIONS, PLANE_BINS)
    else:
        corners = _pool(frame, cell, _PLANE_DIRECTIONS, PLANE_BINS)
    rows, columns, pitch = corners.shape[0] - 2, corners.shape[1] - 2, corners.shape[1]
    mass = np.empty(corners.shape[:2], np.float32).ravel()
    for index in range(len(mass)):
        mass[index] = total(load(corners, index * PLANE_BINS, PLANE_BINS))
    planes = np.empty((PLANE_BINS, rows, columns), np.float32)
    stacked, line = np.empty(pitch, np.float32), np.empty(columns * PLANE_BINS, np.float32)
    noise = np.float32(9 * cell * cell * NOISE)
    for y in range(rows):
        for x in range(pitch):
            top = y * pitch + x
            stacked[x] = at(mass, top) + at(mass, top + pitch) + at(mass, top + 2 * pitch)
        for x in range(columns):
            gain = np.float32(9) / (
                at(stacked, x) + at(stacked, x + 1) + at(stacked, x + 2) + noise
            )
            votes = load(corners, ((y + 1) * pitch + x + 1) * PLANE_BINS, PLANE_BINS)
            store(line, x * PLANE_BINS, sqrt(maximum(votes * gain, 0)))
        for channel in range(PLANE_BINS):
            row = planes[channel, y]
            for x in range(columns):
                row[x] = at(line, x * PLANE_BINS + channel)
    return planes


@kernel
def filter_planes(planes: Floats, weights: Floats, side: int) -> Floats:
    """Score (parts, channels, side, side) filters, given flat, with their corner at every cell.

    The result has a map for each part and spare ones after them. Where a filter would leave the
    planes the score is NEVER. The planes must offer at least LANES places.
    """
    channels, height, width = planes.shape
    size = channels * side * side
    parts = len(weights) // size
    rows = np.zeros(-(-parts // ROWS) * ROWS, np.int64)
    rows[:parts] = np.arange(parts) * size
    taps = np.empty((channels, side, side), np.int64)
    for channel, y, x in np.ndindex(channels, side, side):
        taps[channel, y, x] = (channel * height + y) * width + x
    scores = np.empty((len(rows) + 1, height - side + 1, width), np.float32)
    pitch = scores[0].size
    places = pitch - side + 1
    multiply(
        weights, rows, np.arange(size), planes, taps.ravel(), places, None, NEVER, scores, pitch
    )
    scores[:parts, :, width - side + 1 :] = NEVER
    return scores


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
    for index, point in enumerate(points):
        first = (point - (1 + 1j) * (0.5 + spacing * (side - 1) / 2)) / cell
        out, mass = index * size, splat(0.0, DESCRIPTOR_BINS)
        for row in range(side):
            y = first.imag + row * (spacing / cell)
            y = min(y, height - 1.001) if y > 0 else 0.0
            for column in range(side):
                x = first.real + column * (spacing / cell)
                x = min(x, width - 1.001) if x > 0 else 0.0
                top = (int(y) * width + int(x)) * bins
                bottom, rightward = top + width * bins, x - int(x)
                upper = load(corners, top, DESCRIPTOR_BINS)
                upper += (load(corners, top + bins, DESCRIPTOR_BINS) - upper) * rightward
                lower = load(corners, bottom, DESCRIPTOR_BINS)
                lower += (load(corners, bottom + bins, DESCRIPTOR_BINS) - lower) * rightward
                votes = maximum(upper + (lower - upper) * (y - int(y)), 0)
                store(descriptors, out, votes)
                mass += votes
                out += bins
        gain = 1 / (total(mass) + side * side * cell * cell * NOISE)
        for place in range(index * size, out, bins):
            store(descriptors, place, sqrt(load(descriptors, place, DESCRIPTOR_BINS) * gain))
    return descriptors
