"""A depth camera's files, as depth images or as points, to each frame's points of the person alone."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from fourd_core.actions.data.axes import POINT_WIDTHS, convert_axes, is_point_list
from fourd_core.actions.data.depth_images import FOCAL, MIN_DEPTH_SIDE, depth_clouds, frames_first, read_depth
from fourd_core.actions.data.rooms import find_room, person_clouds
from fourd_core.errors import InputError
from fourd_core.formats.arrays import read_arrays, read_npy
from fourd_core.formats.images import File, list_files, natural_order
from fourd_core.formats.lazy import LazySequence
from fourd_core.formats.point_clouds import CLOUD_SUFFIXES, check_points, read_cloud
from fourd_core.geometry.mesh import Points
from fourd_core.settings import RecordingSettings

DEPTH_SUFFIXES = {".png", ".tif", ".tiff", ".pgm"}
FRAME_SUFFIXES = {".npy", *DEPTH_SUFFIXES, *CLOUD_SUFFIXES}
FPS = 30.0
MAX_FRAMES = 36_000
POINT_NAMES = ("points", "xyz", "vertices")
DATA_SET_DEPTHS = {"depth": (280 / 320, 15.0), "d_depth": (285 / 320, FPS)}
"""The names of MSR-Action3D's and UTD-MHAD's arrays, with the focal length in image widths and the frame rate."""


def split_table(path: Path, points: Points, frames: np.ndarray, settings: RecordingSettings) -> Iterable[Points]:
    """`frames` has each point's frame."""
    order = np.argsort(frames, kind="stable")
    return _point_frames(path, np.split(points[order], np.flatnonzero(np.diff(frames[order])) + 1), settings)


def read_folder(path: Path, settings: RecordingSettings) -> Iterable[Points]:
    """Reads the files with the commonest folder and suffix, so that a stray note or picture does no harm."""
    files = list_files(path, FRAME_SUFFIXES, "depth images or files of points", prefer="depth")
    groups = [(str(file.parent), Path(file.name).suffix.lower()) for file in files]
    (folder, suffix), _ = (counts := Counter(groups)).most_common(1)[0]
    if (folders := sum(kind == suffix and count > 1 for (_, kind), count in counts.items())) > 1:
        raise InputError(f"{path} holds frames in {folders} folders: give one recording at a time.")
    files = [file for file, group in zip(files, groups, strict=True) if group == (folder, suffix)]
    check_length(path, len(files))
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


def read_array_file(path: Path, settings: RecordingSettings) -> tuple[Iterable[Points], float]:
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
    check_length(path, len(depths))
    return depth_clouds(depths, settings.focal or focal, settings.rotate, path)


def _point_frames(path: Path, frames: Sequence[Points] | np.ndarray, settings: RecordingSettings) -> Iterable[Points]:
    check_length(path, len(frames))
    check_points(path, max(map(len, frames), default=0))
    return _point_clouds(path, frames, settings)


def _point_clouds(path: Path, frames: Sequence[Points] | np.ndarray, settings: RecordingSettings) -> Iterable[Points]:
    clouds = LazySequence(lambda frame: convert_axes(frames[frame], settings.axes, settings.rotate), range(len(frames)))
    return person_clouds(clouds, room, path) if (room := find_room(clouds)) else clouds


def check_length(path: Path, frames: int) -> None:
    if frames > MAX_FRAMES:
        raise InputError(f"{path} has {frames:,} frames, past the limit of {MAX_FRAMES:,}.")
