"""Brings what a release stored up to today's form, as it is loaded. No other module knows how things used to be.

Version 1 of every format is 2b79a5e's. d845877 added fields to it, and version 2 of recognisers and encoders.
The tables here describe those releases, so their values never change.
"""

import hashlib
import json
import logging
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from fourd_core.errors import reading
from fourd_core.runtime.hashing import fingerprint
from fourd_core.runtime.hub import shipped
from fourd_core.skeleton.body_plans import FACING_JOINTS, LANDMARKS

log = logging.getLogger(__name__)

Header = dict[str, Any]

# Output folders.


def migrate_report(report: Header) -> Header:
    """An output folder's `report.json`. Version 1 may have no joints, no named rig and no measurements of the path."""
    if report["format_version"] == 1:
        report = {"fov_from_metadata": False, "body_plan": "generic", **report}
        report["weights"] = {"joints": ()} | report["weights"]
        settings, rig, path = report["settings"], report["rig"], report["trajectory"]
        if settings["bones"] == 28 or settings.get("skeleton") in ("human", "quadruped"):
            settings["bones"] = None  # The default was written as if it had been given.
        report["rig"] = rig and {"skeleton": "generic", "reason": ""} | rig
        lengths = dict.fromkeys(("height", "distance", "mean_speed", "top_speed"), 0.0)
        report["trajectory"] = path and lengths | {"travel_source": "picture", "typical_errors": {}} | path
    return report


def migrate_manifest(manifest: Header, work: Path) -> Header:
    """The list of the stages in an output folder's `work`. In version 1 the path's stage may have no background."""
    path = manifest["stages"].get("path")
    if manifest["format_version"] == 1 and path and (work / path / "background.safetensors").exists():
        manifest["stages"]["background"] = path
    return manifest


