import json
from itertools import product

import numpy as np
import pytest

from fourd_core import recognize
from fourd_core.actions.model.storage import read_recogniser, resolve_weights
from fourd_core.actions.recognize import NO_LEGS, predict_actions
from fourd_core.actions.sliding_windows import SWITCH_COST, _viterbi, is_everyday
from fourd_core.cli.commands import _print_actions
from fourd_core.cli.main import main
from fourd_core.progress import silent
from fourd_core.runtime.hub import shipped
from fourd_core.settings import RecognizeSettings
from tests.performances import performance, scanned
from tests.recordings import cloud_video, demo


def predict(recording):
    return predict_actions(read_recogniser(resolve_weights("everyday")), recording, RecognizeSettings(), silent)


@pytest.mark.slow
def test_by_default_a_colour_video_goes_to_everyday_and_depth_to_msr(capsys):
    main(["recognize", str(shipped("demos") / "actions" / "wave.mp4"), str(demo("side kick")), "--json"])
    found = [(x["label"], x["unsure"], x["none_fits"], x["repetitions"]) for x in json.loads(capsys.readouterr().out)]
    assert found == [("wave", False, False, 3), ("side kick", False, False, None)]


@pytest.mark.slow
def test_it_names_depth_recordings_of_a_body_and_motion_that_it_never_saw():
    results = recognize([demo(name) for name in ("two hand wave", "side kick", "bend")], model="everyday", fps=15)
    assert [(result.label, result.unsure) for result in results] == [("wave", False), ("kick", False), ("bend", False)]


@pytest.mark.slow
def test_several_actions_get_a_timeline_with_their_counts_and_a_gap_for_the_wait():
    parts = performance("jumping jacks", 3), performance("stand still"), performance("squat", 2)
    jacks, squats = predict(scanned(*parts)).segments
    assert [(x.label, x.repetitions) for x in (jacks, squats)] == [("jumping jacks", 3), ("squat", 2)]
    assert squats.start - jacks.end > 1.5


def test_an_action_that_does_not_repeat_has_no_count_and_missing_legs_are_mentioned():
    prediction = predict(scanned(performance("sit down"), legs_in_view=False))
    assert (prediction.verdict.label, prediction.repetitions, prediction.warnings) == ("sit down", None, (NO_LEGS,))


@pytest.mark.slow
def test_when_nothing_fits_the_headline_says_so_and_the_result_keeps_a_label(tmp_path, capsys):
    np.save(path := tmp_path / "frozen.npy", cloud_video("bend")[[0] * 30])
    _print_actions(result := recognize(path))
    assert capsys.readouterr().out.startswith(f"{path}: none of its actions\n")
    assert (result.none_fits, result.unsure, result.repetitions, result.label) == (
        True,
        True,
        None,
        result.top[0].label,
    )


def test_the_timeline_is_the_best_of_all_labellings(rng):
    scores = rng.normal(size=(6, 3))

    def total(labels):
        return scores[range(6), labels].sum() - SWITCH_COST * np.count_nonzero(np.diff(labels))

    assert tuple(_viterbi(scores)) == max(product(range(3), repeat=6), key=total)


@pytest.mark.slow
def test_the_recipe_trains_a_recogniser_with_the_shipped_ones_labels_and_terms(data, tmp_path, monkeypatch):
    (library := tmp_path / "mocap_library").mkdir()
    header, *rows = (data / "mocap_library" / "index.csv").read_text().splitlines()
    (library / "index.csv").write_text("\n".join([header, *rows[::100]]))
    for file in (data / "mocap_library").glob("*.npz"):
        (library / file.name).symlink_to(file)
    monkeypatch.setenv("FOURD_DATA", str(tmp_path))
    main(["train", "everyday", "--folder", str(tmp_path / "run"), "--steps", "2", "--clips", "4"])
    trained, ours = map(
        read_recogniser, (tmp_path / "run" / "dynamic4d-everyday.safetensors", resolve_weights("everyday"))
    )
    assert is_everyday(trained)
    assert (trained.labels, trained.model_config) == (ours.labels, ours.model_config)
    assert trained.provenance["terms"] == ours.provenance["terms"]


@pytest.mark.parametrize("action", ["clap", "punch"])
def test_strokes_that_fill_whole_windows_are_named_and_counted(action):
    prediction = predict(scanned(performance(action, 10)))
    assert (prediction.verdict.label, prediction.verdict.unsure) == (action, False)
    assert prediction.repetitions == pytest.approx(10, abs=1)
