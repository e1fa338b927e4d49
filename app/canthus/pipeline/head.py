"""Pose, and the points that it hides, from a 3-D shape."""

import cmath
import math
from dataclasses import dataclass

import numpy as np

from canthus.arrays import Bools, Floats, Points
from canthus.kernels.compiler import brief_kernel
from canthus.pipeline.faces import Pose
from canthus.pipeline.packing import require_array, stored

ANGLE_TERMS = 4


@brief_kernel
def angles(camera: Points) -> tuple[float, float, float]:
    """Return yaw, pitch and roll in radians, from how the head's x, y and z axes project.

    The axes run to the image's right, down, and towards the viewer. Roll is applied last, so it is
    the tilt of the head's upright axis on the screen, and is well defined in profile.
    """
    across, down, forward = camera[0], camera[1], camera[2]
    roll = math.atan2(-down.real, down.imag)
    level = complex(math.cos(roll), -math.sin(roll))
    across, forward = across * level, forward * level
    yaw = math.atan2(forward.real, across.real)
    sink = forward.imag * math.cos(yaw) - across.imag * math.sin(yaw)
    return yaw, math.atan2(-sink, abs(down)), roll


@brief_kernel
def pose_terms(yaw: float, pitch: float, roll: float, shape: Points) -> Floats:
    """Return what the calibration of yaw and pitch is linear in."""
    # In profile, looking up and tilting look alike: take a small tilt for a nod.
    nod = -math.sin(yaw) * math.sin(2 * roll) / 2
    terms = np.empty(ANGLE_TERMS + 2 * len(shape))
    terms[0], terms[1], terms[2], terms[3] = yaw, pitch, nod, 1
    for index, point in enumerate(shape):
        terms[ANGLE_TERMS + 2 * index], terms[ANGLE_TERMS + 2 * index + 1] = point.real, point.imag
    return terms


@stored("head")
@dataclass(frozen=True, eq=False)
class Head:
    to_camera: Points
    """(3, points) the least-squares inverse of the 3-D shape: it gives the projected axes."""
    calibration: Floats
    """(2, terms) from `pose_terms` to yaw and pitch in radians."""
    seen_from: Floats
    """(2, points) the least and greatest yaw, in radians, at which each point shows."""

    def __post_init__(self) -> None:
        count = self.to_camera.shape[-1]
        require_array(self.to_camera, np.complex128, (3, count), "the 3-D shape")
        require_array(
            self.calibration, np.float64, (2, ANGLE_TERMS + 2 * count), "the pose weights"
        )
        require_array(self.seen_from, np.float64, (2, count), "the points' hiding angles")

    def __call__(self, shape: Points, axis: complex) -> tuple[Pose, Bools]:
        """Return the pose of a shape in a window with this axis, and which points show."""
        yaw, pitch, roll = angles(self.to_camera.dot(shape))
        roll = math.remainder(roll + cmath.phase(axis), math.tau)
        turn, nod = self.calibration.dot(pose_terms(yaw, pitch, roll, shape)).tolist()
        pose = Pose(math.degrees(turn), math.degrees(nod), math.degrees(roll))
        return pose, (self.seen_from[0] < yaw) & (yaw < self.seen_from[1])