def migrate_joints(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The joints' stage. In version 1 every joint counts as in view, and nothing is known of the rest."""
    frames, joints = arrays["confidences"].shape
    probabilities = {"in_view": np.ones((frames, joints)), "contacts": np.full((frames, joints), 0.5)}
    face = {"facings": np.zeros((frames, len(FACING_JOINTS), 3)), "landmarks": np.zeros((frames, len(LANDMARKS), 3))}
    return probabilities | face | arrays


# Weights, adapters and recognisers.

RELEASED_NETWORKS = {
    "7a8730c61b0d34f2": "compact-2",
    "263c2f7d35db708d": "compact-3",
}
"""The folders under `weights/` of the compact networks that released adapters were trained on, by digest."""

_GROWN = {
    # The mask's correction, before the size vote.
    "latents_in.weight": (1, 65, 64, 16),
    "latents_in.down": (1, 65, 64, 16),
    "patches_out.weight": (0, 257, 256, 64),
    "patches_out.bias": (0, 257, 256, 64),
    "patches_out.up": (0, 257, 256, 64),
}
"""Tensors that gained zeros, by the end of their name: the dimension, its old size, the zeros' index and count."""


def released_network(digest: object) -> Path | None:
    folder = RELEASED_NETWORKS.get(str(digest))
    return shipped("weights") / folder if folder else None


def migrate_weights(kind: str, tensors: dict[str, Tensor], header: Header) -> tuple[dict[str, Tensor], Header]:
    """A weight file from before version 3."""
    if kind == "compact backbone":
        header["size"]["hidden_parts"] = header["size"].pop("amodal", False)
        header["size"]["upright_people"] = False
    elif kind == "adapter":
        header = {"steps": None, "smooth": not header.pop("sharp", False)} | header
        if header.pop("sets_window", True):  # Its blocks were windowed even if it was trained on single frames.
            header["window"]["frames"] = max(header["window"]["frames"], 3)
    elif kind == "joint head":
        tensors = _with_later_outputs(tensors, "")
    elif kind == "recogniser":
        header = {"rejection_cosine": 0.25} | header
    return {name: _grown(name, tensor) for name, tensor in tensors.items()}, header


def _with_later_outputs(tensors: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    """Any joint head under `prefix` gains its landmarks and attributes, at zero, where training starts them."""
    for layer, like, rows in (("landmark_vote_out", "vote_out", 4 * len(LANDMARKS)), ("attribute_out", "joint_out", 5)):
        if (weight := tensors.get(f"{prefix}{like}.weight")) is not None:
            zeros = {"weight": torch.zeros(rows, weight.shape[-1]), "bias": torch.zeros(rows)}
            tensors = {f"{prefix}{layer}.{name}": x for name, x in zeros.items()} | tensors
    return tensors


def _grown(name: str, tensor: Tensor) -> Tensor:
    for end, (dim, size, index, count) in _GROWN.items():
        if name.removesuffix(".change").endswith(end) and tensor.ndim > dim and tensor.shape[dim] == size:
            zeros = tensor.new_zeros([count if each == dim else n for each, n in enumerate(tensor.shape)])
            before, after = tensor.tensor_split([index], dim)
            tensor = torch.cat([before, zeros, after], dim)
    return tensor


# Checkpoints.

_CHECKPOINT = "checkpoint.safetensors"
_FIRST_COMPACT_RECIPES: dict[str, Header] = {
    "base": {
        "steps": 8250, "learning_rate": 2e-3, "clips": 32, "frames": 1, "shards": 136, "visits_per_shard": 5.0,
        "shared_noise": 0.0, "pure_noise": 0.85, "step_batches": 2, "width": 192, "blocks": 6, "windowed_every": 0,
    },
    "temporal": {
        "steps": 1400, "learning_rate": 4e-4, "clips": 6, "frames": 4, "shards": 32, "visits_per_shard": 2.4,
        "shared_noise": 0.5, "pure_noise": 0.7, "step_batches": 1, "rank": 32, "window": 5, "self_blocks": "full",
    },
}  # fmt: skip
"""2b79a5e's defaults, by the checkpoint's folder. It recorded no recipe."""


def migrate_checkpoint(tensors: dict[str, Tensor], recipe: Header) -> tuple[dict[str, Tensor], Header]:
    """A checkpoint of version 1. An optimiser's moments have no names, so they grow as the weight of their shape does.

    Its digest of the data was made in another way, and cannot be compared.
    """
    grown = {x.shape: name for name, x in tensors.items() if _grown(name, x) is not x}
    tensors = {name: _grown(grown.get(x.shape, "") if "optimiser" in name else name, x) for name, x in tensors.items()}
    recipe.pop("data", None)
    return _with_later_outputs(tensors, "model/joint_head."), recipe


def migrate_recipe(folder: Path, names: Sequence[str], recipe: Header) -> Header:
    """The recipe that a checkpoint of version 1 began with, given its tensors' `names` and what it recorded."""
    if folder.name in _FIRST_COMPACT_RECIPES and not recipe:
        recipe = {"batches": 16, "token_share": 0.5, "first_shard": 0} | _FIRST_COMPACT_RECIPES[folder.name]
    return recipe | ({"joint_head": False, "hidden_parts": False} if "model/features_in.weight" in names else {})


_PAPER: Header = {
    "steps": 2000, "learning_rate": 1e-4, "clips": 1, "frames": 48, "shards": 64, "batches": 1, "visits_per_shard": 1.0,
    "shared_noise": 0.0, "pure_noise": 0.0, "token_share": 1.0, "step_batches": 1, "seed": 0, "beta2": 0.999,
    "warm_up": 1, "falling_share": 0.0, "rank": 32, "hop": 24, "slowing": 1.0, "checkpointing": True, "freedom": 0.0,
    "refilming": False, "sampling_steps": None, "sharp": False,
}  # fmt: skip
_TRIPOSG = _PAPER | {
    "steps": 500, "learning_rate": 3e-4, "warm_up": 20, "falling_share": 0.5, "frames": 8, "hop": 4, "shards": 256,
    "shared_noise": 0.5, "freedom": 1.0, "refilming": True,
}  # fmt: skip
_COMPACT = _PAPER | {
    "steps": 800, "learning_rate": 4e-3, "rank": 16, "beta2": 0.98, "warm_up": 10, "falling_share": 0.7, "clips": 12,
    "hop": 1, "checkpointing": False, "freedom": 1.0, "refilming": True,
}  # fmt: skip
_FIRST = _COMPACT | {
    "frames": 2, "batches": 4, "shards": 160, "visits_per_shard": 0.36, "slowing": 2.0, "token_share": 0.2,
    "pure_noise": 1.0, "sampling_steps": 1,
}  # fmt: skip
_SECOND = _COMPACT | {"frames": 1, "shards": 1280, "visits_per_shard": 4.25, "token_share": 0.4, "pure_noise": 0.75}
_FULL = {"learning_rate": 2e-4, "rank": 0, "visits_per_shard": 5.0, "slowing": 1.0, "token_share": 0.35, "freedom": 0.3}
_PSEUDO_LABELS = {"steps": 120, "learning_rate": 1e-3, "frames": 5}
_JOINTS = {"body_plan_share": 0.6, "joint_weight": 0.05}
_FINETUNE_RECIPES = (
    _PAPER,
    _PAPER | {"steps": 18_000, "rank": 0, "shards": 4096},
    _TRIPOSG,
    _TRIPOSG | {"steps": 4000, "learning_rate": 2e-5, "rank": 0, "shards": 4096},
    _FIRST | {"sharp": True},
    _FIRST | _FULL,
    _FIRST | _PSEUDO_LABELS | {"clips": 2, "token_share": 0.6},
    _SECOND | _JOINTS,
    _SECOND | _FULL | {"frames": 2, "shards": 640, "joint_weight": 0.05},
    _SECOND | _PSEUDO_LABELS | {"clips": 1, "visits_per_shard": 3.0, "token_share": 1.0} | _JOINTS,
)
_FINETUNE_SETTINGS = (
    "animation", "meshes", "masks", "point", "full", "preset", "backbone", "window", "self_blocks", "steps", "minutes",
    "learning_rate", "rank", "batch", "chunk", "seed", "tokens", "fps", "max_frames", "start", "end", "fov", "device",
    "dtype",
)  # fmt: skip


def find_finetune(work: Path, files: Sequence[Path], settings: Header, digest: str) -> tuple[Path, Header] | None:
    """The folder of a release's fine-tune with these `settings`, and its recipe. Only the folder's name records them.

    `digest` is that of the weights that the settings name today.
    """
    given = {name: settings[name] for name in _FINETUNE_SETTINGS} | {"device": "auto"}
    fingerprints = [fingerprint(path) for path in files]
    commands = given, given | {"backbone": "auto"}  # That chose TripoSG on GPUs where it must be named today.
    for base, recipe, command in product((digest, *RELEASED_NETWORKS), _finetune_recipes(settings), commands):
        folder = work / f"training-{_key([fingerprints, base, recipe, command])}"
        if (folder / _CHECKPOINT).exists():
            recipe |= {"backbone": base, "pose_jitter": recipe["freedom"], "render_truth": recipe["refilming"]}
            # Shards that joined ever more slowly join at a steady pace, which makes as many by the end.
            return folder, recipe | ({"visits_per_shard": 8.5} if recipe["slowing"] > 1 else {})
    return None


def _finetune_recipes(settings: Header) -> Iterator[Header]:
    given = {"step_batches": settings["batch"], "seed": settings["seed"]}
    given |= {"steps": 1_000_000} if settings["minutes"] else {}
    given |= {name: settings[name] for name in ("steps", "learning_rate", "rank") if settings[name]}
    for recipe in _FINETUNE_RECIPES:
        frames = settings["chunk"] or recipe["frames"]
        clips = max(round(recipe["clips"] * recipe["frames"] / frames), 1) if recipe["clips"] > 1 else 1
        yield recipe | given | {"frames": frames, "clips": clips}


_ACTION_RECIPE = (
    "steps", "learning_rate", "clips", "preset", "causal", "motion_bias", "held_out", "seed", "masking", "mask_share",
    "objectives", "momentum", "targets", "start", "label_share", "shots", "ways", "held_share", "temperature",
    "either_hand", "window", "seconds",
)  # fmt: skip
_LATER_ACTION_SETTINGS: Header = {
    "frames": None, "anchors": None, "anchor_noise": 0.0, "distinct_views": False, "loss_weights": (1.0, 1.0, 1.0),
    "sparse_share": 0.0,
}  # fmt: skip
"""Settings that no release had, with the values that stand for what they did."""
_RECOGNISER_RELEASES: tuple[tuple[Header, Header, dict[str, tuple[str, str, str | None]]], ...] = (
    (
        {"steps": 500, "learning_rate": 5e-4, "temperature": 0.5, "rejection_cosine": 0.58, "readout": False},
        {"frames": 16, "anchors": 24},
        {
            "synthetic": ("synthetic", "synthetic", None),
            "msr": ("msr", "msr", "2401725617bf71d4"),
            "utd": ("utd", "utd", "dfa7f4687fa75f74"),
        },
    ),
    (
        {"steps": 2000, "learning_rate": 3e-3, "temperature": 0.65, "readout": False},
        {"frames": None, "anchors": None, "rejection_cosine": None, "start_share": None},
        {
            "synthetic": ("encoder", "encoder", None),
            "msr": ("msr", "encoder", "6b6c8fdb923db6fb"),
            "utd": ("utd", "encoder", "efe48d52c2f18379"),
        },
    ),
)
"""For d845877 and 2b79a5e: a recogniser's defaults; what no option could change; and for each of today's starts, its
name then, the shipped weights of the same shape, and its digest if it is no longer shipped."""


def find_action_run(parent: Path, recipe: Header, read_as: Header, data: Sequence[Any], start: str) -> Path | None:
    """The folder of a release's run of Dynamic4D. `start` is the digest of its first encoder."""
    if any(recipe.get(name, was) != was for name, was in _LATER_ACTION_SETTINGS.items()):
        return None
    settings = {name: recipe[name] for name in _ACTION_RECIPE if name in recipe}
    read_as = {name: x for name, x in read_as.items() if x or name in ("axes", "fps", "focal", "animation")}
    # A recording is described by three values. Synthetic clips were by two: a key, and their count.
    data = [each if len(each) == 3 else (_key([1, *each[0][1:]]), each[1]) for each in data]
    return next(
        (file.parent for file in parent.glob(f"*-{_key([settings, read_as, data, start])}/{_CHECKPOINT}")), None
    )


def recogniser_run(
    parent: Path, recipe: Header, defaults: Header, read_as: Header, data: Sequence[Any], digest: Callable[[str], str]
) -> tuple[Header, Path | None]:
    """The changes to `recipe` that resume the same command's unfinished run of a release, and that run's folder."""
    if not any(parent.glob("network-*")) or any(recipe[name] != defaults[name] for name in ("frames", "anchors")):
        return {}, None
    for old_defaults, fixed, starts in _RECOGNISER_RELEASES:
        if recipe["start"] not in starts:
            continue
        name_then, start, old_digest = starts[recipe["start"]]
        unset = {name: (was, recipe[name]) for name, was in old_defaults.items() if recipe[name] == defaults[name]}
        start_digest = old_digest or digest(start)
        for values in product(*unset.values()):
            options = dict(zip(unset, values, strict=True))
            then: Header = recipe | options | {"start": name_then, "frames": None, "anchors": None}
            folder = find_action_run(parent, then, read_as, data, start_digest)
            if folder and _steps_done(folder / _CHECKPOINT) < then["steps"]:
                log.warning("%s goes on with the defaults that it began with. Another --folder starts afresh.", folder)
                return options | fixed | {"start": start}, folder
    return {}, None


def _steps_done(checkpoint: Path) -> int:
    with reading(checkpoint, "a checkpoint", SafetensorError, KeyError):
        return len(load_file(checkpoint)["losses"])


def _key(value: object) -> str:
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()[:12]
