"""Turns training's updates into a job's standing."""

import time

from canthus.jobs.job import Standing, Validation
from canthus.training.progress import Update

# The share that must be done before its pace says anything about the rest.
_ENOUGH = 0.02


class Tracker:
    """Goes on from an earlier standing, so that a restart never sets the progress back."""

    def __init__(self, earlier: Standing) -> None:
        self.stage = "starting"
        self._errors = {entry.stage: entry.error for entry in earlier.history}
        self._done = self._paced_from = earlier.progress
        self._paced_since: float | None = None

    def note(self, update: Update) -> None:
        # Catching up from checkpoints says nothing about the pace.
        if self._paced_since is None and update.done >= self._done:
            self._paced_since, self._paced_from = time.monotonic(), update.done
        self.stage, self._done = update.stage or self.stage, max(self._done, update.done)
        if update.validation_error is not None:
            self._errors[update.stage] = round(update.validation_error, 3)

    def standing(self) -> Standing:
        seconds_left, gained = None, self._done - self._paced_from
        if self._paced_since is not None and gained >= _ENOUGH:
            pace = (time.monotonic() - self._paced_since) / gained
            seconds_left = round(pace * (1 - self._done))
        errors = self._errors.copy()  # Another thread takes the notes.
        history = [Validation(stage=stage, error=error) for stage, error in errors.items()]
        return Standing(
            stage=self.stage,
            progress=round(self._done, 4),
            seconds_left=seconds_left,
            validation_error=history[-1].error if history else None,
            history=history,
        )
