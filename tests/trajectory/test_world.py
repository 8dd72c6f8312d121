from dataclasses import astuple, replace

import numpy as np
import pytest

from fourd_core.geometry.camera import Camera
from fourd_core.geometry.mesh import concatenate_meshes
from fourd_core.runs.summaries import MAX_ERROR
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.synthetic.rendering.scenes import Viewpoint, camera_poses
from fourd_core.trajectory.angles import angle_errors, joint_angles
from fourd_core.trajectory.background import Background
from fourd_core.trajectory.body_motion import BodyMotion
from fourd_core.trajectory.discontinuities import without_holds
from fourd_core.trajectory.measurements import measure, speeds
from fourd_core.trajectory.placement import size_drift
from fourd_core.trajectory.uncertainty import typical_errors
from fourd_core.trajectory.world import Subject
from fourd_core.trajectory.world_solver import solve_world
from tests.captures import capture
from tests.clips import ball

CAMERA = Camera.from_fov(640, 360, 40)


def true_body(data, name, frames=slice(0, 70, 2)):
    rest, motion = capture(data, name, frames)
    sure = np.ones((len(motion), len(rest)))
    return BodyMotion(HUMAN, rest, motion.in_world(HUMAN.parents)[1], sure > 0, sure, sure), motion.times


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


@pytest.fixture(scope="module")
def walk(data):
    return observed(*true_body(data, "cmu_07_01"), "still", np.random.default_rng(0))[:2]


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
    flight = ~world.contacts.down.any(axis=1)
    assert flight.sum() > 3
    assert speeds(world.centres, times)[flight] == pytest.approx(speeds(body.centres, times)[flight], rel=0.25)


@pytest.mark.parametrize("jump", [(2, 0, 0), (-0.6, 0, 0), (0, 0, -2)])
@pytest.mark.parametrize("legs", [True, False])
def test_a_cut_is_found_from_the_subject_and_adds_no_travel(walk, jump, legs):
    subject, background = walk if legs else (replace(walk[0], body=None), walk[1])
    steady, later = solve_world(subject, CAMERA, background), subject.times > 1
    cut = solve_world(replace(subject, positions=subject.positions + np.outer(later, jump)), CAMERA, background)
    assert not steady.cuts.any() and np.flatnonzero(cut.cuts).tolist() == [later.argmax()]
    assert cut.measurements.distance == pytest.approx(steady.measurements.distance, rel=0.1)
    assert cut.measurements.top_speed < 1.3 * steady.measurements.top_speed


def test_a_mask_that_slips_and_comes_back_is_no_cut(walk):
    subject, background = walk
    slipped = subject.positions + np.outer(np.isin(np.arange(len(subject.times)), [9, 20, 21]), (1, 0, 0))
    assert not solve_world(replace(subject, positions=slipped), CAMERA, background).cuts.any()


@pytest.mark.parametrize("seconds", [0.4, 5])
def test_a_held_frame_changes_no_measurement(walk, seconds):
    subject, background = walk
    times = subject.times + seconds * (subject.times > 1)
    held, steady = (solve_world(each, CAMERA, background) for each in (replace(subject, times=times), subject))
    assert astuple(held.measurements)[:5] == pytest.approx(astuple(steady.measurements)[:5], rel=0.05)
    assert np.array_equal(held.camera.times, times)


def test_dropped_frames_keep_their_time_and_their_travel():
    times = np.delete(np.arange(40) / 10, slice(10, 30))
    centres = np.outer(times, (1.5, 0, 0))
    assert np.array_equal(without_holds(times, centres), times)
    assert measure(centres, times).mean_speed == pytest.approx(1.5)
    assert measure(np.outer(times > 1, (2, 0, 0)), times).distance == pytest.approx(2, rel=0.03)


