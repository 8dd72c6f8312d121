"""One textured, skinned mesh from the meshes, masks, frames and joints of a run."""

import logging
import zlib
from dataclasses import asdict, dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from fourd_core.formats.frame_store import FrameStore
from fourd_core.geometry.camera import Camera
from fourd_core.pipelines.joints import choose_joints, joints_of_run
from fourd_core.pipelines.results import PlacedMeshes, write_animation
from fourd_core.pipelines.trajectory import rewrite_world
from fourd_core.progress import Progress, silent
from fourd_core.rigging.choice import ChosenRig, choose_rig
from fourd_core.rigging.observation import Observation, ObservedClip
from fourd_core.runs.joints import write_joints_csv
from fourd_core.runs.output import OutputFolder, reopen_output, update_report
from fourd_core.runs.stores import AssetStore, MaskStore
from fourd_core.settings import GenerateSettings, RigSettings
from fourd_core.skeleton.body_plans import GENERIC
from fourd_core.skeleton.tracks import JointTracks

log = logging.getLogger(__name__)

MAX_LISTED_SPANS = 8


@dataclass(frozen=True)
class Rig:
    """The same facts are under `rig` in `report.json`."""

    faces: int
    joints: int
    key_frame: int
    """The frame that a generic rig's mesh comes from, or that a named rig's face is painted from."""
    mean_overlap: float
    """The IoU of its silhouette and the mask, over the frames that have a subject."""
    psnr: float
    """Of its texture against the picture, inside the mask, in decibels."""
    lost_frames: tuple[int, ...]
    """Those in which it does not follow the subject."""
    warnings: tuple[str, ...]
    skeleton: str = GENERIC
    """human or quadruped, whose joints have names; or generic, whose bones are found from the motion."""
    reason: str = ""
    """Why it has that skeleton, in one sentence."""


def add_rig(folder: str | Path, *, progress: Progress = silent, **options: Any) -> Rig:
    """Rig an earlier run's `folder`, or rig it again. `options` are the fields of `RigSettings`."""
    settings = RigSettings(**options)
    with reopen_output(Path(folder), "frames", "masks", "growth", "shapes") as (output, stages, report):
        frames, masks, meshes = FrameStore(stages["frames"]), MaskStore(stages["masks"]), PlacedMeshes.of(stages)
        fov, skeleton = report["settings"].get("fov"), settings.skeleton or report["settings"].get("skeleton", "auto")
        settings, joints = settings if settings.bones_given else replace(settings, skeleton=skeleton), None
        if not settings.generic:
            finding = GenerateSettings(fov=fov, skeleton=skeleton, device="cpu")
            store = joints_of_run(output, stages, finding, progress)
            joints, stages["joints"] = choose_joints(store.read(), frames, masks, meshes, finding)[0], store.folder
        if joints:
            write_joints_csv(output.draft / "joints.csv", joints, frames.times)
            report["body_plan"] = joints.plan.name
        rigged = make_rig(output, observed_clip(frames, masks, meshes, fov), meshes, joints, settings, progress)
        write_animation(output.draft / "animation.glb", meshes, rigged, progress)
        report = rewrite_world(output, stages | {"rig": rigged.folder}, report, progress)
        result = describe_rig(rigged)
        report["settings"] |= asdict(settings) | {"rig": True, "skeleton": skeleton}
        output.finish(stages | {"rig": rigged.folder}, update_report(report, "rig", asdict(result)))
    for warning in result.warnings:
        log.warning(warning)
    return result


def observed_clip(frames: FrameStore, masks: MaskStore, meshes: PlacedMeshes, fov: float | None) -> ObservedClip:
    camera, meshed_frames = Camera.from_fov(*frames.size, fov), meshes.raw.frames

    def observation(position: int) -> Observation:
        frame, placement = meshes.placements[meshed_frames[position]]
        return Observation(
            meshes[frame], frames.image(frame), masks.mask(frame), camera, placement.scale * placement.centre
        )

    rays = np.array([placement.centre for _, placement in meshes.placements])
    return ObservedClip(np.array(meshes.times), meshed_frames, observation, masks.truncated, rays)


def make_rig(
    folder: OutputFolder,
    clip: ObservedClip,
    meshes: PlacedMeshes,
    joints: JointTracks | None,
    settings: RigSettings,
    progress: Progress,
) -> AssetStore:
    """The stage that makes the asset."""

    def make(path: Path) -> None:
        chosen = choose_rig(clip, joints, settings, progress)
        AssetStore(path).write(chosen.asset, asdict(_summarise(chosen, clip)))

    tracks = joints and [joints.plan.name, zlib.crc32(joints.positions.tobytes())]
    return AssetStore(folder.stage("rig", [meshes.raw.folder.name, tracks, asdict(settings), settings.generic], make))


def describe_rig(rigged: AssetStore) -> Rig:
    rig = Rig(**rigged.index)
    return replace(rig, lost_frames=tuple(rig.lost_frames), warnings=tuple(rig.warnings))


def _summarise(chosen: ChosenRig, clip: ObservedClip) -> Rig:
    asset, lost_frames = chosen.asset, tuple(clip.meshed_frames[chosen.lost].tolist())
    warning = (
        f"The rig does not follow the subject at frame{'s' * (len(lost_frames) > 1)} {_spans(lost_frames)}, "
        "perhaps as it turns or is hidden; the meshes of single frames are better there."
    )
    return Rig(
        faces=len(asset.mesh.faces),
        joints=len(asset.joints),
        key_frame=chosen.keyframe,
        mean_overlap=chosen.mean_iou,
        psnr=float(np.mean([quality.psnr for quality in chosen.qualities])),
        lost_frames=lost_frames,
        warnings=(warning,) if lost_frames else (),
        skeleton=asset.plan.name if asset.plan else GENERIC,
        reason=chosen.reason,
    )


def _spans(frames: tuple[int, ...]) -> str:
    runs = [[frame for _, frame in run] for _, run in groupby(enumerate(frames), lambda pair: pair[1] - pair[0])]
    spans = [f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    return ", ".join(spans[:MAX_LISTED_SPANS]) + " and more" * (len(spans) > MAX_LISTED_SPANS)
