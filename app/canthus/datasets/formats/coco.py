"""COCO keypoints. Coordinates are taken as they are."""

from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from canthus.datasets.records import Record, Shape, Sheet, numbered, point_name
from canthus.errors import InvalidInputError
from canthus.pipeline.faces import Box


class _Entry(BaseModel):
    # Tools write an id as 7 in one list and as "7" in another.
    model_config = ConfigDict(coerce_numbers_to_str=True)


class _Category(_Entry):
    id: str
    name: str | None = None
    keypoints: list[str] | None = None


class _Document(_Entry):
    images: list[Any]
    annotations: list[Any] | None = None
    categories: list[_Category] | None = None


class _Image(_Entry):
    id: str
    file_name: str
    width: float | None = None
    height: float | None = None


class _Owner(_Entry):
    image_id: str


class _Object(_Entry):
    category_id: str | None = None
    bbox: list[float] | None = None
    keypoints: list[float | None] | None = None
    iscrowd: bool | None = None
    attributes: dict[str, Any] | None = None


def read_coco(content: object, sheet: Sheet) -> None:
    document = _Document.model_validate(content)
    records = _read_images(document.images, sheet)
    titles = {category.id: category.name or "" for category in document.categories or ()}
    names = {
        category.id: tuple(map(point_name, category.keypoints))
        for category in document.categories or ()
        if category.keypoints
    }
    for index, entry in enumerate(document.annotations or (), 1):
        with sheet.part(f"annotation {index}"):
            image_id = _Owner.model_validate(entry).image_id
            if image_id not in records:
                raise InvalidInputError(f"no image has the id {image_id}")
            record = records[image_id]
            with sheet.part(f"annotation {index} on {record.image}", record):
                item = _Object.model_validate(entry)
                category = item.category_id or ""
                if names and category in titles and category not in names and not item.keypoints:
                    sheet.unread[f"{titles[category]!r}, a category without keypoints"] += 1
                    record.incomplete = True
                else:
                    record.shapes.append(_shape(item, names.get(category)))
                    sheet.kinds.add(titles.get(category, ""))


def _read_images(entries: list[Any], sheet: Sheet) -> dict[str, Record]:
    records: dict[str, Record] = {}
    for index, entry in enumerate(entries, 1):
        with sheet.part(f"image {index}"):
            image = _Image.model_validate(entry)
            size = (image.width, image.height) if image.width and image.height else None
            records[image.id] = sheet.add(image.file_name, size)
    if len(records) < len(sheet.records):
        raise InvalidInputError("two images have the same id, so their annotations are ambiguous")
    return records


def _shape(item: _Object, names: tuple[str, ...] | None) -> Shape:
    values = np.array(item.keypoints or (), dtype=np.float64)
    if names is None or not values.size:
        names = numbered(values.size // 3)
    if values.size != 3 * len(names):
        raise InvalidInputError(
            f"its keypoints are {values.size} numbers, not x, y and visibility "
            f"for each of {len(names)} points"
        )
    triples = values.reshape(-1, 3)
    box = None
    # Tools that must write a box for an object without one write zeros.
    if item.bbox and any(item.bbox):
        if len(item.bbox) != 4:
            raise InvalidInputError("its bbox is not x, y, width and height")
        box = Box(*item.bbox)
    points = np.where(triples[:, 2:] > 0, triples[:, :2], np.nan)
    return Shape(names, points, box, ignore=bool(item.iscrowd), attributes=item.attributes or {})
