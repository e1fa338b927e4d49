"""Follows faces through a video: each keeps its id, and starts from where it last was."""

from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from canthus.arrays import Points
from canthus.pipeline.faces import Face
from canthus.pipeline.images import ImageSource, read_grey
from canthus.pipeline.mipmap import Mipmap, Window
from canthus.pipeline.pipeline import Pipeline, clipped, log_odds_of, size_of, whole_image
from canthus.pipeline.query import check_search
from canthus.pipeline.smoothing import Smoother, neighbourhoods

# Frames from one search for new faces to the next.
SEARCH_EVERY = 8
# Frames for which a lost face's id waits for it.
PATIENCE = 30
# In log-odds: a face that was just there needs less evidence than a new one.
_CREDIT = 2.0
# As gaps between windows: two on one face, and how far off a lost face may come back.
_SAME_FACE, _COMEBACK = 0.7, 2.5
# A ratio of sizes that noise does not reach, so that no face flickers at a limit.
_CLEARLY = 1.2
# The share of the last frame's motion that is expected again.
_MOMENTUM = 0.8


@dataclass(eq=False)
class _Track:
    id: int
    window: Window
    smoother: Smoother
    velocity: complex = 0j
    missed: int = 0

    @property
    def expected(self) -> Window:
        return Window(self.window.centre + _MOMENTUM * self.velocity, self.window.axis)


class Tracker:
    """For one video, whose frames one thread at a time gives to `update`."""

    def __init__(
        self, pipeline: Pipeline, min_face: float, max_faces: int | None, min_score: float
    ) -> None:
        check_search(min_face, max_faces, min_score)
        self._pipeline, self._max_faces = pipeline, max_faces
        self._wanted = min_face, max_faces, min_score
        self._least = log_odds_of(min_score)
        self._near = neighbourhoods(pipeline.reference)
        self._tracks: list[_Track] = []
        self._ids = count(1)
        self._size = 0, 0
        self._until_search = 0

    def update(self, frame: ImageSource) -> list[Face]:
        """Return the next frame's faces, largest first, each with its `id`."""
        image = Mipmap(read_grey(frame))
        if (image.width, image.height) != self._size:  # Another video, or a turned camera.
            self._size, self._tracks = (image.width, image.height), []
        seen = self._followed(image)
        self._until_search -= 1
        lost = any(track.missed < SEARCH_EVERY for track in self._tracks if track not in seen)
        if self._until_search <= 0 or not seen or (lost and len(seen) != self._max_faces):
            self._until_search = SEARCH_EVERY
            self._search(image, seen)
        for track in self._tracks:
            if track not in seen:
                track.window, track.velocity = track.expected, _MOMENTUM * track.velocity
                track.missed += 1
                track.smoother.reset()
        self._tracks = [track for track in self._tracks if track.missed <= PATIENCE]
        faces = [self._steadied(image, track, *found) for track, found in seen.items()]
        return [clipped(face, image) for face in sorted(faces, key=size_of, reverse=True)]

    def _followed(self, image: Mipmap) -> dict[_Track, tuple[Face, Window]]:
        """Look for each face where it should be. One that is lost needs a new face's evidence."""
        pipeline, looks = self._pipeline, []
        for track in self._tracks:
            start = track.expected if pipeline.finder else whole_image(image.height, image.width)
            window, log_odds = pipeline.inspect(image, start, best=True)
            is_large = _CLEARLY**2 * abs(window.axis) >= self._wanted[0] or not pipeline.finder
            if is_large and log_odds >= self._least - (0 if track.missed else _CREDIT):
                looks.append((bool(track.missed), window.gap(start), track, window, log_odds))
        seen: dict[_Track, tuple[Face, Window]] = {}
        # When one face passes before another, the one that moved as expected keeps its id.
        for *_, track, window, log_odds in sorted(looks, key=lambda look: look[:2]):
            if len(seen) != self._max_faces and _is_new(window, seen):
                seen[track] = self._with_window(pipeline.face_in(image, window, log_odds))
        return seen

    def _search(self, image: Mipmap, seen: dict[_Track, tuple[Face, Window]]) -> None:
        pipeline = self._pipeline
        if pipeline.finder is None:
            faces = (
                [] if seen else [pipeline.face_in(image, whole_image(*self._size[::-1]), np.inf)]
            )
        else:
            found = pipeline.find(image, *self._wanted)
            new = np.array([_is_new(window, seen) for window in found.windows()], bool)
            faces = pipeline.faces_in(image, found.only(new), *self._wanted)
        for face, window in map(self._with_window, faces):
            if _is_new(window, seen) and self._has_room(window, seen):
                lost = [track for track in self._tracks if track not in seen]
                track = min(lost, key=lambda track: window.gap(track.window), default=None)
                if track is None or not _could_return(track.window, window):
                    track = _Track(next(self._ids), window, Smoother(self._near))
                    self._tracks.append(track)
                seen[track] = face, window

    def _has_room(self, window: Window, seen: dict[_Track, tuple[Face, Window]]) -> bool:
        """At `max_faces`, the smallest face gives way to one that is clearly larger."""
        if len(seen) != self._max_faces:
            return True
        smallest = min(seen, key=lambda track: abs(seen[track][1].axis))
        if gives_way := abs(window.axis) > _CLEARLY * abs(seen[smallest][1].axis):
            del seen[smallest]
            self._tracks.remove(smallest)
        return gives_way

    def _with_window(self, face: Face) -> tuple[Face, Window]:
        return face, self._pipeline.aligned(_points_of(face))[0]

    def _steadied(self, image: Mipmap, track: _Track, face: Face, window: Window) -> Face:
        track.velocity = 0j if track.missed else window.centre - track.window.centre
        track.window, track.missed = window, 0
        points = track.smoother(image, window, _points_of(face))
        steady = self._pipeline.redescribe(image, face, points)
        return replace(steady, id=track.id)


def _points_of(face: Face) -> Points:
    return face.points.view(np.complex128)[:, 0]


def _is_new(window: Window, seen: dict[_Track, tuple[Face, Window]]) -> bool:
    return all(window.gap(other) > _SAME_FACE for _, other in seen.values())


def _could_return(last: Window, window: Window) -> bool:
    return window.gap(last) < _COMEBACK and 0.6 < abs(window.axis / last.axis) < 1 / 0.6
