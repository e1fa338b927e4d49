"""Runs the pipeline learned so far on examples, which gives the next stage its inputs."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from canthus.pipeline.finding.cascade import Cascade
from canthus.pipeline.mipmap import Mipmap, Window
from canthus.pipeline.pipeline import Estimate, Pipeline
from canthus.pipeline.stages import Stage
from canthus.training.examples import Example
from canthus.training.material import Material
from canthus.training.progress import Progress
from canthus.training.recipe import Jitter, Variation
from canthus.training.variation import jittered

# What a caller's box is like, before the finder has corrected it.
_CALLER = Jitter(shift=0.06, scale=0.1, roll=12)
_EXACT = Jitter(shift=0, scale=0, roll=0)
_CHECKS = 1500
# A prime: any number of draws spreads evenly over the examples.
_STRIDE = 1_000_003


class Start(NamedTuple):
    example: Example
    image: Mipmap
    estimate: Estimate
    log_odds: float


def run(
    pipeline: Pipeline,
    example: Example,
    material: Material,
    rng: Generator,
    jitter: Jitter = _EXACT,
) -> Start:
    """Start as the pipeline would in use. `jitter` is added to the last window."""
    image, log_odds = Mipmap(example.grey()), 6.0
    if material.recipe.start == "boxes":
        centre, axis = example.window
        window = Window(centre + axis * example.box.centre, axis * example.box.axis)
        window, log_odds = pipeline.inspect(image, window)
    elif isinstance(pipeline.finder, Cascade) and pipeline.finder.verifiers:
        window, log_odds = pipeline.inspect(image, jittered(example.window, _CALLER, rng))
    else:
        window = jittered(example.window, material.recipe.start, rng)
    estimate = pipeline.estimate(image, window)
    if jitter is not _EXACT:
        estimate = estimate._replace(window=jittered(estimate.window, jitter, rng))
    return Start(example, image, estimate, log_odds)


def training_start(
    pipeline: Pipeline,
    material: Material,
    index: int,
    variation: Variation | None,
    resolution: float,
    jitter: Jitter = _EXACT,
) -> tuple[Start, Generator]:
    """Return the next stage's draw number `index`, and its random stream."""
    rng = material.rng(10, len(pipeline.stages), index)
    example = material.draw(
        material.train[index * _STRIDE % len(material.train)], variation, resolution, rng
    )
    return run(pipeline, example, material, rng, jitter), rng


def checking_starts(pipeline: Pipeline, material: Material, progress: Progress) -> list[Start]:
    """Run on the kept-back examples, plain and mirrored, from the same windows every time."""

    def start(index: int) -> Start:
        rng = material.rng(11, index)
        example = material.draw(material.kept[index * _STRIDE % len(material.kept)], None, 0, rng)
        return run(pipeline, example, material, rng)

    return list(progress.map(start, range(min(8 * len(material.kept), _CHECKS))))


def mean_error(material: Material, starts: list[Start]) -> float:
    """Return the mean error of the labelled points, in % of the ruler."""
    errors = [
        material.errors(s.example, s.estimate.points)[s.example.labelled].mean() for s in starts
    ]
    return float(np.mean(errors))


def advanced(pipeline: Pipeline, starts: list[Start], stage: Stage) -> list[Start]:
    return [s._replace(estimate=pipeline.advance(s.image, s.estimate, stage)) for s in starts]
