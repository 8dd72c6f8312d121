"""A video of one subject to an animated 3D asset."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from fourd_core.backbones.registry import announce_backbone, cost_warning, ignored_options, load_backbone
from fourd_core.formats.frame_store import FrameStore
from fourd_core.formats.lens import read_fov
from fourd_core.messages import naming_settings
from fourd_core.metrics.sequences import flicker
from fourd_core.pipelines.grading import with_quality
from fourd_core.pipelines.joints import choose_body_plan, find_joints, joint_estimator
from fourd_core.pipelines.results import write_animation, write_preview, write_results
from fourd_core.pipelines.rig import with_rig
from fourd_core.pipelines.sampling import baseline_sampling, choose_sampling
from fourd_core.pipelines.stages import encode_crops, find_subject, make_shapes, measure_scale_change, read_clip
from fourd_core.pipelines.trajectory import Trajectory, fit_trajectory, with_trajectory
from fourd_core.progress import Progress, silent
from fourd_core.runs.output import OutputFolder, open_output
from fourd_core.runs.placed_meshes import PlacedMeshes
from fourd_core.runs.report import Report, WeightDigests
from fourd_core.runs.run import Run
from fourd_core.runs.stores import MaskStore, MeshStore
from fourd_core.runtime.devices import explain_out_of_memory
from fourd_core.runtime.threads import overlapped
from fourd_core.settings import GenerateSettings, TrajectorySettings
from fourd_core.skeleton.body_plans import GENERIC
from fourd_core.swit.backbone import Backbone

log = logging.getLogger(__name__)

MEMORY_ADVICE = "lower {key_cache} to 0"


@dataclass(frozen=True, kw_only=True)
class Generation(Report):
    """What `generate` made: the folder, and the facts that its `report.json` has."""

    folder: Path
    trajectory: Trajectory | None = None


def generate(source: str | Path, output: str | Path, *, progress: Progress = silent, **options: Any) -> Generation:
    """Turn a clip into meshes in the folder `output`. `options` are the fields of `GenerateSettings`."""
    settings = GenerateSettings(**options)
    with explain_out_of_memory(MEMORY_ADVICE), open_output(Path(output)) as folder:
        run, trajectory = _complete(reconstruct(folder, Path(source), settings, progress), settings, progress)
        run.finish()
    for warning in run.report.warnings:
        log.warning(warning)
    facts: dict[str, Any] = vars(run.report) | {"trajectory": trajectory}
    return Generation(**facts, folder=folder.path)


def generate_stages(source: Path, output: Path, settings: GenerateSettings, progress: Progress) -> Report:
    """A finished run up to the shapes, with no files but its report. A rig or a path can be added to it."""
    with explain_out_of_memory(MEMORY_ADVICE), open_output(output) as folder:
        run = with_quality(reconstruct(folder, source, replace(settings, rig=False, trajectory=False), progress))
        run.finish()
    return run.report


def _complete(run: Run, settings: GenerateSettings, progress: Progress) -> tuple[Run, Trajectory | None]:
    """The rig, the path and the files. Much of the rig and of the path's solver runs on one core, so others overlap."""
    timed, path_settings = partial(_timed, run.report.timings), TrajectorySettings(device=settings.device)

    def rig(progress: Progress) -> Run:
        if not settings.rig:
            return run
        with timed("rig"):
            return with_rig(run, settings.for_rig(), progress)

    def meshes(progress: Progress) -> None:
        with timed("meshes"):
            write_results(run, progress)

    def fit_path(progress: Progress) -> None:
        if settings.trajectory:
            with timed("trajectory"):
                fit_trajectory(run, path_settings, progress)

    def path(progress: Progress) -> tuple[Run, Trajectory | None]:
        if not settings.trajectory:
            return graded, None
        with timed("trajectory"):
            return with_trajectory(graded, path_settings, progress)

    def animation(progress: Progress) -> None:
        with timed("preview"):
            write_animation(run.folder.draft / "animation.glb", graded.meshes, graded.rig, progress)
            write_preview(run.folder.draft / "preview.mp4", graded, progress)

    graded = with_quality(overlapped(progress, rig, meshes, fit_path)[0])
    return overlapped(progress, animation, path)[1]


