"""Point-cloud video, however it was saved, as one type."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from fourd_core.actions.data.depth import unproject_depth
from fourd_core.actions.data.depth_images import FOCAL, MIN_DEPTH_SIDE, depth_clouds, frames_first, read_depth
from fourd_core.actions.data.depth_rendering import DEPTH_CAMERA, render_depth
from fourd_core.actions.data.rooms import find_room, person_clouds
from fourd_core.errors import InputError
from fourd_core.formats.arrays import ARRAY_SUFFIXES, read_arrays
from fourd_core.formats.clips import probe_clip
from fourd_core.formats.gltf_reader import choose_animation, read_character
from fourd_core.formats.images import list_files, natural_order
from fourd_core.formats.lazy import LazySequence
from fourd_core.formats.output_layout import REPORT
from fourd_core.formats.point_clouds import CLOUD_SUFFIXES, read_cloud, valid_points
from fourd_core.formats.point_tables import TABLE_SUFFIXES, read_table
from fourd_core.formats.sequences import AnimatedMeshSequence, is_glb
from fourd_core.geometry.mesh import Points
from fourd_core.progress import Progress, silent
from fourd_core.settings import Axes, RecordingSettings

FRAME_SUFFIXES = {".png", *CLOUD_SUFFIXES}
VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".webm", ".mkv", ".avi", ".mpg", ".mpeg", ".mts", ".wmv", ".3gp", ".gif"}
POOL = 1024
"""The points that are kept of each frame, for the model to sample from."""
FPS = 30.0
MESH_FPS = 15.0
MAX_FRAMES = 36_000
MAX_POINTS = 5_000_000
MIN_POINTS = 8
"""A frame with fewer is empty."""

DATA_SET_DEPTHS = {"depth": (280 / 320, 15.0), "d_depth": (285 / 320, FPS)}
"""The names of MSR-Action3D's and UTD-MHAD's arrays, with the focal length in image widths and the frame rate."""
AXIS_CONVERSIONS = {
    "y-up": ([0, 1, 2], (1, 1, 1)),
    "y-down": ([0, 1, 2], (1, -1, -1)),
    "z-up": ([0, 2, 1], (1, 1, -1)),
}
"""The columns that become x, y and z, and their signs."""


@dataclass(frozen=True)
class Recording:
    points: Float[np.ndarray, "frame point 3"]
    """A random sample of each frame, in random order, in the camera frame's axes. The unit and origin are free."""
    frame_indices: Int[np.ndarray, " frame"] = field(metadata={"stored_as": "numbers"})
    """Each frame's index in the file. Empty frames are left out."""
    fps: float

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


def read_colour_video(path: Path, pool: int = POOL, progress: Progress = silent, end: float | None = None) -> Recording:
    """Up to the time `end`."""
    from fourd_core.actions.data.colour_video import scan_video  # Only a video loads the video stack.

    length = probe_clip(path)
    fps = min(length.fps, MESH_FPS)
    _check_length(path, round(min(length.seconds, end or length.seconds) * fps))
    return Recording(*scan_video(path, fps, end, pool, progress))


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


def convert_axes(points: np.ndarray, axes: Axes) -> np.ndarray:
    """Into the camera frame's axes."""
    columns, signs = AXIS_CONVERSIONS[axes]
    return points[..., columns] * signs


