"""Point-cloud video, however it was saved, as one type."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from fourd_core.actions.data.depth import unproject_depth
from fourd_core.actions.data.depth_rendering import DEPTH_CAMERA, render_depth
from fourd_core.actions.data.sensor_files import (
    FPS,
    FRAME_SUFFIXES,
    check_length,
    read_array_file,
    read_folder,
    split_table,
)
from fourd_core.errors import InputError
from fourd_core.formats.arrays import ARRAY_SUFFIXES
from fourd_core.formats.clips import probe_clip
from fourd_core.formats.gltf_reader import choose_animation, read_character, refuse_fbx
from fourd_core.formats.output_layout import REPORT
from fourd_core.formats.point_clouds import valid_points
from fourd_core.formats.point_tables import TABLE_SUFFIXES, read_table
from fourd_core.formats.sequences import AnimatedMeshSequence, is_glb
from fourd_core.geometry.mesh import Points
from fourd_core.progress import Progress, silent
from fourd_core.settings import RecordingSettings

VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".webm", ".mkv", ".avi", ".mpg", ".mpeg", ".wmv", ".3gp", ".gif"}
VIDEO_SUFFIXES |= {".ts", ".mts", ".m2ts", ".flv", ".ogv", ".mxf"}
POOL = 1024
"""The points that are kept of each frame, for the model to sample from."""
MESH_FPS = 15.0
MIN_POINTS = 8
"""A frame with fewer is empty."""


@dataclass(frozen=True)
class Sighting:
    """Where a colour video shows the person, in each of its recording's frames."""

    pixels: Float[np.ndarray, "frame joint 2"]
    """As shares of the picture's width and height. NaN for a joint that is out of view."""
    legs_in_view: bool


@dataclass(frozen=True)
class Recording:
    points: Float[np.ndarray, "frame point 3"]
    """A random sample of each frame, in random order, in the camera frame's axes. The unit and origin are free."""
    frame_indices: Int[np.ndarray, " frame"]
    """Each frame's index in the file. Empty frames are left out."""
    fps: float
    person: Sighting | None = None
    """If it is from a colour video."""

    @property
    def seconds(self) -> float:
        return len(self.points) / self.fps


def read_recording(
    path: Path, settings: RecordingSettings = RecordingSettings(), pool: int = POOL, progress: Progress = silent
) -> Recording:
    if is_colour_video(path):
        return read_colour_video(path, pool, progress)
    clouds, fps = _open(path, settings)
    return make_recording(clouds, settings.fps or fps, path, pool)


def read_colour_video(
    path: Path, pool: int = POOL, progress: Progress = silent, end: float | None = None, work: Path | None = None
) -> Recording:
    """Up to the time `end`. A `work` folder keeps the masks and joints, for another reading."""
    from fourd_core.actions.data.colour_video import scan_video  # Only a video loads the video stack.

    seconds = probe_clip(path).seconds
    check_length(path, round(min(seconds, end or seconds) * MESH_FPS))
    points, frames, pixels, legs_in_view = scan_video(path, MESH_FPS, end, pool, progress, work)
    return Recording(points, frames, MESH_FPS, Sighting(pixels, legs_in_view))


def make_recording(clouds: Iterable[Points], fps: float, name: object, pool: int = POOL) -> Recording:
    rng, frames, origin = np.random.default_rng(0), {}, None
    for index, cloud in enumerate(clouds):
        if (points := sample_valid_points(cloud, pool, rng)) is not None:
            origin = points[0] if origin is None else origin  # Single precision is too coarse far from the origin.
            frames[index] = (points - origin).astype(np.float32)
    if not frames:
        raise InputError(f"{name} is empty: none of its frames has {MIN_POINTS} valid points.")
    if len(frames) == 1:
        raise InputError(f"{name} has a single frame of points, and an action takes several.")
    return Recording(np.stack(list(frames.values())), np.array(list(frames)), fps)


def sample_valid_points(cloud: Points, count: int, rng: np.random.Generator) -> Points | None:
    """`count` of its valid points, repeated if there are fewer."""
    if len(valid := valid_points(cloud)) < MIN_POINTS:
        return None
    points = valid[np.resize(rng.choice(len(valid), min(count, len(valid)), replace=False), count)]
    return points if (points != points[0]).any() else None


def is_recording(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in {".zip", ".glb", ".csv", *ARRAY_SUFFIXES}


def is_colour_video(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() in VIDEO_SUFFIXES


def _open(path: Path, settings: RecordingSettings) -> tuple[Iterable[Points], float]:
    """Each frame's points, in the camera frame's axes, and the rate that is usual for such a file."""
    suffix = path.suffix.lower()
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    refuse_fbx(path)
    if is_glb(path) or (path / REPORT).is_file():
        return _render_point_clouds(path if is_glb(path) else path / "animation.glb", settings), MESH_FPS
    if path.is_dir() or suffix == ".zip":
        return read_folder(path, settings), FPS
    if suffix in ARRAY_SUFFIXES:
        return read_array_file(path, settings)
    if suffix in TABLE_SUFFIXES and (table := read_table(path))[1] is not None:
        return split_table(path, table[0], table[1], settings), FPS
    if suffix in FRAME_SUFFIXES:
        raise InputError(f"{path} is a single frame: give the folder or zip that holds them all.")
    raise InputError(
        f"{path} is not a recording: give a video, .npy, .npz, .mat, .glb, or a folder or zip of depth frames."
    )


def _render_point_clouds(path: Path, settings: RecordingSettings) -> Iterator[Points]:
    character, fps = read_character(path), settings.fps or MESH_FPS
    animation = choose_animation(character, settings.animation if len(character.animations) > 1 else None, path)
    check_length(path, count := int(animation.duration * fps) + 1)
    poses = _GroundedMeshes(path, character, animation, np.arange(count) / fps)
    return (unproject_depth(depth, DEPTH_CAMERA.focal) for depth in render_depth(poses))


class _GroundedMeshes(AnimatedMeshSequence):
    """Keeps the feet in one place, as in the training data. A generated mesh is centred, so a raised arm lowers it."""

    def __getitem__(self, frame: Any) -> Any:
        mesh = super().__getitem__(frame)
        x, _, z = np.median(mesh.vertices, axis=0)
        return mesh.with_vertices(mesh.vertices - (x, mesh.vertices[:, 1].min(), z))
