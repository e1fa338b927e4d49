"""A problem's risk over many examples at once (thesis 3.13 and 3.14)."""

from collections.abc import Sequence

import numpy as np

from canthus.arrays import Floats, Ints
from canthus.kernels.compiler import kernel
from canthus.training.forks import usable_forks
from canthus.training.progress import Progress
from canthus.training.solvers import Problem

_WORTH_FORKING = 500


@kernel
def add_sparse(total: Floats, indices: Ints, values: Floats, factor: float) -> None:
    for position, index in enumerate(indices):
        total[index] += factor * values[position]


def mean_risk(problem: Problem, weights: Floats, examples: Sequence[int]) -> tuple[float, Floats]:
    """Return the examples' mean risk and a subgradient of it, computed on all cores."""

    def share(chosen: Sequence[int]) -> tuple[float, Floats]:
        risk, gradient = 0.0, np.zeros(len(weights))
        for example in chosen:
            own, indices, values = problem.subgradient(example, weights, 1.0)
            add_sparse(gradient, indices, values, 1 / len(examples))
            risk += own / len(examples)
        return risk, gradient

    if len(examples) < _WORTH_FORKING:
        return share(examples)
    # The first share, which is done here before any process forks, is a tiny one.
    count = usable_forks()
    shares = [examples[:1], *(examples[1 + first :: count] for first in range(count))]
    risks, gradients = zip(*Progress().compute(share, shares, chunk=1), strict=True)
    return sum(risks), sum(gradients[1:], gradients[0])


def penalty(weights: Floats, regularisation: float) -> float:
    """Return the objective's other term."""
    return regularisation / 2 * float(np.square(weights, dtype=float).sum())
