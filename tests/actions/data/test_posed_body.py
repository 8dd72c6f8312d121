import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from fourd_core.actions.data.colour_video import mean_body
from fourd_core.actions.data.posed_body import facing_forwards
from fourd_core.geometry.rotations import affine
from fourd_core.skeleton.skinning import skin_points
from fourd_core.synthetic.motion.everyday.written import perform


def performed(action):
    rotations, performance = perform(action, 1, mean_body().surface.joints, np.random.default_rng(1), pause=0.5)
    return rotations, performance.positions


@pytest.mark.parametrize("yaw", [-120, 45, 180])
def test_a_jump_faces_the_viewer_and_keeps_its_height_from_any_camera(yaw):
    positions = performed("jump")[1]
    level = facing_forwards(positions, 15)
    seen = positions @ Rotation.from_euler("yx", (yaw, 20), degrees=True).as_matrix().T - (0, 1, 3)
    turned = facing_forwards(seen, 15)
    np.testing.assert_allclose(turned - turned[0, 0], level - level[0, 0], atol=0.15)
    assert np.ptp(turned[:, 0, 1]) == pytest.approx(np.ptp(positions[:, 0, 1]), abs=0.03)


def test_a_walk_keeps_a_share_of_its_travel_and_does_not_climb_a_floor_that_seems_to_slope():
    positions = mean_body().surface.joints + np.outer(np.linspace(0, 4, 45), (0, 0.1, 1))[:, None]
    hips = facing_forwards(positions, 15)[:, 0]
    assert hips[-1, 2] - hips[0, 2] == pytest.approx(0.9, abs=0.1)
    assert np.ptp(hips[:, 1]) < 0.12


@pytest.mark.parametrize("action", ["wave", "squat", "push-up"])
def test_the_scan_lies_on_the_body_that_the_true_rotations_skin(action, rng):
    (rotations, positions), surface = performed(action), mean_body().surface
    pose, joints = rotations[len(rotations) // 2], positions[len(positions) // 2]
    transforms = affine(pose, joints - np.matvec(pose, surface.joints))
    skinned = skin_points(surface.points, surface.influences, surface.weights, transforms)
    (points,) = mean_body().scan(joints[None], 384, rng)
    assert len(np.unique(points, axis=0)) > 250
    assert np.quantile(KDTree(skinned).query(points)[0], 0.9) < 0.03
