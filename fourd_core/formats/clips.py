"""Any input as a stream of timed, upright frames."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count, islice
from pathlib import Path

from PIL import Image, ImageOps, ImageSequence

from fourd_core.errors import InputError, reading
from fourd_core.formats.gltf_reader import refuse_fbx
from fourd_core.formats.images import (
    IMAGE_FAILURES,
    IMAGE_SUFFIXES,
    File,
    Rgba,
    check_size,
    list_files,
    read_image,
    to_rgba,
)
from fourd_core.formats.video import decode_video, packet_times, tagged_slow_motion, truncation_warning
from fourd_core.messages import naming_settings

FOLDER_FPS = 24.0
MAX_FRAMES = 100_000
"""Output files are numbered with five digits."""
MAX_REPEATED_SECONDS = 0.55
"""Resampling leaves a longer gap between two frames as it is, so that the path can tell a hold from a pause."""
TIMESTAMP_TOLERANCE = 1e-3
"""Seconds by which a container may have rounded a timestamp."""
MODEL_SUFFIXES = {".glb", ".gltf", ".fbx", ".obj", ".ply", ".stl", ".dae", ".blend", ".usd", ".usdz", ".vrm", ".bvh"}

TimedFrames = Iterator[tuple[float, Callable[[], Rgba]]]


@dataclass(frozen=True)
class Frame:
    time: float
    """Seconds of real life since the first frame that was kept."""
    source_index: int
    """Its place in the whole input, which is also its mask's."""
    pixels: Rgba


@dataclass(frozen=True)
class FrameSelection:
    """`start`, `end` and `fps` are those of the clip as it plays."""

    start: float = 0.0
    end: float | None = None
    fps: float | None = None
    max_frames: int | None = None
    slow_motion: float | None = None
    """How many times slower than life it plays; as its file says if not given."""


@dataclass(frozen=True)
class ClipLength:
    seconds: float
    fps: float
    """The mean rate."""
    warnings: tuple[str, ...] = ()
    """Says so if the file is truncated. The length is then that of its readable part."""


def read_frames(path: Path, selection: FrameSelection, warn: Callable[[str], None]) -> Iterator[Frame]:
    """The selected frames of a video, an animated or still image, or a folder or zip of images."""
    if (selection.max_frames or math.inf) > MAX_FRAMES and _frames_selected(path, selection) > MAX_FRAMES:
        advice = ["trim it with {start} and {end}"]
        raise InputError(naming_settings("{} is past the limit of {:,} frames.", path, MAX_FRAMES, advice=advice))
    slow_motion = selection.slow_motion or (tagged_slow_motion(path) if is_video(path) else 1.0)
    if slow_motion != 1 and not selection.slow_motion:
        warn(f"{path.name} says that it plays at {1 / slow_motion:.3g} times life's speed; the result has life's own.")
    first, selected = None, _selected(_timed(path, selection.fps, warn), selection)
    for frame in islice(selected, min(selection.max_frames or MAX_FRAMES, MAX_FRAMES)):
        first = first or frame
        if frame.pixels.shape != first.pixels.shape:
            sizes = " and ".join(f"{f.pixels.shape[1]} × {f.pixels.shape[0]}" for f in (first, frame))
            raise InputError(f"{path} has frames of mixed sizes: {sizes}.")
        yield Frame((frame.time - first.time) / slow_motion, frame.source_index, frame.pixels)
    if first is None:
        raise InputError(f"{path} has no frames" + (f" from {selection.start:g} s on." if selection.start else "."))


def probe_clip(path: Path, fps: float | None = None) -> ClipLength:
    """Quickly, however long the input is. `fps` is the rate of a frame folder."""
    warnings: list[str] = []
    warn = warnings.append
    times = packet_times(path, warn) if is_video(path) else [time for time, _ in _timed(path, fps, warn)]
    if not times:
        raise InputError(f"{path} has no frames.")
    fps = (len(times) - 1) / (times[-1] - times[0]) if len(times) > 1 else FOLDER_FPS
    return ClipLength(len(times) / fps, fps, tuple(warnings))


def _frames_selected(path: Path, selection: FrameSelection) -> int:
    """About how many, without decoding a video or a folder."""
    length = probe_clip(path, selection.fps)
    return round((min(length.seconds, selection.end or math.inf) - selection.start) * (selection.fps or length.fps))


def is_frame_folder(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() == ".zip"


def is_video(path: Path) -> bool:
    return not is_frame_folder(path) and path.suffix.lower() not in IMAGE_SUFFIXES | MODEL_SUFFIXES


def _timed(path: Path, fps: float | None, warn: Callable[[str], None]) -> TimedFrames:
    if is_frame_folder(path):
        files = list_files(path, IMAGE_SUFFIXES, "images")
        return ((index / (fps or FOLDER_FPS), partial(_still, file)) for index, file in enumerate(files))
    refuse_fbx(path)
    if path.suffix.lower() in MODEL_SUFFIXES:
        raise InputError(f"{path} is a 3D file, not a video or an image; where a character is wanted, export a GLB.")
    return decode_video(path, warn) if is_video(path) else _animated_image(path, warn)


def _still(file: File) -> Rgba:
    return to_rgba(read_image(file))


def _animated_image(path: Path, warn: Callable[[str], None]) -> TimedFrames:
    with reading(path, "an image", *IMAGE_FAILURES), Image.open(path) as image:
        check_size(path, *image.size)
        time, decoded = 0.0, 0
        try:
            # A phone's photo may hold further pictures, such as a depth map, which are not frames.
            for page in [image] if image.format in ("MPO", "HEIF") else ImageSequence.Iterator(image):
                yield time, partial(to_rgba, ImageOps.exif_transpose(page))
                decoded, milliseconds = decoded + 1, page.info.get("duration", 0)
                time += (milliseconds if milliseconds > 10 else 100) / 1000  # As browsers play a missing delay.
        except (OSError, *IMAGE_FAILURES):
            if not decoded:
                raise
            warn(truncation_warning(path, decoded))


def _selected(timed: TimedFrames, selection: FrameSelection) -> Iterator[Frame]:
    """Trim; and to resample, take the frame nearest to each tick. A frame that is held stays one frame."""
    end = math.inf if selection.end is None else selection.end - TIMESTAMP_TOLERANCE
    current, ticks, before = next(timed, None), 0, None
    origin = current[0] if current else 0.0
    for index in count():
        if current is None:
            return
        (time, pixels), current = current, next(timed, None)
        time -= origin
        if selection.fps is None:
            if time >= end:
                return
            if time >= selection.start - TIMESTAMP_TOLERANCE:
                yield Frame(time, index, pixels())
            continue
        last_interval = TIMESTAMP_TOLERANCE * 4 if before is None else time - before
        interval = current[0] - origin - time if current else last_interval
        halfway = time + interval / 2 - TIMESTAMP_TOLERANCE * (current is None)
        while (tick := selection.start + ticks / selection.fps) < halfway:
            if tick >= end:
                return
            held = (interval if tick > time else time - (before or 0)) > MAX_REPEATED_SECONDS
            if not (held and ticks and abs(tick - time) > 0.5 / selection.fps):
                yield Frame(tick, index, pixels())
            ticks += 1
        before = time
