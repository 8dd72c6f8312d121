"""The path's files and warnings, from a run and its solved world."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from fourd_core.formats.video import write_video
from fourd_core.geometry.crop import Image, mask_iou
from fourd_core.geometry.mesh import Points
from fourd_core.pipelines.results import write_animation
from fourd_core.progress import Progress, with_progress
from fourd_core.render.overlay import draw_mesh, draw_trail, shrunk
from fourd_core.render.raster import depth_peel
from fourd_core.runs.run import Run
from fourd_core.runs.stores import TrajectoryStore
from fourd_core.runtime.threads import thread_map
from fourd_core.skeleton.contacts import legs_of
from fourd_core.trajectory.angles import joint_angles
from fourd_core.trajectory.uncertainty import typical_errors
from fourd_core.trajectory.world import World

POOR_IOU = 0.7
TRAIL_FRAMES = 240
MAX_ZOOM, MAX_UNTRACKED = 1.08, 0.25


def write_overlay(path: Path, run: Run, world: World, progress: Progress) -> np.ndarray:
    """Returns each frame's IoU. A zoom is put back, since the mesh is drawn through the first frame's lens."""
    camera, times, ious = world.camera, run.frames.times, np.zeros(len(run.frames))

    def overlay(index: int) -> tuple[float, Image]:
        picture = shrunk(run.frames.image(index))
        if run.masks.areas[index]:
            mesh = run.meshes[index].transformed(translation=world.positions[index] / world.zoom_factors[index])
            faces = depth_peel(mesh, camera.lens).faces[..., 0]
            ious[index] = mask_iou(faces >= 0, run.masks.mask(index))
            draw_mesh(picture, mesh, faces)
        trail = world.centres[max(index - TRAIL_FRAMES, 0) : index + 1]
        seen = (trail - camera.positions[index]) @ camera.rotations[index]
        return times[index], draw_trail(picture, camera.lens, seen / world.zoom_factors[index])

    write_video(
        path, with_progress(thread_map(overlay, range(len(times))), "Drawing the overlay", len(times), progress)
    )
    return ious


def write_positions(path: Path, world: World, ious: np.ndarray) -> None:
    _write_columns(path, world, _xyz(world.positions) | {"iou": ious.round(4)})


def write_world(run: Run, world: World, in_metres: bool, fov_source: str, progress: Progress) -> dict[str, Any]:
    """Write `world.glb`, `path.csv` and `angles.csv`, and return the fields of `PathSummary` that go with them."""
    write_animation(run.folder.draft / "world.glb", run.meshes, run.rig, progress, world)
    _write_columns(run.folder.draft / "path.csv", world, _xyz(world.centres) | {"speed": world.speeds})
    if body := world.body:
        known = np.where(body.feet_in_view, world.contacts.down[:, : len(legs_of(body.plan))], np.nan)
        contacts = {f"{leg.name}_contact": down for leg, down in zip(legs_of(body.plan), known.T, strict=True)}
        angles = {name: degrees.round(1) for name, degrees in joint_angles(body).items()}
        _write_columns(run.folder.draft / "angles.csv", world, angles | contacts)
    return asdict(world.measurements) | {
        "unit": "metre" if in_metres else "height",
        "scale": world.scale,
        "up": tuple(world.ground.up.tolist()),
        "camera_height": float(world.camera.positions[0, 1]),
        "ground_source": "fitted" if world.ground.fitted else "assumed",
        "height": round(world.height, 9),
        "travel_source": "feet" if world.from_feet else "picture",
        "typical_errors": typical_errors(world, fov_source, _untracked(run, world)),
    }


def _untracked(run: Run, world: World) -> bool:
    """Whether the camera moves, and neither the background nor the feet say how."""
    lost = (~run.camera_motion.tracked & ~run.camera_motion.cuts)[1:]
    return bool(run.path and run.path.camera_moves and not world.from_feet and lost.mean() > MAX_UNTRACKED)


def _xyz(points: Points) -> dict[str, np.ndarray]:
    return dict(zip("xyz", points.T, strict=True))


def _write_columns(path: Path, world: World, columns: dict[str, np.ndarray]) -> None:
    """NaN is an empty cell."""
    columns = {"frame": np.arange(len(world.centres)), "time": world.camera.times} | columns
    cells = np.char.replace(np.char.mod("%.9g", np.column_stack(list(columns.values()))), "nan", "")
    np.savetxt(path, cells, "%s", ",", header=",".join(columns), comments="")


def path_warnings(run: Run, path: TrajectoryStore, world: World, mean_iou: float, in_metres: bool) -> Iterator[str]:
    background = run.camera_motion
    times = world.camera.times
    if world.cuts.any():
        yield (
            f"The picture jumps at {_listed(times[world.cuts])}, as at a cut, so the path is joined up there and "
            "leaves out any travel in between."
        )
    if (held := np.diff(times) - np.diff(world.clock) > 1e-6).any():
        yield (
            f"The frame at {_listed(times[:-1][held])} is held, so speeds leave out the "
            f"{times[-1] - world.clock[-1]:.1f} s for which the picture stands still."
        )
    if (zoom := np.exp(np.ptp(background.log_zoom))) > MAX_ZOOM:
        yield f"The camera zooms by {zoom - 1:.0%}. The path is corrected, but world.glb's camera keeps its first lens."
    if _untracked(run, world):
        yield "The camera moves and could not be tracked, so the path is relative to the camera and not to the ground."
    if world.from_feet and path.camera_moves is False:
        yield "The feet walk but the subject stays put, as on a treadmill, so the travel is that of its feet."
    if in_metres and path.fov_source == "assumed":
        yield (
            f"The lens is assumed to span {path.camera.fov:.0f}°, and distances towards the camera scale with it: "
            "with a lens twice as wide they are about half as long. Give the field of view if you know it."
        )
    if mean_iou < POOR_IOU:
        yield f"The meshes match the masks poorly (mean overlap {mean_iou:.2f}), so the path is rough."
    if in_metres and not world.body and not run.meshes.scale_change.untruncated[run.masks.present].any():
        yield "The subject is never wholly in the picture, so its height is taken for that of the part in view."


def _listed(times: np.ndarray) -> str:
    return ", ".join(f"{time:.2f} s" for time in times[:3]) + " and later" * (len(times) > 3)
