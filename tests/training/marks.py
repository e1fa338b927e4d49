"""A small seeded problem of three parts, with every choice of the thesis, and slow references."""

import numpy as np

from canthus.pipeline.parts.appearance import LbpPyramid
from canthus.pipeline.parts.deformation import Springs, Table
from canthus.pipeline.parts.patches import BlockHog, Derivatives, Intensities, LbpHistogram
from canthus.training.parts.layout import frame_around, widest_reach
from canthus.training.parts.losses import Labelled, MaximalDeviation, MeanDeviation, MeanPointLoss
from canthus.training.parts.structured import StructuredProblem
from kernels import brute_force

PARENTS = np.array([-1, 0, 0])
REGIONS = np.array([(0, 0, 3, 3), (6, 0, 9, 2), (2, 6, 6, 8)])
REACH = np.array([(0, 0, 1, 1), (4, -2, 8, 2), (0, 4, 5, 8)])
PATCHES = np.array([(6, 6), (7, 6), (6, 8)])
APPEARANCES = {
    "lbp_pyramid": LbpPyramid(np.tile([(5, 5), (6, 6)], (3, 1, 1))),
    "intensities": Intensities(PATCHES),
    "derivatives": Derivatives(PATCHES),
    "lbp_histogram": LbpHistogram(PATCHES),
    "hog": BlockHog(PATCHES),
    "few_weights": Intensities(np.full((3, 2), 4)),
}
DEFORMATIONS = ("displacement", "table")


def _sideways(name, dx, dy):
    return np.abs(dx) * (3 if name == "b" else 1) + np.sqrt(np.abs(dy))


# Each with its definition, from (..., parts) misses in steps of the grid and the size of a step.
LOSSES = {
    "mean": (MeanDeviation(normalised=False), lambda misses, _: np.abs(misses).mean(axis=-1)),
    "normalised": (
        MeanDeviation(normalised=True),
        lambda misses, unit: unit * np.abs(misses).mean(axis=-1),
    ),
    "maximal": (MaximalDeviation(), lambda misses, _: np.abs(misses).max(axis=-1)),
    "own": (
        MeanPointLoss(_sideways, ("a", "b", None)),
        lambda misses, unit: np.mean(
            np.abs(unit * misses.real) * (1, 3, 1) + np.sqrt(np.abs(unit * misses.imag)), axis=-1
        ),
    ),
}


def marks_problem(appearance, count, seed, deformation="displacement", loss="normalised"):
    """Each part is a mark of its own on faint noise, at a random allowed place."""
    appearance = APPEARANCES[appearance]
    frame, regions = frame_around(appearance, REGIONS, 16)
    options = brute_force.placements(PARENTS, regions, REACH)
    marks = np.random.default_rng(0).integers(60, 256, (3, 4, 4))
    rng, frames = np.random.default_rng(seed), []
    for nearest in rng.choice(options, count):
        grey = rng.integers(0, 30, (frame.height, frame.width), np.uint8)
        corners = (appearance.offset + appearance.stride * nearest - 1.5).astype(int)
        for (x, y), mark in zip(corners, marks, strict=True):
            grey[y : y + 4, x : x + 4] = mark
        places = (nearest + rng.uniform(-0.4, 0.4, (3, 2))) @ (1, 1j)
        frames.append(Labelled(grey, places, nearest, 2.5))
    if deformation == "table":
        return StructuredProblem(appearance, Table(PARENTS, regions), LOSSES[loss][0], frames)
    springs = Springs(PARENTS, regions, REACH)
    return StructuredProblem(appearance, springs, LOSSES[loss][0], frames, 0.25)


def placements(problem):
    regions, table = problem.deformation.regions, isinstance(problem.deformation, Table)
    return brute_force.placements(
        PARENTS, regions, widest_reach(PARENTS, regions) if table else REACH
    )


def losses(loss, truth, options):
    """Return each placement's loss, counted from that of the nearest one."""
    own, nearest = (
        LOSSES[loss][1](places @ (1, 1j) - truth.places, truth.unit)
        for places in (options, truth.nearest)
    )
    return own - nearest


def joint_features(problem, truth, options):
    """Return a dense row for each placement."""
    appearance, deformation = problem.appearance, problem.deformation
    encoded = appearance.encode(truth.frame.astype(np.float32))
    looks = [np.bincount(*appearance.features(encoded, p), appearance.size) for p in options]
    if isinstance(deformation, Springs):
        edges = [brute_force.spring_features(PARENTS, REACH, options).reshape(len(options), -1) / 4]
    else:
        sizes = deformation.regions[:, 2:] - deformation.regions[:, :2]
        offsets = options - deformation.regions[:, :2]
        edges = []
        for part in (1, 2):
            table = np.zeros((len(options), *sizes[0, ::-1], *sizes[part, ::-1]))
            table[np.arange(len(options)), *offsets[:, 0, ::-1].T, *offsets[:, part, ::-1].T] = 1
            edges.append(table.reshape(len(options), -1))
    return np.hstack([looks, *edges])


def solved(problem, solver, regularisation=0.01):
    return solver.solve(problem, regularisation, lambda _: None).weights
