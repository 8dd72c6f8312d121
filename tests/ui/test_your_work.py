"""Sequences of controls, chosen and random, through each tab's state and the real pipelines. See `Visitor`."""

import json
import random
import re
import shutil
import zipfile
from itertools import count

import numpy as np
import pytest

from fourd_core.errors import InputError
from fourd_core.formats.clips import probe_clip
from fourd_core.pipelines.mask_editing import Click
from tests.clips import read, save_frames, save_video, walk
from tests.recordings import cloud_video
from tests.ui.small import shrink
from tests.ui.visitor import Visitor, files_in

pytestmark = pytest.mark.slow

TYPED = (None, -3.0, 1000.0, 0.0)
"""Into any number box."""


@pytest.fixture
def visitor(tmp_path, monkeypatch):
    shrink(monkeypatch)
    yield (visitor := Visitor(tmp_path, monkeypatch))
    visitor.close()


@pytest.fixture
def new_clip(tmp_path, pictures):
    """Each has a name of its own."""
    numbers = count(1)
    return lambda frames=2: save_video(tmp_path / f"clip{next(numbers)}.mp4", pictures[:frames])


@pytest.fixture
def not_a_clip(tmp_path):
    (tmp_path / "notes.mp4").write_text("not a video")
    return tmp_path / "notes.mp4"


def wander(visitor, seed, rounds, controls):
    """Use every control in each round, in a random order, waiting for a random part of the work after each."""
    rng = random.Random(seed)
    for _ in range(rounds):
        for control in rng.sample(controls, len(controls)):
            control(rng)
            for tab in visitor.tabs:
                if getattr(visitor.user, tab).session.question:
                    visitor.do(tab, "answer", rng.random() < 0.6)
            visitor.wait(rng.choice([0, 1, 3, 8, 20]))


def test_the_first_tab_and_the_path(visitor, new_clip, not_a_clip):
    def known():
        return visitor.controls["path"].values()

    def click(action, point):
        visitor.do("video", "click", Click(0, point, action))

    visitor.do("video", "open", new_clip())
    visitor.ask("path", "path", "find", *known())
    assert "make clip1.mp4 4D" in visitor.says("path")
    visitor.wait()
    click("remove", (120, 100))
    visitor.make()
    visitor.ask("path", "path", "find", *known())
    visitor.wait()
    assert visitor.shows("path") == ("clip1.mp4, 0 to 0.2 s at 10 fps, 1 click, Compact model, window 5", False)

    visitor.set("video", "Window", 3.0)
    visitor.wait_until(lambda: "window 3" in visitor.shows("comparison")[0])
    visitor.do("video", "cancel")
    visitor.wait()
    assert ("window 5" in visitor.shows("asset")[0], "motion.bvh" in visitor.values["asset"]["files"]) == (True, True)
    visitor.do("video", "undo")
    visitor.wait()
    assert "plain backdrop" in visitor.says("video")

    visitor.do("video", "open", new_clip())
    for widget, tab, *control in (
        ("character", "video", "use_character", "dog"),
        ("path", "path", "use_first_tab", 0, 0),
        ("actions", "actions", "use_first_tab"),
    ):
        visitor.ask(widget, tab, *control)
        assert "make clip2.mp4 4D" in visitor.says(tab)

    controls = [
        lambda rng: visitor.do("video", "open", rng.choice([new_clip(), not_a_clip])),
        lambda rng: visitor.set("video", rng.choice(["Start", "End"]), rng.choice([*TYPED, 0.1, 0.21])),
        lambda rng: visitor.set("video", "Frames", rng.choice([None, 0.0, 9.6])),
        lambda rng: visitor.set("video", "Window", rng.choice([*TYPED, 4.0])),
        lambda rng: visitor.set("video", "What is", rng.choice(["auto", "quadruped"])),
        lambda rng: click("remove", (rng.choice([2, 120]), 100)),
        lambda rng: visitor.do("video", rng.choice(["undo", "track"])),
        lambda rng: visitor.make(),
        lambda rng: visitor.do(rng.choice(["video", "path"]), "cancel"),
        lambda rng: visitor.set("path", rng.choice(["Vertical", "Subject"]), rng.choice([*TYPED, 30.0])),
        lambda rng: visitor.ask("path", "path", rng.choice(["find", "use_first_tab"]), *known()),
    ]
    wander(visitor, 0, 4, controls)

    for label, value in (("Start", 0.0), ("End", 0.2), ("Frames", 10.0), ("What is", "auto")):
        visitor.do("video", "cancel")
        visitor.set("video", label, value)
    visitor.set("path", "Vertical", None)
    visitor.set("path", "Subject", 2.0)
    visitor.make()
    visitor.ask("path", "path", "find", *known())
    visitor.ask("actions", "actions", "use_first_tab")
    visitor.wait()
    assert [visitor.shows(name)[1] for name in ("comparison", "asset", "path", "actions")] == [False] * 4
    verdict = visitor.values["asset"]["verdict"]
    assert verdict["headline"].lower().startswith(verdict["grade"])
    assert visitor.values["subject"]["verdict"] == verdict
    assert visitor.values["path"]["verdict"]["grade"] == verdict["grade"]
    assert "unlike the training data" in visitor.values["actions"]["warnings"][0]
    visitor.set("video", "What is", "generic")
    assert [visitor.shows(name)[1] for name in ("comparison", "asset", "path", "actions")] == [False, True, True, False]


