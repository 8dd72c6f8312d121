from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.skeleton.fitting import fit_skeleton
from fourd_core.skeleton.kinematics import NamedSkeleton
from fourd_core.skeleton.pose_solver import SPAN, NormalEquations
from fourd_core.skeleton.priors import HUMAN_PRIOR, MIRROR, PRIORS
from fourd_core.skeleton.side_swaps import undo_side_swaps
from fourd_core.skeleton.skinning import skin_points, strongest_influences
from tests.bodies import FPS, rays, swinging, tracks_of

PERSON = NamedSkeleton(HUMAN_PRIOR, 2 * HUMAN_PRIOR.joints)


def fitted(tracks, spins=None):
    count = len(tracks.positions)
    return fit_skeleton(tracks, np.arange(count) / FPS, rays(count), spins)


def error(positions, truth):
    return np.linalg.norm(positions - truth.positions, axis=-1).mean(axis=1)


@pytest.mark.parametrize("prior", PRIORS.values(), ids=PRIORS)
def test_the_jacobian_is_that_of_finite_differences(prior, rng):
    skeleton = NamedSkeleton(prior, prior.joints)
    size, weights = len(skeleton.parameter_joints), np.eye(len(prior.joints))
    poses = skeleton.rest_poses(1).stepped(rng.normal(0, 0.7, (1, size)))
    points, directions = prior.joints + rng.normal(0, 0.1, prior.joints.shape), rng.normal(size=prior.joints.shape)

    def skinned(pose):
        return skin_points(points, *strongest_influences(weights), pose.transforms)

    def along(step):
        return np.vecdot(skinned(*skeleton.frame_poses(poses.stepped(step[None]))), directions)

    (pose,) = skeleton.frame_poses(poses)
    slow = np.transpose([(along(step) - along(-step)) / 0.02 for step in 0.01 * np.eye(size)])
    assert pose.jacobian(skinned(pose), weights, directions) == pytest.approx(slow, abs=2e-3)


def test_the_banded_solution_is_the_dense_one(rng):
    equations, dense, errors = NormalEquations(4, 3), [], []
    for frame in range(3):
        rows, wanted = rng.normal(size=(7, 6)), rng.normal(size=7)
        equations.add_pair(frame, rows[:, :3], rows[:, 3:], wanted)
        dense.append(np.pad(rows, ((0, 0), (3 * frame, 6 - 3 * frame))))
        errors.append(wanted)
    values, sigmas = rng.normal(size=(4, 3)), np.array([0.5, 1, 2])
    equations.add_stencil([np.array(1), np.array(-2), np.array(1)], sigmas, values)
    stencil = np.kron(np.diff(np.eye(4), 2, axis=0), np.diag(1 / sigmas))
    slow = np.linalg.lstsq(np.vstack([*dense, stencil]), np.concatenate([*errors, -stencil @ values.ravel()]))[0]
    assert equations.solve().ravel() == pytest.approx(slow)


@pytest.mark.parametrize("prior", PRIORS.values(), ids=PRIORS)
def test_noisy_joints_give_a_symmetric_skeleton_that_follows_two_turns_over_several_spans(prior, rng):
    skeleton = NamedSkeleton(prior, 2 / np.ptp(prior.joints, axis=0).max() * prior.joints)
    truth = tracks_of(skeleton, swinging(skeleton, 2 * SPAN, turn=4 * np.pi))
    noisy = replace(truth, positions=truth.positions + rng.normal(0, (0.02, 0.02, 0.07), truth.positions.shape))
    fit = fitted(noisy)
    assert error(fit.positions, truth).max() < 0.9 * error(noisy.positions, truth).mean()
    assert fit.joints[prior.plan.twins] * MIRROR == pytest.approx(fit.joints, abs=1e-9)
    assert np.ptp(fit.motion.translations[:, 1:], axis=0).max() == 0


def test_knees_and_elbows_bend_one_way_about_one_axis_whatever_the_joints_say():
    poses = swinging(PERSON, 8)
    poses.angles[:] *= -1
    rotations = fitted(tracks_of(PERSON, poses)).motion.rotations
    for name, axis in {"LeftLeg": (1, 0, 0), "RightLeg": (1, 0, 0), "LeftForeArm": (0, -1, 0)}.items():
        vectors = Rotation.from_quat(rotations[:, HUMAN.joints.index(name)]).as_rotvec()
        assert vectors == pytest.approx(np.linalg.norm(vectors, axis=1)[:, None] * axis, abs=1e-6)


def test_legs_that_are_exchanged_for_a_few_frames_are_put_back():
    truth = tracks_of(PERSON, swinging(PERSON, 16))
    positions, legs = truth.positions.copy(), HUMAN.indices(*HUMAN.subtree("LeftUpLeg"), *HUMAN.subtree("RightUpLeg"))
    positions[6:9, legs] = truth.positions[6:9, HUMAN.twins[legs]]
    assert error(fitted(replace(truth, positions=positions)).positions, truth).max() < 0.03


def test_a_busts_frames_that_surely_face_the_camera_keep_their_arms_against_more_that_are_unsure():
    truth = tracks_of(PERSON, swinging(PERSON, 16))
    arms, rays = HUMAN.indices(*HUMAN.subtree("LeftShoulder"), *HUMAN.subtree("RightShoulder")), np.eye(3)[[2] * 16]
    positions, facings = truth.positions.copy(), np.zeros((16, 3, 3))
    positions[5:, arms], facings[:5, :, 2] = truth.positions[5:, HUMAN.twins[arms]], 1
    truth.in_view[:, HUMAN.indices(*HUMAN.subtree("LeftUpLeg"), *HUMAN.subtree("RightUpLeg"))] = False
    mended = undo_side_swaps(replace(truth, positions=positions, facings=facings), -rays, np.zeros(15))
    np.testing.assert_allclose(mended.positions, truth.positions, atol=1e-6)


def test_a_back_that_is_taken_for_a_front_is_put_right_by_the_spin_alone():
    truth = tracks_of(PERSON, swinging(PERSON, 25, turn=2 * np.pi))
    positions = truth.positions.copy()
    positions[7:18] = truth.positions[7:18, HUMAN.twins]
    positions[7:18, :, 2] = 2 * positions[7:18, :, 2].mean(axis=1, keepdims=True) - positions[7:18, :, 2]
    misread = replace(truth, positions=positions)
    assert error(fitted(misread).positions, truth)[12] > 0.2
    assert error(fitted(misread, np.full(24, np.pi / 12)).positions, truth).max() < 0.08


def test_frames_with_no_confidence_are_bridged():
    truth = tracks_of(PERSON, swinging(PERSON, 16))
    positions, confidences = truth.positions.copy(), truth.confidences.copy()
    positions[7:9], confidences[7:9] = positions[0], 0
    lost = replace(truth, positions=positions, confidences=confidences)
    assert error(fitted(lost).positions, truth)[7:9].max() < 0.7 * error(positions, truth)[7:9].max()


@pytest.mark.parametrize("count", [1, 2])
def test_a_still_image_has_a_pose(count):
    truth = tracks_of(PERSON, swinging(PERSON, count))
    assert error(fitted(truth).positions, truth).max() < 0.03
