"""The subject's path through the world, from the meshes, masks and joints of a run."""

import logging
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from fourd_core.geometry.camera import Camera
from fourd_core.geometry.crop import Image, Mask
from fourd_core.geometry.mesh import Mesh, Points
from fourd_core.pipelines.path_results import path_warnings, write_overlay, write_positions, write_world
from fourd_core.pipelines.world import Run
from fourd_core.progress import Progress, silent, with_progress
from fourd_core.runs.background import BackgroundStore
from fourd_core.runs.output import OutputFolder, reopen_output, update_report
from fourd_core.runs.stores import AssetStore, TrajectoryStore
from fourd_core.runtime.devices import choose_device
from fourd_core.runtime.threads import thread_map
from fourd_core.settings import TrajectorySettings
from fourd_core.skeleton.asset import RiggedAsset
from fourd_core.trajectory.background import Background
from fourd_core.trajectory.camera_motion import camera_moves, track_camera
from fourd_core.trajectory.ground import find_lines
from fourd_core.trajectory.optimiser import OptimiserConfig, PyramidLevel, fit_focal_length, fit_poses
from fourd_core.trajectory.world import World

log = logging.getLogger(__name__)

LINE_FRAMES = 3
"""The frames of a moving camera in which vertical edges are looked for."""
LEVELS = (PyramidLevel(64, 6, 0.002),)
"""Under the lens that they were made for, meshes already fill their masks where they were made, and need few steps."""

Triple = tuple[float, float, float]


@dataclass(frozen=True)
class Trajectory:
    """The same facts are in `trajectory.csv`, and under `trajectory` in `report.json`."""

    times: tuple[float, ...]
    positions: tuple[Triple, ...]
    """The subject frame's origin in the camera frame, in `unit`s."""
    overlaps: tuple[float, ...]
    """The IoU of each frame's silhouette and mask; 0 where there is no subject."""
    mean_overlap: float
    """Over the frames that have a subject."""
    unit: str
    """`metre` where the subject's height was given, and else `subject`: the unit of `meshes/`."""
    scale: float
    """`unit`s in one unit of `meshes/`."""
    fov: float
    """Vertical, in degrees."""
    aspect: float
    """The picture's width over its height."""
    fov_source: str
    """`given`, `metadata`, `fitted` or `assumed`."""
    camera_moves: bool | None
    """None where the background is too plain to tell."""
    up: Triple
    camera_height: float
    """The ground's normal in the first frame's camera frame, and that camera's distance above it."""
    ground_source: str
    """`fitted` to the contacts, the posture and the picture's verticals, or `assumed` to be level with the camera."""
    warnings: tuple[str, ...]
    height: float = 0.0
    """The subject's, in `unit`s. Every other length is in proportion to it."""
    distance: float = 0.0
    """The length of the path of the body's centre."""
    mean_speed: float = 0.0
    top_speed: float = 0.0
    stride_length: float | None = None
    cadence: float | None = None
    """Footfalls a minute. These two are None unless a person or a quadruped takes more than one stride."""
    travel_source: str = "picture"
    """`picture` where the camera was tracked or taken to be still, and `feet` where only they show the travel."""
    typical_errors: dict[str, float] = field(default_factory=dict)
    """Of these measurements, in per cent, and of the knees in degrees: the benchmark's, given the lens and height."""

    def summary(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name not in ("times", "positions", "overlaps")}


def recover_trajectory(folder: str | Path, *, progress: Progress = silent, **options: Any) -> Trajectory:
    """Add the path to an earlier run's `folder`, or replace it. `options` are the fields of `TrajectorySettings`.

    Where the field of view or the height is not given, the one given to `generate` is used.
    """
    settings = TrajectorySettings(**options)
    with reopen_output(Path(folder), "frames", "masks", "growth", "shapes") as (output, stages, report):
        given, run = report["settings"], Run.of(stages, report)
        from_metadata = not settings.fov and report.get("fov_from_metadata", False)
        settings = replace(settings, fov=settings.fov or run.fov, height=settings.height or given.get("height"))
        path = fit_trajectory(output, run, settings, progress)
        result = write_trajectory(output, run, path, settings.height, from_metadata, progress)
        output.finish(stages | {"path": path.folder}, update_report(report, "trajectory", result.summary()))
    for warning in result.warnings:
        log.warning(warning)
    return result


