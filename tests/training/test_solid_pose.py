"""Pose from a 3-D shape whose x runs right, y down and z towards the viewer."""

from itertools import product

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from canthus.pipeline.head import ANGLE_TERMS, Head, angles
from canthus.training.solid import Solid, cameras, learn_solid

# The tip of the nose, the brow and the chin; then an eye, a cheek and the mouth on either side.
MIDDLE = [(0, 0, 0.9), (0, -0.9, 0.5), (0, 1.1, 0.4)]
SIDE = np.array([(0.6, -0.6, 0.2), (1.0, 0.1, -0.6), (0.4, 0.6, 0.35)])
POINTS = np.concatenate((MIDDLE, SIDE, SIDE * (-1, 1, 1)))
TWINS = np.array([0, 1, 2, 6, 7, 8, 3, 4, 5])
SOLID, ALL = Solid(POINTS, np.eye(9)), np.ones(9, bool)
POSES = np.array(list(product((-85, -30, 0, 55), (-35, 0, 20), (-150, 0, 25))))


def rotations(poses):
    return Rotation.from_euler("yxz", poses, degrees=True).as_matrix()


def seen(poses):
    return cameras(rotations(np.atleast_2d(poses))) @ POINTS.T


def head():
    to_camera = np.ascontiguousarray(SOLID.inverse(ALL)[:3], complex)
    return Head(to_camera, np.eye(2, ANGLE_TERMS + 18), SOLID.seen_from(TWINS))


def test_angles_invert_a_rotation_at_any_scale():
    found = [angles(3.7 * camera) for camera in cameras(rotations(POSES))]
    np.testing.assert_allclose(np.degrees(found), POSES, atol=1e-9)


def test_the_signs_are_those_of_the_interface():
    flat = POINTS[:, 0] + 1j * POINTS[:, 1]
    nose_rightward, nose_upward = flat + 0.3 * POINTS[:, 2], flat - 0.3j * POINTS[:, 2]
    brow_rightward = flat * np.exp(0.3j)
    assert brow_rightward[1].real > 0
    poses = [head()(shape, 1 + 0j)[0] for shape in (nose_rightward, nose_upward, brow_rightward)]
    np.testing.assert_array_equal(np.sign(np.round(poses)), np.eye(3))


def test_the_windows_roll_adds_to_the_heads():
    pose, _ = head()(seen((20, -10, 30))[0], 50 * np.exp(1j * np.radians(170)))
    assert pose == pytest.approx((20, -10, -160))


def test_a_turn_hides_the_far_side():
    ahead, right, left = (head()(seen((yaw, 0, 0))[0], 1 + 0j)[1] for yaw in (0, 88, -88))
    assert ahead.all()
    assert right.tolist() == (POINTS[:, 0] <= 0).tolist()
    assert left.tolist() == right[TWINS].tolist()


@pytest.mark.parametrize("labelled", [ALL, POINTS[:, 0] <= 0], ids=["whole", "one side"])
def test_fit_recovers_rotation_scale_and_place(labelled):
    shapes = np.where(labelled, 40 * seen(POSES) + (7 - 3j), 999)
    turns, scales, origins = SOLID.fit(shapes, labelled)
    np.testing.assert_allclose(turns, rotations(POSES), atol=0.01)
    np.testing.assert_allclose(scales, 40, rtol=0.01)
    np.testing.assert_allclose(origins, 7 - 3j, atol=0.4)


def test_complete_fills_in_unlabelled_points():
    truth = seen(POSES)
    labelled = np.arange(9) != np.arange(len(truth))[:, None] % 10
    filled, depths, yaws = SOLID.complete(truth * labelled, labelled)
    np.testing.assert_array_equal(filled[labelled], truth[labelled])
    np.testing.assert_allclose(filled, truth, atol=0.02)
    np.testing.assert_allclose(depths, rotations(POSES)[:, 2] @ POINTS.T, atol=0.02)
    np.testing.assert_allclose(yaws, POSES[:, 0], atol=0.5)


def test_a_solid_learned_from_flat_views_gives_their_yaws():
    rng = np.random.default_rng(0)
    poses = rng.uniform(-1, 1, (80, 3)) * (60, 20, 15)
    shapes = seen(poses) + rng.normal(0, 0.005, (80, 9, 2)) @ (1, 1j)
    labelled = np.ones(shapes.shape, bool)
    solid = learn_solid(shapes, labelled, seen((0, 0, 0))[0], TWINS)
    assert np.corrcoef(solid.points[:, 2], POINTS[:, 2])[0, 1] > 0.99
    np.testing.assert_allclose(solid.complete(shapes, labelled)[2], poses[:, 0], atol=3)
