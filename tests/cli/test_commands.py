import json
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from fourd_core import generate
from fourd_core.cli.main import main
from fourd_core.formats.gltf_writer import write_flip_book
from fourd_core.formats.meshes import write_ply
from tests.clips import MESHES_ONLY, ball, save_video, walk


@pytest.mark.slow
def test_generate_takes_every_flag_and_keeps_its_streams_apart(frame_folder, tmp_path, capsys):
    flags = "--point 120,90 --backbone compact --window 3 --seed 1 --steps 2 --fps 10 --max-frames 3 --baseline"
    flags += " --fov 30 --no-trajectory --start 0.1 --end 0.7 --device cpu --dtype float32 --guidance 2"
    flags += " --faces 600 --bones 4 --texture-size 128"
    main(["generate", str(frame_folder), "-o", str(tmp_path), *flags.split()])
    out, err = capsys.readouterr()
    assert out.startswith(("Good: ", "Rough: ")) and "\nWrote 3 meshes" in out
    assert "Backbone: compact" in err
    assert "Warning: The compact backbone has no guidance" in err
    settings = json.loads((tmp_path / "report.json").read_text())["settings"]
    assert (settings["point"], settings["window"], settings["trajectory"]) == ([120, 90], 3, False)
    assert not (tmp_path / "trajectory.csv").exists()


def test_export_takes_an_earlier_folder(finished, tmp_path):
    main(["export", str(finished.folder), "-o", str(tmp_path / "a.npz"), "--floor"])
    assert np.load(tmp_path / "a.npz")["vertices"][..., 1].min() == pytest.approx(0, abs=1e-5)


def test_trajectory_takes_an_earlier_folder(earlier, capsys):
    main(["trajectory", str(earlier), "--fov", "32", "--height", "1.6"])
    assert "Field of view 32° (given)" in capsys.readouterr().out
    assert json.loads((earlier / "report.json").read_text())["trajectory"]["unit"] == "metre"


@pytest.mark.slow
def test_evaluate_prints_one_json_object(tmp_path, capsys):
    for name, meshes in {"ours": walk().meshes[:2], "truth": walk().meshes[1:3]}.items():
        write_flip_book(tmp_path / f"{name}.glb", meshes, [0, 1])
    main(["evaluate", str(tmp_path / "ours.glb"), str(tmp_path / "truth.glb"), "--points", "500", "--json"])
    scores = json.loads(capsys.readouterr().out)
    assert scores.pop("feature_weights").startswith("pointnet-")
    assert " ".join(scores) == (
        "cd f_score precision recall delta_cd occupancy_kl feature_cosine feature_dtw cd_3d cd_4d cd_m sampling_floor"
    )
    assert 0 < scores["cd"] < 0.1
    assert 0.7 < scores["feature_cosine"] < 1


def test_evaluate_writes_the_whole_table_before_it_reports_a_bad_sequence(tmp_path, capsys):
    for name in ("ours/a", "ours/b", "truth/a"):
        (tmp_path / name).mkdir(parents=True)
        write_ply(tmp_path / name / "0.ply", ball(subdivisions=1))
    with pytest.raises(SystemExit) as stop:
        main(["evaluate", *(str(tmp_path / x) for x in ("ours", "truth")), "--points", "99", "--csv", f"{tmp_path}/t"])
    assert stop.value.code == 2
    assert "1 of 2 sequences could not be scored" in capsys.readouterr().err
    assert len((tmp_path / "t").read_text().splitlines()) == 3


@pytest.mark.slow
def test_finetune_takes_several_clips_and_names_the_animations(data, frame_folder, truth_folder, tmp_path, capsys):
    inputs = [str(data / "animated" / "khronos_fox.glb"), str(frame_folder), "-o", str(tmp_path / "a.safetensors")]
    flags = (
        f"--animation WALK --animation ru --meshes {truth_folder} --fov 30 --steps 1 --rank 2 --chunk 12 --max-frames 2"
    )
    main(["finetune", *inputs, *flags.split(), "--held-out", "0"])
    out, err = capsys.readouterr()
    assert out.startswith(f"Wrote {tmp_path / 'a.safetensors'} after 1 step.")
    assert "khronos_fox.glb: 'Walk', 'Run'." in err


@pytest.mark.parametrize(
    ("words", "sentence"),
    [
        ("missing.mp4", "missing.mp4 does not exist."),
        ("empty.mp4", "empty.mp4 is empty."),
        ("emp*.mp4", "empty.mp4 is empty."),
        ("[red]text.mp4", "[red]text.mp4 cannot be read as a video"),
        ("blank.mp4", "No subject was found in blank.mp4"),
        ("blank.mp4 --window 4", "--window must be an odd number"),
        ("blank.mp4 --fps nan", "--fps must be above 0"),
        ("blank.mp4 --start 2 --end 1", "--end must be later than --start"),
        ("blank.mp4 --height 0", "--height must be from"),
        ("blank.mp4 --device warp", "--device warp is not available"),
        ("blank.mp4 --backbone nothing", "--backbone must be"),
    ],
)
def test_bad_input_is_one_sentence_and_status_2(tmp_path, monkeypatch, capsys, words, sentence):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "[red]text.mp4").write_text("not a video")
    save_video(tmp_path / "blank.mp4", np.full((3, 48, 64, 3), 200, np.uint8))
    with pytest.raises(SystemExit) as stop:
        main(["generate", *words.split(), "-o", "out"])
    out, err = capsys.readouterr()
    assert (stop.value.code, out, err.count("\n")) == (2, "", 1)
    assert err.startswith(sentence)
    assert not (tmp_path / "out").exists()


def test_recognize_expands_wildcards_and_prints_json_when_every_file_fails(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name in ("[1]b.npy", "[1]a.npy", "1c.npy"):
        (tmp_path / name).touch()
    with pytest.raises(SystemExit, match="2"):
        main(["recognize", "[1]*.npy", "none?.npy", "--json"])
    errors = [row["error"] for row in json.loads(capsys.readouterr().out)]
    assert errors == ["[1]a.npy is empty.", "[1]b.npy is empty.", "none?.npy does not exist."]


@pytest.mark.slow
def test_help_does_not_import_torch():
    run = subprocess.run([sys.executable, "-Ximporttime", "-m", "fourd_core", "--help"], capture_output=True, text=True)
    assert run.returncode == 0
    assert "generate" in run.stdout
    assert " torch\n" not in run.stderr


def test_the_version(capsys):
    main(["--version"])
    assert capsys.readouterr().out == "fourd 0.3.0\n"


@pytest.mark.slow
def test_only_our_own_program_changes_the_allocator(frame_folder, tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr(
        "fourd_core.runtime.process.platform", SimpleNamespace(libc_ver=lambda: asked.append(1) or [""])
    )
    generate(frame_folder / "0.png", tmp_path, skeleton="generic", **MESHES_ONLY)
    assert not asked
    with pytest.raises(SystemExit):
        main(["export", "none", "-o", "none.glb"])
    assert asked
