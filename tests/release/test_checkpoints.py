"""A run that a release left unfinished goes on under the same command, with the recipe that it began with."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from fourd_core import finetune
from fourd_core.actions.model.config import PRESETS
from fourd_core.actions.training import finetuning
from fourd_core.backbones.compact.storage import read_network
from fourd_core.formats.weights import read_weights
from fourd_core.training.checkpoint import recorded_recipe
from tests.release import stored

pytestmark = pytest.mark.slow


def mark(folder):
    """Negate a checkpoint's losses. A run that starts afresh would repeat the true ones, but cannot repeat these."""
    (checkpoint,) = Path(folder).rglob("checkpoint.safetensors")
    with safe_open(checkpoint, "numpy") as file:
        tensors, header = load_file(checkpoint), file.metadata()
    save_file(tensors | {"losses": -tensors["losses"]}, checkpoint, header)
    return checkpoint


def assert_resumed(losses, unbroken, tolerance):
    """The third loss depends on the stored weights, and the fourth on the optimiser's state too."""
    assert len(losses) == 4 and losses[0] < 0, "The checkpoint was passed over, and training started afresh."
    np.testing.assert_allclose(losses, np.multiply(unbroken, [-1, -1, 1, 1]), rtol=tolerance)


def test_a_fine_tune_resumes_on_the_network_that_it_began_on(release):
    mark("video.safetensors.work")
    then = read_weights(Path("video.safetensors"), "adapter").metadata
    assert_resumed(finetune("frames", "video.safetensors", **stored.FINETUNE).losses, release.expected["video"], 0.02)
    now = read_weights(Path("video.safetensors"), "adapter").metadata
    assert [now[name] for name in ("base", "steps", "window")] == [then[name] for name in ("base", "steps", "window")]


def test_a_fine_tune_on_a_glb_resumes_and_one_with_other_options_does_not(release):
    class Began(Exception):
        pass

    def first_step(**options):
        def stop(stage, done, total):
            if stage == "Training":
                raise Began(done)

        with pytest.raises(Began) as began:
            finetune(stored.GLB, "glb.safetensors", progress=stop, **stored.FINETUNE | options)
        return began.value.args[0]

    assert (first_step(seed=1, full=True, rank=None), first_step()) == (0, 2)


@pytest.mark.parametrize("kind", ["pointnet", "encoder", "recogniser", "segmenter"])
def test_training_resumes(release, kind, monkeypatch):
    """Dynamic4D trains in bfloat16 wherever the processor has it, hence the tolerance."""
    default_start, shipped = {"2b79a5e": "encoder", "d845877": "synthetic"}[release.name], finetuning.resolve_weights
    monkeypatch.setattr(
        finetuning,
        "resolve_weights",
        lambda name: Path("encoder.safetensors") if name == default_start else shipped(name),
    )
    checkpoint = mark(f"{kind}-run")
    with stored.small_models(PRESETS):
        stored.train(kind)
    assert_resumed(load_file(checkpoint)["losses"], release.expected[kind], 0.05)


def test_a_recogniser_resumes_from_a_start_that_is_no_longer_shipped(release, monkeypatch):
    """The stored run is filed again as if it had been given `--start msr`, under the digest of that release's."""
    digest = {"2b79a5e": "6b6c8fdb923db6fb", "d845877": "2401725617bf71d4"}[release.name]
    keys, checkpoint = json.loads(Path("keys.json").read_text()), mark("recogniser-run")
    (text,) = (text for text in keys.values() if '"either_hand"' in text and '"seconds"' not in text)
    settings, read_as, data, _ = json.loads(text.replace(stored.ROOT, str(Path.cwd())))
    key = hashlib.sha256(json.dumps([settings | {"start": "msr"}, read_as, data, digest]).encode()).hexdigest()[:12]
    folder = checkpoint.parent.rename(f"recogniser-run/network-{key}")
    monkeypatch.setattr(finetuning, "resolve_weights", lambda name: Path("encoder.safetensors"))
    stored.train("recogniser", "--start", "msr")
    assert_resumed(load_file(folder / checkpoint.name)["losses"], release.expected["recogniser"], 0.05)


@pytest.mark.parametrize("kind", ["compact", "temporal"])
def test_the_compact_network_resumes(release, kind):
    """Its data is rendered again by today's code, so the losses to come are not those of the release."""
    stored.link_base(release.weights)
    checkpoint = mark(f"{kind}-run")
    stored.train(kind)
    saved, recipe = load_file(checkpoint), recorded_recipe(checkpoint.parent)
    np.testing.assert_allclose(saved["losses"][:2], np.negative(release.expected[kind][:2]))
    assert len(saved["losses"]) == 4
    assert recipe["first_shard"] == {"2b79a5e": 0, "d845877": 32}[release.name], "It keeps its own defaults."
    if kind == "compact":
        assert np.median([count for name, count in saved.items() if name.endswith("/step")]) == 4, "Adam goes on too."
        network, _ = read_network(Path("compact-run/compact.safetensors"))
        has_joints = Path("compact-run/compact-joints.safetensors").exists()
        assert network.config.hidden_parts == has_joints == (release.name == "d845877")
