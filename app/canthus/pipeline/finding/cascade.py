"""Our own finder: the scanner proposes, and verifiers of rising cost decide."""

from dataclasses import dataclass

import numpy as np

from canthus.pipeline.finding import NO_WINDOWS, Candidates
from canthus.pipeline.finding.scanner import LEVEL_RATIO, Scanner
from canthus.pipeline.finding.verifier import Verifier
from canthus.pipeline.mipmap import Mipmap, Window
from canthus.pipeline.packing import require, require_real, stored

# Two windows on one face share more than this of their union, or of the smaller window.
SAME_FACE = (0.35, 0.7)
# A caller's window that the verifier moves by more than this share gets another look.
_SETTLED = 0.2
# A quick inspection allows more, once the log-odds say that a face is there.
_ROUGHLY_SETTLED = 0.4
_MOST_LOOKS = 3
# In log-odds: the most that a face usually gains after the first verifier, and at a second look.
_MOST_GAINED_LATER, _MOST_GAINED = 3.5, 2.0
_UNLIKELY, _LIKELY, _SURE, _CERTAIN = -10.0, 0.0, 2.5, 4.0
# Verifiers correct a window's size, so with them the pyramid's levels may lie this far apart.
_WIDE_RATIO = 2**0.5
# Sizes over this share of the image's shorter side are searched together, as they cost little.
_PORTRAIT = 1 / 3
# More pixels bring more look-alikes but no more people, so a face under this share of the image
# needs more evidence.
_TINY = 1 / 25
_UPRIGHT, _TURNS = 1 + 0j, (1j, -1j, -1 + 0j)
# Few photos lie on their side, which a turned face's log-odds must make up for.
_TURNED_PRIOR = -2.0
# Turned faces are looked for from this many times `min_face`, or from this share of the image.
_TURNED_SIZE, _TURNED_SHARE = 2.2, 0.2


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
        require(type(self.verifiers) is tuple and len(self.verifiers) <= 8, "too many verifiers")
        require(all(isinstance(step, Verifier) for step in self.verifiers), "a verifier is none")
        for gain, shift in ((self.gain, self.shift), (self.quick_gain, self.quick_shift)):
            require_real(gain, 1e-6, 1e6, "a finder's gain")
            require_real(shift, -1e6, 1e6, "a finder's shift")
        require_real(self.least_pixels, 0, 1e6, "a finder's least size")
        require_real(self.least_share, 0, 1, "a finder's least share")

    def search(
        self, image: Mipmap, min_face: float, least: float, wanted: int | None = None
    ) -> Candidates:
        floor = min(self.least_pixels, self.least_share * max(image.height, image.width))
        min_face = max(min_face, floor)
        # What decides the photo's way up must not depend on the caller's threshold.
        lowest = min(least, _LIKELY)
        found = self._search(image, self.sizes(image, min_face), _UPRIGHT, lowest, wanted)
        if self.verifiers and found.scores.max(initial=0) < _CERTAIN:
            found = self._with_turned(image, found, min_face, lowest, wanted)
        return found.only(found.scores >= least)

    def sizes(self, image: Mipmap, min_face: float) -> list[float]:
        return self.scanner.sizes(image, min_face, _WIDE_RATIO if self.verifiers else LEVEL_RATIO)

    def shortlist(self, image: Mipmap, sizes: list[float], turn: complex = _UPRIGHT) -> Candidates:
        """Return the proposals that pass every verifier once, from which the next one learns."""
        found, least = self.scanner.scan(image, self.scanner.pyramid(image, sizes, turn)), -np.inf
        for verifier in self.verifiers:
            found, least = verifier.sift(image, found, least), verifier.threshold
        return found.only(found.scores > least)

    def inspect(self, image: Mipmap, window: Window, quick: bool = False) -> tuple[Window, float]:
        if not self.verifiers:
            return self._rescan(image, window)
        best, log_odds = self._settle(image, window, quick)
        if log_odds < _SURE:
            starts = (Window(window.centre, window.axis * turn) for turn in _TURNS)
            looks = (self.verifiers[-1].look(image, start) for start in starts)
            turned, score = max(looks, key=lambda look: look[1])
            if score * self.gain + self.shift > _TURNED_PRIOR:
                turned, odds = self._settle(image, turned, False)
                if odds + _TURNED_PRIOR > max(log_odds, 0):
                    return turned, odds + _TURNED_PRIOR
        return best, log_odds

    def _search(
        self, image: Mipmap, sizes: list[float], turn: complex, least: float, wanted: int | None
    ) -> Candidates:
        """From large faces to small, so that it can stop, and skip the faces that it is sure of."""
        shift = self.shift + (0 if turn == _UPRIGHT else _TURNED_PRIOR)
        # In doubt the last verifier looks twice, since it judges corrected windows better.
        steps = [*self.verifiers, *self.verifiers[-1:]]
        gates = [-np.inf, *(verifier.threshold for verifier in self.verifiers)]
        gates[-1] = max(gates[-1], (least - _MOST_GAINED - shift) / self.gain)
        if len(self.verifiers) > 1:
            hopeful = (least - _MOST_GAINED_LATER - self.quick_shift) / self.quick_gain
            gates[1] = max(gates[1], hopeful)
        tiny = _TINY * (image.height * image.width) ** 0.5
        faces, sure, certain = NO_WINDOWS, NO_WINDOWS, (_CERTAIN - shift) / self.gain
        for band in _bands(sizes, _PORTRAIT * min(image.height, image.width)):
            found = self.scanner.scan(image, self.scanner.pyramid(image, band, turn))
            for step, (verifier, gate) in enumerate(zip(steps, gates, strict=False), 1):
                if len(found.scores):
                    bar = certain if verifier is steps[-1] else np.inf
                    found = verifier.sift(image, found, gate, bar, sure, step == len(steps))
            log_odds = found.scores * self.gain + shift
            if self.verifiers and band[-1] < tiny:
                log_odds -= 2 * np.log(tiny / np.abs(found.axes)).clip(0, 1)
            if len(likely := np.flatnonzero(log_odds >= least)):
                found = Candidates(found.centres, found.axes, log_odds).only(likely)
                faces = faces.joined(found).distinct(*SAME_FACE)
                sure = faces.only(faces.scores > _SURE)
            if wanted and np.count_nonzero(np.abs(sure.axes) >= band[-1]) >= wanted:
                break
        return faces

    def _with_turned(
        self, image: Mipmap, upright: Candidates, min_face: float, least: float, wanted: int | None
    ) -> Candidates:
        """Try the larger faces each other way up. The best way is then searched in full."""
        share = _TURNED_SHARE * min(image.height, image.width)
        sizes = self.sizes(image, min(max(share, min_face), _TURNED_SIZE * min_face))
        best, best_score = upright, upright.scores.max(initial=_LIKELY)
        for turn in _TURNS:
            found = self._search(image, sizes, turn, _LIKELY, 1)
            if found.scores.max(initial=_LIKELY) > best_score:
                best, best_score = found, found.scores.max()
            if best_score > _CERTAIN:
                break
        if best is upright:
            return upright
        # The verifiers may have rolled a window round to another quarter than it came from.
        axis = best.axes[best.scores.argmax()]
        turn = min((_UPRIGHT, *_TURNS), key=lambda turn: abs(axis / turn - abs(axis)))
        found = self._search(image, self.sizes(image, min_face), turn, least, wanted)
        return found.joined(best).distinct(*SAME_FACE)

    def _settle(self, image: Mipmap, window: Window, quick: bool) -> tuple[Window, float]:
        gain, shift = (self.quick_gain, self.quick_shift) if quick else (self.gain, self.shift)
        for _ in range(_MOST_LOOKS):
            before, (window, score) = window, self.verifiers[0 if quick else -1].look(image, window)
            log_odds = score * gain + shift
            if window.gap(before) < (_ROUGHLY_SETTLED if quick and log_odds > _SURE else _SETTLED):
                break
        return window, log_odds

    def _rescan(self, image: Mipmap, window: Window) -> tuple[Window, float]:
        """Return the scanner's best window nearby, which knows the roll, if it is a likely one."""
        found = self.scanner.scan(image, np.array(self.scanner.around(window)))
        found = found.only(np.abs(found.centres - window.centre) < abs(window.axis) / 4)
        if not len(found.scores):
            return window, _UNLIKELY
        best = int(found.scores.argmax())
        log_odds = float(found.scores[best]) * self.gain + self.shift
        return found.windows()[best] if log_odds > _UNLIKELY / 2 else window, log_odds


def _bands(sizes: list[float], large: float) -> list[list[float]]:
    """Split falling sizes into the large ones, and the others in pairs."""
    first = sum(size >= large for size in sizes)
    bands = [sizes[:first], *(sizes[i : i + 2] for i in range(first, len(sizes), 2))]
    return [band for band in bands if band]
