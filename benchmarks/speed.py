"""Times the public `detect` call beside the peers, on one core, in alternating batches."""

import os
import time

import numpy as np

import canthus
import sets
from peers import Peers

# Short enough that both sides meet the same load, and long enough that each has warm caches.
BATCH = 50


def race(label, peers, ours, peer, calls):
    """`ours` takes the same arguments as the function `peer` of peer_server.py."""
    own, theirs = [], []
    for start in [0, *range(0, len(calls), BATCH)]:
        batch = calls[start : start + BATCH]
        theirs += [seconds for seconds, _ in peers.timed(peer, batch)]
        for arguments in batch:
            # A fresh copy, as the peer gets one.
            arguments = [a.copy() if isinstance(a, np.ndarray) else a for a in arguments]
            began = time.perf_counter()
            ours(*arguments)
            own.append(time.perf_counter() - began)
    (median, p95), (peer_median, peer_p95) = (
        1000 * np.quantile(t[BATCH:], (0.5, 0.95)) for t in (own, theirs)
    )
    print(
        f"| {label} | {median:.3f} / {p95:.3f} | {peer_median:.3f} / {peer_p95:.3f} | "
        f"{peer_median / median:.2f} |",
        flush=True,
    )


def main():
    options = sets.arguments(__doc__, ("boxed", "photos"))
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
        wider = [photo.read_bytes() for photo in sets.public(options.data, "wider-test").photos]
        for label, most, peer, files, arguments in (
            ("JPEG to one face; MediaPipe Face Mesh", 1, "mesh_faces", jpegs, (1, False)),
            ("JPEG to all faces; dlib", None, "dlib_faces", jpegs, ()),
            ("JPEG to all faces; YuNet", None, "yunet_faces", jpegs, (str(options.yunet),)),
            ("the same on `wider-test`; YuNet", None, "yunet_faces", wider, (str(options.yunet),)),
        ):
            calls = [(data, *arguments) for data in files]
            race(
                label,
                peers,
                lambda data, *_, most=most: face68.detect(data, max_faces=most),
                peer,
                calls,
            )


if __name__ == "__main__":
    main()
