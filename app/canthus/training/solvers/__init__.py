"""Minimising lambda / 2 |w|^2 + R(w) (thesis 3.12). A solver sees nothing but a `Problem`."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol

from canthus.arrays import Floats, Ints


class Subgradient(NamedTuple):
    """One example's risk and a sparse subgradient of it; an index may occur twice."""

    risk: float
    indices: Ints
    values: Floats


class Solution(NamedTuple):
    weights: Floats
    notes: Mapping[str, float]
    """For the model's card, such as the number of iterations."""


class Problem(Protocol):
    """R is the mean of the examples' convex risks."""

    @property
    def size(self) -> int:
        """The number of weights."""

    @property
    def examples(self) -> int: ...

    @property
    def penalising(self) -> Ints:
        """The weights that must not be positive."""

    @property
    def step(self) -> float:
        """A step along one subgradient that changes its risk by about the risk's own size."""

    def subgradient(self, example: int, direction: Floats, scale: float) -> Subgradient:
        """At the weights scale * direction, so that a solver can shrink them all at no cost."""


class Solver(Protocol):
    def solve(
        self, problem: Problem, regularisation: float, tick: Callable[[float], None]
    ) -> Solution:
        """Call `tick` now and then with the share that is done."""
