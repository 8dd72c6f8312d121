"""Make this folder's fixtures. Run it in a checkout of 2b79a5e, with this folder copied in:

    python -m tests.release.make_fixtures

Never run it on later code: the tests would then compare that code with itself. It imports modules that have moved.
"""

# ruff: noqa: I001

import json
import os
import shutil
import subprocess
import tarfile
import tempfile
from contextlib import chdir, suppress
from dataclasses import asdict, replace
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image
from safetensors.numpy import load_file

from fourd_core import evaluate, export, finetune, generate, recognize
from fourd_core.dynamic4d.architecture import PRESETS
from fourd_core.dynamic4d.storage import write_recogniser
from fourd_core.formats import output
from fourd_core.formats.gltf_writer import write_flip_book
from fourd_core.formats.recordings import read_recording
from fourd_core.geometry.camera import Camera
from fourd_core.pipelines import finetune as finetuning
from fourd_core.pipelines import teach
from fourd_core.progress import silent
from fourd_core.settings import RecordingSettings
from fourd_core.synthetic.creatures import creature
from fourd_core.synthetic.filming import Shot, film, looped
from fourd_core.training import loop
from fourd_core.training.actions import fitting, shelf
from tests.release import stored
from tests.release.stored import HERE, WEIGHTS, fourd

SAMPLES = 300
"""Vertices kept of each mesh."""
ACTIONS = ("bend", "side-kick")


def make_inputs():
    """An alligator, whose meshes are the smallest, with no subject in the last frame; and two thinned recordings."""
    alligator = creature("alligator", cells=60)
    walk = looped(alligator, alligator.animations[0], 2, 5)
    pictures, meshes = zip(*film(walk, Shot(90, camera=Camera.from_fov(128, 96, 30))), strict=True)
    Path("frames").mkdir()
    for index, picture in enumerate([*pictures, 0 * pictures[0]]):
        Image.fromarray(picture).save(f"frames/{index}.png")
    Path("characters/animated").mkdir(parents=True)
    write_flip_book(Path("characters/animated/walk.glb"), [mesh.centred(1) for mesh in meshes], np.arange(2) / 15)
    Path("characters/animated/index.csv").write_text("file,split,kind,group\nwalk.glb,train,animal,alligator\n")
    for name in ACTIONS:
        points = read_recording(WEIGHTS.parent / f"demos/actions/{name}.npz", RecordingSettings(), 96).points[::3]
        Path("actions", name).mkdir(parents=True)
        np.save(f"actions/{name}/0.npy", (points / np.abs(points).max()).astype(np.float16))
    for path in Path().rglob("*"):
        os.utime(path, (stored.MODIFIED, stored.MODIFIED))
    Path("base").symlink_to(WEIGHTS)
    Path("temporal-run").mkdir()
    Path("temporal-run/compact.safetensors").symlink_to("../base/compact.safetensors")


def make_output(results, meshes):
    generate("frames", "output", **stored.GENERATE)
    meshes["output"], meshes["baseline"] = stored.vertices("output/meshes"), stored.vertices("output/baseline/meshes")
    meshes["rig"] = np.load(export("output", "scratch/rig.npz"))["vertices"]
    results["scores"] = asdict(evaluate("output/meshes", "output/animation.glb", points=2000))


def make_adapters(results, meshes):
    """One from a video on the release's weights, and one from a GLB on the weights before those."""
    results["finetune"] = finetune("frames", "compact-2.safetensors", **stored.FINETUNE).losses
    earlier = stored.FINETUNE | {"backbone": "base/compact-1", "learning_rate": 0.01}
    finetune("characters/animated/walk.glb", "compact-1.safetensors", **earlier)
    for name in ("compact-1", "compact-2"):
        generate("frames", f"scratch/{name}", adapter=f"{name}.safetensors", **stored.MESHES_ONLY)
        meshes[name] = stored.vertices(f"scratch/{name}/meshes")
        results[name] = json.loads(Path(f"scratch/{name}/report.json").read_text())["weights"]


