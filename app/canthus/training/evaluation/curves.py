"""Cumulative error curves (thesis figure 4.9)."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from canthus.arrays import Floats
from canthus.training.evaluation.points import Result

PLOT_SUFFIXES = (".png", ".svg", ".pdf")
_WIDEST = 30


def share_within(errors: Sequence[float], limits: Floats) -> Floats:
    """Return the % of the errors that are at most each limit."""
    return 100 * np.searchsorted(np.sort(errors), limits, side="right") / max(len(errors), 1)


def plot_curves(named: Mapping[str, Sequence[Result]], path: Path) -> None:
    """Draw each run's mean and maximal deviation side by side. A missed object is never within."""
    from matplotlib.figure import Figure  # slow to load

    figure, limits = Figure((11, 4.2), layout="constrained"), np.linspace(0, _WIDEST, 121)
    for axes, kind in zip(figure.subplots(1, 2, sharey=True), ("mean", "maximal"), strict=True):
        for number, (name, results) in enumerate(named.items()):
            errors = [r.error if kind == "mean" else r.maximal_error for r in results]
            style = "-" if number < 10 else "--"  # the colours start again
            axes.plot(limits, share_within(errors, limits), style, label=name)
        axes.set(xlim=(0, _WIDEST), ylim=(0, 100), xlabel=f"{kind} deviation, % of the ruler")
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("% of the objects within")
    figure.axes[0].legend(figure.axes[0].lines, list(named), loc="lower right")
    figure.savefig(path)
