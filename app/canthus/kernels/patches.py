"""The thesis's other appearances (3.1.1): a patch's intensities, LBP histogram and HOG blocks.

`patches` is (parts, 2) widths and heights; a part's patch starts half of those, rounded down,
before its place. Weights and features run part after part. A scoring kernel fills each part's
region in (parts + 1, h, w) maps. Some work on whole vectors, so their inputs end in a spare row.
"""

import numpy as np

from canthus.arrays import Floats, Grey, Ints
from canthus.kernels.compiler import inlined, kernel
from canthus.kernels.simd import LANES, at, load, reciprocal, splat, sqrt, store

CODES = 256
HOG_BINS = 9
# A block's 2 x 2 cells, each with its bins.
HOG_BLOCK = 4 * HOG_BINS
# Added to a variance and to a block's squared length, so that flat areas stay near zero.
FLAT_VARIANCE, FLAT_BLOCK = 1.0, 64.0


@inlined
def _corner(patches: Ints, part: int, x: int, y: int, width: int) -> int:
    corner: int = (y - patches[part, 1] // 2) * width + x - patches[part, 0] // 2
    return corner


@kernel
def intensity_scores(
    frame: Floats, patches: Ints, kinds: int, weights: Floats, regions: Ints
) -> Floats:
    """A pixel has 2 `kinds` of features (equation 3.6 and its square), or 4 (equation 3.7)."""
    height, width = frame.shape
    scores, first = np.empty((len(patches) + 1, height, width), np.float32), 0
    zero = splat(0.0, LANES)
    for part, (x0, y0, x1, y1) in enumerate(regions):
        columns, rows = patches[part]
        for y in range(y0, y1):
            for x in range(x0, x1, LANES):
                corner, sums, squares = _corner(patches, part, x, y, width), zero, zero
                # Counting from one of its own pixels keeps the variance exact in single precision.
                base = load(frame, corner, LANES)
                for row in range(rows):
                    for pixel in range(corner + row * width, corner + row * width + columns):
                        values = load(frame, pixel, LANES) - base
                        sums, squares = sums + values, squares + values * values
                mean, total, index = sums * (1 / (rows * columns)), zero, first
                variance = squares * (1 / (rows * columns)) - mean * mean
                gain = reciprocal(sqrt(variance + FLAT_VARIANCE))
                mean += base
                for row in range(rows):
                    for pixel in range(corner + row * width, corner + row * width + columns):
                        values = load(frame, pixel, LANES)
                        normal = (values - mean) * gain
                        total += normal * (normal * at(weights, index + 1) + at(weights, index))
                        if kinds == 4:
                            across = (load(frame, pixel + 1, LANES) - values) * gain
                            down = (load(frame, pixel + width, LANES) - values) * gain
                            total += across * across * at(weights, index + 2)
                            total += down * down * at(weights, index + 3)
                        index += kinds
                store(scores, (part * height + y) * width + x, total)
        first += rows * columns * kinds
    return scores


@kernel
def intensity_features(frame: Floats, patches: Ints, kinds: int, places: Ints) -> Floats:
    features, index = np.empty(((patches[:, 0] * patches[:, 1]).sum(), kinds), np.float32), 0
    for part, (columns, rows) in enumerate(patches):
        left, top = places[part, 0] - columns // 2, places[part, 1] - rows // 2
        patch = frame[top : top + rows, left : left + columns]
        mean, gain = patch.mean(), 1 / np.sqrt(patch.var() + FLAT_VARIANCE)
        for y in range(top, top + rows):
            for x in range(left, left + columns):
                features[index, 0] = (frame[y, x] - mean) * gain
                features[index, 1] = features[index, 0] ** 2
                if kinds == 4:
                    features[index, 2] = ((frame[y, x + 1] - frame[y, x]) * gain) ** 2
                    features[index, 3] = ((frame[y + 1, x] - frame[y, x]) * gain) ** 2
                index += 1
    return features.ravel()


@kernel
def histogram_scores(codes: Grey, patches: Ints, weights: Floats, regions: Ints) -> Floats:
    """`codes` is (h, w). The histogram slides along each row, and its squared length with it."""
    height, width = codes.shape
    scores = np.empty((len(patches) + 1, height, width), np.float32)
    counts = np.empty(CODES, np.int64)
    for part, (x0, y0, x1, y1) in enumerate(regions):
        columns, rows = patches[part, 0] - 2, patches[part, 1] - 2
        for y in range(y0, y1):
            counts[:] = 0
            corner, squares, total = _corner(patches, part, x0, y, width), 0, 0.0
            for column in range(x1 - x0 + columns - 1):
                for pixel in range(corner + column, corner + column + rows * width, width):
                    code = at(codes, pixel)
                    squares += 2 * counts[code] + 1
                    counts[code] += 1
                    total += at(weights, part * CODES + code)
                    if column >= columns:
                        code = at(codes, pixel - columns)
                        counts[code] -= 1
                        squares -= 2 * counts[code] + 1
                        total -= at(weights, part * CODES + code)
                if column >= columns - 1:
                    scores[part, y, x0 + column - columns + 1] = total / np.sqrt(squares)
    return scores


@kernel
def histogram_features(codes: Grey, patches: Ints, places: Ints) -> Floats:
    features = np.zeros((len(patches), CODES), np.float32)
    for part, (columns, rows) in enumerate(patches):
        left, top = places[part, 0] - columns // 2, places[part, 1] - rows // 2
        for code in codes[top : top + rows - 2, left : left + columns - 2].flat:
            features[part, code] += 1
        features[part] /= np.sqrt((features[part] ** 2).sum())
    return features.ravel()


@kernel
def hog_cells(frame: Floats) -> Floats:
    """Return (HOG_BINS + 1, h + 1, w) planes, for a cell and a block that start at every pixel.

    The first hold each 2 x 2 cell's votes for unsigned directions; the last, 1 / a block's length.
    """
    height, width = frame.shape
    planes = np.zeros((HOG_BINS + 1, height + 1, width), np.float32)
    for y in range(1, height - 1):
        for x in range(1, width - 1):
            across, down = frame[y, x + 1] - frame[y, x - 1], frame[y + 1, x] - frame[y - 1, x]
            position = np.arctan2(down, across) * np.float32(HOG_BINS / np.pi) + 2 * HOG_BINS
            lower, strength = int(position), np.sqrt(across * across + down * down)
            upward = strength * (position - lower)
            for direction, vote in ((lower, strength - upward), (lower + 1, upward)):
                plane = planes[direction % HOG_BINS]
                plane[y - 1, x - 1] += vote
                plane[y - 1, x] += vote
                plane[y, x - 1] += vote
                plane[y, x] += vote
    energy = np.zeros(planes[0].size, np.float32)
    for direction in range(HOG_BINS):
        for pixel in range(len(energy)):
            energy[pixel] += at(planes, direction * len(energy) + pixel) ** 2
    gains = planes[HOG_BINS].ravel()
    for pixel in range(len(energy) - 2 * width - 2):
        upper = at(energy, pixel) + at(energy, pixel + 2)
        lower = at(energy, pixel + 2 * width) + at(energy, pixel + 2 * width + 2)
        gains[pixel] = 1 / np.sqrt(upper + lower + np.float32(FLAT_BLOCK))
    return planes


@inlined
def _cell(planes: Floats, entry: int) -> int:
    """Where one of a block's entries lies in the planes, counted from the block's corner."""
    _, height, width = planes.shape
    offset: int = (entry // 4 * height + (entry & 2)) * width + (entry & 1) * 2
    return offset


@kernel
def hog_scores(planes: Floats, patches: Ints, weights: Floats, regions: Ints) -> Floats:
    """A patch's blocks lie one cell apart."""
    _, height, width = planes.shape
    scores, first = np.empty((len(patches) + 1, height, width), np.float32), 0
    cells = np.array([_cell(planes, entry) for entry in range(HOG_BLOCK)])
    for part, (x0, y0, x1, y1) in enumerate(regions):
        columns, rows = patches[part, 0] // 2 - 1, patches[part, 1] // 2 - 1
        for y in range(y0, y1):
            for x in range(x0, x1, LANES):
                corner, total = _corner(patches, part, x, y, width), splat(0.0, LANES)
                for block in range(rows * columns):
                    pixel = corner + 2 * (block // columns * width + block % columns)
                    index, votes = first + block * HOG_BLOCK, splat(0.0, LANES)
                    for entry in range(HOG_BLOCK):
                        cell = load(planes, pixel + at(cells, entry), LANES)
                        votes += cell * at(weights, index + entry)
                    total += votes * load(planes, HOG_BINS * height * width + pixel, LANES)
                store(scores, (part * height + y) * width + x, total)
        first += rows * columns * HOG_BLOCK
    return scores


@kernel
def hog_features(planes: Floats, patches: Ints, places: Ints) -> Floats:
    blocks, width, index = patches // 2 - 1, planes.shape[2], 0
    features = np.empty(((blocks[:, 0] * blocks[:, 1]).sum(), HOG_BLOCK), np.float32)
    for part, (columns, rows) in enumerate(blocks):
        corner = _corner(patches, part, places[part, 0], places[part, 1], width)
        for block in range(rows * columns):
            pixel = corner + 2 * (block // columns * width + block % columns)
            gain = at(planes, HOG_BINS * planes.shape[1] * width + pixel)
            for entry in range(HOG_BLOCK):
                features[index, entry] = at(planes, pixel + _cell(planes, entry)) * gain
            index += 1
    return features.ravel()
