"""The subject's path through the world, from the meshes, masks and joints of a run."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fourd_core.geometry.camera import Camera
from fourd_core.geometry.crop import Image, Mask
from fourd_core.geometry.mesh import Mesh, Points
from fourd_core.pipelines.path_results import path_warnings, write_overlay, write_positions, write_world
from fourd_core.progress import Progress, silent, with_progress
from fourd_core.runs.opening import open_run
from fourd_core.runs.run import Run
from fourd_core.runs.stores import BackgroundStore, TrajectoryStore
from fourd_core.runs.summaries import PathSummary, Triple
from fourd_core.runtime.devices import choose_device
from fourd_core.runtime.threads import thread_map
from fourd_core.settings import TrajectorySettings
from fourd_core.trajectory.background import Background
from fourd_core.trajectory.camera_motion import camera_moves, track_camera
from fourd_core.trajectory.ground import find_lines
from fourd_core.trajectory.optimiser import OptimiserConfig, PyramidLevel, fit_focal_length, fit_poses

log = logging.getLogger(__name__)

LINE_FRAMES = 3
"""The frames of a moving camera in which vertical edges are looked for."""
LEVELS = (PyramidLevel(64, 6, 0.002),)
"""Under the lens that they were made for, meshes already fill their masks where they were made, and need few steps."""


@dataclass(frozen=True, kw_only=True)
class Trajectory(PathSummary):
    """The path's summary, with what `trajectory.csv` has for each frame."""

    times: tuple[float, ...]
    positions: tuple[Triple, ...]
    """The subject frame's origin in the camera frame: in metres, or else in the unit of `meshes/`."""
    overlaps: tuple[float, ...]
    """The IoU of each frame's silhouette and mask; 0 where there is no subject."""


def recover_trajectory(folder: str | Path, *, progress: Progress = silent, **options: Any) -> Trajectory:
    """Add the path to an earlier run's `folder`, or replace it. `options` are the fields of `TrajectorySettings`.

    Where the field of view or the height is not given, the one given to `generate` is used.
    """
    settings = TrajectorySettings(**options)
    with open_run(Path(folder)) as run:
        run, result = with_trajectory(run, settings, progress)
        run.finish()
    for warning in result.warnings:
        log.warning(warning)
    return result


def with_trajectory(run: Run, settings: TrajectorySettings, progress: Progress) -> tuple[Run, Trajectory]:
    """Fit the path, and write its results to the folder's draft."""
    given, from_metadata = run.report.settings, run.report.fov_from_metadata and not settings.fov
    height = settings.height or given.height
    path = fit_trajectory(run, settings, progress)
    run = replace(run, path=path, background=BackgroundStore(path.folder))
    world = run.unscaled_world
    ious = write_overlay(run.folder.draft / "overlay.mp4", run, world, progress)
    world = world.scaled(height / world.height) if height else world
    write_positions(run.folder.draft / "trajectory.csv", world, ious)
    fov_source = "metadata" if from_metadata else path.fov_source
    mean_iou = float(ious[run.masks.present].mean())
    summary = PathSummary(
        mean_overlap=mean_iou,
        fov=path.camera.fov,
        aspect=path.camera.width / path.camera.height,
        fov_source=fov_source,
        camera_moves=path.camera_moves,
        warnings=tuple(path_warnings(run, path, world, mean_iou, bool(height))),
        **write_world(run, world if height else world.scaled(1 / world.height), bool(height), fov_source, progress),
    )
    times, positions = tuple(run.frames.times), tuple(map(tuple, world.positions.tolist()))
    result = Trajectory(**vars(summary), times=times, positions=positions, overlaps=tuple(ious.tolist()))
    return replace(run, report=run.report.with_trajectory(summary)), result


def rewrite_world(run: Run, progress: Progress) -> Run:
    """Write again what depends on the rig, if the run has a path, and put the new measurements in the report."""
    if not (run.path and (summary := run.report.trajectory)):
        return run
    warnings = tuple(path_warnings(run, run.path, run.world, summary.mean_overlap, run.in_metres))
    measured = write_world(run, run.measured_world, run.in_metres, summary.fov_source, progress)
    summary = replace(summary, warnings=warnings, **measured)
    return replace(run, report=run.report.with_trajectory(summary))


def fit_trajectory(run: Run, settings: TrajectorySettings, progress: Progress) -> TrajectoryStore:
    """The stage that fits a position to every frame that has a mesh of its own, and tracks the camera."""
    frames, masks, meshes, fov = run.frames, run.masks, run.meshes, settings.fov or run.report.settings.fov
    meshed_frames, config = meshes.raw.frames.tolist(), OptimiserConfig(device=choose_device(settings.device))

    def mesh_and_mask(position: int) -> tuple[Mesh, Mask]:
        return meshes[meshed_frames[position]], masks.mask(meshed_frames[position])

    def make(path: Path) -> None:
        count, times = len(meshed_frames), [frames.times[index] for index in meshed_frames]
        camera, source = Camera.from_fov(*frames.size, fov), "given" if fov else "assumed"
        made_at = meshes.origins[meshed_frames]
        if source == "assumed" and (fitted := fit_focal_length(mesh_and_mask, count, camera, config, made_at)):
            camera, source = fitted, "fitted"
        if camera == run.camera:
            poses = fit_poses(mesh_and_mask, times, camera, replace(config, levels=LEVELS), made_at)
        else:
            poses = fit_poses(mesh_and_mask, times, camera, config)
        positions = np.array([position for position, _ in with_progress(poses, "Fitting the path", count, progress)])
        background = _watch_background(run, camera, meshes.interpolated(positions), progress)
        TrajectoryStore(path).write(positions, camera, source, camera_moves(background))
        BackgroundStore(path).write(background)

    return TrajectoryStore(run.folder.stage("path", [meshes.raw.folder.name, fov], make, version=5))


def _watch_background(run: Run, camera: Camera, positions: Points, progress: Progress) -> Background:
    def read(index: int) -> tuple[Image, Mask]:
        return run.frames.image(index), run.masks.mask(index)

    count = len(run.frames)
    masked = with_progress(thread_map(read, range(count)), "Watching the background", count, progress)
    background = track_camera(masked, camera, run.meshes.supports + positions[:, None])
    first_shot = int(np.append(background.cuts, True).argmax())
    chosen = np.unique(np.linspace(0, first_shot - 1, LINE_FRAMES if camera_moves(background) else 1).astype(int))
    lines = [find_lines(*read(index), camera) @ background.rotations[index].T for index in chosen.tolist()]
    return replace(background, lines=np.vstack(lines) / len(lines))
