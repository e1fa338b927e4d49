"""The bundled models' accuracy on the public test sets, with the default settings."""

from dataclasses import replace

import cv2
import numpy as np
from sklearn.metrics import roc_auc_score

import canthus
import sets
from canthus.pipeline.images import read_grey
from canthus.training.evaluation.boxes import overlaps
from canthus.training.evaluation.dataset import evaluate, matched, overall
from canthus.training.evaluation.points import evaluate_points
from canthus.training.progress import Progress

FACE7, FACE68 = (canthus.load(name).pipeline for name in ("face7", "face68"))
TOLERANCE = 8


def show(label, pipeline, dataset, tolerance=TOLERANCE, **options):
    figures = evaluate(pipeline, dataset, tolerance, Progress(), **options)
    print(f"{label}: {overall(figures)}", flush=True)


def results(dataset, pipeline=FACE68, point_map=None):
    return evaluate_points(pipeline, matched(pipeline, dataset, point_map), Progress())


def face7(data):
    show("face7, lfw-test, boxes given", FACE7, sets.public(data, "lfw-test"), 10, boxes_given=True)
    for given in (False, True):
        common = sets.public(data, "300w-common")
        show(
            f"face7, 300w-common, boxes given: {given}",
            FACE7,
            common,
            10,
            boxes_given=given,
            point_map=sets.SEVEN,
        )
    for label, off in (
        ("15% off in place", {"shift": 0.15}),
        ("25% off in size", {"growth": 0.25}),
    ):
        dataset = sets.with_boxes_off(common, **off)
        show(f"face7, boxes {label}", FACE7, dataset, 10, boxes_given=True, point_map=sets.SEVEN)


def points(data):
    for name in ("300w-common", "300w-ibug", "cfp-profile-test"):
        show(name, FACE68, sets.public(data, name))
    for name, scales in (("300w-ibug", (0.5, 1.05)), ("cfp-profile-test", (0.6, 1.8))):
        show(f"{name}, pasted", FACE68, sets.pasted(data, sets.public(data, name), scales))


def finding(data):
    wider = sets.public(data, "wider-test")
    show("wider-test", FACE68, wider)
    show("wider-test, grey at 60%, from 24 px", FACE68, sets.shrunk_grey(wider, 0.6), min_face=24)


def pose(data):
    show("pointing04-test", FACE68, sets.public(data, "pointing04-test"))
    common = sets.public(data, "300w-common")
    upright = results(common)
    for degrees in (10, 30):
        signs = np.resize((1, -1), len(upright))
        pairs = zip(upright, results(sets.turned(common, degrees)), signs, strict=True)
        gaps = np.abs(
            [
                b.face.pose.roll - a.face.pose.roll - degrees * sign
                for a, b, sign in pairs
                if a.face and b.face
            ]
        )
        print(
            f"turned by {degrees}: roll follows to {gaps.mean():.2f} on average, "
            f"within 2 for {100 * np.mean(gaps <= 2):.1f}%"
        )


def sloppy(data):
    common = sets.public(data, "300w-common")
    for label, dataset in (
        ("its own boxes", common),
        ("boxes 15% off in place", sets.with_boxes_off(common, shift=0.15)),
        ("boxes 25% off in size", sets.with_boxes_off(common, growth=0.25)),
        ("turned by 30, boxes given", sets.turned(common, 30)),
    ):
        show(f"300w-common, {label}", FACE68, dataset, boxes_given=True)
    show("300w-common, turned by 30", FACE68, sets.turned(common, 30))


def _calibration(label, found, tolerance):
    chances = np.concatenate([r.face.confidence for r in found if r.face])
    near = np.concatenate([r.errors for r in found if r.face]) <= tolerance
    bins = np.minimum((chances * 10).astype(int), 9)
    gap = np.abs(np.bincount(bins, chances) - np.bincount(bins, near)).sum() / len(near)
    print(f"{label}: AUROC {roc_auc_score(near, chances):.3f}, calibration error {gap:.3f}")


