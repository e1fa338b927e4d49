"""Learns pose: the 3-D shape gives the angles, and labelled poses calibrate them."""

import cmath

import numpy as np

from canthus.datasets.dataset import Annotation
from canthus.pipeline.head import ANGLE_TERMS, Head, angles, pose_terms
from canthus.pipeline.pipeline import Pipeline
from canthus.training.boxed import estimates, robust_ridge
from canthus.training.material import Material
from canthus.training.progress import Progress
from canthus.training.shapes import mirrored

# On the shape's terms. Posed sets have few people, whose looks must not pass for poses.
_PENALTY = 2e-3


def labelled_pose(annotation: Annotation) -> tuple[float, float] | None:
    """Return an object's yaw and pitch in degrees, if its attributes give both."""
    try:
        return float(str(annotation.attributes["yaw"])), float(str(annotation.attributes["pitch"]))
    except (KeyError, ValueError):
        return None


def learn_head(pipeline: Pipeline, material: Material, progress: Progress) -> Head:
    solid, twins, count = material.solid, material.twins, len(material.reference)
    assert solid is not None and twins is not None  # noqa: PT018
    to_camera = np.ascontiguousarray(solid.inverse(np.ones(count, bool))[:3], complex)
    calibration = np.eye(2, ANGLE_TERMS + 2 * count)
    terms, poses = [], []
    posed = estimates(
        pipeline, material.sources.train.posed, lambda a: labelled_pose(a) is not None, progress
    )
    for annotation, (window, shape, *_) in posed:
        for side, seen in ((1, shape), (-1, mirrored(shape, twins))):
            yaw, pitch, roll = angles(to_camera @ seen)
            terms.append(
                pose_terms(
                    yaw, pitch, roll + side * cmath.phase(window.axis), np.ascontiguousarray(seen)
                )
            )
            poses.append(np.radians(labelled_pose(annotation) or ()) * (side, 1))
    if terms:
        inputs, penalties = (
            np.array(terms),
            np.r_[np.zeros(ANGLE_TERMS), np.full(2 * count, _PENALTY)],
        )
        calibration = np.concatenate(
            [robust_ridge(inputs, angle[:, None], penalties, 0.1) for angle in np.array(poses).T]
        )
    return Head(to_camera, calibration, solid.seen_from(twins))
