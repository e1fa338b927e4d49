"""The latent SVM of RTSM's equation 7, for a mixture of HOG trees.

Placements are latent, so learning goes in rounds: the caller finds the best placements on faces
and elsewhere with the present model, and this solves the convex problem that they give.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from canthus.arrays import Array, Floats, Ints
from canthus.pipeline.parts.appearance import Hog
from canthus.pipeline.parts.deformation import Springs
from canthus.pipeline.parts.model import PartModel
from canthus.training.progress import Progress
from canthus.training.solvers import Subgradient
from canthus.training.solvers.sgd import Sgd

_BATCH = 64
_STEPS = 5000
# Brings the springs' features to the size of the gradients'.
_SPRING_GAIN = 0.3
# No spring is slacker, so that a part with nothing to see stays at rest.
_SLACKEST = -0.01
# The hardest negatives that a view keeps from round to round.
_CACHE = 40_000


class Sample(NamedTuple):
    view: int
    """The view that owns the weights."""
    features: Floats


@dataclass(frozen=True, eq=False)
class HingeProblem:
    """Binary SVM on dense rows; each of its examples is a batch of them."""

    rows: Floats
    labels: Floats
    penalising: Ints

    @property
    def size(self) -> int:
        return int(self.rows.shape[1])

    @property
    def examples(self) -> int:
        return -(-len(self.rows) // _BATCH)

    @property
    def step(self) -> float:
        return float(8 / np.square(self.rows[:_BATCH]).sum(axis=1).mean())

    def subgradient(self, example: int, direction: Floats, scale: float) -> Subgradient:
        batch = slice(example * _BATCH, (example + 1) * _BATCH)
        slack = np.maximum(1 - self.labels[batch] * (self.rows[batch] @ direction) * scale, 0)
        values = -(self.labels[batch] * (slack > 0)) @ self.rows[batch] / _BATCH
        return Subgradient(float(slack.sum() / _BATCH), np.arange(self.size), values)


@dataclass(eq=False)
class Template:
    """One view's tree and weights: filters, then springs, then the bias."""

    hog: Hog
    springs: Springs
    mirrored: bool
    weights: Floats = field(init=False)
    negatives: Floats = field(init=False)

    def __post_init__(self) -> None:
        self.weights = np.zeros(self.hog.size + self.springs.size + 1, np.float32)
        self.weights[self.hog.size + self.springs.penalising()] = _SLACKEST / _SPRING_GAIN
        self.negatives = np.empty((0, len(self.weights)), np.float32)

    def reflect(self, vector: Floats) -> Floats:
        """Turn weights or features into those of the mirrored view."""
        reflected = vector.copy()
        reflected[: self.hog.size] = self.hog.mirrored(vector[: self.hog.size])
        reflected[self.hog.size : -1 : 4] *= -1
        return reflected

    def learn(self, positives: Floats, negatives: Floats, cost: float, progress: Progress) -> None:
        negatives = np.concatenate((self.negatives, negatives))
        self.negatives = negatives[np.argsort(negatives @ self.weights)[-_CACHE:]]
        order = np.random.default_rng(0).permutation(len(positives) + len(self.negatives))
        rows = np.concatenate((positives, self.negatives))[order]
        labels = np.where(order < len(positives), 1, -1).astype(np.float32)
        # Centred rows descend far faster, and the bias takes up the difference.
        centre = np.append(rows[:, :-1].mean(axis=0), np.float32(0))
        rows -= centre
        rows[:, -1] = 2
        penalising = self.hog.size + self.springs.penalising()
        problem = HingeProblem(rows, labels, penalising)
        solver = Sgd(min(-(-_STEPS // problem.examples), 40))
        self.weights = solver.solve(problem, 1 / (cost * len(rows)), progress.tick).weights
        self.weights[penalising] = np.minimum(self.weights[penalising], _SLACKEST / _SPRING_GAIN)
        self.weights[-1] = 2 * self.weights[-1] - centre @ self.weights


class Mixture:
    """Templates, each followed by its mirror image if it has one."""

    def __init__(self, templates: list[Template], last_column: int | None = None) -> None:
        """`last_column` mirrors the regions; without it they are alike on both sides."""
        self.templates = templates
        self.trees: list[tuple[int, bool, Springs]] = []
        for view, template in enumerate(templates):
            springs = template.springs
            self.trees.append((view, False, springs))
            if template.mirrored:
                regions = (
                    springs.regions if last_column is None else _flip(springs.regions, last_column)
                )
                self.trees.append(
                    (view, True, Springs(springs.parents, regions, _flip(springs.reach, 0)))
                )
        self.starts = np.cumsum([0, *(len(springs.parents) for *_, springs in self.trees)]).tolist()

    def model(self) -> PartModel:
        """Return the present weights as one forest."""
        filters, stiffness, biases, parents = [], [], [], []
        for (view, flipped, springs), start in zip(self.trees, self.starts, strict=False):
            template = self.templates[view]
            weights = template.reflect(template.weights) if flipped else template.weights
            filters.append(weights[: template.hog.size])
            stiffness.append(weights[template.hog.size : -1] * np.float32(_SPRING_GAIN))
            biases.append(float(weights[-1]))
            parents.append(np.where(springs.parents < 0, -1, springs.parents + start))
        forest = Springs(
            np.concatenate(parents),
            np.concatenate([springs.regions for *_, springs in self.trees]),
            np.concatenate([springs.reach for *_, springs in self.trees]),
        )
        hog = Hog(self.starts[-1], self.templates[0].hog.cell, self.templates[0].hog.side)
        return PartModel(
            hog, forest, np.concatenate(filters), np.concatenate(stiffness), np.array(biases)
        )

    def parts(self, tree: int) -> slice:
        return slice(self.starts[tree], self.starts[tree + 1])

    def sample(self, encoded: Array, tree: int, places: Ints) -> Sample:
        """Return equation 6's features of one tree at its own (parts, 2) places."""
        view, flipped, springs = self.trees[tree]
        template = self.templates[view]
        looks, stretches = template.hog.features(encoded, places)[1], springs.features(places)[1]
        features = np.concatenate((looks, stretches * _SPRING_GAIN, (1,)), dtype=np.float32)
        return Sample(view, template.reflect(features) if flipped else features)

    def learn(
        self, positives: list[Sample], negatives: list[Sample], cost: float, progress: Progress
    ) -> None:
        """The views share no weights, so equation 7 falls into one problem for each."""
        for view, span in enumerate(progress.split(*[1] * len(self.templates))):
            template = self.templates[view]
            own = [
                np.array([s.features for s in samples if s.view == view], np.float32)
                for samples in (positives, negatives)
            ]
            if len(own[0]):
                template.learn(own[0], own[1].reshape(-1, len(template.weights)), cost, span)


def _flip(regions: Ints, last_column: int) -> Ints:
    flipped = regions.copy()
    flipped[:, 0], flipped[:, 2] = last_column + 1 - regions[:, 2], last_column + 1 - regions[:, 0]
    return flipped
