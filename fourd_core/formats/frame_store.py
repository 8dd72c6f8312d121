"""A clip's decoded frames, one file each, so that any frame can be read without the others."""

import io
import math
from collections.abc import Iterable
from itertools import count

import cv2
import numpy as np
from PIL import Image as Pillow

from fourd_core.formats.clips import Frame
from fourd_core.formats.images import write_mask
from fourd_core.formats.output_layout import frame_path
from fourd_core.formats.stage_store import StageStore, from_index
from fourd_core.geometry.crop import Image, Mask
from fourd_core.render.shading import alpha_composite
from fourd_core.runtime.threads import thread_map

WHITE = np.array([255, 255, 255])
MAX_CACHED_PIXELS = 1280 * 720


class FrameStore(StageStore):
    source_indices: list[int] = from_index("sources")
    warnings: list[str] = from_index("warnings")

    def write(self, frames: Iterable[Frame], warnings: list[str]) -> None:
        def save(index: int, frame: Frame) -> tuple[float, int, tuple[int, ...]]:
            image, alpha = cv2.cvtColor(frame.pixels, cv2.COLOR_RGBA2RGB), frame.pixels[..., 3]
            if alpha.min() < 128:
                write_mask(frame_path(self.folder, index, ".png"), alpha > 127)
                image = alpha_composite(frame.pixels, WHITE)
            # Given a path, Pillow leaves a JPEG cut off on a full disk, with no error.
            Pillow.fromarray(image).save(jpeg := io.BytesIO(), "JPEG", quality=96, subsampling=0)
            frame_path(self.folder, index, ".jpg").write_bytes(jpeg.getvalue())
            return frame.time, frame.source_index, alpha.shape[::-1]

        times, sources, sizes = zip(*thread_map(save, count(), frames), strict=True)
        self._write_index(times=times, sources=sources, size=sizes[-1], warnings=warnings)

    def __len__(self) -> int:
        return len(self.times)

    @property
    def times(self) -> list[float]:
        return self.index["times"]

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return self.index["size"][0], self.index["size"][1]

    def image(self, index: int) -> Image:
        return self._pixels(index, ".jpg", cached=math.prod(self.index["size"]) <= MAX_CACHED_PIXELS)

    def has_alpha(self, index: int) -> bool:
        return frame_path(self.folder, index, ".png").exists()

    def alpha(self, index: int) -> Mask:
        """Empty for an opaque frame."""
        return self._pixels(index, ".png") > 127 if self.has_alpha(index) else np.zeros(self.size[::-1], bool)
