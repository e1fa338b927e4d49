"""Label Studio tasks with predictions: a rectangle for each face, and its keypoints under it."""

from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import orjson

from canthus.datasets.formats.label_studio import OUTSIDE_NOTE, on_image
from canthus.datasets.writers import OBJECT_LABEL, Labelled, json_list
from canthus.pipeline.model import Model

LOCAL_FILES = "/data/local-files/?d="
_IMAGE, _BOXES, _POINTS = "image", "box", "points"


def write_label_studio(
    model: Model, images: Iterable[Labelled], url: str = LOCAL_FILES
) -> Iterator[bytes]:
    """`url` comes before each image's name."""

    def task(image: Labelled) -> bytes:
        prediction = {
            "model_version": f"{model.name}@{model.version}",
            "score": round(min((face.score for face in image.faces), default=0), 4),
            "result": list(_regions(model, image)),
        }
        return orjson.dumps(
            {"data": {_IMAGE: url + quote(image.name)}, "predictions": [prediction]}
        )

    yield from json_list(map(task, images))
    yield b"\n"


def label_studio_config(model: Model) -> bytes:
    """Return the labelling interface that the tasks refer to."""
    view = Element("View")
    SubElement(view, "Image", name=_IMAGE, value=f"${_IMAGE}", zoom="true")
    for tag, name, labels in (
        ("RectangleLabels", _BOXES, [OBJECT_LABEL]),
        ("KeyPointLabels", _POINTS, model.landmarks),
    ):
        control = SubElement(view, tag, name=name, toName=_IMAGE)
        for label in labels:
            SubElement(control, "Label", value=label)
    indent(view)
    return tostring(view, "unicode").encode()


def _regions(model: Model, image: Labelled) -> Iterator[dict[str, Any]]:
    size = {"original_width": image.width, "original_height": image.height, "image_rotation": 0}

    def percent(x: float, y: float) -> tuple[float, float]:
        return round(100 * x / image.width, 6), round(100 * y / image.height, 6)

    def region(name: str, control: str, kind: str, label: str, value: dict[str, float]) -> Any:
        source = {"id": name, "from_name": control, "to_name": _IMAGE, "type": kind}
        return source | size | {"value": {**value, kind: [label]}}

    for number, face in enumerate(image.faces, 1):
        (x, y), (width, height) = (
            percent(face.box.x + 0.5, face.box.y + 0.5),
            percent(*face.box[2:]),
        )
        parent, box = f"face{number}", {"x": x, "y": y, "width": width, "height": height}
        yield region(parent, _BOXES, "rectanglelabels", OBJECT_LABEL, box | {"rotation": 0})
        for index, point in enumerate((face.points + 0.5).tolist()):
            x, y = percent(*point)
            place = {"x": on_image(x), "y": on_image(y), "width": 0.3}
            own = region(
                f"{parent}-{index}", _POINTS, "keypointlabels", model.landmarks[index], place
            )
            if (place["x"], place["y"]) != (x, y):
                own["meta"] = {"text": [f"{OUTSIDE_NOTE}{x:f} {y:f}"]}
            yield own | {"parentID": parent}