def confidence(data):
    common = sets.public(data, "300w-common")
    plain = results(common)
    _calibration(
        "300w-common and -ibug", plain + results(sets.public(data, "300w-ibug")), TOLERANCE
    )
    _calibration("face7, lfw-test", results(sets.public(data, "lfw-test"), FACE7), 10)

    unseen = sets.unseen_backgrounds(data)

    def cover(photo, rng):
        """Paste a square of background, 30% of the face wide, on one of its points."""
        (annotation,), image = photo.annotations, photo.grey()
        half = int(0.15 * annotation.box.width)
        centre = (
            annotation.points[rng.integers(68)]
            .astype(int)
            .clip(0, (photo.width - 1, photo.height - 1))
        )
        left, top = np.maximum(centre - half, 0)
        area = image[top : centre[1] + half, left : centre[0] + half]
        area[:] = cv2.resize(unseen[rng.integers(len(unseen))].grey()[:100, :100], area.shape[::-1])
        covered = (np.abs(annotation.points - centre) < half).all(axis=1)
        marked = replace(photo, annotations=(replace(annotation, attributes={"covered": covered}),))
        return sets.altered(marked, image, np.eye(2, 3))

    pairs = [
        (a, b)
        for a, b in zip(plain, results(sets.each_photo(common, cover)), strict=True)
        if a.face and b.face
    ]
    covered = np.array([b.truth.annotation.attributes["covered"] for _, b in pairs])
    chances = np.array([(a.face.confidence, b.face.confidence) for a, b in pairs]).transpose(
        1, 0, 2
    )
    errors = np.array([(a.errors, b.errors) for a, b in pairs]).transpose(1, 0, 2)
    for label, which in (("covered points", covered), ("the others", ~covered)):
        print(
            f"{label}, before and after: confidence {chances[:, which].mean(axis=1).round(3)}, "
            f"error {errors[:, which].mean(axis=1).round(2)}, "
            f"really near {(errors[:, which] <= TOLERANCE).mean(axis=1).round(3)}"
        )


def awkward(data):
    common = sets.public(data, "300w-common")
    upside_down = sets.quarter_turned(common, 2)
    for label, make in (
        ("plain", lambda: common),
        ("on its left side", lambda: sets.quarter_turned(common, 1)),
        ("on its right side", lambda: sets.quarter_turned(common, 3)),
        ("upside down", lambda: upside_down),
        ("tight", lambda: sets.tight(common)),
        ("cut", lambda: sets.cut(common)),
        (
            "3,000 px tall, every fourth",
            lambda: sets.huge(replace(common, photos=common.photos[::4])),
        ),
        ("groups of 200", lambda: sets.grouped(common)),
    ):
        errors = np.array([result.error for result in results(make())])
        print(f"{label}: {100 * np.mean(errors <= TOLERANCE):.1f}% succeed", flush=True)
    for given in (False, True):
        upright = []
        for photo in upside_down.photos:
            box = photo.annotations[0].box
            faces = (
                [FACE68.fit(photo.grey(), box)]
                if given
                else FACE68.search(photo.grey(), 40, None, 0.75)
            )
            on_it = [face for face in faces if overlaps(box, [face.box])[0] > 0.05]
            upright += [face.confidence.mean() for face in on_it if abs(face.pose.roll) < 90]
        print(f"upright answers on upside-down faces, boxes given: {given}:", np.round(upright, 2))
    false = sum(len(FACE68.search(read_grey(jpeg), 40, None, 0.75)) for jpeg in sets.faceless(data))
    print(f"false faces on a photo with no face: {false / len(sets.faceless(data)):.3f}")


SECTIONS = {
    section.__name__: section
    for section in (face7, points, finding, pose, sloppy, confidence, awkward)
}

if __name__ == "__main__":
    options = sets.arguments(__doc__, SECTIONS)
    for section in options.sections:
        SECTIONS[section](options.data)
