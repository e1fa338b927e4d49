"""CVAT for images 1.1: a skeleton for each face, grouped with its box."""

import re
from collections.abc import Iterable, Iterator
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import orjson

from canthus.datasets.writers import OBJECT_LABEL, Labelled
from canthus.pipeline.model import Model

_BOX_LABEL = f"{OBJECT_LABEL} box"
_NOT_IN_XML = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]")


def write_cvat(model: Model, images: Iterable[Labelled]) -> Iterator[bytes]:
    yield b'<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n<version>1.1</version>\n'
    yield _text(_meta(model))
    for index, (name, width, height, faces) in enumerate(images):
        image = Element("image", id=str(index), name=name, width=str(width), height=str(height))
        for group, face in enumerate(faces, 1):
            common = {"source": "auto", "z_order": "0", "group_id": str(group)}
            # CVAT measures from the image's corner.
            x, y = face.box.x + 0.5, face.box.y + 0.5
            edges = {"xtl": x, "ytl": y, "xbr": x + face.box.width, "ybr": y + face.box.height}
            corners = {edge: f"{value:.2f}" for edge, value in edges.items()}
            SubElement(image, "box", {"label": _BOX_LABEL, "occluded": "0"} | corners | common)
            skeleton = SubElement(image, "skeleton", {"label": OBJECT_LABEL} | common)
            rows = zip(model.landmarks, face.points.tolist(), face.visible.tolist(), strict=True)
            for label, (x, y), shown in rows:
                state = {"source": "auto", "outside": "0", "occluded": str(int(not shown))}
                SubElement(
                    skeleton, "points", state, label=label, points=f"{x + 0.5:.2f},{y + 0.5:.2f}"
                )
        yield _text(image)
    yield b"</annotations>\n"


def cvat_labels(model: Model) -> bytes:
    """Return the JSON for the Raw tab of a task's labels."""

    def label(name: str, kind: str) -> dict[str, Any]:
        return {"name": name, "type": kind, "attributes": []}

    skeleton = label(OBJECT_LABEL, "skeleton") | {
        "sublabels": [label(name, "points") for name in model.landmarks],
        "svg": _svg(model),
    }
    return orjson.dumps([skeleton, label(_BOX_LABEL, "rectangle")], option=orjson.OPT_INDENT_2)


def _meta(model: Model) -> Element:
    meta = Element("meta")
    labels = SubElement(SubElement(meta, "task"), "labels")
    for fields in (
        {"name": OBJECT_LABEL, "type": "skeleton", "svg": _svg(model)},
        *({"name": name, "type": "points", "parent": OBJECT_LABEL} for name in model.landmarks),
        {"name": _BOX_LABEL, "type": "rectangle"},
    ):
        label = SubElement(labels, "label")
        for tag, text in (fields | {"attributes": ""}).items():
            SubElement(label, tag).text = text
    return meta


def _svg(model: Model) -> str:
    """The mean shape, on the 100 x 100 canvas from which CVAT draws a new skeleton."""
    places = (50 + 80 * model.pipeline.mean_shape).clip(1, 99).tolist()
    circles = (
        Element(
            "circle",
            {"r": "0.75", "cx": f"{x:.2f}", "cy": f"{y:.2f}", "data-type": "element node"}
            | {
                "data-element-id": str(number),
                "data-node-id": str(number),
                "data-label-name": name,
            },
        )
        for number, (name, (x, y)) in enumerate(zip(model.landmarks, places, strict=True), 1)
    )
    return "\n".join(tostring(circle, "unicode", short_empty_elements=False) for circle in circles)


def _text(element: Element) -> bytes:
    indent(element)
    return _NOT_IN_XML.sub("\ufffd".encode(), tostring(element, "unicode").encode()) + b"\n"
