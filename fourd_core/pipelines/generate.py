"""A video of one subject to an animated 3D asset."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fourd_core.backbones.registry import cost_warning, ignored_options, load_backbone
from fourd_core.formats.frame_store import FrameStore
from fourd_core.formats.lens import read_fov
from fourd_core.formats.stage_store import StageStore
from fourd_core.metrics.sequences import flicker
from fourd_core.pipelines.joints import choose_joints, find_joints, joint_estimator
from fourd_core.pipelines.results import PlacedMeshes, write_animation, write_masks, write_meshes, write_preview
from fourd_core.pipelines.rig import Rig, describe_rig, make_rig, observed_clip
from fourd_core.pipelines.stages import encode_crops, find_subject, make_shapes, measure_scale_change, read_clip
from fourd_core.pipelines.trajectory import Trajectory, fit_trajectory, write_trajectory
from fourd_core.pipelines.world import Run
from fourd_core.progress import Progress, silent
from fourd_core.runs.joints import write_joints_csv
from fourd_core.runs.output import open_output
from fourd_core.runs.stores import MaskStore, MeshStore
from fourd_core.runtime.allocator import keep_freed_memory
from fourd_core.runtime.devices import explain_out_of_memory
from fourd_core.settings import GenerateSettings, TrajectorySettings
from fourd_core.skeleton.body_plans import GENERIC
from fourd_core.swit.adapter import Adapter, check_compatible, read_adapter
from fourd_core.swit.backbone import Backbone
from fourd_core.swit.sampling import SamplingConfig
from fourd_core.swit.window import AttentionWindow

log = logging.getLogger(__name__)

SMALL_SUBJECT_AREA = 30**2
"""In pixels."""
MEMORY_ADVICE = "lower --key-cache (to 0), --window (to 3) or --tokens (to 1024), or use --backbone compact"
BASELINE_LABELS = {"per-frame": "frame by frame", "shared-noise": "shared noise", "smoothed": "smoothed latents"}


@dataclass(frozen=True)
class Generation:
    """What `generate` made. The same facts are in the folder's `report.json`."""

    folder: Path
    backbone: str
    """Its name, as people read it."""
    baseline: str | None
    """The same for the baseline, where one was made."""
    times: tuple[float, ...]
    frames_without_subject: tuple[int, ...]
    flicker: float | None
    """In the subject frame's units; None for under three frames."""
    baseline_flicker: float | None
    warnings: tuple[str, ...]
    timings: dict[str, float]
    """Seconds for each stage."""
    trajectory: Trajectory | None
    rig: Rig | None = None
    body_plan: str = GENERIC
    """human or quadruped, whose named joints are in `joints.csv`; or generic, which has none."""