def make_recogniser(results):
    """Taught as the app teaches, but from a tiny encoder that has seen only the demos."""
    sizes = {"points": 64, "point_width": 8, "width": 32, "layers": 1, "decoder_width": 16, "decoder_layers": 1}
    with mock.patch.dict(PRESETS, small=replace(PRESETS["small"], **sizes)):
        fourd("train", "encoder", "--data=actions", "--folder=scratch/run", "--steps=20", "-o", "encoder.safetensors")
    files = [Path(f"actions/{name}/0.npy") for name in ACTIONS]
    lessons = {file.parent.name: [read_recording(file, RecordingSettings(), 1024)] for file in files}
    with mock.patch.object(teach, "TEACHING", replace(teach.TEACHING, start="encoder.safetensors")):
        write_recogniser(Path("taught.safetensors"), teach.teach(lessons, Path("scratch/taught"), silent))
    results["recognitions"] = [asdict(each) for each in recognize(files, model="taught.safetensors")]
    results["streamed"] = asdict(stored.streamed("taught.safetensors", files[0]))


def make_checkpoints(results):
    """Each is killed after the second of its four steps. The losses to expect are those of an unbroken run."""
    save = loop._save

    def save_and_die(*arguments):
        save(*arguments)
        raise SystemExit

    def killed(run, *arguments, **options):
        with mock.patch.multiple(loop, CHECKPOINT_EVERY=2, _save=save_and_die), suppress(SystemExit):
            run(*arguments, **options)

    killed(finetune, "frames", "unfinished.safetensors", **stored.FINETUNE)
    for name, command in (
        ("compact-run", stored.TRAIN_COMPACT),
        ("temporal-run", stored.TRAIN_TEMPORAL),
        ("recogniser-run", stored.TRAIN_RECOGNISER),
    ):
        fourd(*command.split())
        (checkpoint,) = Path(name).glob("*/checkpoint.safetensors")
        results[name] = load_file(checkpoint)["losses"].tolist()
        shutil.rmtree(checkpoint.parent)
        killed(fourd, *command.split())


def pack(keys):
    """Without what only costs bytes: the GLB that was learnt from, and caches that are made again on demand."""
    Path("keys.json").write_text(json.dumps(keys, indent=1))
    for file in ("base", "characters/animated/walk.glb", *Path().glob("*-run/*.safetensors")):
        Path(file).unlink()
    for pattern in ("scratch", "*.work/work/mirror-*", "*.work/work/training-*/shards", "recogniser-run/recordings"):
        for folder in list(Path().glob(pattern)):
            shutil.rmtree(folder)
    with tarfile.open(stored.ARCHIVE, "w:xz", preset=9) as archive:
        for path in sorted(path for path in Path().rglob("*") if path.is_file()):
            entry = tarfile.TarInfo(path.as_posix())
            entry.size = path.stat().st_size
            with path.open("rb") as file:
                archive.addfile(entry, file)


def make():
    subprocess.run(["git", "diff", "--quiet", "2b79a5e", "--", "fourd_core", "weights"], cwd=WEIGHTS.parent, check=True)
    results, meshes, keys = {"weights_sha256": stored.sha256(WEIGHTS / "compact.safetensors")}, {}, {}
    key_of = output.key_of

    def recorded_key(settings):
        keys[key_of(settings)] = json.dumps(settings, default=str).replace(str(Path.cwd()), stored.ROOT)
        return key_of(settings)

    output.key_of = finetuning.key_of = fitting.key_of = shelf.key_of = recorded_key
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        make_inputs()
        make_output(results, meshes)
        make_adapters(results, meshes)
        make_recogniser(results)
        make_checkpoints(results)
        pack(keys)
    samples = {
        name: np.float32([mesh[np.linspace(0, len(mesh) - 1, SAMPLES, dtype=int)] for mesh in frames])
        for name, frames in meshes.items()
    }
    np.savez_compressed(HERE / "expected.npz", **samples)
    (HERE / "expected.json").write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    make()
