from dataclasses import replace

import numpy as np
import pytest

from fourd_core.actions.predictions import segments
from fourd_core.actions.repetitions import COUNTED, find_repetitions
from tests.performances import FPS, performance, scanned


@pytest.mark.parametrize("legs_in_view", [None, True], ids=["depth", "colour"])
@pytest.mark.parametrize(
    ("action", "count"), [("wave", 6), ("clap", 3), ("squat", 1), ("jump", 4), ("jumping jacks", 2)]
)
def test_each_repetition_is_marked_at_its_height(action, count, legs_in_view):
    performed = performance(action, count)
    found = find_repetitions(scanned(performed, legs_in_view=legs_in_view), slice(0, None), COUNTED[action])
    np.testing.assert_allclose(found / FPS, performed.peaks, atol=0.35)


def test_joints_that_leave_the_picture_do_not_change_the_count():
    recording = scanned(performance("jumping jacks", 4), legs_in_view=False)
    pixels = recording.person.pixels
    cut = replace(recording.person, pixels=np.where(np.abs(pixels[..., 1:] - 1.4) < 0.5, pixels, np.nan))
    assert len(find_repetitions(replace(recording, person=cut), slice(0, None), COUNTED["jumping jacks"])) == 4


@pytest.mark.parametrize(("action", "count", "expected"), [("bend", 3, 3), ("bend", 1, None), ("stand still", 1, None)])
def test_a_taught_action_is_counted_only_if_it_is_seen_to_repeat(action, count, expected):
    recording = scanned(performance(action, count))
    (segment,) = segments(np.tile([0.9, 0.1], (len(recording.points), 1)), ["mine"], recording, None)
    assert segment.repetitions == expected
