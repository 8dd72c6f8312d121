"""Point-cloud video, however it was saved, as one type."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from fourd_core.actions.data.axes import POINT_WIDTHS, convert_axes, is_point_list
from fourd_core.actions.data.depth import unproject_depth
from fourd_core.actions.data.depth_images import FOCAL, MIN_DEPTH_SIDE, depth_clouds, frames_first, read_depth
from fourd_core.actions.data.depth_rendering import DEPTH_CAMERA, render_depth
from fourd_core.actions.data.rooms import find_room, person_clouds
from fourd_core.errors import InputError
from fourd_core.formats.arrays import ARRAY_SUFFIXES, read_arrays, read_npy
from fourd_core.formats.clips import probe_clip
from fourd_core.formats.gltf_reader import choose_animation, read_character, refuse_fbx
from fourd_core.formats.images import File, list_files, natural_order
from fourd_core.formats.lazy import LazySequence
from fourd_core.formats.output_layout import REPORT
from fourd_core.formats.point_clouds import CLOUD_SUFFIXES, check_points, read_cloud, valid_points
from fourd_core.formats.point_tables import TABLE_SUFFIXES, read_table
from fourd_core.formats.sequences import AnimatedMeshSequence, is_glb
from fourd_core.geometry.mesh import Points
from fourd_core.progress import Progress, silent
from fourd_core.settings import RecordingSettings

DEPTH_SUFFIXES = {".png", ".tif", ".tiff", ".pgm"}
FRAME_SUFFIXES = {".npy", *DEPTH_SUFFIXES, *CLOUD_SUFFIXES}
VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".webm", ".mkv", ".avi", ".mpg", ".mpeg", ".wmv", ".3gp", ".gif"}
VIDEO_SUFFIXES |= {".ts", ".mts", ".m2ts", ".flv", ".ogv", ".mxf"}
POOL = 1024
"""The points that are kept of each frame, for the model to sample from."""
FPS = 30.0
MESH_FPS = 15.0
MAX_FRAMES = 36_000
MIN_POINTS = 8
"""A frame with fewer is empty."""

POINT_NAMES = ("points", "xyz", "vertices")
DATA_SET_DEPTHS = {"depth": (280 / 320, 15.0), "d_depth": (285 / 320, FPS)}
"""The names of MSR-Action3D's and UTD-MHAD's arrays, with the focal length in image widths and the frame rate."""


@dataclass(frozen=True)
class Recording:
    points: Float[np.ndarray, "frame point 3"]
    """A random sample of each frame, in random order, in the camera frame's axes. The unit and origin are free."""
    frame_indices: Int[np.ndarray, " frame"]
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
    """Reads the files with the commonest folder and suffix, so that a stray note or picture does no harm."""
    files = list_files(path, FRAME_SUFFIXES, "depth images or files of points", prefer="depth")
    groups = [(str(file.parent), Path(file.name).suffix.lower()) for file in files]
    (folder, suffix), _ = (counts := Counter(groups)).most_common(1)[0]
    if (folders := sum(kind == suffix and count > 1 for (_, kind), count in counts.items())) > 1:
        raise InputError(f"{path} holds frames in {folders} folders: give one recording at a time.")
    files = [file for file, group in zip(files, groups, strict=True) if group == (folder, suffix)]
    _check_length(path, len(files))
    if suffix in DEPTH_SUFFIXES:
        return _depth_frames(path, LazySequence(read_depth, files), settings)
    if suffix != ".npy":
        return _point_clouds(path, LazySequence(read_cloud, files), settings)
    is_depth = _is_depth_image(np.squeeze(read_npy(files[0])))

    def read(file: File) -> np.ndarray:
        frame = np.squeeze(read_npy(file)) if is_depth else read_npy(file)
        if frame.dtype.kind not in "fiu" or not (_is_depth_image(frame) if is_depth else is_point_list(frame)):
            kind = "a depth image, as the first is" if is_depth else "one frame's depth image or points × 3"
            raise InputError(f"{file} holds {frame.dtype} of shape {frame.shape}, which is not {kind}.")
        check_points(file, len(frame))
        return frame

    return (_depth_frames if is_depth else _point_clouds)(path, LazySequence(read, files), settings)


def _is_depth_image(array: np.ndarray) -> bool:
    return array.ndim == 2 and min(array.shape) >= MIN_DEPTH_SIDE


def _from_arrays(path: Path, settings: RecordingSettings) -> tuple[Iterable[Points], float]:
    arrays = {name: _without_channel(array) for name, array in read_arrays(path).items() if array.dtype.kind in "fiu"}
    if not arrays:
        raise InputError(f"{path} holds no array of real numbers.")
    stacks = [name for name, array in arrays.items() if array.ndim == 3]
    if not stacks and len(frames := [arrays[name] for name in natural_order(arrays)]) > 1:
        if all(map(is_point_list, frames)):
            return _point_frames(path, frames, settings), FPS
        if all(map(_is_depth_image, frames)):
            return _depth_frames(path, frames, settings), FPS
    name = next((name for name in (*POINT_NAMES, *DATA_SET_DEPTHS) if name in stacks), (stacks or list(arrays))[0])
    array = arrays[name]
    named_depth = name in DATA_SET_DEPTHS
    may_be_depth = array.ndim == 3 and name not in POINT_NAMES and (named_depth or array.shape[2] != 3)
    if may_be_depth and (depths := frames_first(array, usually_last=named_depth)) is not None:
        widths, fps = DATA_SET_DEPTHS.get(name, (FOCAL, FPS))
        return _depth_frames(path, depths, settings, widths * depths.shape[2]), fps
    if array.ndim == 3 and array.shape[2] in POINT_WIDTHS:
        return _point_frames(path, array, settings), FPS
    cause = "a single frame, of shape" if is_point_list(array) or _is_depth_image(array) else "an array of shape"
    raise InputError(
        f"{path} holds {cause} {array.shape}: its axes should be frames × points × 3, or frames × height × width."
    )


def _without_channel(array: np.ndarray) -> np.ndarray:
    """Tensor libraries and MATLAB give a stack of depth images a channel axis of length 1."""
    return array.squeeze(array.shape.index(1, 1)) if array.ndim == 4 and 1 in array.shape[1:] else array


def _depth_frames(
    path: Path, depths: Sequence[np.ndarray] | np.ndarray, settings: RecordingSettings, focal: float | None = None
) -> Iterable[Points]:
    _check_length(path, len(depths))
    return depth_clouds(depths, settings.focal or focal, settings.rotate, path)


def _point_frames(path: Path, frames: Sequence[Points] | np.ndarray, settings: RecordingSettings) -> Iterable[Points]:
    _check_length(path, len(frames))
    check_points(path, max(map(len, frames), default=0))
    return _point_clouds(path, frames, settings)


def _point_clouds(path: Path, frames: Sequence[Points] | np.ndarray, settings: RecordingSettings) -> Iterable[Points]:
    clouds = LazySequence(lambda frame: convert_axes(frames[frame], settings.axes, settings.rotate), range(len(frames)))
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
