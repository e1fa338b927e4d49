"""Learns a verifier, on jittered faces and on the false windows that the steps before it pass."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from canthus.arrays import Floats, Points
from canthus.pipeline.finding import Candidates
from canthus.pipeline.finding.cascade import Cascade
from canthus.pipeline.finding.verifier import CONTEXT, Verifier
from canthus.training.finding.network import BATCH, OUTPUTS, VerifierNetwork
from canthus.training.finding.scenes import SMALLEST, Scene, overlaps
from canthus.training.material import Material
from canthus.training.progress import Progress
from canthus.training.recipe import VerifierRecipe

_EPOCH = 60_000
# Of an epoch: faces from photos, faces with points, and faces on their side or upside down.
_BOXED, _MARKED, _TURNED = 0.27, 0.11, 0.03
# The shares of training after which the false windows are scored again.
_MINING = (0.08, 0.25, 0.5, 0.75)
# More false windows pass in training than in use, which leaves more to learn from.
_LENIENCE = 0.25
_TURNS = (-1 + 0j, 1j, -1 + 0j, -1j)
# In radians: a face rolled this far is no longer one to find.
_LEAST_TURN = 1.5


class _Pool(NamedTuple):
    """Windows of many scenes."""

    scenes: np.ndarray
    centres: Points
    axes: Points

    def drawn(self, count: int, rng: Generator, chances: Floats | None = None) -> "_Pool":
        rows = rng.choice(len(self.scenes), count if len(self.scenes) else 0, p=chances)
        return _Pool(self.scenes[rows], self.centres[rows], self.axes[rows])


def _pooled(found: list[Candidates]) -> _Pool:
    scenes = np.repeat(np.arange(len(found)), [len(some.scores) for some in found])
    return _Pool(
        scenes, np.concatenate([f.centres for f in found]), np.concatenate([f.axes for f in found])
    )


def learn_verifier(
    recipe: VerifierRecipe,
    before: Cascade,
    scenes: list[Scene],
    kept: list[Scene],
    material: Material,
    progress: Progress,
) -> Verifier:
    """Learn the step that follows `before`, and set its threshold on `kept`."""
    mining, training, testing = progress.split(1, 12, 0.2)
    rng = material.rng(3, len(before.verifiers))
    lenient = replace(
        before,
        scanner=replace(before.scanner, threshold=before.scanner.threshold - _LENIENCE),
        verifiers=tuple(
            replace(v, threshold=v.threshold - 4 * _LENIENCE) for v in before.verifiers
        ),
    )

    def false_windows(index: int) -> Candidates:
        scene, image = scenes[index], scenes[index].image()
        sizes = lenient.sizes(image, 1.3 * SMALLEST)
        found = lenient.shortlist(image, sizes).distinct(0.6)
        # Seen another way up, nothing is a face. The search relies on that to find the way up.
        turned = lenient.shortlist(image, sizes, _TURNS[index % len(_TURNS)]).distinct(0.6)
        on_faces = overlaps(turned, scene.wanted).max(axis=1, initial=0) > 0.1
        still_turned = np.abs(np.angle(turned.axes)) > _LEAST_TURN
        return found.only(scene.misses(found)).joined(turned.only(on_faces & still_turned))

    false = list(mining.map(false_windows, range(len(scenes))))
    negatives, chances = _pooled(false), None
    faces = _pooled([scene.wanted for scene in scenes])
    has_points = np.array([scene.example is not None for scene in scenes])[faces.scenes]
    boxed, marked = (
        _Pool(*(column[rows] for column in faces)) for rows in (~has_points, has_points)
    )

    network = VerifierNetwork(recipe, material.recipe.seed)
    epochs, size = -(-recipe.samples // _EPOCH), min(recipe.samples, _EPOCH)
    for epoch, span in enumerate(training.split(*[1] * epochs)):
        if epoch and epoch in {round(share * epochs) for share in _MINING}:
            chances = _hardness(Verifier(recipe.side, network.layers(), 0.0), scenes, false, span)
        batches = [
            _positives(boxed.drawn(int(size * _BOXED), rng), (1, 1, 1, 0), 10, rng),
            _positives(marked.drawn(int(size * _MARKED), rng), (0.3, 0.3, 0.3, 2), 18, rng),
            _negatives(faces.drawn(int(size * _TURNED), rng), rng, turned=True),
            _negatives(
                negatives.drawn(int(size * (1 - _BOXED - _MARKED - _TURNED)), rng, chances), rng
            ),
        ]
        pool = _Pool(*map(np.concatenate, zip(*(batch[0] for batch in batches), strict=True)))
        targets, weights = (np.concatenate([batch[i] for batch in batches]) for i in (1, 2))
        frames = _frames(pool, scenes, recipe.side)
        order = rng.permutation(len(frames))
        for start in span.each(range(0, len(order) - BATCH + 1, BATCH)):
            rows = order[start : start + BATCH]
            network.step(
                *_altered(frames[rows], targets[rows], rng, material.twins is not None),
                weights[rows],
            )
    verifier = Verifier(recipe.side, network.layers(), 0.0)
    return replace(verifier, threshold=_threshold(verifier, before, kept, recipe.recall, testing))


def _positives(
    faces: _Pool, known: tuple[float, ...], roll: float, rng: Generator
) -> tuple[_Pool, Floats, Floats]:
    """Return windows that miss the faces a little or a lot, with the corrections that they need."""
    count = len(faces.scenes)
    misses = np.clip(rng.standard_normal((count, 4)), -2.2, 2.2) * (
        0.1,
        0.1,
        0.16,
        np.radians(roll),
    )
    misses *= rng.choice((0.35, 0.8, 1.25), (count, 1))
    axes = faces.axes / np.exp(misses[:, 2] + 1j * misses[:, 3])
    centres = faces.centres - axes * (misses[:, 0] + 1j * misses[:, 1])
    targets = np.c_[np.ones(count), misses].astype(np.float32)
    weights = np.tile(np.array((1, *known), np.float32), (count, 1))
    return _Pool(faces.scenes, centres, axes), targets, weights


def _negatives(
    windows: _Pool, rng: Generator, *, turned: bool = False
) -> tuple[_Pool, Floats, Floats]:
    count = len(windows.scenes)
    x, y, scale, roll = rng.standard_normal((4, count))
    roll = rng.uniform(_LEAST_TURN, 2 * np.pi - _LEAST_TURN, count) if turned else 0.1 * roll
    centres = windows.centres + windows.axes * 0.03 * (x + 1j * y)
    pool = _Pool(windows.scenes, centres, windows.axes * np.exp(0.06 * scale + 1j * roll))
    weights = np.zeros((count, OUTPUTS), np.float32)
    weights[:, 0] = 1
    return pool, np.zeros_like(weights), weights


def _frames(pool: _Pool, scenes: list[Scene], side: int) -> Floats:
    frames = np.empty((len(pool.scenes), side, side), np.float32)
    order = np.argsort(pool.scenes)
    for rows in np.split(order, np.flatnonzero(np.diff(pool.scenes[order])) + 1):
        image = scenes[pool.scenes[rows[0]]].image()
        frames[rows] = image.squares(pool.centres[rows], pool.axes[rows] * CONTEXT, side)
    return frames


def _altered(
    frames: Floats, targets: Floats, rng: Generator, mirror: bool
) -> tuple[Floats, Floats]:
    """Mirror, cover and relight a shuffled batch in place, faces and others alike."""
    count, side, _ = frames.shape
    if mirror:
        frames[::2] = frames[::2, :, ::-1]
        targets[::2] *= np.array((1, -1, 1, 1, -1), np.float32)
    for row in rng.integers(count, size=count // 6).tolist():
        height, width = rng.integers(side // 6, side // 2, 2)
        top, left = rng.integers(side - height), rng.integers(side - width)
        frames[row, top : top + height, left : left + width] = frames[row - 1, :height, :width]
    lit = frames[: count // 2]
    ramp = np.linspace(-1, 1, side, dtype=np.float32)
    curve, across, down, gain = rng.standard_normal((4, len(lit), 1, 1), np.float32)
    lit += (
        0.25 * curve.clip(-2, 2) * (np.abs(lit) - 0.8)
        + 0.3 * across * ramp
        + 0.3 * down * ramp[:, None]
    )
    lit *= np.exp(0.15 * gain - 0.1)
    return frames, targets


def _hardness(
    verifier: Verifier, scenes: list[Scene], false: list[Candidates], progress: Progress
) -> Floats:
    """Return how often to draw each false window: mostly those that still pass for faces."""

    def scored(index: int) -> Floats:
        return verifier.scores(scenes[index].image(), false[index])

    scores = np.concatenate(list(progress.split(0, 1)[0].map(scored, range(len(scenes)))))
    # Capped, since the very hardest are often faces that lack a label.
    hardness = np.minimum(1 / (1 + np.exp(-scores)), 0.3) ** 0.7
    chances: Floats = 0.8 * hardness / hardness.sum() + 0.2 / len(scores)
    return chances


def _threshold(
    verifier: Verifier, before: Cascade, scenes: list[Scene], recall: float, progress: Progress
) -> float:
    """Return the score that this share of the faces that get this far reach."""
    best = []
    for scene in progress.each(scenes):
        image = scene.image()
        passed = before.shortlist(image, before.sizes(image, 2 * SMALLEST))
        found = verifier.sift(image, passed, -np.inf)
        scores = np.where(scene.hits(found), found.scores[:, None], -np.inf).max(
            axis=0, initial=-np.inf
        )
        best += scores[np.isfinite(scores) & (np.abs(scene.wanted.axes) >= 2 * SMALLEST)].tolist()
    return float(np.quantile(best, 1 - recall)) if best else -4.0
