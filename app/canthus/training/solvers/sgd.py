"""Averaged stochastic gradient descent (thesis 3.2.2)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from canthus.arrays import Floats, Ints
from canthus.kernels.compiler import kernel
from canthus.training.solvers import Problem

# Averaging costs a pass over all weights, so only this many iterates are averaged.
_SNAPSHOTS = 200


@kernel
def _descend(
    direction: Floats, indices: Ints, values: Floats, step: float, penalising: Ints
) -> None:
    for position, index in enumerate(indices):
        direction[index] -= step * values[position]
    for index in penalising:
        direction[index] = min(direction[index], 0)


@dataclass(frozen=True)
class Sgd:
    epochs: int
    seed: int = 0

    def solve(
        self, problem: Problem, regularisation: float, tick: Callable[[float], None]
    ) -> Floats:
        rng = np.random.default_rng(self.seed)
        order = np.concatenate([rng.permutation(problem.examples) for _ in range(self.epochs)])
        # Equation 3.16's t0, such that the first step is the problem's own.
        delay = max(1 / (regularisation * problem.step), 2)
        direction, total = np.zeros(problem.size, np.float32), np.zeros(problem.size, np.float32)
        scale, snapshots, penalising = 1.0, 0, problem.penalising
        interval = max(len(order) // (2 * _SNAPSHOTS), 1)
        for time, example in enumerate(order.tolist()):
            _, indices, values = problem.subgradient(example, direction, scale)
            # Equation 3.22: the shrinking goes into `scale`, which keeps the update sparse.
            scale *= 1 - 1 / (delay + time)
            step = 1 / (regularisation * (delay + time))
            _descend(direction, indices, values, step / scale, penalising)
            left = len(order) - 1 - time
            if left % interval == 0 and left <= len(order) // 2:
                total += direction * np.float32(scale)
                snapshots += 1
            if time % 256 == 0:
                tick(time / len(order))
        return total / np.float32(snapshots)
