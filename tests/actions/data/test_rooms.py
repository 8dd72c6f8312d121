from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from fourd_core import ActionStream, InputError, recognize
from fourd_core.actions.data.axes import convert_axes
from fourd_core.actions.data.depth import unproject_depth
from fourd_core.actions.data.recordings import read_recording
from fourd_core.actions.data.rooms import find_room
from fourd_core.actions.data.synthetic import MSR_ACTIONS
from fourd_core.actions.data.synthetic_rooms import SyntheticRoom, stand_upright
from tests.recordings import cloud_video, depths

pytestmark = pytest.mark.slow

TILT = Rotation.from_euler("zx", (4, -20), degrees=True)
ROOM = replace(
    SyntheticRoom.random(4), camera_position=np.array([0.3, 2.1, 3.1]), camera_rotation=TILT, noise=0.01, border=40
)


@cache
def person(name):
    return stand_upright([unproject_depth(depth, 280) for depth in depths(name)[::3]])


def as_points(frames):
    rng = np.random.default_rng(0)
    return np.array([rng.choice(unproject_depth(depth, 280), 10_000) for depth in frames])


@pytest.fixture
def saved(tmp_path):
    def save(array):
        np.save(tmp_path / "room.npy", array)
        return tmp_path / "room.npy"

    return save


def assert_is_the_person(found, true):
    """Level, with nothing added and nothing missing but the soles and what the new camera cannot see."""
    assert len(found) == len(true)
    shift = np.mean([cloud.mean(axis=0) for cloud in true], axis=0) - found.mean(axis=(0, 1))
    for ours, theirs in zip(found + shift, true, strict=True):
        assert KDTree(theirs[::4]).query(ours)[0].max() < 0.25
        assert (KDTree(ours).query(theirs[::8])[0] < 0.15).mean() > 0.85
        assert np.ptp(ours[:, 1]) > np.ptp(theirs[:, 1]) - 0.25


@pytest.mark.parametrize(("name", "points"), [("hand clap", False), ("bend", True)])
def test_the_whole_person_is_taken_out_of_a_noisy_furnished_room(name, points, saved):
    frames = list(ROOM.render(person(name)))
    path = saved(1000 * as_points(frames) + 5e6 if points else 1000 * np.array(frames))
    assert_is_the_person(read_recording(path).points / 1000, person(name))
    assert recognize(path).label == name


def test_a_sparse_cloud_still_gives_the_whole_person(saved):
    found = read_recording(saved(as_points(ROOM.render(person("high arm wave")[::2]))[:, :2048]))
    assert np.ptp(found.points[..., 1], axis=1).min() > 1.3
    assert np.ptp(found.points[..., 0], axis=1).max() < 1.3


def test_a_person_is_followed_across_the_room_and_may_enter_late(saved):
    walker = [cloud + np.array([0.12 * frame - 0.7, 0, 0]) for frame, cloud in enumerate(person("jogging")[:12])]
    found = read_recording(saved(list(ROOM.render([np.empty((0, 3))] * 3 + walker))))
    assert found.frame_indices.tolist() == list(range(3, 15))
    assert_is_the_person(found.points, walker)


@pytest.mark.parametrize(("far", "rows"), [(4.6, slice(None)), (np.inf, slice(90))], ids=["no wall", "no floor"])
def test_the_floor_or_else_a_wall_gives_the_cameras_tilt(far, rows):
    depth, kept = next(ROOM.render(person("bend"))), np.zeros((240, 1))
    kept[rows] = 1
    room = find_room([unproject_depth(depth * kept * (depth < far), 280)])
    up = room.rotation @ TILT.inv().apply([0, 1, 0])
    assert abs(up[2]) < np.sin(np.radians(3))


def test_a_room_in_which_nobody_moves_is_refused(saved):
    with pytest.raises(InputError, match="no moving person stands clear"):
        read_recording(saved(list(replace(ROOM, noise=0.002).render([person("bend")[0]] * 5))))


def test_a_person_alone_is_not_taken_for_a_room():
    for name in list(MSR_ACTIONS)[::2]:
        middle = unproject_depth(depths(name)[20], 280)
        upper_body = middle[middle[:, 1] > np.median(middle[:, 1])]
        assert [find_room(clouds) for clouds in (cloud_video(name), [middle], [upper_body])] == [None] * 3


@pytest.mark.parametrize("points", [False, True], ids=["depth", "points"])
def test_the_stream_waits_in_an_empty_room_and_then_follows_the_person(points):
    frames = list(replace(ROOM, noise=0.004).render([np.empty((0, 3))] * 3 + person("two hand wave")[::2]))
    stream = ActionStream(fps=2.5)
    verdicts = list(map(stream.push, as_points(frames) if points else frames))
    assert all(verdict is None or verdict.unsure for verdict in verdicts[:3])
    assert (verdicts[-1].label, verdicts[-1].unsure) == ("two hand wave", False)


@pytest.mark.parametrize(("axes", "in_room"), [("y-down", False), ("z-up", True)])
def test_wrong_axes_get_the_option_that_mends_them(axes, in_room, saved, caplog):
    points = as_points(ROOM.render(person("side kick")[::2])) if in_room else cloud_video("side kick")
    try:
        assert recognize(saved(points @ convert_axes(np.eye(3), axes).T)).unsure
        message = caplog.text
    except InputError as error:  # In a room that lies on its side, the person may not be found at all.
        message = str(error)
    assert f"try --axes {axes}" in message


def test_depth_on_its_side_gets_the_turn_that_mends_it(saved, caplog):
    assert recognize(saved(np.rot90(depths("side kick")[::3], axes=(2, 1)))).unsure
    assert "try --rotate 270" in caplog.text


def test_no_option_is_offered_where_none_would_help(saved, caplog):
    assert recognize(saved(cloud_video("bend")[[0] * 9])).unsure
    assert not caplog.text


@pytest.mark.parametrize(
    ("name", "label"), [("wall", "hand clap"), ("noisy-room", "two hand wave"), ("room-points", "two hand wave")]
)
def test_real_people_in_front_of_a_wall(data, name, label):
    assert recognize(data / "awkward" / f"{name}.npz", fps=15).label == label
