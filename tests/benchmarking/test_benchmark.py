import csv
import json
import shutil

import numpy as np
import pytest
import trimesh
from PIL import Image

from fourd_core import EvaluateSettings, InputError, benchmark, evaluate, generate
from fourd_core.benchmarking.clips import chosen_clips
from fourd_core.cli.main import main
from fourd_core.finetuning.validation import ValidationClip
from fourd_core.formats.gltf_reader import read_character
from fourd_core.formats.gltf_writer import write_flip_book
from fourd_core.skeleton.character import Animation, Character
from fourd_core.synthetic.rendering.clean import CameraSetup, looped_poses, render_clip
from tests.clips import MESHES_ONLY, save_frames, walk

POINTS = 600
METHODS = ["Per frame", "Shared noise", "Smoothed latents", "SWiT-4D"]


@pytest.fixture
def glb(tmp_path):
    write_flip_book(tmp_path / "a&b.glb", walk().meshes[:2], [0, 1 / 15])
    return tmp_path / "a&b.glb"


@pytest.mark.slow
def test_a_killed_run_resumes_and_its_table_is_what_generate_and_evaluate_give(glb, tmp_path, monkeypatch, capsys):
    def kill(stage, done, total):
        if (stage, done) == ("Scoring clips", 1):
            raise KeyboardInterrupt

    monkeypatch.setattr(EvaluateSettings, "points", POINTS)
    out, views, render = tmp_path / "out", [], ValidationClip.rendered
    monkeypatch.setattr(ValidationClip, "rendered", lambda *given: views.append(given[1].azimuth) or render(*given))
    with pytest.raises(KeyboardInterrupt):
        benchmark(glb, out, frames=2, azimuth=[0, 20], progress=kill)
    main(["benchmark", str(glb), "-o", str(out), "--frames", "2", "--azimuth", "0", "20"])
    assert views == [0, 20]

    with (out / "scores.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [(row["character"], row["method"]) for row in rows] == [("a&b", method) for method in METHODS] * 2
    assert len({row["cd"] for row in rows}) == 8
    mean = np.mean([float(row["cd"]) for row in rows[3::4]])
    assert json.loads((out / "report.json").read_text())["means"]["SWiT-4D"]["CD"] == pytest.approx(mean)
    for text in (capsys.readouterr().out, (out / "table.md").read_text(encoding="utf-8")):
        assert f"| SWiT-4D | {mean:.4f} |" in text
    assert all(np.ptp(Image.open(out / name)) for name in ("scores.png", "curves.png"))

    character = read_character(glb)
    poses = looped_poses(character, character.animations[0], 2, 15)
    pictures, meshes = zip(*render_clip(poses, CameraSetup(0)), strict=True)
    write_flip_book(tmp_path / "truth.glb", meshes, [0, 1])
    options = MESHES_ONLY | {"fps": 15, "fov": 30, "baseline": True, "skeleton": "generic"}
    run = generate(save_frames(tmp_path / "frames", pictures), tmp_path / "run", **options).folder
    for folder, row in ((run / "baseline", rows[0]), (run, rows[3])):
        assert evaluate(folder, tmp_path / "truth.glb", points=POINTS).cd == pytest.approx(float(row["cd"]), rel=0.02)
    with pytest.raises(InputError, match="not from an earlier benchmark"):
        benchmark(glb, run)
    with pytest.raises(InputError, match="not from an earlier run"):
        generate(tmp_path / "frames", out)


def test_gaits_are_chosen_first_and_then_any_other_animation():
    animations = tuple(Animation(name, ()) for name in ("Idle", "Run", "Wave", "Walk", "Walk back"))
    chosen = chosen_clips(Character(None, (), animations), 4)
    assert [animation.name for animation in chosen] == ["Walk", "Run", "Idle", "Wave"]


@pytest.mark.parametrize(
    ("inputs", "options", "cause"),
    [
        (["a&b.glb", "still.glb"], {}, r"still\.glb has no animation"),
        (["zoo"], {}, r"still\.glb has no animation"),
        (["missing.glb"], {}, "does not exist"),
        ([], {}, "at least one"),
        (["a&b.glb"], {"animation": "swim"}, "no animation named like 'swim'"),
        (["a&b.glb"], {"frames": 1}, "--frames must be from 2"),
        (["a&b.glb"], {"azimuth": []}, "--azimuth must be"),
        (["a&b.glb"], {"window": 4}, "--window must be"),
        (["a&b.glb"], {"adapter": "none.safetensors"}, "none.safetensors does not exist"),
    ],
)
def test_bad_input_is_refused_before_any_filming(inputs, options, cause, glb, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trimesh.creation.box().export("still.glb")
    (tmp_path / "zoo").mkdir()
    shutil.copy("still.glb", "zoo")
    with pytest.raises(InputError, match=cause):
        benchmark(inputs, "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_folder_with_a_users_files_is_refused(glb, tmp_path):
    with pytest.raises(InputError, match="choose another folder"):
        benchmark(glb, tmp_path)
