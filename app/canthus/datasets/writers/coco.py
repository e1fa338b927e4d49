"""COCO keypoints. A hidden point has visibility 1, and keeps its position."""

from collections.abc import Iterable, Iterator
from itertools import count

import orjson

from canthus.datasets.writers import OBJECT_LABEL, Labelled, json_list
from canthus.pipeline.model import Model


def write_coco(model: Model, images: Iterable[Labelled]) -> Iterator[bytes]:
    listed: list[bytes] = []

    def annotations() -> Iterator[bytes]:
        ids = count(1)
        for image_id, (name, width, height, faces) in enumerate(images, 1):
            entry = {"id": image_id, "file_name": name, "width": width, "height": height}
            listed.append(orjson.dumps(entry))
            for face in faces:
                rows = zip(face.points.round(2).tolist(), face.visible.tolist(), strict=True)
                yield orjson.dumps(
                    {
                        "id": next(ids),
                        "image_id": image_id,
                        "category_id": 1,
                        "bbox": [round(value, 2) for value in face.box],
                        "area": round(face.box.width * face.box.height, 2),
                        "iscrowd": 0,
                        "score": round(face.score, 4),
                        "num_keypoints": len(face.points),
                        "keypoints": [value for xy, shown in rows for value in (*xy, 1 + shown)],
                    }
                )

    category = {"id": 1, "name": OBJECT_LABEL, "keypoints": model.landmarks, "skeleton": []}
    info = {"description": f"Model-labelled by Canthus with {model.name}@{model.version}"}
    yield b'{"info":%s,\n' % orjson.dumps(info)
    yield b'"categories":[%s],\n"annotations":' % orjson.dumps(category)
    yield from json_list(annotations())
    yield b',\n"images":'
    yield from json_list(listed)
    yield b"}\n"
