"""Depth images as point clouds of the person alone."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from fourd_core.actions.data.depth import Depth, has_background, unproject_depth
from fourd_core.actions.data.rooms import SCENE_POINTS, find_room, person_clouds
from fourd_core.errors import InputError
from fourd_core.formats.images import File, read_image
from fourd_core.formats.lazy import LazySequence
from fourd_core.geometry.mesh import Points

FOCAL = 0.88
"""The default focal length, a Kinect's, in image widths."""
MIN_DEPTH_SIDE = 32
CAMERA_ASPECTS = (4 / 3, 16 / 9, 512 / 424)


def read_depth(file: File) -> Depth:
    image = read_image(file)
    if image.mode.startswith(("I", "F")):
        return np.asarray(image)
    colors = np.asarray(image.convert("RGB"))
    if np.ptp(colors, axis=-1).any():
        raise InputError(f"{file} is a colour picture, not a depth image with one number a pixel.")
    return colors[..., 0]


def clean_depth(depth: np.ndarray) -> Depth:
    """Sets invalid pixels to zero. Cameras mark them with NaN, infinity, a negative number or 65535."""
    depth = np.array(depth, np.float32, order="C")
    depth[~(depth > 0) | (depth == 65535) | (depth == np.inf)] = 0
    return depth


def frames_first(stack: np.ndarray, usually_last: bool = False) -> np.ndarray | None:
    """A 3D array as frames × height × width, whether its frames come first or last. None if it is not depth images."""
    first, last = stack, np.moveaxis(stack, 2, 0)
    usual, other = (last, first) if usually_last else (first, last)
    match [side >= MIN_DEPTH_SIDE for side in stack.shape]:
        case [True, True, True]:
            return other if _layout_cost(other) < _layout_cost(usual) / 2 else usual
        case [False, True, True]:
            return first
    # A short last axis may also be the columns of points with colours or normals.
    return last if usually_last or (min(last.shape[1:]) >= MIN_DEPTH_SIDE and _has_camera_aspect(last)) else None


def _layout_cost(frames: np.ndarray) -> float:
    """Mean depth varies less between frames than between rows or columns. A shape that no camera has costs more."""
    sample = clean_depth(frames[tuple(slice(None, None, side // MIN_DEPTH_SIDE) for side in frames.shape)])
    elongation = max(frames.shape[1:]) / min(frames.shape[1:])
    return float(sample.mean(axis=(1, 2), dtype=float).std()) * (1 if _has_camera_aspect(frames) else 2 * elongation)


def _has_camera_aspect(frames: np.ndarray) -> bool:
    return bool(np.isclose(frames.shape[2] / frames.shape[1], CAMERA_ASPECTS, rtol=0.01).any())


def scene_points(depth: Depth, focal: float) -> Points:
    """Of a subsample of the pixels, which is enough to find a person in and several times faster."""
    stride = math.ceil(math.sqrt(depth.size / SCENE_POINTS))
    return unproject_depth(depth[::stride, ::stride], focal / stride)


def depth_clouds(
    depths: Sequence[Depth] | np.ndarray, focal: float | None, rotate: int, name: object
) -> Iterable[Points]:
    """`rotate` is in degrees clockwise."""
    if not (len(depths) and depths[0].size):
        return ()
    shape = depths[0].shape
    focal = focal or FOCAL * shape[1]

    def read(frame: int) -> Depth:
        if (depth := clean_depth(depths[frame])).shape != shape:
            raise InputError(f"{name} has depth images of mixed sizes.")
        return np.rot90(depth, -rotate // 90)

    scenes = LazySequence(lambda frame: scene_points(read(frame), focal), range(len(depths)))
    if room := find_room(scenes, is_room=has_background(read(0)) or has_background(read(len(depths) // 2))):
        return person_clouds(scenes, room, name)
    return (unproject_depth(read(frame), focal) for frame in range(len(depths)))