def test_the_character_comes_first_and_a_window_that_was_made_comes_back_at_once(visitor, new_clip):
    visitor.do("video", "open", new_clip(3))
    visitor.make()
    visitor.wait_until(lambda: visitor.values["asset"])
    asset = visitor.values["asset"]
    assert ("animation.glb" in asset["files"], "turntable.mp4" in asset["pending"]) == (True, True)
    assert visitor.values["comparison"] is None

    visitor.do("video", "use_character", "dog")
    visitor.wait_until(lambda: visitor.values["character"])
    assert visitor.values["asset"]["pending"]
    visitor.wait()
    first = visitor.work()
    with zipfile.ZipFile(files_in(first["asset"])[0] / "everything.zip") as archive:
        assert {"preview.mp4", "baseline/animation.glb", "masks/00002.png"} < set(archive.namelist())
        report = json.loads(archive.read("report.json"))
    assert (report["baseline"], report["baseline_flicker"] > 0) == ("Compact model, frame by frame", True)
    assert report["rig"]

    visitor.set("video", "Window", 3)
    visitor.wait_until(lambda: "window 3" in visitor.shows("comparison")[0])
    assert visitor.work()["asset"] == first["asset"]
    visitor.set("video", "Window", 5)
    assert (visitor.work()["comparison"], visitor.shows("comparison")[1]) == (first["comparison"], False)
    visitor.wait()
    assert visitor.work() == first


def test_the_meshes_are_compared_even_if_the_rig_fails(visitor, new_clip, monkeypatch):
    def refuse(*arguments, **options):
        raise InputError("No rig fits.")

    monkeypatch.setattr("fourd_core.ui.video.asset_maker.add_rig", refuse)
    visitor.do("video", "open", new_clip(3))
    visitor.make()
    visitor.wait()
    assert (visitor.values["asset"], len(visitor.values["comparison"]["panes"])) == (None, 2)


def test_the_opening_examples_answer_the_controls(visitor):
    assert visitor.shows("comparison") == ("horse.mp4, 0 to 2 s at 12 fps, Compact model, window 5", False)
    assert list(visitor.controls["video"].values())[:3] == [0, 2, 12]
    visitor.set("video", "End", 0.15)
    assert visitor.shows("comparison")[1]
    visitor.set("video", "Frames", 7.0)
    visitor.make()
    visitor.wait_until(lambda: not visitor.values["comparison"].get("example"))
    visitor.do("video", "cancel")
    assert visitor.shows("comparison") == ("horse.mp4, 0 to 0.15 s at 7 fps, Compact model, window 5", False)
    visitor.set("path", "Subject", 2.0)
    assert visitor.shows("path")[1]
    visitor.do("actions", "open_demo", "side kick")
    visitor.set("actions", "Noise", 2.0)
    visitor.wait()
    assert visitor.shows("actions") == ("The demo “side kick”, MSR: 20 actions, noise 2%, 0% dropped, y-up", False)


def test_triposg_is_run_after_a_warning_and_each_baseline_has_its_own_name(visitor, new_clip, tiny_folder, monkeypatch):
    def baseline():
        visitor.wait_until(lambda: visitor.values["comparison"] and not visitor.shows("comparison")[1])
        return visitor.values["comparison"]["panes"][1]["label"]

    monkeypatch.setenv("FOURD_TRIPOSG", str(tiny_folder))
    visitor.do("video", "open", new_clip(1))
    visitor.wait()
    visitor.set("video", "Model", "triposg")
    assert re.search(r"7\.9 GB.*expect about \d+ minutes", visitor.says("video"))
    visitor.make()
    assert baseline() == "Baseline: TripoSG, frame by frame"
    visitor.set("video", "Baseline", "smoothed")
    visitor.set("video", "Model", "compact")
    assert baseline() == "Baseline: Compact model, smoothed latents"


