"""The one path from a grey image to faces: find windows, move a shape in each, describe it."""

import cmath
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from canthus.arrays import Floats, Grey, Points
from canthus.kernels.geometry import align, bounds, project, realign
from canthus.pipeline.confidence import MOST_CORROBORATION, Confidence, Corroboration
from canthus.pipeline.faces import Box, Face
from canthus.pipeline.finding import Candidates, Finder
from canthus.pipeline.finding.cascade import SAME_FACE
from canthus.pipeline.head import Head
from canthus.pipeline.mipmap import Mipmap, Window
from canthus.pipeline.outline import BOUND_TERMS, Outline
from canthus.pipeline.packing import require, require_array, require_real, stored
from canthus.pipeline.query import Query, check_boxes
from canthus.pipeline.stages import CUES, Stage

# A finder's window and the box from the landmarks differ in size by up to this ratio.
_SIZE_DOUBT = 1.25
# A box is an estimate: a face that is really `min_face` large may get one of only this share.
_SIZE_SLACK = 0.85
_FEW_BOXES = 16
_MOST_STAGES = 64
_RETRY_TURNS = (cmath.rect(1, 0.6), cmath.rect(1, -0.6))
# As gaps between windows.
_SAME_START, _ANOTHER_FACE = 0.1, 1.1


class Estimate(NamedTuple):
    """A shape in the window that aligns it, and what the last stage left to judge it by."""

    window: Window
    shape: Points
    cues: Floats
    moves: Points

    @property
    def points(self) -> Points:
        """The shape in the image's pixels."""
        return self.window.centre + self.window.axis * self.shape


def window_of(box: Box) -> Window:
    """Return the upright window around a box."""
    centre = complex(box.x + box.width / 2, box.y + box.height / 2)
    return Window(centre, complex(max(box.width, box.height)))


def log_odds_of(score: float) -> float:
    chance = min(max(score, 1e-30), 1 - 1e-15)
    return math.log(chance / (1 - chance))


def whole_image(height: int, width: int) -> Window:
    return window_of(Box(-0.5, -0.5, width, height))


