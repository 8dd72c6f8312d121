"""Decoded video frames as a player shows them: in standard range, true proportions, upright, and all of one size."""

from dataclasses import dataclass, field

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter
from jaxtyping import Float

from fourd_core.formats.images import Rgba
from fourd_core.formats.tone_mapping import HDR_TRANSFERS, tone_map
from fourd_core.geometry.crop import border_pixels


@dataclass(frozen=True)
class Display:
    linear: Float[np.ndarray, "2 2"]
    """Stored x and y to displayed x and y: the pixels' aspect ratio, then the display matrix's rotation and flip."""
    size: tuple[int, int]
    """The first frame's displayed width and height."""
    aperture: tuple[slice, slice]
    """The stored rows and columns that are shown."""
    converter: VideoReformatter = field(default_factory=VideoReformatter)

    @classmethod
    def of(cls, first: av.VideoFrame, pixel_aspect: float, aperture: tuple[slice, slice]) -> "Display":
        linear = np.diag([pixel_aspect, 1.0])
        if side_data := first.side_data.get("DISPLAYMATRIX"):
            matrix = np.frombuffer(bytes(side_data), np.int32).reshape(3, 3)[:2, :2].T.astype(float)
            if np.linalg.det(matrix):  # FFmpeg has already put its scale into the aspect ratio.
                linear = matrix / np.linalg.norm(matrix, axis=0) @ linear
        stored = len(range(first.width)[aperture[1]]), len(range(first.height)[aperture[0]])
        width, height = (max(round(side), 1) for side in np.abs(linear) @ stored)
        return cls(linear, (width, height), aperture)

    def pixels(self, frame: av.VideoFrame) -> Rgba:
        """A frame of another size, as in a recorded call, is scaled to fit and padded with its border's colour."""
        hdr = frame.color_trc in HDR_TRANSFERS
        pixels = self.converter.reformat(frame, format="rgb48le" if hdr else "rgba").to_ndarray()[self.aperture]
        pixels = tone_map(pixels, frame.color_trc) if hdr else pixels
        stored, shown = np.array(pixels.shape[1::-1]), np.array(self.size)
        if np.array_equal(stored, shown) and np.array_equal(self.linear, np.eye(2)):
            return np.ascontiguousarray(pixels)
        linear = self.linear * (shown / (np.abs(self.linear) @ stored)).min()
        affine = np.column_stack([linear, (shown - 1) / 2 - linear @ (stored - 1) / 2])
        return cv2.warpAffine(pixels, affine, self.size, borderValue=np.median(border_pixels(pixels), axis=0).tolist())
