"""Video files, read upright and written, by OpenCV."""

from collections.abc import Iterator
from pathlib import Path

import cv2

from canthus.arrays import Array
from canthus.errors import InvalidInputError, UnreadableImageError

_USUAL_RATE = 30.0
# Containers only estimate how many frames they hold.
_COUNT_SLACK = 0.1


class Video:
    """A phone's clip is turned as its rotation says, so coordinates are those a player shows."""

    def __init__(self, file: Path) -> None:
        with file.open("rb"):  # OpenCV gives no cause, and would take some names for URLs.
            self._capture = cv2.VideoCapture(str(file.absolute()), cv2.CAP_FFMPEG)
        if not self._capture.isOpened():
            raise UnreadableImageError(f"{file} is not a video, or it is cut short.")
        self._capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        self._file = file
        self.rate = self._capture.get(cv2.CAP_PROP_FPS) or _USUAL_RATE
        self.length = max(int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)
        """In frames, as its header says; 0 if it does not."""

    def frames(self) -> Iterator[tuple[float, Array]]:
        """Yield each frame's time in seconds, and its RGB pixels."""
        count, seconds = 0, 0.0
        while (frame := self._capture.read())[0]:
            count, seconds = count + 1, self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            yield seconds, cv2.cvtColor(frame[1], cv2.COLOR_BGR2RGB)
        self._capture.release()
        # At a varying rate the frames may be few, and still reach the end.
        reached = max(count, seconds * self.rate + 1)
        if not count or reached < (1 - _COUNT_SLACK) * self.length - 2:
            raise UnreadableImageError(
                f"{self._file} is cut short or damaged: {count} of {self.length} frames were read."
            )


class VideoWriter:
    def __init__(self, file: Path, rate: float) -> None:
        self._file, self._rate = file, rate
        self._writer: cv2.VideoWriter | None = None

    def write(self, rgb: Array) -> None:
        if self._writer is None:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            codec, size = cv2.VideoWriter.fourcc(*"mp4v"), (rgb.shape[1], rgb.shape[0])
            self._writer = cv2.VideoWriter(str(self._file.absolute()), codec, self._rate, size)
            if not self._writer.isOpened():
                raise InvalidInputError(f"{self._file} cannot be written. Name an .mp4 file.")
        self._writer.write(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))

    def close(self) -> None:
        if self._writer is not None:
            self._writer.release()
