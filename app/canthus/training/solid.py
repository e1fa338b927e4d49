"""A 3-D shape, recovered from 2-D landmarks of heads in many poses.

x runs to the image's right, y down and z towards the viewer. A camera is three complex numbers:
where the three axes project.
"""

from dataclasses import dataclass

import numpy as np

from canthus.arrays import Bools, Floats, Ints, Points
from canthus.pipeline.head import angles
from canthus.training.shapes import as_xy, mirrored

# Where the profile hides a point by less than this angle, its position is still a fair guess.
_GRACE = np.radians(8)


@dataclass(frozen=True, eq=False)
class Solid:
    """A rigid shape, and how real faces depart from it."""

    points: Floats
    """(points, 3)."""
    covariance: Floats
    """(points, points) of the departures."""

    def inverse(self, labelled: Bools) -> Floats:
        """Return the (4, labelled) least-squares map from points to the camera and the origin."""
        design = np.c_[self.points, np.ones(len(self.points))][labelled]
        weighted = design.T / self.covariance.diagonal()[labelled]
        inverse: Floats = np.linalg.pinv(weighted @ design) @ weighted
        return inverse

    def fit(self, shapes: Points, labelled: Bools) -> tuple[Floats, Floats, Points]:
        """Return the (n, 3, 3) rotations, scales and origins of shapes labelled alike."""
        known, weights = shapes[:, labelled], 1 / self.covariance.diagonal()[labelled]
        weights /= weights.sum()
        middle = weights @ self.points[labelled]
        solid, seen = self.points[labelled] - middle, as_xy(known - (known @ weights)[:, None])
        depths = np.zeros(known.shape)
        # A projection lacks depth. Guessing it from the last rotation makes each step a Procrustes.
        affine = as_xy(known @ self.inverse(labelled)[:3].T).transpose(0, 2, 1)
        moments = np.concatenate((affine, np.cross(affine[:, :1], affine[:, 1:])), axis=1)
        for _ in range(8):
            left, _, right = np.linalg.svd(moments)
            left[:, :, 2] *= np.linalg.det(left @ right)[:, None]
            rotations = left @ right
            turned = solid @ rotations.transpose(0, 2, 1)
            flat = turned[..., :2]
            scales = (flat * seen).sum(axis=2) @ weights / ((flat**2).sum(axis=2) @ weights)
            depths = turned[..., 2] * scales[:, None]
            moments = np.dstack((seen, depths)).transpose(0, 2, 1) @ (solid * weights[:, None])
        return rotations, scales, known @ weights - cameras(rotations) @ middle * scales

    def complete(self, shapes: Points, labelled: Bools) -> tuple[Points, Floats, Floats]:
        """Return (n, points) shapes with their gaps filled, each point's depth, and (n,) yaws."""
        filled, depths, yaws = shapes.copy(), np.empty(shapes.shape), np.empty(len(shapes))
        for mask, rows in patterns(labelled):
            rotations, scales, origins = self.fit(shapes[rows], mask)
            rigid = cameras(rotations) @ self.points.T * scales[:, None] + origins[:, None]
            among = self.covariance[np.ix_(mask, mask)]
            among = among + 0.1 * among.diagonal().mean() * np.eye(len(among))
            spread = np.linalg.solve(among, self.covariance[mask])
            guess = rigid + (shapes[rows] - rigid)[:, mask] @ spread
            filled[rows] = np.where(mask, shapes[rows], guess)
            depths[rows] = rotations[:, 2] @ self.points.T * scales[:, None]
            yaws[rows] = [np.degrees(angles(camera)[0]) for camera in cameras(rotations)]
        return filled, depths, yaws

    def seen_from(self, twins: Ints) -> Floats:
        """Return (2, points) yaws beyond which the profile, from brow to chin, hides each point."""
        x, y, z = self.points.T
        middle = twins == np.arange(len(twins))
        profile = np.full(len(x), z.max())
        if middle.any():
            order = np.argsort(y[middle])
            profile = np.interp(y, y[middle][order], z[middle][order])
        limit = np.where(middle, 4.0, np.arctan2(np.abs(x), profile - z) + _GRACE)
        return np.array([np.where(x < 0, -limit, -4.0), np.where(x > 0, limit, 4.0)])


def cameras(rotations: Floats) -> Points:
    camera: Points = rotations[:, 0] + 1j * rotations[:, 1]
    return camera


def patterns(labelled: Bools) -> list[tuple[Bools, Ints]]:
    """Group the rows that have the same points labelled."""
    masks, group = np.unique(labelled, axis=0, return_inverse=True)
    return [(mask, np.flatnonzero(group == index)) for index, mask in enumerate(masks)]


def learn_solid(shapes: Points, labelled: Bools, mean: Points, twins: Ints) -> Solid:
    """Factorise (n, points) shapes by turns into poses and one shape, starting from a dome."""
    shapes = np.concatenate((shapes, mirrored(shapes, twins)))
    labelled = np.concatenate((labelled, labelled[:, twins]))
    count, groups = len(mean), patterns(labelled)
    mean = (mean - mean.mean()) / mean.std()
    solid = Solid(np.c_[as_xy(mean), -0.5 * mean.real**2], np.eye(count))
    for _ in range(25):
        normal, moment = np.zeros((count, 3, 3)), np.zeros((count, 3))
        residuals, upright = np.zeros(shapes.shape, complex), np.zeros((3, 3))
        for mask, rows in groups:
            rotations, scales, origins = solid.fit(shapes[rows], mask)
            camera, unit = cameras(rotations), (shapes[rows] - origins[:, None]) / scales[:, None]
            normal[mask] += (camera.conj().T @ camera).real
            moment[mask] += (unit.T @ camera.conj()).real[mask]
            residuals[rows] = (unit - camera @ solid.points.T) * mask
            upright += rotations.sum(axis=0) * mask.all()
        points = np.linalg.solve(normal + 1e-6 * np.eye(3), moment[..., None])[..., 0]
        # The mean pose of the fully labelled faces is what counts as looking straight ahead.
        left, _, right = np.linalg.svd(upright + 1e-9 * np.eye(3))
        points = (points - points.mean(axis=0)) @ (left @ right).T
        # Up-and-down departures look the same from every side, so they serve for both axes.
        full = residuals[labelled.all(axis=1)].imag
        covariance = full.T @ full / max(len(full), 1)
        spread = (np.abs(residuals) ** 2).sum(axis=0) / labelled.sum(axis=0)
        solid = Solid(points / points[:, :2].std(), covariance + np.diag(0.1 * spread + 1e-6))
    return solid
