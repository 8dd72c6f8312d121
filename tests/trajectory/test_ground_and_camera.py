from dataclasses import replace
from itertools import product

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from fourd_core.geometry.camera import Camera
from fourd_core.synthetic.rendering.scenes import Scene, Viewpoint, camera_poses
from fourd_core.trajectory.camera_motion import camera_moves, track_camera
from fourd_core.trajectory.ground import UP, contact_costs, find_ground, find_lines, line_costs, support_points
from fourd_core.trajectory.scale_change import is_truncated, log_scale_change
from tests.clips import STATIC_CAMERA, route_clip

MIDDLE = np.pad(np.ones((120, 160), bool), ((60, 60), (80, 80)))
CAMERA, NOTHING = Camera.from_fov(320, 240, 45), np.zeros((240, 320), bool)


def supports(clip):
    return np.array([support_points(mesh) + at for mesh, at in zip(clip.meshes, clip.positions, strict=True)])


def degrees(a, b):
    return np.degrees(np.arccos(min(a @ b, 1)))


def texture(seed):
    blots = np.random.default_rng(seed).integers(0, 255, (24, 32, 3), np.uint8)
    return cv2.resize(blots, (320, 240), interpolation=cv2.INTER_CUBIC)


def warped(image, translation=0.0, zoom=1.0):
    motion = cv2.getRotationMatrix2D((160, 120), 0, zoom) + [[0, 0, translation], [0, 0, 0]]
    return cv2.warpAffine(image, motion, (320, 240), borderMode=cv2.BORDER_REFLECT)


def ground_of(points):
    return find_ground([contact_costs(points, np.zeros((len(points), 3)), 1.0)])


def filmed(move, count=6, posts=False):
    """An empty scene from a camera that follows a box, and the box's corners in each frame's camera frame."""
    times = np.arange(count) / 6
    centres = np.outer(times, [1.4, 0, 0]) + (0, 0.9, 0)
    rotations, positions = camera_poses(centres, times, move, Viewpoint(20, 14, 6))
    scene, corners = Scene(CAMERA, posts), np.array(list(product((-0.2, 0.2), (-0.9, 0.9), (-0.2, 0.2))))
    frames = [(scene.background(*pose), NOTHING) for pose in zip(rotations, positions, strict=True)]
    return frames, (corners + (centres - positions)[:, None]) @ rotations, rotations, positions


def tracked(frames):
    frames = list(frames)
    return track_camera(frames, CAMERA, np.tile([[0, -1, -5.0], [0, 1, -5]], (len(frames), 1, 1)))


def test_a_pitched_and_rolled_camera_is_levelled():
    static_camera, roll = replace(STATIC_CAMERA, elevation=22), Rotation.from_euler("z", 9, degrees=True).as_matrix()
    ground = ground_of(supports(route_clip("curve", 12, static_camera)) @ roll.T)
    assert ground.fitted
    assert degrees(ground.up, roll @ static_camera.up) < 3
    assert ground.rotation @ ground.up == pytest.approx(UP)


def test_a_jump_does_not_tilt_the_ground():
    roll = Rotation.from_euler("z", 12, degrees=True).as_matrix()
    points = supports(route_clip("jump", 24))[:20] @ roll.T
    assert np.ptp((points @ ground_of(points).up).min(axis=1)[[0, 3, 6, 18, 19]]) < 0.1


def test_the_camera_is_assumed_level_for_a_subject_on_the_spot():
    ground = ground_of(supports(route_clip("towards", 4))[:1].repeat(9, axis=0))
    assert (ground.fitted, list(ground.up)) == (False, list(UP))


@pytest.mark.parametrize("posts", [True, False])
def test_verticals_give_up_and_texture_does_not(posts):
    frames, _, rotations, _ = filmed("still", 2, posts)
    ground = find_ground([line_costs(find_lines(*frames[0], CAMERA))])
    assert ground.fitted == posts
    assert degrees(ground.up, rotations[0, 1] if posts else UP) < 3


@pytest.mark.parametrize("move", ["still", "pans", "alongside"])
def test_the_cameras_path_is_recovered(move):
    frames, box, rotations, positions = filmed(move)
    background = track_camera(frames, CAMERA, box)
    assert camera_moves(background) is (move != "still")
    assert np.degrees(Rotation.from_matrix(rotations.mT @ rotations[0] @ background.rotations).magnitude()).max() < 0.5
    assert background.positions == pytest.approx((positions - positions[0]) @ rotations[0], abs=0.05)
    assert np.ptp(background.log_zoom) < 0.01


@pytest.mark.parametrize(
    ("pan", "zoom", "moves"), [(0, 1, False), (0.5, 1, True), (6, 1, True), (0, 1.008, True)], ids=str
)
def test_camera_motion_is_read_from_the_background_alone(rng, pan, zoom, moves):
    def frame(i):
        picture = np.where(MIDDLE[..., None], warped(texture(1), 3 * i), warped(texture(0), pan * i, zoom**i))
        return (picture + rng.normal(0, 3, picture.shape)).clip(0, 255).astype(np.uint8), MIDDLE

    background = tracked(map(frame, range(8)))
    assert camera_moves(background) is moves
    assert background.log_zoom[-1] == pytest.approx(7 * np.log(zoom), abs=0.01)
    assert not background.cuts.any()


def test_a_zoom_during_a_pan_is_neither_travel_nor_a_wrong_turn():
    log_zoom, scene = np.clip(np.arange(9) - 2, 0, 5) * 0.04, Scene(CAMERA, False)
    turns = Rotation.from_euler("xy", [(-15, 0.7 * i) for i in range(9)], degrees=True).as_matrix()
    pictures = (scene.background(turn, np.array([0, 1.5, 6])) for turn in turns)
    background = tracked((warped(p, zoom=np.exp(z)), NOTHING) for p, z in zip(pictures, log_zoom, strict=True))
    assert background.log_zoom == pytest.approx(log_zoom, abs=0.01)
    assert not background.parallax.any() and background.tracked[1:].all()
    assert np.degrees(Rotation.from_matrix(turns.mT @ turns[0] @ background.rotations).magnitude()).max() < 0.3


def test_a_camera_that_walks_forwards_does_not_zoom():
    rotation, scene = Rotation.from_euler("x", -10, degrees=True).as_matrix(), Scene(CAMERA, True)
    frames = [(scene.background(rotation, np.array([0, 1.5, 6 - 0.08 * i])), NOTHING) for i in range(7)]
    assert not tracked(frames).log_zoom.any()


def test_a_cut_is_found():
    background = tracked((texture(i // 3), NOTHING) for i in range(6))
    assert np.flatnonzero(background.cuts).tolist() == [3]


def test_camera_motion_is_unknown_on_a_plain_background():
    assert camera_moves(tracked((texture(i) * MIDDLE[..., None], MIDDLE) for i in range(3))) is None


def test_scale_change_is_measured_from_corners_on_the_subject():
    assert log_scale_change(texture(0), MIDDLE, warped(texture(0), 5, 1.05)) == pytest.approx(np.log(1.05), abs=0.005)
    assert log_scale_change(0 * texture(0), MIDDLE, texture(0)) == 0


def test_a_toe_at_the_border_is_not_truncation():
    toe = MIDDLE.copy()
    toe[180:, 100:105] = True
    assert (is_truncated(toe), is_truncated(MIDDLE[:150])) == (False, True)
