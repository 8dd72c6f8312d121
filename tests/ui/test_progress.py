"""What the page is given while a job runs."""

from dataclasses import astuple
from itertools import groupby

import numpy as np
import pytest

from fourd_core.formats.gltf_writer import write_flip_book
from fourd_core.progress import silent
from fourd_core.ui.flicker import measure_flicker, write_flicker
from fourd_core.ui.time_left import TimeLeft
from fourd_core.ui.users import UserState
from fourd_core.ui.video.asset_maker import AssetMaker
from fourd_core.ui.video.live import facing
from fourd_core.ui.video.results import STAGE_COSTS
from fourd_core.ui.video.values import subject_value
from tests.clips import walk
from tests.ui.small import shrink


@pytest.mark.slow
def test_outlines_a_draft_the_joints_and_each_mesh_are_shown_as_they_come(clip, tmp_path, monkeypatch):
    def record(time_left, stage, done, total):
        if value := subject_value(video):
            scene = value["scene"] or {}
            shown.append((value["newest"], scene.get("label"), bool(scene.get("skeleton"))))
            stages.add(stage)

    user, shown, stages = UserState(tmp_path / "served"), [], set()
    video = user.video
    monkeypatch.setattr(TimeLeft, "update", record)
    monkeypatch.setattr(AssetMaker, "update", lambda maker, result, progress: None)
    shrink(monkeypatch)
    video.open(clip)
    video.make(0, 0.3, 10, *astuple(video.model)[:3], False)
    video.session.wait()
    steps = [step for step, _ in groupby(shown) if step != (None, None, False)]
    assert steps[-7:] == [
        (1, None, False),
        (2, None, False),
        (None, "A draft, from one frame", False),
        (None, "A draft, from one frame", True),
        *((frame, f"A mesh for each frame: {frame + 1} of 3", True) for frame in range(3)),
    ]
    assert stages >= set(list(STAGE_COSTS)[:4])
    user.close()


def test_the_time_left_covers_later_stages_and_ignores_cached_ones():
    now = [0.0]
    time_left = TimeLeft({"cached": 50, "first": 10, "named|generic": 30}, lambda: now[0])
    for now[0], report, text in [
        (1.0, ("first", 1, 10), ""),
        (5.0, ("first", 5, 10), "about 35 s left"),
        (25.0, ("generic", 1, 2), "about 15 s left"),
    ]:
        time_left.update(*report)
        assert time_left.text == text


def test_flicker_is_high_only_where_and_when_a_surface_jumps(tmp_path):
    still = walk().meshes[0]
    top = still.vertices[:, 1] > np.median(still.vertices[:, 1])
    jumped = still.with_vertices(still.vertices + np.outer(top, [0, 0, 0.5]))
    paths = [tmp_path / "still.glb", tmp_path / "jumps.glb"]
    for path, third in zip(paths, (still, jumped), strict=True):
        write_flip_book(path, [still, still, third, *[still] * 3], range(6))
    steady, jumping = write_flicker({path: measure_flicker(path, silent) for path in paths}).curves
    assert (max(steady), np.argmax(jumping), jumping[4]) == (0, 2, 0)
    levels = np.fromfile(tmp_path / "jumps.flicker", np.uint8).reshape(6, -1)[2]
    assert (np.median(levels[top]) > 100, np.median(levels[~top])) == (True, 0)


def test_a_subject_that_turns_round_has_no_one_front():
    assert facing(np.array([3.0, -3.0])) == pytest.approx(np.pi, abs=1e-3)
    assert facing(np.linspace(0, 5, 20)) is None
