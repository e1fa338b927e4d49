"""Label Studio's JSON and JSON-MIN exports: percentages of the image, from its corner."""

import math
import re
from typing import Any

from pydantic import BaseModel, Field

from canthus.datasets.formats.grouping import Piece, assemble, turned
from canthus.datasets.landmarks import in_order
from canthus.datasets.records import Convention, Shape, Sheet, as_points, point_name
from canthus.datasets.references import names_an_image
from canthus.errors import InvalidInputError
from canthus.pipeline.faces import Box

_POINTS = ("keypointlabels", "keypoint")
_BOXES = ("rectanglelabels", "rectangle")
# Label Studio takes no point off the image, so ours lie on its edge, with their place in a note.
OUTSIDE_NOTE = "Outside the image, at "
_OUTSIDE = re.compile(OUTSIDE_NOTE + r"(-?\d{1,9}\.\d+) (-?\d{1,9}\.\d+)")


def on_image(percent: float) -> float:
    return min(max(percent, 0.0), 100.0)


class _Result(BaseModel):
    type: str
    id: str | int | None = None
    parent: str | int | None = Field(None, alias="parentID")
    original_width: float | None = Field(None, gt=0)
    original_height: float | None = Field(None, gt=0)
    value: dict[str, Any] = {}
    meta: Any = None

    @property
    def size(self) -> tuple[float, float] | None:
        width, height = self.original_width, self.original_height
        return (width, height) if width and height else None


class _Region(BaseModel):
    x: float
    y: float
    width: float = 0
    height: float = 0
    rotation: float = 0
    keypointlabels: list[str] = []
    rectanglelabels: list[str] = []
    labels: list[str] = []


class _Annotation(BaseModel):
    result: list[_Result] = []
    was_cancelled: bool = False
    ground_truth: bool = False


class _Task(BaseModel):
    data: dict[str, Any]
    annotations: list[_Annotation] = []
    completions: list[_Annotation] = []
    """What versions before 1.0 call annotations."""
    predictions: list[Any] = []
    """In an export these may be mere ids."""


def is_task(entry: object) -> bool:
    return isinstance(entry, dict) and (
        isinstance(entry.get("data"), dict) or "annotation_id" in entry or "annotator" in entry
    )


def read_label_studio(entries: list[Any], sheet: Sheet) -> None:
    sheet.convention = Convention(origin=0.5, percent=True)
    # Pre-labels that no one has worked on yet. Beside annotations they would be unchecked guesses.
    untouched = not any(
        isinstance(entry, dict) and (entry.get("annotations") or entry.get("completions"))
        for entry in entries
    )
    predicted = False
    for index, entry in enumerate(entries, 1):
        with sheet.part(f"task {index}"):
            minimal = isinstance(entry, dict) and "data" not in entry
            task = _Task.model_validate(_expand(entry) if minimal else entry)
            image = _image(task.data)
            done = [one for one in task.annotations + task.completions if not one.was_cancelled]
            if untouched and task.predictions and isinstance(task.predictions[0], dict):
                done, predicted = [_Annotation.model_validate(task.predictions[0])], True
            if not done:
                sheet.add(image).incomplete = True
            for annotation in [one for one in done if one.ground_truth] or done:
                _read_annotation(annotation.result, image, sheet)
    if predicted:
        sheet.note("It has no annotations, so its predictions are used.")
    lists = {shape.names for record in sheet.records for shape in record.shapes if shape.names}
    fullest = max(map(len, lists), default=0)
    if len(whole := [names for names in lists if len(names) == fullest]) == 1:
        sheet.order = in_order(whole[0])


def _expand(entry: dict[str, Any]) -> dict[str, Any]:
    """JSON-MIN has a task's data and its regions' values side by side."""
    results = [
        {**region, "type": kind, "value": region}
        for regions in entry.values()
        if isinstance(regions, list)
        for region in regions
        if isinstance(region, dict)
        for kind in [next((key for key in region if key.endswith("labels")), "region")]
    ]
    annotated = results or entry.get("annotation_id")
    return {"data": entry, "annotations": [{"result": results}] if annotated else []}


def _image(data: dict[str, Any]) -> str:
    texts = {key: value for key, value in data.items() if isinstance(value, str)}
    images = [value for value in texts.values() if names_an_image(value)]
    if "image" in texts:
        return texts["image"]
    if len(images) != 1:
        raise InvalidInputError(f"its data names {len(images)} images, and none is 'image'")
    return images[0]


def _read_annotation(results: list[_Result], image: str, sheet: Sheet) -> None:
    record = sheet.add(image, next((result.size for result in results if result.size), None))
    record.rival = True
    # A separate <Labels> tag gives a region's label in a second result with the same id.
    labels = {one.id: one.value.get("labels", []) for one in results if one.type == "labels"}
    pieces = []
    for result in results:
        if result.type in _POINTS + _BOXES:
            with sheet.part(f"a region on {image}", record):
                region = _Region.model_validate(
                    {"labels": labels.get(result.id, [])} | result.value
                )
                if result.type in _POINTS:
                    pieces.append(_point(result, region))
                else:
                    pieces.append(_box(result, region))
                    sheet.kinds.update(region.rectanglelabels or region.labels)
        elif result.type != "labels":
            sheet.unread[f"{result.type!r} result"] += 1
            record.incomplete |= result.type != "choices"
    with sheet.part(f"the objects on {image}", record):
        record.shapes = assemble(pieces, sheet.limits)


def _point(result: _Result, region: _Region) -> Piece:
    names = region.keypointlabels or region.labels
    if len(names) != 1:
        raise InvalidInputError(f"a keypoint has {len(names)} labels instead of one")
    place = region.x, region.y
    if result.meta and (note := _OUTSIDE.search(str(result.meta))):
        x, y = float(note[1]), float(note[2])
        if math.dist(place, (on_image(x), on_image(y))) < 1e-3:  # No one has moved it since.
            place = x, y
    shape = Shape((point_name(names[0]),), as_points([place]), listed=False)
    return Piece(shape, None if result.parent is None else str(result.parent))


def _box(result: _Result, region: _Region) -> Piece:
    if region.rotation and result.size is None:
        raise InvalidInputError("a rotated box needs original_width and original_height")
    width, height = result.size or (1, 1)
    box = Box(region.x, region.y, region.width, region.height)
    box = turned(box, region.rotation, (region.x, region.y), width / height)
    return Piece(Shape((), as_points([]), box), None if result.id is None else str(result.id))