def is_recording(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in {".zip", ".glb", ".csv", *ARRAY_SUFFIXES}


def is_colour_video(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() in VIDEO_SUFFIXES


def _open(path: Path, settings: RecordingSettings) -> tuple[Iterable[Points], float]:
    """Each frame's points, in the camera frame's axes, and the rate that is usual for such a file."""
    suffix = path.suffix.lower()
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if is_glb(path) or (path / REPORT).is_file():
        return _render_point_clouds(path if is_glb(path) else path / "animation.glb", settings), MESH_FPS
    if path.is_dir() or suffix == ".zip":
        return _from_files(path, settings), FPS
    if suffix in ARRAY_SUFFIXES:
        return _from_arrays(path, settings)
    if suffix in TABLE_SUFFIXES and (table := read_table(path))[1] is not None:
        order = np.argsort(table[1], kind="stable")
        return _point_frames(
            path, np.split(table[0][order], np.flatnonzero(np.diff(table[1][order])) + 1), settings
        ), FPS
    if suffix in FRAME_SUFFIXES:
        raise InputError(f"{path} is a single frame: give the folder or zip that holds them all.")
    raise InputError(
        f"{path} is not a recording: give a video, .npy, .npz, .mat, .glb, or a folder or zip of depth frames."
    )


def _from_files(path: Path, settings: RecordingSettings) -> Iterable[Points]:
    """Reads the files with the commonest suffix, so that a stray note or picture does no harm."""
    files = list_files(path, FRAME_SUFFIXES, "PLY, PCD, XYZ, CSV or depth PNG files")
    suffix = Counter(Path(file.name).suffix.lower() for file in files).most_common(1)[0][0]
    files = [file for file in files if file.name.lower().endswith(suffix)]
    if len(folders := {str(file.parent) for file in files}) > 1:
        raise InputError(f"{path} holds frames in {len(folders)} folders: give one recording at a time.")
    _check_length(path, len(files))
    if suffix == ".png":
        return depth_clouds(LazySequence(read_depth, files), settings.focal, path)
    return _point_clouds(path, LazySequence(read_cloud, files), settings.axes)


def _from_arrays(path: Path, settings: RecordingSettings) -> tuple[Iterable[Points], float]:
    arrays = {name: _without_channel(array) for name, array in read_arrays(path).items() if array.dtype.kind in "fiu"}
    if not arrays:
        raise InputError(f"{path} holds no array of real numbers.")
    stacks = [name for name, array in arrays.items() if array.ndim == 3]
    if not stacks and len(frames := [arrays[name] for name in natural_order(arrays)]) > 1:
        if all(frame.shape[1:] == (3,) for frame in frames):
            return _point_frames(path, frames, settings), FPS
        if all(frame.ndim == 2 and min(frame.shape) >= MIN_DEPTH_SIDE for frame in frames):
            return _depth_frames(path, frames, settings.focal), FPS
    name = next((name for name in ("points", *DATA_SET_DEPTHS) if name in stacks), (stacks or list(arrays))[0])
    array = arrays[name]
    if array.ndim == 3 and array.shape[2] == 3 and name not in DATA_SET_DEPTHS:
        return _point_frames(path, array, settings), FPS
    if array.ndim == 3 and (depths := frames_first(array, usually_last=name in DATA_SET_DEPTHS)) is not None:
        widths, fps = DATA_SET_DEPTHS.get(name, (FOCAL, FPS))
        return _depth_frames(path, depths, settings.focal or widths * depths.shape[2]), fps
    cause = "a single frame, of shape" if array.shape[1:] == (3,) else "an array of shape"
    raise InputError(
        f"{path} holds {cause} {array.shape}: its axes should be frames × points × 3, or frames × height × width."
    )


def _without_channel(array: np.ndarray) -> np.ndarray:
    """Tensor libraries and MATLAB give a stack of depth images a channel axis of length 1."""
    return array.squeeze(array.shape.index(1, 1)) if array.ndim == 4 and 1 in array.shape[1:] else array


def _depth_frames(path: Path, depths: Sequence[np.ndarray] | np.ndarray, focal: float | None) -> Iterable[Points]:
    _check_length(path, len(depths))
    return depth_clouds(depths, focal, path)


def _point_frames(path: Path, frames: Sequence[Points] | np.ndarray, settings: RecordingSettings) -> Iterable[Points]:
    _check_length(path, len(frames))
    if (most := max(map(len, frames), default=0)) > MAX_POINTS:
        raise InputError(f"{path} has {most:,} points in a frame, past the limit of {MAX_POINTS:,}.")
    return _point_clouds(path, frames, settings.axes)


def _point_clouds(path: Path, frames: Sequence[Points] | np.ndarray, axes: Axes) -> Iterable[Points]:
    clouds = LazySequence(lambda frame: convert_axes(frames[frame], axes), range(len(frames)))
    return person_clouds(clouds, room, path) if (room := find_room(clouds)) else clouds


def _render_point_clouds(path: Path, settings: RecordingSettings) -> Iterator[Points]:
    character, fps = read_character(path), settings.fps or MESH_FPS
    animation = choose_animation(character, settings.animation if len(character.animations) > 1 else None, path)
    _check_length(path, count := int(animation.duration * fps) + 1)
    poses = _GroundedMeshes(path, character, animation, np.arange(count) / fps)
    return (unproject_depth(depth, DEPTH_CAMERA.focal) for depth in render_depth(poses))


class _GroundedMeshes(AnimatedMeshSequence):
    """Keeps the feet in one place, as in the training data. A generated mesh is centred, so a raised arm lowers it."""

    def __getitem__(self, frame: Any) -> Any:
        mesh = super().__getitem__(frame)
        x, _, z = np.median(mesh.vertices, axis=0)
        return mesh.with_vertices(mesh.vertices - (x, mesh.vertices[:, 1].min(), z))


def _check_length(path: Path, frames: int) -> None:
    if frames > MAX_FRAMES:
        raise InputError(f"{path} has {frames:,} frames, past the limit of {MAX_FRAMES:,}.")
