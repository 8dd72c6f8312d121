"""Run by `make_fixtures` on a release's own code, in a folder of inputs. It records what each stored file gave."""

import hashlib
import json
import shutil
from contextlib import contextmanager
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import stored
from safetensors.numpy import load_file

import fourd_core
from fourd_core import evaluate, export, finetune, generate, recognize
from fourd_core.training import loop

CHECKOUT = Path(fourd_core.__file__).parents[1]
PRESETS, FINETUNING, FIND_WEIGHTS = {
    "2b79a5e": ("dynamic4d.architecture", "training.actions.finetuning", "located"),
    "d845877": ("actions.model.config", "actions.training.finetuning", "resolve_weights"),
}[CHECKOUT.name]
SAMPLES = 300
"""Vertices kept of each mesh."""

results, meshes, keys = {"weights_sha256": stored.sha256(CHECKOUT / "weights/compact.safetensors")}, {}, {}


def recorded_sha256(text):
    keys[hashlib.sha256(text).hexdigest()[:12]] = text.decode().replace(str(Path.cwd()), stored.ROOT)
    return hashlib.sha256(text)


@contextmanager
def unfinished(folder):
    """Let a run of four steps finish, and then put `folder` back as it was after the second."""

    def keep(*arguments):
        if not Path("scratch", folder).exists():
            shutil.copytree(folder, Path("scratch", folder), symlinks=True)

    with mock.patch.multiple(loop, CHECKPOINT_EVERY=2, _plot=keep):
        yield
    shutil.rmtree(folder, ignore_errors=True)
    Path("scratch", folder).rename(folder)


def make_output():
    generate("frames", "output", **stored.GENERATE)
    meshes["output"], meshes["baseline"] = stored.vertices("output/meshes"), stored.vertices("output/baseline/meshes")
    meshes["rig"] = np.load(export("output", "scratch/rig.npz"))["vertices"]
    results["scores"] = asdict(evaluate("output/meshes", "output/animation.glb", points=2000))


def make_adapters():
    for name, (source, options) in stored.FINETUNES.items():
        with unfinished(f"{name}.safetensors.work"):
            results[name] = finetune(source, f"{name}.safetensors", **options).losses
        generate("frames", f"scratch/{name}", adapter=f"{name}.safetensors", **stored.MESHES_ONLY)
        meshes[name] = stored.vertices(f"scratch/{name}/meshes")
    shutil.rmtree("two-steps.safetensors.work")


def make_checkpoints():
    """A recogniser takes the release's default start, for which the encoder trained here stands in."""
    stored.link_base(CHECKOUT / "weights")
    with (
        stored.small_models(import_module(f"fourd_core.{PRESETS}").PRESETS),
        mock.patch(f"fourd_core.{FINETUNING}.{FIND_WEIGHTS}", lambda name: Path("encoder.safetensors")),
    ):
        for kind in stored.TRAINING:
            with unfinished(f"{kind}-run"):
                stored.train(kind, *["-o", f"{kind}.safetensors"] * ("actions" in stored.TRAINING[kind]))
                (checkpoint,) = Path(f"{kind}-run").glob("*/checkpoint.safetensors")
                results[kind] = load_file(checkpoint)["losses"].tolist()
    files = sorted(Path("actions").glob("*/0.npy"))
    results["recognitions"] = [asdict(each) for each in recognize(files, model="recogniser.safetensors")]
    results["streamed"] = asdict(stored.streamed("recogniser.safetensors", files[0]))


with mock.patch("fourd_core.formats.output.hashlib", SimpleNamespace(sha256=recorded_sha256)):
    make_output()
    make_adapters()
    make_checkpoints()
samples = {
    name: np.float32([mesh[np.linspace(0, len(mesh) - 1, SAMPLES, dtype=int)] for mesh in frames])
    for name, frames in meshes.items()
}
np.savez("expected.npz", **samples)
Path("expected.json").write_text(json.dumps(results, default=str))
Path("keys.json").write_text(json.dumps(keys))
