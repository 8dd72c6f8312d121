"""Frames and masks as small pictures that any browser shows, whatever the video's codec."""

from base64 import b64encode
from pathlib import Path

import cv2
import numpy as np
from PIL import Image as Pillow

from fourd_core.formats.clips import FrameSelection, read_frames
from fourd_core.formats.frame_store import FrameStore
from fourd_core.formats.images import jpeg
from fourd_core.formats.output_layout import frame_path
from fourd_core.geometry.crop import Image, Mask, scaled_size
from fourd_core.progress import Progress, with_progress

LONGEST_SIDE = 768
POSTER_SIDE = 160
OUTLINE_COLOR = (255, 196, 40)
DIM_COLOR = np.array([24, 26, 44], np.uint8)


def write_thumbnail(path: Path, image: Image, mask: Mask | None = None) -> Path:
    """With a mask, the subject keeps its colours inside a bright line, and the rest is dimmed."""
    size = scaled_size(image, LONGEST_SIDE)
    method = cv2.INTER_AREA if max(image.shape[:2]) > LONGEST_SIDE else cv2.INTER_LINEAR
    picture = cv2.resize(image, size, interpolation=method)
    if mask is not None:
        inside = cv2.resize(mask.astype(np.uint8) * 255, size, interpolation=method) > 127
        dimmed = cv2.addWeighted(picture, 0.45, np.tile(DIM_COLOR, (size[1], size[0], 1)), 0.55, 0)
        picture = cv2.copyTo(picture, inside.view(np.uint8), dimmed)
        outlines, _ = cv2.findContours(inside.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        cv2.polylines(picture, outlines, True, OUTLINE_COLOR, 1, cv2.LINE_AA)
    Pillow.fromarray(picture).save(path, quality=88)
    return path


def write_thumbnails(folder: Path, frames: FrameStore, progress: Progress) -> list[Path]:
    return [
        write_thumbnail(frame_path(folder, index, ".jpg"), frames.image(index))
        for index in with_progress(range(len(frames)), "Drawing the frames", len(frames), progress)
    ]


def poster(path: Path) -> str:
    """A data URL."""
    picture = next(read_frames(path, FrameSelection(start=1.5), print)).pixels[..., :3]
    small = cv2.resize(picture, scaled_size(picture, POSTER_SIDE), interpolation=cv2.INTER_AREA)
    return f"data:image/jpeg;base64,{b64encode(jpeg(small)).decode()}"
