"""A problem's risk over many examples at once (thesis 3.13 and 3.14)."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from canthus.arrays import Floats, Ints
from canthus.kernels.compiler import kernel
from canthus.training.progress import THREADS
from canthus.training.solvers import Problem

# Fixed, so that the order of the sums does not depend on the number of cores.
_SHARES = 4


@kernel
def add_sparse(total: Floats, indices: Ints, values: Floats, factor: float) -> None:
    for position, index in enumerate(indices):
        total[index] += factor * values[position]


def mean_risk(problem: Problem, weights: Floats, examples: Sequence[int]) -> tuple[float, Floats]:
    """Return the examples' mean risk and a subgradient of it, computed on all cores."""

    def share(first: int) -> tuple[float, Floats]:
        risk, gradient = 0.0, np.zeros(len(weights))
        for example in examples[first::_SHARES]:
            own, indices, values = problem.subgradient(example, weights, 1.0)
            add_sparse(gradient, indices, values, 1 / len(examples))
            risk += own / len(examples)
        return risk, gradient

    with ThreadPoolExecutor(THREADS) as pool:
        risks, gradients = zip(*pool.map(share, range(_SHARES)), strict=True)
    return sum(risks), sum(gradients[1:], gradients[0])


def penalty(weights: Floats, regularisation: float) -> float:
    """Return the objective's other term."""
    return regularisation / 2 * float(np.square(weights, dtype=float).sum())
