import pickle

import pytest

from fourd_core import GenerateSettings, InputError
from fourd_core.messages import naming_settings, worded

LABELS = {"start": "“Start”", "end": "“End”", "fps": "“Frames a second”"}


def test_each_door_words_the_settings_of_an_error_even_from_another_process():
    with pytest.raises(InputError) as refusal:
        GenerateSettings(start=2.5, end=1.5)
    error = pickle.loads(pickle.dumps(refusal.value))
    assert str(error) == "--end must be later than --start, not 1.5."
    assert worded(error, LABELS) == "“End” must be later than “Start”, not 1.5."


def test_a_door_leaves_out_advice_that_it_cannot_follow_and_users_text_stays_text():
    message = naming_settings("{} is long.", "{fps} --fps.mp4", advice=["lower {max_frames}", "lower {fps}"])
    assert message == "{fps} --fps.mp4 is long: lower --max-frames, or lower --fps."
    assert worded(message, LABELS) == "{fps} --fps.mp4 is long: lower “Frames a second”."
    assert worded(message, {}) == "{fps} --fps.mp4 is long."
    assert worded(InputError("{end} --end.mp4 is empty."), LABELS) == "{end} --end.mp4 is empty."
