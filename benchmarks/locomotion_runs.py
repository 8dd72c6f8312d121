"""The runs that the path's and the floor's benchmarks score, and their truth."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np

from benchmarks.locomotion_clips import LocomotionClip
from fourd_core import GenerateSettings, RigSettings, TrajectorySettings
from fourd_core.backbones.registry import load_backbone
from fourd_core.finetuning.validation import ValidationClip
from fourd_core.geometry.mesh import normalise
from fourd_core.pipelines.generate import reconstruct
from fourd_core.pipelines.rig import with_rig
from fourd_core.pipelines.trajectory import fit_trajectory
from fourd_core.progress import silent
from fourd_core.runs.run import Run
from fourd_core.runs.stores import BackgroundStore
from fourd_core.skeleton.contact_detection import find_contacts
from fourd_core.skeleton.contacts import Contacts, frame_rate, legs_of
from fourd_core.swit.backbone import Backbone
from fourd_core.trajectory.angles import joint_angles
from fourd_core.trajectory.world import World


@dataclass(frozen=True)
class Options:
    split: Literal["test", "validation"] = "test"
    """Choose settings on validation; test and the real clips are only for the reported figures."""
    backbone: str = "compact"
    parts: tuple[Literal["rendered", "real"], ...] = ("rendered", "real")
    work: Path = Path("runs/real")
    """Keeps every stage between runs. The real clips' masks are shared with benchmarks.real."""


@cache
def backbone_named(name: str) -> Backbone[Any]:
    return load_backbone(GenerateSettings(backbone=name))


def run_stages(clip: ValidationClip, height: float) -> Run:
    """Those of `generate`, without its previews and exports. The rig has a small texture, which moves no joint."""
    run = reconstruct(clip.folder, clip.source, replace(clip.settings, backbone=clip.backbone), silent)
    run = with_rig(run, RigSettings(texture_size=128), silent)
    path = fit_trajectory(run, TrajectorySettings(fov=clip.settings.fov), silent)
    return replace(run, path=path, background=BackgroundStore(path.folder), height=height)


def run_rendered(clip: LocomotionClip, options: Options, lens: bool = True) -> Run:
    """With its masks and its height given."""
    true, folder = clip.performance, options.work / f"{options.split}-{clip.name}"
    if not folder.exists():
        clip.film(folder)
    settings = GenerateSettings(
        fps=round(frame_rate(true.times)), fov=clip.camera.fov if lens else None, masks=folder / "masks"
    )
    prepared = ValidationClip(folder / "frames", folder / "run", backbone_named(options.backbone), settings, silent)
    return run_stages(prepared, true.height)


def degrees_between(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.degrees(np.arccos(np.vecdot(normalise(a), normalise(b)).clip(-1, 1)))


def true_contacts(clip: LocomotionClip) -> Contacts:
    """The detector's, on the true joints. An animal's usual low points stand in for its heights at rest."""
    true = clip.performance
    rest = np.quantile(true.joints, 0.15, axis=0) if true.rest is None else true.rest
    return find_contacts(true.plan, rest, true.joints, true.times)


def wrong_contacts(clip: LocomotionClip, down: np.ndarray) -> float:
    """Of the feet, in per cent."""
    feet = len(legs_of(clip.performance.plan))
    return 100 * float(np.mean(down[:, :feet] != true_contacts(clip).down[:, :feet]))


def knee_error(clip: LocomotionClip, world: World) -> float:
    assert world.body is not None, f"{clip.name} was taken for neither a person nor a quadruped."
    angles, true = joint_angles(world.body), joint_angles(replace(world.body, positions=clip.performance.joints))
    return float(np.nanmean([np.abs(angles[name] - true[name]) for name in angles if name.endswith("knee")]))


def up_error(clip: LocomotionClip, world: World) -> float:
    return float(degrees_between(world.ground.up, clip.poses[0][0, 1]))
