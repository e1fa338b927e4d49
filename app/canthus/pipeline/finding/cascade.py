"""Our own finder: the scanner proposes, and verifiers of rising cost decide."""

from dataclasses import dataclass

import numpy as np

from canthus.pipeline.finding import Candidates
from canthus.pipeline.finding.scanner import Scanner
from canthus.pipeline.finding.verifier import Verifier
from canthus.pipeline.mipmap import Mipmap, Window
from canthus.pipeline.packing import require, require_real, stored

# Two windows on one face share more than this of their union, or of the smaller window.
SAME_FACE = (0.35, 0.7)
# Between steps only near-copies go, as the next step may tell neighbours apart.
_SAME_WINDOW = 0.55
# A caller's window that the verifier moves by more than this share gets another look.
_SETTLED = 0.2
# A quick inspection allows more, once the log-odds say that a face is there.
_ROUGHLY_SETTLED, _SURE = 0.4, 2.5
_MOST_LOOKS = 3
# In log-odds: a second look hardly ever raises a score by more.
_MOST_GAINED = 4.0
_UNLIKELY = -10.0


@stored("cascade")
@dataclass(frozen=True, eq=False)
class Cascade:
    scanner: Scanner
    verifiers: tuple[Verifier, ...]
    gain: float = 1.0
    """With `shift`, turns the last step's score into calibrated log-odds."""
    shift: float = 0.0
    quick_gain: float = 1.0
    """With `quick_shift`, does the same for the first verifier."""
    quick_shift: float = 0.0
    least_pixels: float = 0.0
    """Sizes under both this and `least_share` of the image's longer side are not searched."""
    least_share: float = 0.0

    def __post_init__(self) -> None:
        require(isinstance(self.scanner, Scanner), "a finder has no scanner")
        require(all(isinstance(step, Verifier) for step in self.verifiers), "a verifier is none")
        for gain, shift in ((self.gain, self.shift), (self.quick_gain, self.quick_shift)):
            require_real(gain, 1e-6, 1e6, "a finder's gain")
            require_real(shift, -1e6, 1e6, "a finder's shift")
        require_real(self.least_pixels, 0, 1e6, "a finder's least size")
        require_real(self.least_share, 0, 1, "a finder's least share")

    def search(self, image: Mipmap, min_face: float, least: float) -> Candidates:
        floor = min(self.least_pixels, self.least_share * max(image.height, image.width))
        found = self.shortlist(image, max(min_face, floor))
        if self.verifiers:
            # A second look, at the corrected windows, scores and fits them better.
            found = found.only(found.scores * self.gain + self.shift > least - _MOST_GAINED)
            found = self.verifiers[-1](image, found.distinct(_SAME_WINDOW))
        found = found._replace(scores=found.scores * self.gain + self.shift)
        return found.only(found.scores >= least).distinct(*SAME_FACE)

    def shortlist(self, image: Mipmap, min_face: float) -> Candidates:
        """Return the proposals that pass every verifier once."""
        found = self.scanner.propose(image, min_face)
        for verifier in self.verifiers:
            found = verifier(image, found.distinct(_SAME_WINDOW))
            found = found.only(found.scores > verifier.threshold)
        return found

    def inspect(self, image: Mipmap, window: Window, quick: bool = False) -> tuple[Window, float]:
        if not self.verifiers:
            return self._rescan(image, window)
        gain, shift = (self.quick_gain, self.quick_shift) if quick else (self.gain, self.shift)
        for _ in range(_MOST_LOOKS):
            one = Candidates(np.array([window.centre]), np.array([window.axis]), np.zeros(1))
            found = self.verifiers[0 if quick else -1](image, one)
            before, (window,) = window, found.windows()
            log_odds = float(found.scores[0]) * gain + shift
            if window.gap(before) < (_ROUGHLY_SETTLED if quick and log_odds > _SURE else _SETTLED):
                break
        return window, log_odds

    def _rescan(self, image: Mipmap, window: Window) -> tuple[Window, float]:
        """Return the scanner's best window nearby, which knows the roll, if it is a likely one."""
        found = self.scanner.scan(image, self.scanner.around(window))
        found = found.only(np.abs(found.centres - window.centre) < abs(window.axis) / 4)
        if not len(found.scores):
            return window, _UNLIKELY
        best = int(found.scores.argmax())
        log_odds = float(found.scores[best]) * self.gain + self.shift
        return found.windows()[best] if log_odds > _UNLIKELY / 2 else window, log_odds
