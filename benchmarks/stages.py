"""What each stage of face68 earns, beside the peers, after RTSM's Tables 2 to 4."""

import os
import time
from dataclasses import replace

import numpy as np

import canthus
import sets
from canthus.pipeline.images import read_grey
from canthus.pipeline.query import DEFAULT_MIN_FACE, DEFAULT_MIN_SCORE
from canthus.training.evaluation.boxes import finding, judge
from canthus.training.evaluation.dataset import LOWEST_SCORE, evaluate, matched
from canthus.training.evaluation.points import result_of, summary
from canthus.training.progress import Progress
from peers import Peers, mesh_to_68

FACE68 = canthus.load("face68").pipeline


def ablations():
    """Yield face68 with ever more of its stages. Nothing is retrained."""
    finder, (tsm, *refinements) = FACE68.finder, FACE68.stages
    # Alone, the c-TSM's own margin is its score: -1 to 1 stands for 0.02 to 0.98.
    scanner = replace(finder, verifiers=(), gain=4.0, shift=0.0)
    parts = replace(tsm, views=tuple(replace(view, bsvr=None) for view in tsm.views))
    for label, found_by, stages in (
        ("c-TSM (the mean shape in its window)", scanner, ()),
        ("+ r-TSM", scanner, (parts,)),
        ("+ BSVR: RTSM", scanner, (tsm,)),
        ("+ verifiers", finder, (tsm,)),
        *(
            (f"+ refinement {n}", finder, (tsm, *refinements[:n]))
            for n in range(1, len(refinements) + 1)
        ),
        ("all but BSVR", finder, (parts, *refinements)),
        ("all but r-TSM and BSVR", finder, tuple(refinements)),
    ):
        # Confidence, and so what it adds to the score, holds only for the whole model.
        whole = stages == FACE68.stages
        yield (
            label,
            replace(
                FACE68,
                finder=found_by,
                stages=stages,
                corroboration=FACE68.corroboration if whole else None,
            ),
        )


def row(label, seconds, precision, common, ibug, pose=None):
    cells = [f"{1000 * np.median(seconds):.1f}", f"{precision:.1f}"]
    cells += (
        [f"{common['error']:.2f} ({common['found']:.1f})", f"{100 - ibug['within_tolerance']:.1f}"]
        if common
        else ["", ""]
    )
    cells.append(f"{pose['yaw_within']:.1f} / {pose['pitch_within']:.1f}" if pose else "")
    print(f"| {label} | {' | '.join(cells)} |", flush=True)


def ours(data, jpegs):
    for label, pipeline in ablations():
        seconds = []
        for jpeg in jpegs:
            start = time.perf_counter()
            pipeline.search(read_grey(jpeg), DEFAULT_MIN_FACE, None, DEFAULT_MIN_SCORE)
            seconds.append(time.perf_counter() - start)
        wider, *rest = (
            evaluate(pipeline, sets.public(data, name), 8, Progress())
            for name in ("wider-test", "300w-common", "300w-ibug", "pointing04-test")
        )
        row(label, seconds, wider["average_precision"], *rest)


def theirs(data, jpegs, peers, yunet):
    wider = sets.public(data, "wider-test")

    def precision(name, *arguments):
        found = zip(wider.photos, peers.faces(name, wider, *arguments), strict=True)
        judged = (
            judge([(f.box, f.score) for f in faces], photo.annotations, 40)
            for photo, faces in found
        )
        return finding(judged, 0).average_precision

    def points(name, convert):
        for dataset in (sets.public(data, "300w-common"), sets.public(data, "300w-ibug")):
            found = zip(
                matched(FACE68, dataset),
                peers.faces(name, dataset, *([4] if name == "mesh_faces" else [])),
                strict=True,
            )
            results = [
                result_of(FACE68, t, [replace(f, points=convert(f.points)) for f in faces])
                for t, faces in found
            ]
            yield summary(results, FACE68.landmarks, 8)

    def seconds(name, *arguments):
        return [taken for taken, _ in peers.timed(name, [(jpeg, *arguments) for jpeg in jpegs])]

    row(
        "dlib",
        seconds("dlib_faces"),
        precision("dlib_faces", 1, -1.0),
        *points("dlib_faces", np.asarray),
    )
    row(
        "MediaPipe",
        seconds("mesh_faces", 1, False),
        precision("blazeface_faces"),
        *points("mesh_faces", mesh_to_68(data, peers)),
    )
    for label, half in (("YuNet", False), ("YuNet at half size", True)):
        times = seconds("yunet_faces", yunet, 0.6, half)
        row(label, times, precision("yunet_faces", yunet, LOWEST_SCORE, half), None, None)


def main():
    options = sets.arguments(__doc__, ("ours", "peers"))
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    jpegs = [
        p.read_bytes()
        for p in sets.pasted(options.data, sets.public(options.data, "300w-common")).photos
    ]
    print(
        "| | ms | AP | common: NME (found) | ibug: failures | yaw / pitch |\n"
        "|---|---|---|---|---|---|"
    )
    if "ours" in options.sections:
        ours(options.data, jpegs)
    if "peers" in options.sections:
        theirs(options.data, jpegs, Peers(options.peer_python), str(options.yunet))


if __name__ == "__main__":
    main()
