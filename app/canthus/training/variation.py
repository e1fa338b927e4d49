"""Makes new training images from an example: turned, stretched, covered, degraded and cut."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from canthus.arrays import Floats, Grey, Points
from canthus.pipeline.mipmap import Window
from canthus.training.examples import Example, shrink
from canthus.training.recipe import Jitter, Variation
from canthus.training.shapes import as_xy, into

# The bend of a turned head is computed on this many pixels a side, then enlarged.
_BEND_GRID = 24
# In windows: wide enough that the bend cannot fold the image.
_BEND_WIDTH = 0.22

Backdrops = Sequence[Callable[[], Grey]]


def jittered(window: Window, jitter: Jitter, rng: Generator) -> Window:
    """Return a window that misses this one as a detector's might."""
    x, y, scale, roll = np.clip(rng.standard_normal(4), -2.5, 2.5).tolist()
    turn = np.exp(complex(scale * jitter.scale, np.radians(roll * jitter.roll)))
    return Window(window.centre + window.axis * complex(x, y) * jitter.shift, window.axis * turn)


def vary(
    example: Example,
    variation: Variation,
    backdrops: Backdrops,
    resolution: float,
    rng: Generator,
    span: float = 1.7,
) -> Example:
    """Return an altered example, `span` windows wide, at most `resolution` pixels a window."""
    grey, window = example.grey(), example.window
    shape = into(window, example.points)
    if rng.random() < variation.degradation:
        resolution *= rng.uniform(0.3, 1) if resolution > 64 else rng.uniform(0.6, 1)
    resolution = max(min(resolution, abs(window.axis)), 8)
    corner = 0j
    if rng.random() < variation.cut:
        grey, corner = _cut(grey, example.points, rng)
    # Bilinear sampling copes with a little reduction.
    grey, scale = shrink(
        grey, 1 if resolution > 0.66 * abs(window.axis) else resolution / abs(window.axis)
    )
    source = Window((window.centre - corner + 0.5 + 0.5j) * scale - 0.5 - 0.5j, window.axis * scale)

    side = int(span * resolution)
    shape, bend, turn = _bend(shape, example.depths, variation, side / resolution, rng)
    maps = cv2.resize(
        as_xy(source.centre + source.axis * bend).astype(np.float32),
        None,
        fx=side / _BEND_GRID,
        fy=side / _BEND_GRID,
    )
    inset = side // _BEND_GRID // 2 + 1  # enlarging holds the outermost half cell still
    maps = maps[inset:-inset, inset:-inset]
    if backdrops and rng.random() < 0.6:
        canvas = _patch(backdrops, maps.shape[0], maps.shape[1], rng)
        cv2.remap(grey, maps, None, cv2.INTER_LINEAR, canvas, cv2.BORDER_TRANSPARENT)
    else:
        canvas = cv2.remap(grey, maps, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    centre = (len(canvas) - 1) / 2 * (1 + 1j)
    points = centre + resolution * shape
    if rng.random() < variation.occlusion:
        for _ in range(rng.integers(1, 3)):
            _cover(canvas, rng.choice(points), resolution, backdrops or [example.grey], rng)
    if rng.random() < variation.degradation:
        canvas = _degrade(canvas, resolution, rng)
    return replace(
        example,
        grey=lambda: canvas,
        window=Window(centre, resolution + 0j),
        points=points,
        yaw=example.yaw + turn,
    )


def _bend(
    shape: Points, depths: Floats, variation: Variation, span: float, rng: Generator
) -> tuple[Points, Points, float]:
    """Return a turned, stretched shape, a grid of where each place came from, and the yaw added."""
    stretch = complex(*rng.normal(0, variation.stretch / 2, 2))
    ticks = ((np.arange(_BEND_GRID) + 0.5) / _BEND_GRID - 0.5) * span
    grid = ticks + 1j * ticks[:, None]

    def unstretched(places: Points) -> Points:
        return np.divide(places - stretch * places.conj(), 1 - abs(stretch) ** 2)

    moved = shape + stretch * shape.conj()
    if not variation.turn or rng.random() < 0.25:
        return moved, unstretched(grid), 0

    def bumps(places: Floats, centres: Floats) -> Floats:
        return np.exp((places[:, None] - centres) ** 2 / (-2 * _BEND_WIDTH**2))

    def nearness(places: Points) -> Floats:
        return bumps(places.real, knots.real) * bumps(places.imag, knots.imag)

    yaw, pitch = np.radians(np.clip(rng.standard_normal(2), -2, 2) * variation.turn)
    knots = moved.real * np.cos(yaw) + 1j * moved.imag * np.cos(pitch)
    knots += (depths - depths.min() / 2) * complex(np.sin(yaw), np.sin(pitch))
    among = nearness(knots)
    xy = np.linalg.solve(among + 0.2 * np.eye(len(knots)), as_xy(shape - unstretched(knots)))
    weights = xy[:, 0] + 1j * xy[:, 1]
    # The smooth bend does not follow each point, so find where it really takes them.
    turned = knots
    for attempt in range(6):
        miss = unstretched(turned) + (nearness(turned) if attempt else among) @ weights - shape
        turned = turned - miss
        if np.abs(miss).max() < 0.004:
            field = (bumps(ticks, knots.imag) * weights) @ bumps(ticks, knots.real).T
            return turned, unstretched(grid) + field, np.degrees(yaw)
    return moved, unstretched(grid), 0


def _cut(grey: Grey, points: Points, rng: Generator) -> tuple[Grey, complex]:
    """Crop tightly, or through one side of the object. Returns the crop and its corner."""
    xy = as_xy(points)
    low, high = xy.min(axis=0), xy.max(axis=0)
    margins = rng.uniform(0, 0.08, (2, 2))
    if rng.random() < 0.5:
        margins += 9
        margins[rng.integers(2), rng.integers(2)] = -rng.uniform(0, 0.22)
    size = np.array(grey.shape[::-1])
    left, top = np.clip(low - margins[0] * (high - low), 0, np.maximum(size - 2, 0)).astype(int)
    right, bottom = np.maximum(high + margins[1] * (high - low), (left + 2, top + 2)).astype(int)
    return grey[top:bottom, left:right], complex(left, top)


def _patch(images: Backdrops, height: int, width: int, rng: Generator) -> Grey:
    """Return a random part of a random image, at this size."""
    image = images[int(rng.integers(len(images)))]()
    share = min(image.shape[0] / height, image.shape[1] / width, rng.uniform(0.2, 1.5))
    rows, columns = max(int(height * share), 1), max(int(width * share), 1)
    top, left = rng.integers(image.shape[0] - rows + 1), rng.integers(image.shape[1] - columns + 1)
    return cv2.resize(image[top : top + rows, left : left + columns], (width, height))


def _cover(
    canvas: Grey, near: complex, resolution: float, images: Backdrops, rng: Generator
) -> None:
    """Paste an oval or oblong of texture, or of one shade, near a point."""
    width, height = rng.uniform(0.12, 0.55, 2) * resolution
    x, y = rng.normal((near.real, near.imag), 0.06 * resolution)
    mask, shape = np.zeros_like(canvas), ((x, y), (width, height), rng.uniform(0, 180))
    if rng.random() < 0.6:
        cv2.ellipse(mask, shape, (255,), -1)
    else:
        cv2.fillConvexPoly(mask, cv2.boxPoints(shape).astype(np.int32), (255,))
    left, top, columns, rows = cv2.boundingRect(mask)
    if columns and rows:
        area = np.s_[top : top + rows, left : left + columns]
        flat = rng.random() < 0.25
        cover = np.uint8(rng.integers(256)) if flat else _patch(images, rows, columns, rng)
        np.copyto(canvas[area], cover, where=mask[area] > 0)


def _degrade(canvas: Grey, resolution: float, rng: Generator) -> Grey:
    """Blur, change the tone curve, and add a sensor's noise."""
    if rng.random() < 0.5:
        across, down = rng.uniform(0.002, 0.016, 2) * resolution + 0.1
        canvas = cv2.GaussianBlur(canvas, (0, 0), across, sigmaY=down)
    curve = (np.arange(256) / 255) ** np.exp(rng.normal(0, 0.45)) * rng.uniform(70, 290)
    noise = (rng.random(canvas.shape, np.float32) - 0.5) * np.float32(rng.uniform(0, 14))
    toned = cv2.LUT(canvas, curve.astype(np.float32))
    return cv2.convertScaleAbs(toned + noise)
