"""One textured, skinned mesh from the meshes, masks, frames and joints of a run."""

import logging
import zlib
from dataclasses import asdict, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from fourd_core.formats.frame_store import FrameStore
from fourd_core.geometry.camera import Camera
from fourd_core.pipelines.grading import with_quality
from fourd_core.pipelines.joints import choose_body_plan, find_joints_alone
from fourd_core.pipelines.results import write_animation
from fourd_core.pipelines.trajectory import rewrite_world
from fourd_core.progress import Progress, silent
from fourd_core.rigging.choice import ChosenRig, choose_rig
from fourd_core.rigging.observation import Observation, ObservedClip
from fourd_core.runs.joints import write_joints_csv
from fourd_core.runs.opening import open_run
from fourd_core.runs.output import OutputFolder
from fourd_core.runs.placed_meshes import PlacedMeshes
from fourd_core.runs.run import Run
from fourd_core.runs.stores import AssetStore, MaskStore
from fourd_core.runs.summaries import Rig
from fourd_core.settings import GenerateSettings, RigSettings, Skeleton
from fourd_core.skeleton.body_plans import BODY_PLANS, GENERIC
from fourd_core.skeleton.tracks import JointTracks

log = logging.getLogger(__name__)

MAX_LISTED_SPANS = 8
HELD = "The person seems to hold something, which the rig leaves out: attach a model of it to the hand's joint."


def add_rig(folder: str | Path, *, progress: Progress = silent, **options: Any) -> Rig:
    """Rig an earlier run's `folder`, or rig it again. `options` are the fields of `RigSettings`."""
    settings = RigSettings(**options)
    with open_run(Path(folder)) as run:
        given = run.report.settings
        skeleton = settings.skeleton or given.skeleton
        settings = settings if settings.bones else replace(settings, skeleton=skeleton)
        if not settings.generic:
            run = _with_joints(run, skeleton, progress)
        run = with_quality(with_rig(run, settings, progress))
        write_animation(run.folder.draft / "animation.glb", run.meshes, run.rig, progress)
        run = rewrite_world(run, progress)
        # The run keeps a named skeleton as its default, and that cannot go with a number of bones.
        bones = None if skeleton in BODY_PLANS else settings.bones
        used: dict[str, Any] = vars(settings) | {"skeleton": skeleton, "bones": bones}
        replace(run, report=replace(run.report, settings=replace(given, rig=True, **used))).finish()
        for name in ("joints.csv", "angles.csv") if run.report.body_plan == GENERIC else ():
            (run.folder.path / name).unlink(missing_ok=True)
    assert run.report.rig
    for warning in run.report.rig.warnings:
        log.warning(warning)
    return run.report.rig


def with_rig(run: Run, settings: RigSettings, progress: Progress) -> Run:
    clip = observed_clip(run.frames, run.masks, run.meshes, run.report.settings.fov)
    rig = make_rig(run.folder, clip, run.meshes, None if settings.generic else run.tracks, settings, progress)
    return replace(run, rig=rig, report=run.report.with_rig(describe_rig(rig)))


def _with_joints(run: Run, skeleton: Skeleton, progress: Progress) -> Run:
    """Those of `skeleton`, also in `joints.csv`. If the run kept none, they are found now."""
    finding = GenerateSettings(fov=run.report.settings.fov, device="cpu")
    joints = run.joints or find_joints_alone(run.folder, run.frames, run.masks, finding, progress)
    run = replace(
        run, joints=joints, report=replace(run.report, body_plan=choose_body_plan(joints.read(), skeleton)[0])
    )
    if run.tracks:
        write_joints_csv(run.folder.draft / "joints.csv", run.tracks, run.frames.times)
    return run


def observed_clip(frames: FrameStore, masks: MaskStore, meshes: PlacedMeshes, fov: float | None) -> ObservedClip:
    camera, meshed_frames = Camera.from_fov(*frames.size, fov), meshes.raw.frames

    def observation(position: int) -> Observation:
        frame, placement = meshes.placements[meshed_frames[position]]
        return Observation(
            meshes[frame], frames.image(frame), masks.mask(frame), camera, placement.scale * placement.centre
        )

    return ObservedClip(np.array(meshes.times), meshed_frames, observation, masks.truncated, meshes.origins)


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
    return AssetStore(folder.stage("rig", [meshes.raw.folder.name, tracks, asdict(settings)], make, version=4))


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
        psnr=chosen.psnr,
        lost_frames=lost_frames,
        warnings=(warning,) * bool(lost_frames) + (HELD,) * chosen.held,
        skeleton=asset.plan.name if asset.plan else GENERIC,
        reason=chosen.reason,
    )


def _spans(frames: tuple[int, ...]) -> str:
    runs = [[frame for _, frame in run] for _, run in groupby(enumerate(frames), lambda pair: pair[1] - pair[0])]
    spans = [f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    return ", ".join(spans[:MAX_LISTED_SPANS]) + " and more" * (len(spans) > MAX_LISTED_SPANS)