def reconstruct(folder: OutputFolder, source: Path, settings: GenerateSettings, progress: Progress) -> Run:
    """Frames, masks, image features, joints and shapes: a run with no rig and no path yet."""
    timings: dict[str, float] = {}
    timed = partial(_timed, timings)
    with timed("frames"):
        frames = read_clip(folder, source, settings, progress)
        recorded_fov = None if settings.fov else read_fov(source, *frames.size)
        settings = replace(settings, fov=settings.fov or recorded_fov)
    if warning := cost_warning(settings, len(frames)):
        log.warning(warning)
    with timed("loading"):
        backbone = load_backbone(settings, progress)
        sampling = choose_sampling(backbone, settings)
    with timed("masks"):
        masks = find_subject(folder, source, frames, settings, progress)
        scale_change = measure_scale_change(folder, frames, masks, progress)
    announce_backbone(backbone, settings)
    with timed("features"):
        crops = encode_crops(folder, frames, masks, backbone, settings, progress)
    estimator = joints = baseline = None
    if settings.skeleton != GENERIC:
        with timed("joints"):
            estimator = joint_estimator(backbone, settings, progress)
            joints = find_joints(folder, frames, masks, backbone, estimator, settings, progress)
    with timed("shapes"):
        first_step = joints if estimator and estimator.shares_first_step(backbone, sampling) else None
        shapes = make_shapes(folder, masks, crops, backbone, sampling, settings, progress, first_step)
        if settings.baseline:
            per_frame = baseline_sampling(backbone, settings)
            baseline = make_shapes(folder, masks, crops, backbone, per_frame, settings, progress)

    meshes = PlacedMeshes(shapes, frames.times, scale_change)
    body_plan, doubts = choose_body_plan(joints.read(), settings.skeleton) if joints else (GENERIC, ())
    adapters = tuple(adapter.weights().digest for adapter in sampling.adapters)
    report = Report(
        input=source.name,
        settings=replace(settings, backbone=backbone.name, steps=sampling.steps, guidance=sampling.guidance),
        weights=WeightDigests(backbone.digest, adapters, tuple(estimator.digests if estimator else ())),
        fov_from_metadata=bool(recorded_fov),
        mask_method=masks.method,
        backbone=backbone.label,
        baseline=None,
        times=tuple(frames.times),
        frames_without_subject=tuple(index for index, area in enumerate(masks.areas) if not area),
        flicker=flicker(mesh.vertices for mesh in meshes),
        baseline_flicker=None,
        body_plan=body_plan,
        warnings=(*_warnings(frames, masks, shapes, backbone, settings), *doubts),
        timings=timings,
        other_subjects=masks.other_subjects,
    )
    if baseline:
        report = report.with_baseline(flicker(mesh.vertices for mesh in replace(meshes, raw=baseline)))
    return Run(
        folder=folder,
        report=report,
        frames=frames,
        masks=masks,
        crops=crops,
        meshes=meshes,
        baseline=baseline,
        joints=joints,
    )


def _warnings(
    frames: FrameStore, masks: MaskStore, shapes: MeshStore, backbone: Backbone[Any], settings: GenerateSettings
) -> Iterator[str]:
    yield from frames.warnings
    if missing := len(frames) - len(masks.present):
        yield f"{missing} of {len(frames)} frames have no subject, and repeat the nearest mesh."
    if empty := len(masks.present) - len(shapes.frames):
        yield f"{backbone.label} made no surface in {empty} of {len(frames)} frames, which repeat the nearest mesh."
    if masks.truncated:
        yield f"The picture's edge cuts the subject off in {len(masks.truncated)} of {len(frames)} frames."
    for name in ignored_options(settings):
        yield naming_settings(f"The {{}} backbone has no {name} to set, so {{{name}}} changes nothing.", backbone.name)


@contextmanager
def _timed(timings: dict[str, float], stage: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    timings[stage] = round(timings.get(stage, 0) + time.perf_counter() - start, 2)