def test_bad_clips_and_clicks_outside_the_trim(visitor, new_clip, pictures, tmp_path):
    (tmp_path / "empty.mp4").touch()
    visitor.do("video", "open", tmp_path / "empty.mp4")
    assert (visitor.says("video"), visitor.values["subject"]["example"]) == ("empty.mp4 is empty.", True)
    whole = save_video(tmp_path / "whole.mkv", pictures, "mpeg4", times=np.arange(8).tolist()).read_bytes()
    (tmp_path / "cut.mkv").write_bytes(whole[: len(whole) * 3 // 4])
    visitor.do("video", "open", tmp_path / "cut.mkv")
    visitor.wait()
    assert "cut.mkv is" in visitor.values["subject"]["warnings"][0]

    visitor.do("video", "open", new_clip(3))
    visitor.wait()
    visitor.do("video", "click", Click(2, (120, 100), "pick"))
    visitor.wait()
    for end, words in ((0.2, "Kept but not used: 1 click outside the trim"), (0.3, "with SAM 2.1 in 3 of 3 frames")):
        visitor.set("video", "End", end)
        visitor.wait()
        assert words in visitor.says("video")
    visitor.do("video", "open_example", "dog")
    assert visitor.values["video_status"]["question"]["text"] == "This will discard your 1 click."


def test_an_ordinary_video_is_recognised_and_a_long_one_cannot_teach(visitor, data, tmp_path):
    frames = [frame.pixels[..., :3] for frame in read(data / "videos/sv4d_hike/video.mp4", max_frames=3)]
    visitor.do("actions", "open", save_video(tmp_path / "hike.ts", frames))
    visitor.set("actions", "Recogniser", "utd")
    visitor.do("actions", "add_examples", [save_video(tmp_path / "long.mp4", np.zeros((160, 16, 16, 3), np.uint8))], "")
    visitor.wait()
    assert visitor.shows("actions")[0].startswith("hike.ts, UTD: 27 actions")
    assert "UTD learnt from a depth camera" in visitor.values["actions"]["warnings"][0]
    assert "long.mp4 is longer than 15 s" in visitor.says("actions")


def test_a_clip_of_the_path_tabs_own(visitor, new_clip, not_a_clip, tmp_path):
    visitor.do("path", "open", not_a_clip, 0, 0)
    visitor.do("path", "open", save_frames(tmp_path, walk().pictures[:1]) / "0.png", 0, 0)
    assert ("0.png gives one picture" in visitor.says("path"), visitor.values["path"]["example"]) == (True, True)
    visitor.set("path", "Vertical", 400.0)
    visitor.do("path", "find", 400, 0)
    assert "“Vertical field of view” must be from 1 to 150 degrees" in visitor.says("path")
    visitor.set("path", "Vertical", 30.0)
    visitor.do("path", "open", new_clip(3), 30, 0)
    visitor.do("path", "open_example", 30, 0)
    visitor.do("path", "answer", False)
    visitor.wait()
    visitor.do("path", "open", save_video(tmp_path / "blank.mp4", np.full((3, 48, 64, 3), 200, np.uint8)), 30, 0)
    visitor.wait()
    assert "No subject was found in blank.mp4" in visitor.says("path")
    assert visitor.shows("path") == ("clip1.mp4, 0 to 0.3 s at 10 fps, field of view 30°", False)

    for height, unit in ((0, "heights/s"), (17, "m/s")):
        visitor.set("path", "Subject", height)
        visitor.do("path", "find", 30, height)
        visitor.wait()
        value = visitor.values["path"]
        (top_speed,) = (each for each in value["measurements"] if each["name"] == "Top speed")
        speeds = np.genfromtxt(files_in(value["folder"])[0] / "path.csv", delimiter=",", names=True)["speed"]
        assert (top_speed["number"], top_speed["unit"]) == (f"{speeds.max():.2f}", unit)
        assert "stride" in value["noStride"]


def test_fine_tuning(visitor, new_clip, not_a_clip, tmp_path):
    def train():
        visitor.do("finetuning", "start", *visitor.controls["finetuning"].values())
        visitor.wait(2)
        visitor.wait_until(lambda: (visitor.values["finetuning_status"]["progress"] or [""])[0] == "Training (s)")
        visitor.wait_until(lambda: visitor.values["training"]["loss"]["points"])

    def adapters():
        return [file.read_bytes() for file in files_in(visitor.values["other_adapters"])]

    for refused in (not_a_clip, shutil.copy(not_a_clip, tmp_path / "box.glb"), new_clip(2)):
        visitor.do("finetuning", "open", tmp_path / refused)
        assert (visitor.values["finetuning_status"]["isError"], visitor.values["training"]["example"]) == (True, True)
    train()
    visitor.do("finetuning", "cancel")
    visitor.wait(1)
    assert (visitor.user.finetuning.session._tasks, len(kept := adapters())) == ([], 1)
    assert visitor.values["before_after"]["example"]

    visitor.do("finetuning", "open", clip := new_clip(4))
    train()
    visitor.do("finetuning", "open", not_a_clip)
    assert visitor.user.finetuning.training
    visitor.do("finetuning", "stop_and_keep")
    assert visitor.says("finetuning").startswith("Stopping")
    visitor.wait()
    visitor.set("finetuning", "Time", 2)
    value = visitor.values["before_after"]
    assert (value["outdated"], value["scores"], "no true shape" in value["outcome"]) == (False, [], True)

    visitor.do("finetuning", "send_to_first_tab")
    visitor.wait_until(lambda: "Made 4 meshes with clip2.safetensors" in visitor.says("video"))
    visitor.wait_until(lambda: visitor.values["comparison"])
    assert visitor.shows("comparison")[0].startswith(clip.name)
    assert "adapted" in visitor.values["comparison"]["panes"][0]["label"]
    visitor.do("video", "cancel")
    visitor.do("video", "open", new_clip())
    visitor.wait()
    assert ("clip2.safetensors is switched off" in visitor.says("video"), visitor.user.video.model.adapter) == (
        True,
        None,
    )

    controls = [
        lambda rng: visitor.do("finetuning", "open_example", rng.choice(["manta", "tortoise"])),
        lambda rng: visitor.do("finetuning", "open", not_a_clip),
        lambda rng: visitor.set("finetuning", "Time", rng.choice([5, 10])),
        lambda rng: visitor.do("finetuning", "start", *visitor.controls["finetuning"].values()),
        lambda rng: visitor.do("finetuning", rng.choice(["stop_and_keep", "cancel"])),
    ]
    wander(visitor, 0, 2, controls)
    assert adapters()[:1] == kept
    assert probe_clip(visitor.user.finetuning.subject.clip).seconds == pytest.approx(0.2, abs=0.01)


def test_actions(visitor, not_a_clip, tmp_path):
    def recordings(action, turned=False):
        files = [tmp_path / f"{action} {seed}.npy" for seed in range(2)]
        for seed, file in enumerate(files):
            points = cloud_video(action, 300, seed)[::2]
            np.save(file, points[..., [0, 2, 1]] * (1, -1, 1) if turned else points)
        return files

    def chips():
        return {each["name"]: each["examples"] for each in visitor.values["few_shot"]["actions"]}

    visitor.do("actions", "open", recordings("side kick", turned=True)[0])
    visitor.wait()
    (advice,) = visitor.values["actions"]["warnings"]
    assert (advice.startswith("side kick 0.npy gets"), advice.endswith("try “Axes” z-up.")) == (True, True)
    visitor.set("actions", "Axes", "z-up")
    visitor.wait()
    assert visitor.values["actions"]["label"] == "side kick"
    visitor.set("actions", "Axes", "y-up")

    visitor.do("actions", "add_examples", recordings("bend"), " ")
    visitor.do("actions", "name_examples", "bow")
    visitor.do("actions", "teach", "bow")
    visitor.wait()
    assert "at least two actions" in visitor.says("actions")
    visitor.do("actions", "add_examples", recordings("two hand wave"), "")
    visitor.do("actions", "open_demo", "bend")
    visitor.wait()
    visitor.do("actions", "open", not_a_clip)
    visitor.wait()
    assert ("notes.mp4" in visitor.says("actions"), visitor.shows("actions")[1]) == (True, False)
    visitor.do("actions", "teach", "hello")
    visitor.wait()
    assert visitor.says("actions").startswith("Taught 2 actions. The demo “bend”: bow")
    assert {name: len(group) for name, group in chips().items()} == {"bow": 2, "hello": 2}

    controls = [
        lambda rng: visitor.do("actions", "open", rng.choice([not_a_clip, tmp_path / "bend 0.npy"])),
        lambda rng: visitor.do("actions", "open_demo", "hand clap"),
        lambda rng: visitor.set("actions", rng.choice(["Noise", "Points"]), rng.choice([*TYPED, 3.3])),
        lambda rng: visitor.set("actions", "Recogniser", rng.choice(list(visitor.user.actions.recognisers))),
        lambda rng: visitor.do("actions", "add_examples", [tmp_path / "bend 1.npy"], rng.choice(["", "bow", "x" * 99])),
        lambda rng: visitor.do("actions", "name_examples", "nod"),
        lambda rng: chips() and visitor.do("actions", "remove_example", rng.choice(list(chips().values()))[0]["id"]),
        lambda rng: visitor.do("actions", rng.choice(["cancel", "start_over", "use_first_tab"])),
    ]
    wander(visitor, 0, 3, controls)
    visitor.do("actions", "teach_synthetic")
    visitor.wait()
    assert [each["label"] for each in visitor.values["few_shot"]["recognisers"]] == ["Yours", "Example"]