def fit_trajectory(folder: OutputFolder, run: Run, settings: TrajectorySettings, progress: Progress) -> TrajectoryStore:
    """The stage that fits a position to every frame that has a mesh of its own, and tracks the camera."""
    frames, masks, meshes = run.frames, run.masks, run.meshes
    meshed_frames, config = (
        meshes.raw.frames.tolist(),
        OptimiserConfig(device=choose_device(settings.device)),
    )

    def mesh_and_mask(position: int) -> tuple[Mesh, Mask]:
        return meshes[meshed_frames[position]], masks.mask(meshed_frames[position])

    def make(path: Path) -> None:
        count, times = len(meshed_frames), [frames.times[index] for index in meshed_frames]
        camera, source = Camera.from_fov(*frames.size, settings.fov), "given" if settings.fov else "assumed"
        made_at = run.made_at[meshed_frames]
        if source == "assumed" and (fitted := fit_focal_length(mesh_and_mask, count, camera, config, made_at)):
            camera, source = fitted, "fitted"
        if camera == run.camera:
            poses = fit_poses(mesh_and_mask, times, camera, replace(config, levels=LEVELS), made_at)
        else:
            poses = fit_poses(mesh_and_mask, times, camera, config)
        positions = np.array([position for position, _ in with_progress(poses, "Fitting the path", count, progress)])
        background = _watch_background(run, camera, run.interpolated(positions), progress)
        TrajectoryStore(path).write(positions, camera, source, camera_moves(background))
        BackgroundStore(path).write(background)

    return TrajectoryStore(folder.stage("path", [meshes.raw.folder.name, settings.fov], make, version=4))


def _watch_background(run: Run, camera: Camera, positions: Points, progress: Progress) -> Background:
    def read(index: int) -> tuple[Image, Mask]:
        return run.frames.image(index), run.masks.mask(index)

    count = len(run.frames)
    masked = with_progress(thread_map(read, range(count)), "Watching the background", count, progress)
    background = track_camera(masked, camera, run.supports + positions[:, None])
    first_shot = int(np.append(background.cuts, True).argmax())
    chosen = np.unique(np.linspace(0, first_shot - 1, LINE_FRAMES if camera_moves(background) else 1).astype(int))
    lines = [find_lines(*read(index), camera) @ background.rotations[index].T for index in chosen.tolist()]
    return replace(background, lines=np.vstack(lines) / len(lines))


def write_trajectory(
    folder: OutputFolder, run: Run, path: TrajectoryStore, height: float | None, from_metadata: bool, progress: Progress
) -> Trajectory:
    """Write the path's results to the folder's draft. `from_metadata` says that the clip itself gave the lens."""
    world = run.world(path.folder)
    ious = write_overlay(folder.draft / "overlay.mp4", run, world, progress)
    world = world.scaled(height / world.height) if height else world
    write_positions(folder.draft / "trajectory.csv", world, ious)
    mean_iou, fov_source = float(ious[run.masks.present].mean()), "metadata" if from_metadata else path.fov_source
    return Trajectory(
        times=tuple(run.frames.times),
        positions=tuple(map(tuple, world.positions.tolist())),
        overlaps=tuple(ious.tolist()),
        mean_overlap=mean_iou,
        unit="metre" if height else "subject",
        scale=world.scale,
        fov=path.camera.fov,
        aspect=path.camera.width / path.camera.height,
        fov_source=fov_source,
        camera_moves=path.camera_moves,
        warnings=tuple(path_warnings(run, path, world, mean_iou, bool(height))),
        **write_world(folder, run, world, progress),
    )


def rewrite_world(
    folder: OutputFolder, stages: dict[str, Path], report: dict[str, Any], progress: Progress
) -> dict[str, Any]:
    """Write what depends on the rig again, if the run has a path, and return the report with the new measurements."""
    if not (summary := report.get("trajectory")):
        return report
    run, path = Run.of(stages, report), TrajectoryStore(stages["path"])
    world = run.world(path.folder).scaled(summary["scale"])
    warnings = tuple(path_warnings(run, path, world, summary["mean_overlap"], summary["unit"] == "metre"))
    summary = summary | write_world(folder, run, world, progress) | {"warnings": warnings}
    return update_report(report, "trajectory", summary)


def recorded_world(stages: dict[str, Path], report: dict[str, Any]) -> World:
    """That of a finished run's `world.glb`. For a run with no path it is worked out from the meshes and joints."""
    world = Run.of(stages, report).world(stages.get("path"))
    if summary := report.get("trajectory"):
        return world.scaled(summary["scale"])
    return world.scaled((report["settings"].get("height") or world.height) / world.height)


def grounded_asset(stages: dict[str, Path], report: dict[str, Any]) -> RiggedAsset:
    """The run's rig as it travels over y = 0, in metres where the height is known. A named rig's feet are planted."""
    return recorded_world(stages, report).place(AssetStore(stages["rig"]).asset())
