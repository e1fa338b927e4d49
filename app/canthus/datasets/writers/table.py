"""CSV with a row for each face. No cell starts in a way that a spreadsheet would run."""

import csv
import io
from collections.abc import Iterable, Iterator

from canthus.datasets.writers import Labelled
from canthus.pipeline.model import Model

_FORMULA = tuple("=+-@ \t\r\n")
_HEADINGS = (
    *("image", "image_width", "image_height", "face", "score"),
    *("box_x", "box_y", "box_width", "box_height", "yaw", "pitch", "roll"),
)


def write_table(model: Model, images: Iterable[Labelled]) -> Iterator[bytes]:
    names = model.landmarks
    points = [
        f"{axis}_{name}" if name.startswith(_FORMULA) else f"{name}_{axis}"
        for name in names
        for axis in "xy"
    ]
    # In brackets, so that no reader takes these for coordinates.
    extras = [f"{kind}({name})" for kind in ("confidence", "visible") for name in names]
    # The mark tells Excel that the file is UTF-8.
    yield "\ufeff".encode() + _line([*_HEADINGS, *points, *extras])
    for name, width, height, faces in images:
        path = f"./{name}" if name.startswith(_FORMULA) else name
        for number, face in enumerate(faces, 1):
            yield _line(
                [
                    *(path, width, height, number, f"{face.score:.4f}"),
                    *(f"{value:.2f}" for value in face.box),
                    *([f"{angle:.2f}" for angle in face.pose] if face.pose else ["", "", ""]),
                    *(f"{value:.2f}" for value in face.points.ravel().tolist()),
                    *(f"{value:.4f}" for value in face.confidence.tolist()),
                    *map(int, face.visible.tolist()),
                ]
            )


def _line(cells: Iterable[object]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerow(cells)
    return text.getvalue().encode()
