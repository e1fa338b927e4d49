"""One small drawn dataset, and a writer for each format."""

import io
import json
import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from PIL import Image

from canthus.datasets.dataset import Dataset
from canthus.datasets.reading import read_dataset

Files = Mapping[str, str | bytes]

WIDTH, HEIGHT = 200, 120
COUNT = 12
_SHAPE = np.array([(10 + 5 * n, 20 + (n * n * 7) % 50) for n in range(COUNT)], dtype=float)
OBJECTS = {"a.png": [_SHAPE + 0.25, _SHAPE + np.array([100, 30.5])], "b.png": [_SHAPE + 9]}


def picture(shade=0, size=(WIDTH, HEIGHT)) -> bytes:
    stream = io.BytesIO()
    Image.new("L", size, shade).save(stream, "PNG")
    return stream.getvalue()


IMAGES = {"a.png": picture(1), "b.png": picture(2)}


def write_zip(folder: Path, files: Files) -> Path:
    path = folder / "set.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def read(folder: Path, files: Files, **options) -> Dataset:
    return read_dataset(write_zip(folder, files), **options)


def points_of(dataset: Dataset) -> dict[str, list]:
    """Each image's objects as lists, with None for a point without a label."""
    return {
        photo.name: [
            [
                tuple(point) if labelled else None
                for point, labelled in zip(one.points.round(6).tolist(), one.labelled, strict=True)
            ]
            for one in photo.annotations
        ]
        for photo in dataset.photos
    }


def causes(dataset: Dataset) -> str:
    return "\n".join(f"{problem.file}: {problem.cause}" for problem in dataset.problems)


def _box(points):
    return (*(points.min(axis=0) - 2), *(np.ptp(points, axis=0) + 4))


def coco(objects=OBJECTS, size=(WIDTH, HEIGHT)) -> Files:
    document = {
        "categories": [{"id": 1, "name": "wing", "keypoints": [str(n) for n in range(COUNT)]}],
        "images": [
            {"id": number, "file_name": name, "width": size[0], "height": size[1]}
            for number, name in enumerate(objects)
        ],
        "annotations": [
            {
                "image_id": number,
                "category_id": 1,
                "bbox": _box(points),
                "keypoints": [value for x, y in points for value in (x, y, 2)],
            }
            for number, shapes in enumerate(objects.values())
            for points in shapes
        ],
    }
    return {"coco.json": json.dumps(document, indent=1)}


def pts(objects=OBJECTS) -> Files:
    return {
        f"{Path(name).stem}{f'_{number}' if number else ''}.pts": (
            f"version: 1\nn_points:  {len(points)}\n{{\n"
            + "".join(f"{x + 1} {y + 1}\n" for x, y in points)
            + "}\n"
        )
        for name, shapes in objects.items()
        for number, points in enumerate(shapes)
    }


def imglab(objects=OBJECTS) -> Files:
    lines = ["<?xml version='1.0' encoding='ISO-8859-1'?>", "<dataset><images>"]
    for name, shapes in objects.items():
        lines.append(f"<image file='{name}'>")
        for points in shapes:
            lines.append("<box left='{}' top='{}' width='{}' height='{}'>".format(*_box(points)))
            # imglab sorts names as text: 0, 1, 10, 11, 2.
            lines += sorted(
                f"<part name='{n}' x='{x}' y='{y}'/>" for n, (x, y) in enumerate(points)
            )
            lines.append("</box>")
        lines.append("</image>")
    return {"imglab.xml": "\n".join([*lines, "</images></dataset>"])}


def cvat(objects=OBJECTS) -> Files:
    lines = ["<annotations><version>1.1</version>"]
    for name, shapes in objects.items():
        lines.append(f'<image name="{name}" width="{WIDTH}" height="{HEIGHT}">')
        for points in shapes:
            pairs = ";".join(f"{x + 0.5},{y + 0.5}" for x, y in points)
            lines.append(f'<points label="wing" occluded="0" points="{pairs}"/>')
        lines.append("</image>")
    return {"cvat.xml": "\n".join([*lines, "</annotations>"])}


def region(kind, label, x, y, **more):
    value = {"x": (x + 0.5) / WIDTH * 100, "y": (y + 0.5) / HEIGHT * 100, kind: [label], **more}
    return {"type": kind, "original_width": WIDTH, "original_height": HEIGHT, "value": value}


def label_studio(objects=OBJECTS) -> Files:
    tasks = []
    for name, shapes in objects.items():
        result = []
        for points in shapes:
            x, y, width, height = _box(points)
            extent = {"width": width / WIDTH * 100, "height": height / HEIGHT * 100}
            result.append(region("rectanglelabels", "wing", x, y, **extent))
            result += [region("keypointlabels", str(n), *at) for n, at in enumerate(points)][::-1]
        data = {"img": f"/data/upload/3/0a1b2c3d-{name}"}
        tasks.append({"data": data, "annotations": [{"result": result}]})
    return {"studio.json": json.dumps(tasks, indent=1)}


def tps(objects=OBJECTS) -> Files:
    lines = []
    for name, shapes in objects.items():
        for points in shapes:
            lines += [f"LM={len(points)}", *(f"{x:.5f} {HEIGHT - 1 - y:.5f}" for x, y in points)]
            lines += [f"IMAGE={name}", "ID=0", "SCALE=0.0125"]
    return {"wings.tps": "\n".join(lines)}


def wide_csv(objects=OBJECTS) -> Files:
    lines = [",".join(["image", *(f"{axis}{n}" for n in range(COUNT) for axis in "xy")])]
    for name, shapes in objects.items():
        lines += [",".join([name, *map(str, points.ravel())]) for points in shapes]
    return {"wide.csv": "\n".join(lines) + "\n"}


def long_csv(objects=OBJECTS) -> Files:
    lines = [
        f"{name},{number},{n},{x},{y}"
        for name, shapes in objects.items()
        for number, points in enumerate(shapes)
        for n, (x, y) in enumerate(points)
    ]
    return {"long.csv": "\n".join(["image,object,point,x,y", *sorted(lines)]) + "\n"}


WRITERS = [coco, pts, imglab, cvat, label_studio, tps, wide_csv, long_csv]
EXPECTED = {
    name: [[tuple(point) for point in points.tolist()] for points in shapes]
    for name, shapes in OBJECTS.items()
}
