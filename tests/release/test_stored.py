"""What release 2b79a5e stored opens whole, and gives what it gave."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from fourd_core import add_rig, evaluate, export, finetune, generate, recognize, recover_trajectory
from fourd_core.pipelines.trajectory import recorded_world
from fourd_core.runs.output import reopen_output
from tests.release import stored
from tests.release.stored import gap, vertices

EXPECTED = stored.expected()
MESHES = dict(np.load(stored.HERE / "expected.npz"))
TOLERANCE = 2e-4
"""A mean distance between vertices, for a subject that is 2 long."""


@pytest.fixture(autouse=True)
def unpacked(tmp_path, monkeypatch):
    stored.unpack(tmp_path)
    monkeypatch.chdir(tmp_path)


def report(folder="output"):
    return json.loads(Path(folder, "report.json").read_text())


def stages():
    return json.loads(Path("output/work/manifest.json").read_text())["stages"]


def reused():
    """The stages that the output folder now rests on and that nothing has written to."""
    return {name for name, stage in stages().items() if Path("output/work", stage).stat().st_mtime == stored.MODIFIED}


def positions():
    return np.loadtxt("output/trajectory.csv", delimiter=",", skiprows=1, usecols=(2, 3, 4))


def chances(verdict):
    return {guess["label"]: guess["confidence"] for guess in verdict["top"]}


def test_an_output_folder_is_exported():
    assert gap(MESHES["rig"], np.load(export("output", "rig.npz"))["vertices"]) < TOLERANCE
    assert evaluate(export("output", "rig.glb"), "output/animation.glb", align="none", points=500).cd < 0.05
    assert export("output", "floor.zip", floor=True).stat().st_size


def test_an_output_folder_is_evaluated():
    scores = asdict(evaluate("output/meshes", "output/animation.glb", points=2000))
    for name in ("cd", "f_score", "precision", "recall"):
        assert scores[name] == pytest.approx(EXPECTED["scores"][name], rel=0.02)


def test_an_output_folder_is_rigged_again():
    before, path = report()["rig"], positions()
    rig = add_rig("output", faces=600, texture_size=128)
    assert rig.faces > before["faces"]
    assert rig.mean_overlap > before["mean_overlap"] - 0.1
    assert len(np.load(export("output", "rig.npz"))["vertices"]) == 3
    np.testing.assert_array_equal(positions(), path)


def test_an_output_folders_path_is_recovered():
    """From the stored path, and then from the stored meshes and masks. The field of view and the height stand."""
    before = positions()
    with reopen_output(Path("output")) as (_, *run):
        np.testing.assert_allclose(recorded_world(*run).positions, before, atol=1e-3)
    fitted = recover_trajectory("output", device="cpu")
    np.testing.assert_allclose(fitted.positions, before, atol=0.03 * np.abs(before).max())


def test_generate_reuses_an_output_folders_stages():
    result = generate("frames", "output", **stored.GENERATE)
    assert reused() >= {"frames", "masks", "growth", "crops", "shapes", "baseline"}
    assert result.frames_without_subject == (2,)
    assert gap(MESHES["output"], vertices("output/meshes")) < TOLERANCE
    assert gap(MESHES["baseline"], vertices("output/baseline/meshes")) < TOLERANCE


def test_the_stored_image_features_give_the_same_meshes():
    shutil.rmtree(Path("output/work", stages()["shapes"]))
    generate("frames", "output", backbone="base", **stored.MESHES_ONLY)
    assert reused() == {"frames", "masks", "growth", "crops"}
    assert gap(MESHES["output"], vertices("output/meshes")) < TOLERANCE


@pytest.mark.parametrize("base", ["compact-1", "compact-2"])
def test_an_adapter_finds_its_base_and_gives_the_same_meshes(base):
    """With its weights at zero it does not, so the tolerance would notice an adapter that was ignored."""
    generate("frames", "out", adapter=f"{base}.safetensors", **stored.MESHES_ONLY)
    assert EXPECTED[base].items() <= report("out")["weights"].items()
    assert gap(MESHES[base], vertices("out/meshes")) < TOLERANCE

    with safe_open(f"{base}.safetensors", "numpy") as file:
        zeros = {name: 0 * tensor for name, tensor in load_file(f"{base}.safetensors").items()}
        save_file(zeros, "zeroed.safetensors", file.metadata())
    generate("frames", "out", adapter="zeroed.safetensors", **stored.MESHES_ONLY)
    assert gap(MESHES[base], vertices("out/meshes")) > 10 * TOLERANCE


def test_a_taught_recogniser_gives_the_same_answers():
    for then in EXPECTED["recognitions"]:
        now = asdict(recognize(then["file"], model="taught.safetensors"))
        assert now["label"] == then["label"]
        assert chances(now) == pytest.approx(chances(then), abs=2e-3)
    live = asdict(stored.streamed("taught.safetensors", EXPECTED["recognitions"][0]["file"]))
    assert chances(live) == pytest.approx(chances(EXPECTED["streamed"]), abs=2e-3)


def mark(folder):
    """Negate a checkpoint's losses. A run that starts afresh would repeat the true ones, but cannot repeat these."""
    (checkpoint,) = Path(folder).rglob("checkpoint.safetensors")
    with safe_open(checkpoint, "numpy") as file:
        tensors, header = load_file(checkpoint), file.metadata()
    save_file(tensors | {"losses": -tensors["losses"]}, checkpoint, header)
    return checkpoint


def assert_resumed(losses, unbroken, tolerance):
    """The third loss depends on the stored weights, and the fourth on the optimiser's state too."""
    assert losses[0] < 0, "The checkpoint was passed over, and training started afresh."
    np.testing.assert_allclose(losses, np.multiply(unbroken, [-1, -1, 1, 1]), rtol=tolerance)


def test_a_fine_tune_resumes():
    mark("unfinished.safetensors.work")
    assert_resumed(finetune("frames", "unfinished.safetensors", **stored.FINETUNE).losses, EXPECTED["finetune"], 5e-3)


@pytest.mark.parametrize(
    ("folder", "command", "tolerance"),
    [
        ("compact-run", stored.TRAIN_COMPACT, 1e-3),
        ("temporal-run", stored.TRAIN_TEMPORAL, 1e-3),
        ("recogniser-run", stored.TRAIN_RECOGNISER, 0.05),
    ],
    ids=["compact", "temporal", "recogniser"],
)
def test_training_resumes(folder, command, tolerance):
    """The recogniser trains in bfloat16 wherever the processor has it, hence its tolerance."""
    checkpoint = mark(folder)
    stored.fourd(*command.split())
    losses = load_file(checkpoint)["losses"]
    assert len(losses) == 4, "The checkpoint was passed over."
    assert_resumed(losses, EXPECTED[folder], tolerance)
