"""The bundle method (thesis 3.2.1): cutting planes bound the objective from below."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import clarabel
import numpy as np
from scipy import sparse

from canthus.arrays import Floats, Ints
from canthus.training.solvers import Problem, Solution
from canthus.training.solvers.risk import mean_risk, penalty

# A plane is cut this far from the best weights towards the bound's minimiser, which swings wildly.
_STRIDE = 0.3
# Past either limit the least used planes are merged, which keeps the bound and caps the memory.
_MOST_PLANES = 200
_MOST_BYTES = 500_000_000


class Iterate(NamedTuple):
    weights: Floats
    """The best so far."""
    objective: float
    bound: float
    """No weights have a lower objective."""

    @property
    def gap(self) -> float:
        return (self.objective - self.bound) / self.objective if self.objective > 0 else 0.0


@dataclass(frozen=True)
class Bmrm:
    gap: float = 0.01
    iterations: int = 1000
    """It stops here even if the gap is still wider."""

    def solve(
        self, problem: Problem, regularisation: float, tick: Callable[[float], None]
    ) -> Solution:
        steps = iterates(problem, regularisation)
        for iteration in count(1):
            best = next(steps)
            if best.gap <= self.gap or iteration == self.iterations:
                break
            tick(max(iteration / self.iterations, math.log(min(best.gap, 1), self.gap)))
        figures = {"objective": best.objective, "lower_bound": best.bound, "gap": best.gap}
        return Solution(best.weights, figures | {"iterations": iteration})


def iterates(problem: Problem, regularisation: float) -> Iterator[Iterate]:
    """Yield the state after each pass over the examples, without end."""
    bundle = _Bundle(problem.size, problem.penalising, regularisation)
    trial = np.zeros(problem.size, np.float32)
    best = Iterate(trial, math.inf, -math.inf)
    while True:
        risk, slope = mean_risk(problem, trial, range(problem.examples))
        if (objective := penalty(trial, regularisation) + risk) < best.objective:
            best = Iterate(trial, objective, best.bound)
        bundle.add(slope, risk - float(slope @ trial))
        minimiser, bound = bundle.minimum()
        best = best._replace(bound=max(bound, best.bound))
        yield best
        trial = (best.weights + _STRIDE * (minimiser - best.weights)).astype(np.float32)


class _Bundle:
    """Planes under the risk: it is at least slope . w + offset for each."""

    def __init__(self, size: int, penalising: Ints, regularisation: float) -> None:
        most = max(min(_MOST_PLANES, _MOST_BYTES // (4 * size)), 4)
        self._penalising, self._regularisation = penalising, regularisation
        self._slopes = np.zeros((most, size), np.float32)
        self._offsets, self._shares = np.zeros(most), np.zeros(most)
        self._gram = np.zeros((most, most))
        self._count = 1  # the plane zero: no risk is negative

    def add(self, slope: Floats, offset: float) -> None:
        row = self._count
        if row < len(self._offsets):
            self._count += 1
        else:
            row, kept = pair = np.argsort(self._shares)[:2]
            mix = (self._shares[pair] + 1e-30) / (self._shares[pair] + 1e-30).sum()
            self._put(kept, mix @ self._slopes[pair], mix @ self._offsets[pair])
        self._put(row, slope, offset)

    def minimum(self) -> tuple[Floats, float]:
        """Return the weights that minimise the penalty plus the highest plane, and a bound."""
        planes = self._count
        shares = self._shares[:planes] = self._dual()
        weights = shares.astype(np.float32) @ self._slopes[:planes] / -self._regularisation
        weights[self._penalising] = np.minimum(weights[self._penalising], 0)
        # Any mix of planes is a plane under the risk, so this holds however exact the mix is.
        bound = float(shares @ self._offsets[:planes]) - penalty(weights, self._regularisation)
        return weights, bound

    def _put(self, row: int, slope: Floats, offset: float) -> None:
        self._slopes[row], self._offsets[row] = slope, offset
        products = self._slopes[: self._count] @ self._slopes[row]
        self._gram[row, : self._count] = self._gram[: self._count, row] = products

    def _dual(self) -> Floats:
        """Return the best mix. The other variables hold the penalising weights under zero."""
        planes, signs = self._count, len(self._penalising)
        cross, size = self._slopes[:planes, self._penalising], planes + signs
        gram = np.block([[self._gram[:planes, :planes], cross], [cross.T, np.eye(signs)]])
        # Rounding in single precision must not leave the matrix indefinite.
        gram[np.diag_indices(size)] *= 1 + 1e-5
        settings = clarabel.DefaultSettings()
        settings.verbose, settings.max_threads = False, 1
        solution = clarabel.DefaultSolver(
            sparse.triu(gram / self._regularisation, format="csc"),
            np.r_[-self._offsets[:planes], np.zeros(signs)],
            sparse.csc_matrix(np.vstack((np.arange(size) < planes, -np.eye(size)))),
            np.eye(1, size + 1)[0],
            [clarabel.ZeroConeT(1), clarabel.NonnegativeConeT(size)],
            settings,
        ).solve()
        shares: Floats = np.maximum(solution.x[:planes], 1e-15)
        shares /= shares.sum()
        return shares
