"""The files that users open, written from the finished stages."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np

from fourd_core.formats.gltf_writer import WorldPlacement, write_asset, write_flip_book
from fourd_core.formats.meshes import write_ply
from fourd_core.formats.output_layout import frame_path
from fourd_core.formats.video import write_video
from fourd_core.geometry.camera import Camera, look_rotation, orbit_rotation
from fourd_core.geometry.crop import Image
from fourd_core.progress import Progress, with_progress
from fourd_core.render.preview import draw_on_cpu, letterbox
from fourd_core.render.skeleton import draw_skeleton
from fourd_core.runs.joints import write_joints_csv
from fourd_core.runs.placed_meshes import PlacedMeshes
from fourd_core.runs.run import Run
from fourd_core.runs.stores import AssetStore
from fourd_core.runtime.threads import thread_map
from fourd_core.trajectory.world import World

PANEL_SIZE = 320
PREVIEW_CAMERA = Camera.from_fov(PANEL_SIZE, PANEL_SIZE, 25)
PREVIEW_DISTANCE = 5.6


def write_results(run: Run, progress: Progress) -> None:
    """The masks, the meshes, the baseline and the joints, to the folder's draft."""
    draft = run.folder.draft
    (draft / "masks").mkdir()
    for index in range(len(run.frames)):
        shutil.copyfile(frame_path(run.masks.folder, index, ".png"), frame_path(draft / "masks", index, ".png"))
    write_meshes(draft / "meshes", run.meshes, progress)
    if run.baseline:
        baseline = replace(run.meshes, raw=run.baseline)
        write_meshes(draft / "baseline" / "meshes", baseline, progress)
        write_animation(draft / "baseline" / "animation.glb", baseline, None, progress)
    if run.tracks:
        write_joints_csv(draft / "joints.csv", run.tracks, run.frames.times)


def write_meshes(folder: Path, meshes: PlacedMeshes, progress: Progress) -> None:
    folder.mkdir(parents=True)
    written = thread_map(lambda i: write_ply(frame_path(folder, i, ".ply"), meshes[i]), range(len(meshes.times)))
    list(with_progress(written, "Writing meshes", len(meshes.times), progress))


def write_animation(
    path: Path, meshes: PlacedMeshes, rigged: AssetStore | None, progress: Progress, world: World | None = None
) -> None:
    """The rigged asset where there is one, and else a flip-book."""
    progress(stage := "Writing the animation" if world is None else "Writing the world", 0, None)
    if rigged is None:
        placement = WorldPlacement(world.origins, world.scale, world.camera) if world else None
        write_flip_book(path, with_progress(meshes, stage, len(meshes.times), progress), meshes.times, placement)
    elif world is None:
        write_asset(path, rigged.asset())
    else:
        write_asset(path, world.place(rigged.asset()), world.camera)


def write_preview(path: Path, run: Run, progress: Progress) -> None:
    """The input, with any joints drawn on it, beside what `animation.glb` holds, from the camera and from the side."""
    frames, meshes, joints = run.frames, run.meshes, run.tracks
    panel = np.array(
        [int(np.clip(PANEL_SIZE * frames.size[0] / frames.size[1], PANEL_SIZE / 2, 2 * PANEL_SIZE)), PANEL_SIZE]
    )
    offset = np.array([0, 0, -PREVIEW_DISTANCE])

    def draw(index: int) -> tuple[float, Image]:
        picture = letterbox(frames.image(index), *panel)
        if joints and joints.confidences[index].any():
            pixels = (joints.pixels[index] - np.divide(frames.size, 2)) * (panel / frames.size).min() + panel / 2
            picture = draw_skeleton(picture, joints.plan, pixels, joints.confidences[index])
        mesh = run.asset.pose(index) if run.rig else meshes[index]
        rotations = (look_rotation(meshes.placements[index][1].centre).T, orbit_rotation(90, 8))
        views = (draw_on_cpu(PREVIEW_CAMERA, mesh.transformed(rotation, offset)) for rotation in rotations)
        return frames.times[index], np.hstack([picture, *views])

    drawn = with_progress(thread_map(draw, range(len(frames))), "Drawing the preview", len(frames), progress)
    write_video(path, drawn)
