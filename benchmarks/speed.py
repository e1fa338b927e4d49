"""Times the public `detect` call beside the peers, on one core, in alternating batches."""

import os
import time
from dataclasses import replace
from functools import partial
from itertools import cycle, product
from timeit import timeit

import cv2
import numpy as np

import canthus
import sets
from peers import Peers

# Short enough that both sides meet the same load, and long enough that each has warm caches.
BATCH = 50


def race(label, peers, ours, peer, calls, size=BATCH):
    """`ours` takes the same arguments as the function `peer` of peer_server.py."""
    own, theirs = [], []
    for start in [0, *range(0, len(calls), size)]:
        batch = calls[start : start + size]
        theirs += [seconds for seconds, _ in peers.timed(peer, batch)]
        for arguments in batch:
            # A fresh copy, as the peer gets one.
            arguments = [a.copy() if isinstance(a, np.ndarray) else a for a in arguments]
            began = time.perf_counter()
            ours(*arguments)
            own.append(time.perf_counter() - began)
    (median, p95), (peer_median, peer_p95) = (
        1000 * np.quantile(t[size:], (0.5, 0.95)) for t in (own, theirs)
    )
    print(
        f"| {label} | {median:.3f} / {p95:.3f} | {peer_median:.3f} / {peer_p95:.3f} | "
        f"{peer_median / median:.2f} |",
        flush=True,
    )


def mosaics(data, width, height, count):
    """Return JPEGs tiled from `wider-test`, so that they hold faces from 40 pixels up."""
    images = cycle(map(sets.colour, sets.public(data, "wider-test").photos))
    jpegs = []
    for _ in range(count):
        canvas = np.zeros((height, width, 3), np.uint8)
        for top, left in product(range(0, height, 400), range(0, width, 640)):
            area, image = canvas[top : top + 400, left : left + 640], next(images)
            image = image[: len(area), : area.shape[1]]
            area[: len(image), : image.shape[1]] = image
        jpegs.append(cv2.imencode(".jpg", canvas)[1].tobytes())
    return jpegs


def large(options, peers, model):
    for name, size, count in (("1080p", (1920, 1080), 30), ("12 MP", (4000, 3000), 10)):
        jpegs = mosaics(options.data, *size, count)
        for label, half in (("YuNet", False), ("YuNet at half size", True)):
            calls = [(jpeg, str(options.yunet), 0.6, half) for jpeg in jpegs]
            race(
                f"a {name} JPEG; {label}",
                peers,
                lambda data, *_: model.detect(data),
                "yunet_faces",
                calls,
                5,
            )


def milliseconds(work, inputs):
    work(inputs[0])
    return 1000 * np.median([timeit(partial(work, one), number=1) for one in inputs])


def growth(data, model, jpegs):
    faceless = sets.faceless(data)
    ordinary, empty = (milliseconds(model.detect, some) for some in (jpegs, faceless))
    print(f"no face: {empty:.2f} ms, {empty / ordinary:.2f} times an ordinary photo")
    for side in (1, 2, 3, 6, 10):
        some = mosaics(data, 640 * side, 400 * side, max(60 // side**2, 3))
        size = 0.256 * side**2
        print(f"{size:.1f} MP: {milliseconds(model.detect, some) / size:.1f} ms a MP")
    common = sets.public(data, "300w-common")
    for rows, columns in ((2, 10), (10, 20), (40, 50)):
        group = sets.grouped(replace(common, photos=common.photos[: rows * columns]), rows, columns)
        taken = milliseconds(model.detect, [group.photos[0].read_bytes()] * 3)
        print(f"{rows * columns} faces: {taken / rows / columns:.2f} ms a face")


def main():
    options = sets.arguments(__doc__, ("boxed", "photos", "large", "growth"))
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    peers, face7, face68 = Peers(options.peer_python), canthus.load("face7"), canthus.load("face68")
    photos = sets.pasted(options.data, sets.public(options.data, "300w-common")).photos
    print("| work | ours, ms: median / p95 | peer | ratio |\n|---|---|---|---|")
    if "boxed" in options.sections:
        for model, points in ((face7, 5), (face68, 68)):
            calls = [(p.grey(), tuple(map(float, p.annotations[0].box)), points) for p in photos]
            label = f"`{model.name}`, box given; dlib's {points} points"
            race(
                label,
                peers,
                lambda grey, box, _, model=model: model.detect(grey, [box]),
                "dlib_boxed",
                calls,
            )
    if "photos" in options.sections:
        jpegs = [photo.read_bytes() for photo in photos]
        half = str(options.yunet), 0.6, True
        wider = [photo.read_bytes() for photo in sets.public(options.data, "wider-test").photos]
        for label, most, peer, files, arguments in (
            ("JPEG to one face; MediaPipe Face Mesh", 1, "mesh_faces", jpegs, (1, False)),
            ("JPEG to all faces; dlib", None, "dlib_faces", jpegs, ()),
            ("JPEG to all faces; YuNet", None, "yunet_faces", jpegs, (str(options.yunet),)),
            ("the same on `wider-test`; YuNet", None, "yunet_faces", wider, (str(options.yunet),)),
            ("JPEG to all faces; YuNet at half size", None, "yunet_faces", jpegs, half),
            ("the same on `wider-test`", None, "yunet_faces", wider, half),
        ):
            calls = [(data, *arguments) for data in files]
            race(
                label,
                peers,
                lambda data, *_, most=most: face68.detect(data, max_faces=most),
                peer,
                calls,
            )
    if "large" in options.sections:
        large(options, peers, face68)
    if "growth" in options.sections:
        growth(options.data, face68, [photo.read_bytes() for photo in photos])


if __name__ == "__main__":
    main()
