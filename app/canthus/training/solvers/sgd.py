"""Averaged stochastic gradient descent (thesis 3.2.2)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from canthus.arrays import Floats, Ints
from canthus.training.solvers import Problem, Solution
from canthus.training.solvers.risk import add_sparse, mean_risk, penalty

# Averaging costs a pass over all weights, so only this many iterates are averaged.
_SNAPSHOTS = 200
# The search for t0 tries each of these for one pass over this share of the examples (thesis 4.4).
_T0_CHOICES = tuple(10.0**power for power in range(8))
_TRIAL_SHARE = 0.1


@dataclass(frozen=True)
class Sgd:
    epochs: int
    seed: int = 0
    t0: float | Literal["derived", "search"] = "derived"
    """Equation 3.16's. The derived one makes the first step the problem's own."""

    def solve(
        self, problem: Problem, regularisation: float, tick: Callable[[float], None]
    ) -> Solution:
        rng = np.random.default_rng(self.seed)
        order = np.concatenate([rng.permutation(problem.examples) for _ in range(self.epochs)])
        if self.t0 == "derived":
            t0 = max(1 / (regularisation * problem.step) - 1, 1)
        elif self.t0 == "search":
            trial = order[: max(round(_TRIAL_SHARE * problem.examples), 1)]
            t0 = _searched_t0(problem, regularisation, trial, lambda _: tick(0))
        else:
            t0 = self.t0
        weights = _descend(problem, regularisation, order, t0, tick)
        return Solution(weights, {"t0": round(t0, 1), "iterations": self.epochs})


def _searched_t0(
    problem: Problem, regularisation: float, trial: Ints, tick: Callable[[float], None]
) -> float:
    def objective(t0: float) -> float:
        weights = _descend(problem, regularisation, trial, t0, tick)
        return penalty(weights, regularisation) + mean_risk(problem, weights, trial.tolist())[0]

    return min(_T0_CHOICES, key=objective)


def _descend(
    problem: Problem, regularisation: float, order: Ints, t0: float, tick: Callable[[float], None]
) -> Floats:
    """Return the mean of the iterates in the second half of the run."""
    direction, total = np.zeros(problem.size, np.float32), np.zeros(problem.size, np.float32)
    scale, snapshots, penalising = 1.0, 0, problem.penalising
    interval = max(len(order) // (2 * _SNAPSHOTS), 1)
    for time, example in enumerate(order.tolist(), 1):
        _, indices, values = problem.subgradient(example, direction, scale)
        # Equation 3.22: the shrinking goes into `scale`, which keeps the update sparse.
        scale *= 1 - 1 / (t0 + time)
        add_sparse(direction, indices, values, -1 / (regularisation * (t0 + time) * scale))
        direction[penalising] = np.minimum(direction[penalising], 0)
        left = len(order) - time
        if left % interval == 0 and left <= len(order) // 2:
            total += direction * np.float32(scale)
            snapshots += 1
        if time % 256 == 1:
            tick(time / len(order))
    return total / np.float32(snapshots)
