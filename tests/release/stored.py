"""The files that each release stored, and the calls that made them. Paths are relative to the unpacked archive.

A release's own code imports this module too, when the archives are made, so it uses only names that they all have.
"""

import hashlib
import io
import json
import logging
import lzma
import os
import re
import tarfile
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
import trimesh
from scipy.spatial import KDTree
from torch import nn

from fourd_core import ActionStream
from fourd_core.cli.main import main

HERE = Path(__file__).parent
WEIGHTS = HERE.parents[1] / "weights"
RELEASES = ("2b79a5e", "d845877")
MODIFIED = 1_700_000_000
"""Every file's modification time, which is part of the cache keys."""
ROOT = "<root>"
"""Stands for the unpacked archive's absolute path."""

TOLERANCE = 2e-4
"""For `gap`, on a subject that is 2 long."""

GLB = "characters/animated/walk.glb"
CLIP = {"fps": 15, "fov": 30, "device": "cpu", "dtype": "float32"}
GENERATE = CLIP | {"baseline": True, "faces": 500, "texture_size": 128, "height": 0.5}
MESHES_ONLY = CLIP | {"rig": False, "trajectory": False}
FINETUNE = CLIP | {"rank": 1, "steps": 4, "learning_rate": 0.03}
FINETUNES = {
    "video": ("frames", FINETUNE),
    "glb": (GLB, FINETUNE),
    "two-steps": ("frames", FINETUNE | {"preset": "paper", "chunk": 2, "window": 1}),
}
"""Each makes the adapter NAME.safetensors. The release's defaults decide how it is sampled."""

_COMPACT = "--data characters --no-bfloat16 --clips 1 --batches 1 --shards 1"
TRAINING = {
    "compact": f"compact {_COMPACT} --width 48 --blocks 1 --learning-rate 0.05",
    "temporal": f"temporal {_COMPACT} --rank 1 --frames 2 --learning-rate 0.2",
    "pointnet": "pointnet --data characters --poses 2",
    "encoder": "encoder --data actions --clips 2",
    "recogniser": "recogniser --data actions --clips 2",
    "segmenter": "segmenter --data actions --clips 2 --preset small --seconds 0.4",
}


def fourd(*words):
    """Run a command, and leave logging as it was."""
    log = logging.getLogger("fourd_core")
    with mock.patch.multiple(log, handlers=[], propagate=log.propagate, level=log.level):
        main(words)


def train(kind, *more):
    fourd("train", *TRAINING[kind].split(), "--steps", "4", "--folder", f"{kind}-run", *more)


@contextmanager
def small_models(presets):
    """Dynamic4D's `presets` and the PointNet, shrunk so that their checkpoints are small enough to commit."""
    sizes = {"points": 64, "point_width": 8, "width": 32, "layers": 1, "decoder_width": 16, "decoder_layers": 1}
    pointnet = {"FEATURES": 8, "CELLS": 2, "BATCH": 2, "MEAN_BATCHES": 1}
    pointnet["PointNet"] = lambda: nn.Sequential(nn.Linear(3, 8), nn.AdaptiveMaxPool2d((1, 8)), nn.Flatten())
    with (
        mock.patch.dict(presets, small=replace(presets["small"], **sizes)),
        mock.patch.multiple("fourd_core.training.pointnet", **pointnet),
    ):
        yield


@cache
def _archive(release):
    return lzma.decompress((HERE / f"{release}.tar.xz").read_bytes())


def unpack(release, folder):
    """Fill `folder` as if the release had been run in it.

    A cache key hashes the absolute path of an input. `keys.json` has the text behind each key, so they are hashed again
    here for the new place, by the releases' rule and with none of today's code.
    """
    with tarfile.open(fileobj=io.BytesIO(_archive(release))) as archive:
        archive.extractall(folder, filter="data")
    keys, moved = json.loads((folder / "keys.json").read_text()), {}

    def rekeyed(text):
        return re.sub(r"[0-9a-f]{12,}", lambda found: moved.get(found[0], found[0]), text)

    for key, text in keys.items():
        here = rekeyed(text).replace(ROOT, json.dumps(str(folder.resolve()))[1:-1])
        moved[key] = hashlib.sha256(here.encode()).hexdigest()[:12]
    for path in sorted(folder.rglob("*"), reverse=True):
        if path.name == "manifest.json":
            path.write_text(rekeyed(path.read_text()))
        os.utime(path.rename(path.with_name(rekeyed(path.name))), (MODIFIED, MODIFIED))


@cache
def weights_folder(digest):
    """Wherever the compact weights with this SHA-256 are shipped."""
    folders = [file.parent for file in WEIGHTS.rglob("compact.safetensors") if sha256(file) == digest]
    assert folders, "The release's compact weights are no longer shipped, so its adapters cannot run."
    return folders[0]


def link_base(weights):
    """`train temporal` needs the network, and any joint head, in its folder."""
    Path("temporal-run").mkdir(exist_ok=True)
    for name in ("compact.safetensors", "compact-joints.safetensors"):
        if (weights / name).exists():
            Path("temporal-run", name).symlink_to(weights / name)


def sha256(file):
    return hashlib.sha256(file.read_bytes()).hexdigest()


def vertices(folder):
    """Of each mesh."""
    return [np.array(trimesh.load(file, process=False).vertices) for file in sorted(Path(folder).glob("*.ply"))]


def gap(samples, meshes):
    """The mean distance from each frame's sampled vertices to its mesh's, in the worst frame.

    Rounding may add a vertex or drop one, so they cannot be paired by index.
    """
    return max(KDTree(mesh).query(points)[0].mean() for points, mesh in zip(samples, meshes, strict=True))


def streamed(model, recording):
    """The last verdict on a recording that is pushed frame by frame."""
    stream = ActionStream(model=model)
    return [stream.push(frame) for frame in np.load(recording)][-1]
