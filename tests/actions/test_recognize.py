import json
import tracemalloc

import numpy as np
import pytest

from fourd_core import ActionStream, InputError, recognize
from fourd_core.actions.data.datasets import open_dataset
from fourd_core.actions.data.synthetic import MSR_ACTIONS, ROUTINE, render_actions
from fourd_core.actions.model.preprocessing import normalise_points
from fourd_core.cli.main import main
from fourd_core.settings import RecordingSettings
from tests.recordings import cloud_video, demo, depths


@pytest.fixture
def recognize_points(tmp_path):
    def run(points, **options):
        np.save(tmp_path / "points.npy", points)
        return recognize(tmp_path / "points.npy", **options)

    return run


@pytest.mark.slow
def test_the_shipped_model_gets_every_demo_right():
    results = recognize(list(map(demo, MSR_ACTIONS)))
    assert [(result.label, result.unsure, result.searched) for result in results] == [
        (x, False, False) for x in MSR_ACTIONS
    ]


def test_the_demos_match_the_renderer():
    rendered = np.moveaxis(render_actions(["side kick"])[0], 2, 0).astype(int)
    assert (np.abs(rendered - depths("side kick")) > 2).mean() < 1e-3


@pytest.mark.slow
@pytest.mark.parametrize(("model", "folder", "minimum"), [("msr", "msr_action3d", 0.85), ("utd", "utd_mhad", 0.85)])
def test_the_shipped_models_generalise_to_test_subjects(data, model, folder, minimum):
    dataset = open_dataset(data / folder, model)
    examples = [example for example in dataset.examples if example.test][::29]
    results = recognize([example.path for example in examples], model=model)
    assert np.mean([r.label == dataset.classes[x.label] for r, x in zip(results, examples, strict=True)]) >= minimum


def test_the_unit_and_origin_change_nothing(recognize_points):
    points = cloud_video("high arm wave")
    clean, moved = recognize_points(points), recognize_points(points / 1000 + (512_000, -3, 40))
    assert (moved.label, moved.confidence) == (clean.label, pytest.approx(clean.confidence, abs=0.01))


def test_holes_outliers_idle_frames_and_mirroring_keep_the_label(recognize_points, rng):
    points = cloud_video("high arm wave")
    with_holes, with_outliers = np.where(rng.random((*points.shape[:2], 1)) < 0.4, np.nan, points), points.copy()
    with_holes[[0, 7, 8]] = np.nan
    with_outliers[::2, 0] *= 50
    variants = with_holes, with_outliers, np.pad(points, ((15, 15), (0, 0), (0, 0)), "edge"), points * (-1, 1, 1)
    assert [recognize_points(each).label for each in variants] == ["high arm wave"] * 4


@pytest.mark.slow
def test_it_is_unsure_when_nothing_fits(recognize_points, rng):
    points = cloud_video("bend")
    for nothing in (points[[0] * 30], rng.normal(size=(30, 500, 3)), points * (1, -1, -1)):
        result = recognize_points(nothing)
        assert result.unsure
        assert sum(guess.confidence for guess in result.top) < 0.5


@pytest.mark.slow
def test_a_long_recording_gets_a_timeline_with_a_gap_where_nothing_happens(recognize_points):
    wave, kick = cloud_video("two hand wave"), cloud_video("side kick")
    found = recognize_points(np.vstack([wave, wave[[0] * 90], kick]), fps=15).segments
    assert [segment.label for segment in found] == ["two hand wave", "side kick"]
    assert found[0].start < 1 < 2 < found[0].end < 4 < 8 < found[1].start < 10 < found[1].end


@pytest.mark.slow
def test_a_timeline_finds_real_actions_that_follow_each_other(data, tmp_path):
    dataset = open_dataset(data / "utd_mhad", "utd")
    examples = [example for example in dataset.examples if example.subject == 4][::37]
    parts = [example.read(RecordingSettings(), 1024) for example in examples]
    np.save(tmp_path / "joined.npy", np.concatenate([normalise_points(part.points) for part in parts]))
    found = recognize(tmp_path / "joined.npy", model="utd", fps=parts[0].fps).segments
    labels = {dataset.classes[example.label] for example in examples}
    covered = sum(segment.end - segment.start for segment in found if segment.label in labels)
    assert covered * parts[0].fps > 0.9 * sum(len(part.points) for part in parts)


@pytest.mark.slow
def test_the_command_prints_a_list_and_goes_on_past_a_bad_file(tmp_path, capsys):
    np.save(bad := tmp_path / "bad.npy", np.zeros((5, 9)))
    with pytest.raises(SystemExit, match="2"):
        main(["recognize", str(demo("bend")), str(bad), str(demo("side kick")), "--json", "--top", "3"])
    out, err = capsys.readouterr()
    first, second, third = json.loads(out)
    assert (first["file"], first["label"], len(first["top"])) == (str(demo("bend")), "bend", 3)
    assert first["top"][0] == {"label": "bend", "confidence": first["confidence"]}
    assert second["error"] in err
    assert [segment["label"] for segment in third["segments"]] == ["side kick"]
    main(["recognize", str(demo("bend")), "--timeline"])
    assert " s  " in capsys.readouterr().out


@pytest.mark.slow
def test_the_stream_follows_a_routine_in_constant_memory():
    stream, labels, sizes = ActionStream(fps=3), [], []
    assert stream.push(depths("routine")[0]) is None
    tracemalloc.start()
    for action in np.split(depths("routine"), len(ROUTINE)):
        labels.append(list(map(stream.push, action[1::5]))[-1].label)
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert labels == list(ROUTINE)
    assert sizes[3] < sizes[1] + 200_000


def test_the_stream_takes_points_skips_empty_frames_and_resets():
    stream, points = ActionStream(fps=3, axes="y-down"), cloud_video("side kick")[::5] * (1e-3, -1e-3, -1e-3) + 9e5
    first = [stream.push(frame) for frame in points]
    assert (first[-1].label, first[-1].unsure) == ("side kick", False)
    assert stream.push(np.empty((0, 3))) == first[-1]
    for bad, cause in ((np.ones((5, 2)), r"shape \(5, 2\)"), (np.ones((240, 320)), "shows a room")):
        with pytest.raises(InputError, match=cause):
            stream.push(bad)
    stream.reset()
    assert [stream.push(frame) for frame in points[:3]] == first[:3]


@pytest.mark.gpu
def test_cuda_gives_the_cpus_verdict():
    ours, theirs = (recognize(demo("side kick"), device=device) for device in ("cuda", "cpu"))
    assert (ours.label, ours.confidence) == (theirs.label, pytest.approx(theirs.confidence, abs=0.02))
