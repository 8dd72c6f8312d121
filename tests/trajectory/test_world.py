from dataclasses import replace

import numpy as np
import pytest

from fourd_core.geometry.camera import Camera
from fourd_core.geometry.mesh import concatenate_meshes
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.synthetic.rendering.scenes import Viewpoint, camera_poses
from fourd_core.trajectory.background import Background
from fourd_core.trajectory.body_motion import BodyMotion
from fourd_core.trajectory.measurements import joint_angles, measure, speeds
from fourd_core.trajectory.world import Subject, solve_world
from tests.captures import capture
from tests.clips import ball

CAMERA = Camera.from_fov(640, 360, 40)


def true_body(data, name, frames=slice(0, 70, 2)):
    rest, motion = capture(data, name, frames)
    return BodyMotion(HUMAN, rest, motion.in_world(HUMAN.parents)[1], np.ones((len(motion), 2), bool)), motion.times


def observed(body, times, move, rng):
    """With noisy joints, a distance that wanders by 2%, and an origin that swings as a bounding box does."""
    rotations, cameras = camera_poses(body.centres, times, move, Viewpoint(60, 16, 7))
    seen = (body.positions - cameras[:, None]) @ rotations
    origins = (seen.min(axis=1) + seen.max(axis=1)) / 2
    joints = replace(body, positions=seen - origins[:, None] + rng.normal(0, (0.005, 0.005, 0.02), seen.shape))
    origins *= 1 + 0.02 * np.sin(3 * times)[:, None]
    whole = np.ones(len(times), bool)
    subject = Subject(times, origins, joints.positions, joints.centres, whole, joints, 0 * times)
    poses = {"rotations": rotations[0].T @ rotations, "positions": (cameras - cameras[0]) @ rotations[0]}
    if move == "still":
        poses = {}
    return subject, replace(Background.unknown(len(times)), tracked=whole, **poses), rotations[0, 1]


@pytest.mark.parametrize(
    ("move", "tracked", "tolerance"),
    [("still", 1, 0.04), ("pans", 1, 0.04), ("alongside", 1, 0.04), ("alongside", 0, 0.1)],
)
def test_a_walk_is_measured(data, rng, move, tracked, tolerance):
    body, times = true_body(data, "cmu_07_01")
    subject, background, up = observed(body, times, move, rng)
    world = solve_world(subject, CAMERA, background if tracked else Background.unknown(len(times)))
    found, true = measure(world.centres, times, world.body), measure(body.centres, times)
    assert world.from_feet != tracked
    assert np.degrees(np.arccos(world.ground.up @ up)) < 5
    assert found.distance == pytest.approx(true.distance, rel=tolerance)
    assert found.cadence == pytest.approx(110, rel=0.03)
    assert found.stride_length == pytest.approx(true.mean_speed * 120 / 110, rel=tolerance + 0.02)
    assert world.centres[:, 1] == pytest.approx(body.centres[:, 1], abs=0.08)


def test_a_jump_is_bridged_when_the_camera_follows_unseen(data, rng):
    body, times = true_body(data, "cmu_running_2", slice(None))
    world = solve_world(observed(body, times, "alongside", rng)[0], CAMERA, Background.unknown(len(times)))
    flight = ~world.contacts.any(axis=1)
    assert flight.sum() > 3
    assert speeds(world.centres, times)[flight] == pytest.approx(speeds(body.centres, times)[flight], rel=0.25)


def test_a_cut_adds_no_travel(data, rng):
    body, times = true_body(data, "cmu_07_01")
    subject, background, _ = observed(body, times, "still", rng)
    cut = replace(subject, positions=subject.positions + np.outer(times > 1, [2, 0, 0]))
    world = solve_world(cut, CAMERA, replace(background, cuts=np.diff(times > 1, prepend=False)))
    assert measure(world.centres, times).distance == pytest.approx(measure(body.centres, times).distance, rel=0.08)


def test_a_dancer_is_levelled_and_has_no_stride(data, rng):
    body, times = true_body(data, "cmu_indian_06", slice(240, 300, 2))
    subject, background, up = observed(body, times, "still", rng)
    world = solve_world(subject, CAMERA, background)
    assert world.ground.fitted and np.degrees(np.arccos(world.ground.up @ up)) < 6
    assert not world.from_feet and measure(world.centres, times, world.body).stride_length is None


def test_angles_have_their_signs_and_zeros(data):
    body, _ = true_body(data, "cmu_07_01", slice(1))
    pose = body.rest.copy()
    hip, knee, ankle, toe = HUMAN.indices("LeftUpLeg", "LeftLeg", "LeftFoot", "LeftToeBase")
    pose[[knee, ankle, toe]] += pose[hip] + (0, 0, 0.45) - pose[knee]
    angles = {name: degrees[0] for name, degrees in joint_angles(replace(body, positions=pose[None])).items()}
    assert (angles["left_hip"], angles["left_knee"]) == pytest.approx((90, 90), abs=8)
    assert [angles[name] for name in ("right_hip", "right_knee", "left_ankle")] == pytest.approx([0, 0, 0], abs=8)


def test_speed_follows_uneven_times():
    times = np.array([0, 0.1, 0.15, 0.4, 0.5])
    assert speeds(times[:, None] * [3, 0, 4], times) == pytest.approx(5)


def test_a_generic_subjects_centre_is_that_of_its_volume():
    small, large = ball(1, (0, 0, 0)), ball(2, (9, 0, 0))
    assert concatenate_meshes([small, large]).volume_centroid() == pytest.approx([8, 0, 0], abs=1e-3)
