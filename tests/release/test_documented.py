"""What d845877's user docs show keeps working. The archive has those pages as they were released."""

import ast
import dataclasses
import inspect
import re
import shlex
import tarfile
from contextlib import suppress
from typing import get_type_hints
from unittest import mock

import numpy as np
import pytest
import torch
import tyro

import fourd_core
from fourd_core.backbones.registry import BACKBONES
from tests.clips import MESHES_ONLY
from tests.release import stored

with tarfile.open(stored.HERE / "d845877-docs.tar.xz") as archive:
    PAGES = {each.name: archive.extractfile(each).read().decode() for each in archive if each.isfile()}

READING = "--axes --fps --focal --animation"
TRAINING = f"--data --layout --folder -o --steps --learning-rate --preset --held-out {READING}"
RECOGNISER = f"{TRAINING} --start --label-share --shots --ways --held-share --either-hand --window --start-share"
COMPACT = "--data --folder --data-only --compile --no-bfloat16 --first-shard"
FLAGS = {
    "generate": "-o --masks --point --key-masks --segmenter --backbone --preset --window --self-blocks --adapter "
    "--seed --steps --guidance --tokens --resolution --key-cache --fps --max-frames --start --end --baseline "
    "--baseline-kind --fov --no-rig --skeleton --faces --bones --texture-size --no-trajectory --height "
    "--device --dtype",
    "trajectory": "--fov --height",
    "rig": "--skeleton --faces --bones --texture-size",
    "export": "-o --loop --floor --in-place --onto --start --end --height --backbone",
    "finetune": "-o --animation --meshes --masks --point --full --preset --backbone --window --self-blocks --steps "
    "--minutes --learning-rate --rank --batch --chunk --tokens --fps --max-frames --start --end --fov --dtype",
    "evaluate": "--align --points --animation --figures --json --csv",
    "benchmark": "-o --animation --adapter --backbone --window --self-blocks --frames --clips --azimuth",
    "recognize": f"--model --top --timeline --json {READING}",
    "check": "--backbone",
    "train compact": COMPACT,
    "train temporal": COMPACT,
    "train encoder": f"{TRAINING} --no-causal --no-motion-bias --masking --mask-share --objectives",
    "train synthetic-encoder": "--targets",
    "train recogniser": f"{RECOGNISER} --rejection-cosine",
    "train segmenter": RECOGNISER,
    "app": "--host --port --share",
    "download": "--triposg --rembg",
    "publish": "--dry-run --private --hardware",
}
"""Those that the pages show for each command, in prose and tables."""
CALLS = {
    "generate": ("GenerateSettings", "Generation"),
    "add_rig": ("RigSettings", "Rig"),
    "export": ("ExportSettings", "Path"),
    "recover_trajectory": ("TrajectorySettings", "Trajectory"),
    "finetune": ("FinetuneSettings", "Finetuning"),
    "evaluate": ("EvaluateSettings", "Scores"),
    "evaluate_folder": ("EvaluateSettings", "Scores"),
    "benchmark": ("BenchmarkSettings", "Benchmark"),
    "recognize": ("RecognizeSettings", "Recognition"),
}
"""Each function's settings and result, from the table in usage.md."""
ATTRIBUTES = {
    "Generation": "folder body_plan",
    "Benchmark": "table means clips",
    "Recognition": "file label confidence unsure top searched segments",
    "Scores": "cd precision recall f_score delta_cd occupancy_kl feature_cosine feature_dtw feature_weights "
    "sampling_floor cd_3d cd_4d cd_m",
    "Verdict": "label confidence unsure",
    "ActionStream": "push reset",
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.DOTALL)


def commands():
    """The lines of the shell blocks that are examples and not synopses, and the training commands in tables."""
    shell = "".join(block for page in PAGES for block in blocks(page, "sh")).replace("\\\n", " ")
    lines = re.findall(r"(?:^|&& |-m )fourd(?:_core)? ([^#&\n]+)", shell, re.MULTILINE)
    lines += re.findall(r"`fourd (train [^`]+)`", "".join(PAGES.values()))
    return sorted({" ".join(line.split()) for line in lines if "[" not in line})


@pytest.mark.slow
def test_every_example_command_is_accepted():
    parse, refused = tyro.cli, []
    assert len(commands()) > 35
    with mock.patch.object(tyro, "cli", lambda *types, **options: mock.Mock(parsed=parse(*types, **options))):
        for command in commands():
            try:
                stored.fourd(*shlex.split(command))
            except SystemExit:
                refused.append(command)
    assert refused == []


@pytest.mark.parametrize("command", FLAGS)
def test_every_flag_is_still_there(command, capsys):
    with suppress(SystemExit):
        stored.fourd(*command.split(), "--help")
    assert set(FLAGS[command].split()) <= set(re.findall(r"--?[a-z][\w-]*", capsys.readouterr().out))


def test_every_python_name_is_still_there():
    for name in ("generate_many", "sliding_window", "CustomBackbone", "Guess", "Segment", "InputError"):
        assert name in fourd_core.__all__ and getattr(fourd_core, name)
    for function, (settings, result) in CALLS.items():
        assert dataclasses.is_dataclass(getattr(fourd_core, settings))
        assert callable(getattr(fourd_core, function)) and (result == "Path" or result in fourd_core.__all__)
    for owner, names in ATTRIBUTES.items():
        cls = getattr(fourd_core, owner)
        assert set(names.split()) <= {*dir(cls), *get_type_hints(cls)}


def test_the_python_calls_are_accepted():
    """They name files that only a reader has, so their arguments are checked and they are not run."""
    code = "".join(blocks("README.md", "python") + blocks("docs/usage.md", "python"))
    calls = [x for x in ast.walk(ast.parse(code)) if isinstance(x, ast.Call) and getattr(x.func, "attr", "") in CALLS]
    assert len(calls) == 9
    for call in calls:
        keywords = {each.arg: eval(ast.unparse(each.value)) for each in call.keywords}
        bound = inspect.signature(getattr(fourd_core, call.func.attr)).bind(*call.args, **keywords)
        getattr(fourd_core, CALLS[call.func.attr][0])(**bound.arguments.get("options", {}))


def run_page(page):
    names = {}
    torch.manual_seed(0)
    exec("".join(blocks(page, "python")), names)
    return names


@pytest.mark.slow
def test_the_live_stream_example_runs(monkeypatch, capsys):
    depth = np.load(stored.WEIGHTS.parent / "demos/actions/routine.npz")["depth"][..., :40]
    monkeypatch.setattr(np, "load", lambda path: {"depth": depth})
    run_page("docs/actions.md")
    assert re.search(r"^[a-z ]+ 0\.\d+$", capsys.readouterr().out, re.MULTILINE)


@pytest.mark.slow
def test_the_examples_of_a_users_own_model_run(frame_folder, tmp_path, monkeypatch):
    options = {"max_frames": 1, "skeleton": "generic", **MESHES_ONLY}
    assert run_page("docs/your-model.md")["run"](frame_folder, tmp_path / "custom", **options).baseline
    monkeypatch.setitem(BACKBONES, "balls", run_page("docs/backbones.md")["BALLS_SPEC"])
    assert fourd_core.generate(frame_folder, tmp_path / "split", backbone="balls", **options).backbone == "Twelve balls"