@pytest.mark.parametrize("seconds", [0.4, 9])
def test_a_zoom_is_no_travel(walk, seconds):
    subject, background = walk
    log_zoom = (subject.times / seconds).clip(max=1) * 0.08 * (1 + seconds)
    slow = size_drift(subject.times, log_zoom[:, None])  # What placement takes for an approach.
    quick = log_zoom - slow - np.median(log_zoom - slow)
    positions = subject.positions * np.exp(np.column_stack([quick, quick, quick - log_zoom]))
    zoomed = replace(subject, positions=positions, log_sizes=quick)
    found = solve_world(zoomed, CAMERA, replace(background, log_zoom=log_zoom))
    assert found.centres == pytest.approx(solve_world(subject, CAMERA, background).centres, abs=0.01)


@pytest.mark.parametrize(
    ("frames", "change", "reason"),
    [
        (slice(1), lambda body: body, "One frame shows no motion"),
        (slice(0, 16, 2), lambda body: body, "too short"),
        (slice(0, 70, 2), lambda body: None, "only for a person or a quadruped"),
        (
            slice(0, 70, 2),
            lambda body: replace(body, in_view=body.in_view & (body.rest[:, 1] > 0.2)),
            "out of the picture",
        ),
        (slice(0, 70, 2), lambda body: body.transformed(np.eye(3), -body.centres), "on the spot"),
        (slice(0, 70, 2), lambda body: replace(body, positions=body.positions[np.arange(35).clip(max=9)]), "evenly"),
    ],
)
def test_it_says_why_there_is_no_stride(data, frames, change, reason):
    body, times = true_body(data, "cmu_07_01", frames)
    found = measure(body.centres, times, change(body))
    assert found.stride_length is None and reason in found.no_stride_reason
    assert (found.distance is None) == (len(times) == 1)


def test_a_dancer_is_levelled_and_has_no_stride(data, rng):
    body, times = true_body(data, "cmu_indian_06", slice(240, 300, 2))
    subject, background, up = observed(body, times, "still", rng)
    world = solve_world(subject, CAMERA, background)
    assert world.ground.fitted and np.degrees(np.arccos(world.ground.up @ up)) < 6
    assert not world.from_feet and world.measurements.stride_length is None


def test_planted_feet_keep_a_subject_on_the_spot_whatever_its_size_seems_to_do(data, rng):
    body, times = true_body(data, "cmu_07_01")
    standing = replace(body, positions=np.tile(body.rest, (len(times), 1, 1)))
    subject, background, _ = observed(standing, times, "still", rng)
    shrinking = replace(subject, positions=subject.positions * np.linspace(1, 1.06, len(times))[:, None])
    assert np.ptp(np.linalg.norm(shrinking.positions, axis=1)) > 0.3
    for each in (shrinking, replace(shrinking, body=None)):
        world = solve_world(each, CAMERA, background)
        assert np.linalg.norm(np.ptp(world.centres, axis=0)) < 0.1
        assert typical_errors(world, "given", untracked=False)["distance"] > MAX_ERROR


def test_the_stated_error_follows_the_clips_own_evidence(walk):
    subject, background = walk

    def stated(subject=subject, lens="given", untracked=False):
        return typical_errors(solve_world(subject, CAMERA, background), lens, untracked)

    sure, unsure = stated(), stated(replace(subject, body=replace(subject.body, confidences=subject.body.trust / 2)))
    assert 1 < sure["distance"] < 10
    assert all(unsure[name] > 1.5 * sure[name] for name in ("distance", "cadence", "knee"))
    assert stated(lens="assumed")["distance"] > 2 * sure["distance"]
    assert stated(untracked=True)["distance"] > MAX_ERROR


def test_a_knee_is_least_sure_from_the_front_and_where_the_network_doubts_it(data):
    body, _ = true_body(data, "cmu_07_01", slice(2))
    body = replace(body, positions=np.array([body.rest] * 2))
    body.confidences[1, HUMAN.joints.index("LeftLeg")] = 0.2
    front, side = (angle_errors(body, np.array([ray] * 2))["left_knee"] for ray in ([0, 0, -1], [1, 0, 0]))
    assert front[0] > 1.5 * side[0] and side[1] > 3 * side[0]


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
