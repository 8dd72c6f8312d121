import numpy as np
import pytest

from fourd_core.formats.motion_library import LIBRARY_FPS, read_motion_library
from fourd_core.synthetic.motion.everyday.captured import captured_performances
from fourd_core.synthetic.motion.everyday.written import SCRIPTS
from fourd_core.synthetic.motion.posing import ARMS, FEET, HANDS
from fourd_core.synthetic.sensors.joint_errors import misread
from tests.performances import performance

AT_ITS_HEIGHT = {
    "wave": lambda pose: (pose[HANDS] - pose[ARMS])[0, 1] > -0.1,
    "clap": lambda pose: np.linalg.norm(np.subtract(*pose[HANDS])) < 0.25,
    "jump": lambda pose: pose[:, 1].min() > 0.08,
    "jumping jacks": lambda pose: np.subtract(*pose[FEET])[0] > 0.35 and (pose[HANDS] - pose[ARMS])[:, 1].min() > 0.2,
    "squat": lambda pose: pose[0, 1] < 0.8,
    "push-up": lambda pose: pose[:, 1].max() < 0.75,
    "kick": lambda pose: np.linalg.norm(np.subtract(*pose[FEET])) > 0.45,
}


@pytest.mark.parametrize("action", SCRIPTS)
def test_a_written_action_stays_above_the_floor_and_shows_itself_at_each_peak(action):
    for seed in range(4):
        performed = performance(action, 3, seed)
        assert performed.positions[..., 1].min() > -1e-4
        if action in AT_ITS_HEIGHT:
            poses = performed.positions[(performed.peaks * LIBRARY_FPS).round().astype(int)]
            assert list(map(AT_ITS_HEIGHT[action], poses)) == [True] * 3


@pytest.mark.slow
def test_the_librarys_sittings_down_descend_and_its_runs_are_faster_than_its_walks(data):
    found = captured_performances(read_motion_library(data, "test"))

    def velocities(action):
        each = [
            np.gradient(x.positions[:, 0], axis=0)[(x.peaks * LIBRARY_FPS).round().astype(int)] for x in found[action]
        ]
        return np.vstack(each) * LIBRARY_FPS

    assert np.median(velocities("sit down")[:, 1]) < -0.25 < 0.25 < np.median(velocities("stand up")[:, 1])
    walk, run = (np.median(np.linalg.norm(velocities(action), axis=1)) for action in ("walk", "run"))
    assert 0.5 < walk < 1.6 < 2 < run


def test_misread_joints_are_least_sure_in_depth_and_unseen_legs_stand(rng):
    positions = performance("squat").positions
    times = np.arange(len(positions)) / LIBRARY_FPS
    errors = np.array([misread(positions, times, 0, rng) - positions for _ in range(20)])
    across, up, depth = np.median(np.abs(errors[:, :, HANDS] - errors[:, :, ARMS]), axis=(0, 1, 2))
    assert depth > 1.5 * max(across, up) > 0.02
    cut = misread(positions, times, 4, rng)
    assert np.ptp((cut[:, 0] - cut[:, FEET[0]])[:, 1]) < 0.05 < 0.15 < np.ptp(cut[:, 0, 1])
