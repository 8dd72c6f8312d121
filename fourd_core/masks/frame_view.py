"""The part of a clip that a segmenter is shown."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from fourd_core.formats.frame_store import FrameStore
from fourd_core.geometry.crop import Image, Mask

Span = tuple[int, int]


@dataclass(frozen=True)
class FrameView(FrameStore):
    """Some of the stored frames, numbered from 0 and cropped to `rows` and `columns`."""

    indices: list[int]
    rows: Span
    columns: Span

    @property
    def times(self) -> list[float]:
        times = super().times
        return [times[index] for index in self.indices]

    @property
    def size(self) -> tuple[int, int]:
        return self.columns[1] - self.columns[0], self.rows[1] - self.rows[0]

    def image(self, index: int) -> Image:
        return np.ascontiguousarray(super().image(self.indices[index])[slice(*self.rows), slice(*self.columns)])

    def to_crop(self, point: tuple[float, float]) -> tuple[float, float]:
        """A point of the full frame in the crop's pixels. One outside the crop moves to its edge."""
        x, y = np.subtract(point, (self.columns[0], self.rows[0])).clip(0, np.subtract(self.size, 1)).tolist()
        return x, y

    def to_clip(self, masks: Iterable[tuple[int, Mask]]) -> Iterator[tuple[int, Mask]]:
        """The view's masks at full size under the clip's frame numbers, and empty ones for the frames left out."""
        width, height = super().size
        padding = (self.rows[0], height - self.rows[1]), (self.columns[0], width - self.columns[1])
        for index, mask in masks:
            yield self.indices[index], np.pad(mask, padding)
        for index in set(range(len(super().times))) - set(self.indices):
            yield index, np.zeros((height, width), bool)
