import numpy as np
import pytest

from fourd_core import InputError
from fourd_core.animation.edits import frames_between, headings, in_place, place_on_floor, trimmed
from tests.characters import positions, wagging, walker


def test_feet_stay_on_the_floor_unless_they_jump():
    asset = wagging(np.zeros(3))
    assert [pose.bounds[0, 1] for pose in place_on_floor(asset).poses()] == pytest.approx([0, 0, 0], abs=1e-6)
    jumping = place_on_floor(asset, np.eye(3), heights=np.array([1.03, 1.5, 0.95]))
    assert [pose.bounds[0, 1] for pose in jumping.poses()] == pytest.approx([0, 0.5, 0], abs=1e-6)


def test_in_place_takes_out_the_travel_and_the_turn_and_keeps_the_sway():
    asset = walker(3, turn=2.5, heading=1)
    asset.motion.translations[:, 0, 1] += (bob := 0.03 * np.sin(4 * np.pi * asset.motion.times))
    still = in_place(asset)
    assert headings(still) == pytest.approx(0, abs=1e-6)
    assert positions(still)[:, 0, 1] == pytest.approx(asset.joints[0, 1] + bob)
    assert positions(still)[:, 0, ::2] == pytest.approx(0, abs=0.08)


def test_a_trim_keeps_its_start_and_not_its_end():
    asset = walker(1)
    part = trimmed(asset, frames_between(asset.motion.times, 0.3, 0.7))
    assert part.motion.times == pytest.approx([0, 0.1, 0.2, 0.3])
    assert positions(part) == pytest.approx(positions(asset)[3:7])
    for start, end, message in ((1.2, None, "--start must be at most 1,"), (0.31, 0.39, "no frame between")):
        with pytest.raises(InputError, match=message):
            frames_between(asset.motion.times, start, end)