def generate(source: str | Path, output: str | Path, *, progress: Progress = silent, **options: Any) -> Generation:
    """Turn a clip into meshes in the folder `output`. `options` are the fields of `GenerateSettings`."""
    source, settings, timed = Path(source), GenerateSettings(**options), _Stopwatch()
    keep_freed_memory()
    with explain_out_of_memory(MEMORY_ADVICE), open_output(Path(output)) as folder:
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

        log.info("Backbone: %s, on %s.", backbone.name, backbone.device)
        with timed("features"):
            crops = encode_crops(folder, frames, masks, backbone, settings, progress)
        stores: dict[str, StageStore] = {"frames": frames, "masks": masks, "growth": scale_change, "crops": crops}
        weights = {"backbone": backbone.digest, "adapters": [adapter.weights().digest for adapter in sampling.adapters]}
        found = shared = None
        if settings.skeleton != GENERIC:
            with timed("joints"):
                estimator = joint_estimator(backbone, settings, progress)
                stores["joints"] = found = find_joints(folder, frames, masks, backbone, estimator, settings, progress)
                weights["joints"] = estimator.digests
                shared = found if estimator.shares_first_step(backbone, sampling) else None
        with timed("shapes"):
            shapes = {"shapes": make_shapes(folder, masks, crops, backbone, sampling, settings, progress, shared)}
            if settings.baseline:
                per_frame = baseline_sampling(backbone, settings)
                shapes["baseline"] = make_shapes(folder, masks, crops, backbone, per_frame, settings, progress)

        placed = {name: PlacedMeshes(raw, frames.times, scale_change) for name, raw in shapes.items()}
        meshes, rigged = placed["shapes"], None
        joints, doubts = choose_joints(found.read(), frames, masks, meshes, settings) if found else (None, ())
        warnings = (*_warnings(frames, masks, meshes.raw, backbone, settings), *doubts)
        if settings.rig:
            with timed("rig"):
                clip = observed_clip(frames, masks, meshes, settings.fov)
                stores["rig"] = rigged = make_rig(folder, clip, meshes, joints, settings.for_rig(), progress)
                warnings += describe_rig(rigged).warnings

        with timed("meshes"):
            write_masks(folder.draft / "masks", masks)
            for name, sequence in placed.items():
                parent, asset = (folder.draft / "baseline", None) if name == "baseline" else (folder.draft, rigged)
                write_meshes(parent / "meshes", sequence, progress)
                write_animation(parent / "animation.glb", sequence, asset, progress)
            if joints:
                write_joints_csv(folder.draft / "joints.csv", joints, frames.times)
            flickers = {name: flicker(mesh.vertices for mesh in sequence) for name, sequence in placed.items()}
        with timed("preview"):
            write_preview(folder.draft / "preview.mp4", frames, meshes, joints, progress)

        trajectory = None
        if settings.trajectory:
            with timed("trajectory"):
                path_settings = TrajectorySettings(fov=settings.fov, height=settings.height, device=settings.device)
                stages = {name: store.folder for name, store in (stores | shapes).items()}
                run = Run(stages, settings.fov, joints.plan.name if joints else GENERIC)
                stores["path"] = path = fit_trajectory(folder, run, path_settings, progress)
                trajectory = write_trajectory(folder, run, path, settings.height, bool(recorded_fov), progress)
                warnings += trajectory.warnings

        missing = tuple(index for index, area in enumerate(masks.areas) if not area)
        baseline = f"{backbone.label}, {BASELINE_LABELS[settings.baseline_kind]}" if settings.baseline else None
        result = Generation(
            folder.path, backbone.label, baseline, tuple(frames.times), missing,
            flickers["shapes"], flickers.get("baseline"), warnings, timed.seconds, trajectory,
            describe_rig(rigged) if rigged else None, joints.plan.name if joints else GENERIC,
        )  # fmt: skip
        resolved = {"backbone": backbone.name, "steps": sampling.steps, "guidance": sampling.guidance}
        report = {
            "input": source.name,
            "settings": vars(settings) | resolved,
            "weights": weights,
            "fov_from_metadata": bool(recorded_fov),
            "mask_method": masks.method,
        } | {name: value for name, value in asdict(result).items() if name != "folder"}
        report["trajectory"] = trajectory and trajectory.summary()
        folder.finish({name: store.folder for name, store in (stores | shapes).items()}, report)
    for warning in warnings:
        log.warning(warning)
    return result


def choose_sampling(backbone: Backbone[Any], settings: GenerateSettings) -> SamplingConfig:
    """At a window of 1 the temporal adapter and shared noise are off too, which makes it the baseline."""
    windowed, guidance = settings.window > 1, backbone.guidance or 1.0
    sampling = SamplingConfig(
        backbone.steps, settings.seed, AttentionWindow(settings.window), windowed, guidance=guidance
    )
    if windowed and backbone.temporal_adapter:
        sampling = stack_adapter(sampling, backbone.temporal_adapter)
    if settings.adapter is not None:
        adapter = read_adapter(settings.adapter, backbone.name, backbone.digest)
        check_compatible(adapter, backbone.network, settings.adapter)
        sampling = stack_adapter(sampling, adapter)
    if windowed and settings.self_blocks != "auto":
        sampling = replace(sampling, window=replace(sampling.window, self_blocks=settings.self_blocks))
    trained = sampling.adapters[-1].window if settings.adapter else sampling.window
    if windowed and trained.frames > 1 and (blocks := trained.self_blocks) != sampling.window.self_blocks:
        log.warning("%s was trained with other windowed blocks: give --self-blocks %s.", settings.adapter, blocks)
    return replace(sampling, steps=settings.steps or sampling.steps)


def stack_adapter(sampling: SamplingConfig, adapter: Adapter) -> SamplingConfig:
    """Add an adapter, with any number of steps and choice of windowed layers that it sets."""
    window = replace(adapter.window, frames=sampling.window.frames) if adapter.sets_window else sampling.window
    return replace(
        sampling, adapters=(*sampling.adapters, adapter), window=window, steps=adapter.steps or sampling.steps
    )


def baseline_sampling(backbone: Backbone[Any], settings: GenerateSettings) -> SamplingConfig:
    """The same seed and guidance, with no window and no adapter."""
    sampling, kind = choose_sampling(backbone, replace(settings, window=1, adapter=None)), settings.baseline_kind
    return replace(sampling, shared_noise=kind != "per-frame", smooth_latents=kind == "smoothed")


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
    if np.median([area for area in masks.areas if area]) < SMALL_SUBJECT_AREA:
        yield "The subject is very small in the picture, so its shape will be rough."
    for name in ignored_options(settings):
        yield f"The {backbone.name} backbone has no {name} to set, so --{name} changes nothing."


class _Stopwatch:
    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}

    @contextmanager
    def __call__(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[name] = round(time.perf_counter() - start, 2)