@stored("pipeline")
@dataclass(frozen=True, eq=False)
class Pipeline:
    landmarks: tuple[str, ...]
    mean_shape: Floats
    """(N, 2) about the window's centre, in lengths of its side."""
    finder: Finder | None = None
    """Without one, the whole image is the object's window."""
    stages: tuple[Stage, ...] = ()
    confidence: Confidence | None = None
    head: Head | None = None
    outline: Outline | None = None
    """Without one, the box is the points' bounds."""
    corroboration: Corroboration | None = None
    retry_under: float = 0.0
    """A face whose mean confidence is lower gets further starts."""
    quick: bool = False
    """The finder's cheapest verifier inspects a caller's box, and not its best."""
    framed: bool = False
    """Its windows are whole images, so a caller's box stands for the points' bounds in one."""
    reference: Points = field(init=False, repr=False)
    _no_cues: Floats = field(init=False, repr=False)

    def __post_init__(self) -> None:
        count = len(self.landmarks)
        require(count and all(isinstance(name, str) for name in self.landmarks), "no point names")
        require_array(self.mean_shape, np.float64, (count, 2), "the mean shape")
        # A pipeline has a finder's method names too.
        is_finder = isinstance(self.finder, Finder) and not isinstance(self.finder, Pipeline)
        require(self.finder is None or is_finder, "the finder is none")
        require(len(self.stages) <= _MOST_STAGES, f"there are over {_MOST_STAGES} stages")
        require({type(self.landmarks), type(self.stages)} == {tuple}, "a list is none")
        fits = [isinstance(stage, Stage) and stage.points == count for stage in self.stages]
        if self.confidence is not None:
            fits.append(isinstance(self.confidence, Confidence))
            fits.append(len(self.confidence.weights) == count)
        if self.head is not None:
            fits.append(isinstance(self.head, Head))
            fits.append(self.head.to_camera.shape[1] == count)
        if self.outline is not None:
            fits.append(isinstance(self.outline, Outline))
            fits.append(self.outline.weights.shape[1] == BOUND_TERMS + 2 * count)
        require(isinstance(self.corroboration, Corroboration | None), "a corroboration is none")
        require(all(fits), f"a stage is not made for {count} points")
        require(type(self.framed) is type(self.quick) is bool, "a switch must be true or false")
        require_real(self.retry_under, 0, 1, "the confidence that asks for a retry")
        object.__setattr__(self, "reference", self.mean_shape.view(np.complex128)[:, 0])
        object.__setattr__(self, "_no_cues", np.zeros((count, CUES), np.float32))

    def answer(
        self, grey: Grey, query: Query, searched: Callable[[], object] = tuple
    ) -> list[Face]:
        """`searched` is called between finding the faces and placing their points."""
        if query.boxes is None:
            return self.search(grey, query.min_face, query.max_faces, query.min_score, searched)
        boxes = check_boxes(query.boxes, grey.shape)
        # Each box reduces only its own surroundings, unless there are many.
        shared = Mipmap(grey) if len(boxes) > _FEW_BOXES else None
        return [self.fit(grey, box, shared) for box in boxes]

    def search(
        self,
        grey: Grey,
        min_face: float,
        max_faces: int | None,
        min_score: float,
        searched: Callable[[], object] = tuple,
    ) -> list[Face]:
        """Return the faces in an image, largest first."""
        if self.finder is None:
            return [self._fit_window(Mipmap(grey), whole_image(*grey.shape))]
        image = Mipmap(grey)
        found = self.find(image, min_face, max_faces, min_score)
        searched()
        faces = self.faces_in(image, found, min_face, max_faces, min_score)
        if max_faces is not None and len(faces) < max_faces <= len(found.scores):
            # The finder may have stopped at windows that then led to one and the same face.
            found = self.find(image, min_face, None, min_score)
            faces = self.faces_in(image, found, min_face, max_faces, min_score)
        return [clipped(face, image) for face in faces]

    def find(
        self, image: Mipmap, min_face: float, max_faces: int | None, min_score: float
    ) -> Candidates:
        """Return the windows whose faces could reach `min_score`."""
        assert self.finder is not None
        least = log_odds_of(min_score) - (MOST_CORROBORATION if self.corroboration else 0)
        return self.finder.search(image, min_face, least, max_faces)

    def faces_in(
        self,
        image: Mipmap,
        found: Candidates,
        min_face: float,
        max_faces: int | None,
        min_score: float,
    ) -> list[Face]:
        """Return the distinct faces in a finder's windows, largest first and not yet clipped."""
        windows = zip(found.windows(), found.scores.tolist(), strict=True)
        faces: list[Face] = []
        least = smallest = _SIZE_SLACK * min_face
        for window, log_odds in sorted(windows, key=lambda pair: -abs(pair[0].axis)):
            if max_faces is not None and max_faces <= len(faces):
                least = size_of(faces[max_faces - 1])
            if abs(window.axis) * _SIZE_DOUBT < least:
                break
            face = self.face_in(image, window, log_odds)
            if size_of(face) >= smallest and face.score >= min_score:
                faces.append(face)
                if max_faces is not None and max_faces <= len(faces):
                    faces = _distinct(faces)
        return _distinct(faces)[:max_faces]

    def fit(self, grey: Grey, box: Box, image: Mipmap | None = None) -> Face:
        """Return the face in a caller's box."""
        window = window_of(box)
        if self.framed:
            low, high = bounds(self.reference, 10.0)
            axis = window.axis / max((high - low).real, (high - low).imag, 1e-3)
            window = Window(window.centre - axis * (low + high) / 2, axis)
        return self._fit_window(image or Mipmap(grey, around=window), window)

    def _fit_window(self, image: Mipmap, window: Window) -> Face:
        window, log_odds = self.inspect(image, window)
        return clipped(self.face_in(image, window, log_odds), image)

    def inspect(self, image: Mipmap, window: Window, best: bool = False) -> tuple[Window, float]:
        """Return a caller's window as the finder corrects it, and the log-odds of a face in it."""
        if self.finder is None:
            return window, math.inf
        return self.finder.inspect(image, window, self.quick and not best)

    def face_in(self, image: Mipmap, window: Window, log_odds: float) -> Face:
        """Return the most confident answer. Stages that go astray mostly began at a wrong roll."""
        estimate = self.estimate(image, window)
        best, tried = self.describe(image, estimate, log_odds), [window]
        if not self.retry_under or _sureness(best) >= self.retry_under:
            return best
        turned = (Window(window.centre, window.axis * turn) for turn in _RETRY_TURNS)
        for guess in (estimate.window, *turned):
            start = guess if self.finder is None else self.finder.inspect(image, guess)[0]
            # A start far off would end on a neighbour.
            if start.gap(window) < _ANOTHER_FACE and min(map(start.gap, tried)) > _SAME_START:
                tried.append(start)
                face = self.describe(image, self.estimate(image, start), log_odds)
                best = max(best, face, key=_sureness)
        return best

    def start(self, window: Window) -> Estimate:
        """Return the mean shape in a window."""
        return Estimate(window, self.reference, self._no_cues, self.reference)

    def advance(self, image: Mipmap, estimate: Estimate, stage: Stage) -> Estimate:
        """Apply one stage, and move the window to fit the new shape."""
        window, shape = estimate.window, estimate.shape
        moved, cues = stage.apply(image, window, shape)
        centre, axis, aligned = realign(*window, moved, self.reference)
        return Estimate(Window(centre, axis), aligned, cues, moved - shape)

    def estimate(self, image: Mipmap, window: Window) -> Estimate:
        """Apply every stage."""
        estimate = self.start(window)
        for stage in self.stages:
            estimate = self.advance(image, estimate, stage)
        return estimate

    def describe(self, image: Mipmap, estimate: Estimate, log_odds: float) -> Face:
        """Return the answer for an estimate, its box not yet clipped."""
        window, shape, cues, moves = estimate
        if self.confidence is None:
            confidence = np.full(len(shape), 0.5)
        else:
            confidence = self.confidence(shape, cues, moves, abs(window.axis), log_odds)
        if self.corroboration is not None:
            log_odds += self.corroboration(_mean(confidence))
        score = 1 / (1 + math.exp(min(-log_odds, 700)))
        return self._face(image, window, shape, score, confidence)

    def redescribe(self, image: Mipmap, face: Face, points: Points) -> Face:
        """Return a face with its points moved a little, and its box and pose to match."""
        window, shape = self.aligned(points)
        return self._face(image, window, shape, face.score, face.confidence)

    def aligned(self, points: Points) -> tuple[Window, Points]:
        """Return the window that aligns points in pixels, and their shape in it."""
        window = Window(*align(points, self.reference))
        return window, (points - window.centre) / window.axis

    def _face(
        self, image: Mipmap, window: Window, shape: Points, score: float, confidence: Floats
    ) -> Face:
        points, visible = project(*window, shape, image.width, image.height)
        pose = None
        if self.head is not None:
            pose, shown = self.head(shape, window.axis)
            visible &= shown
        if self.outline is None:
            low, high = bounds(points.view(np.complex128).ravel(), 1e9)
            box = Box(low.real, low.imag, (high - low).real, (high - low).imag)
        else:
            box = self.outline(window, shape)
        return Face(box, score, points, confidence, visible, pose)


def _sureness(face: Face) -> float:
    return _mean(face.confidence)


def _mean(values: Floats) -> float:
    return float(np.add.reduce(values)) / len(values)  # The method takes thrice as long.


def size_of(face: Face) -> float:
    return max(face.box.width, face.box.height)


def _distinct(faces: list[Face]) -> list[Face]:
    """Drop the weaker of two windows that led to one face, and put the largest first."""
    if len(faces) < 2:
        return faces
    centres, axes = np.array([window_of(face.box) for face in faces]).T.copy()
    kept = Candidates(centres, axes, np.array([face.score for face in faces])).best(*SAME_FACE)
    return sorted((faces[index] for index in kept), key=size_of, reverse=True)


def clipped(face: Face, image: Mipmap) -> Face:
    x, y, width, height = face.box
    last_x, last_y = image.width - 1.0, image.height - 1.0
    if x >= 0 and y >= 0 and x + width <= last_x and y + height <= last_y:
        return face
    left, right = (min(max(edge, 0.0), last_x) for edge in (x, x + width))
    top, bottom = (min(max(edge, 0.0), last_y) for edge in (y, y + height))
    return replace(face, box=Box(left, top, right - left, bottom - top))
