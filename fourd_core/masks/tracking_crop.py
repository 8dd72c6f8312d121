"""The part of a frame that the tracker is shown."""

from dataclasses import dataclass

import cv2
import numpy as np

from fourd_core.geometry.crop import Mask

TOKENS, COARSE_TOKENS = 640, 200
"""About how many of SAM's 16-pixel tokens cover a crop. The time for a frame is in proportion, but with
512 a quick hand is sometimes lost."""
MAX_SIDE = 512
MARGIN = 0.22
"""On each side, as a share of the subject's longer one."""
ZOOM_IN_RATE = 0.96
"""The crop shrinks slowly, so that a subject that is briefly half occluded stays inside it."""
MIN_SHARE = 1 / 5
"""Of the picture's longer side."""
MAX_STRETCH = 0.15
"""The size is kept until a side is this far out, since PyTorch compiles and stores kernels for every new one."""


@dataclass(frozen=True)
class TrackingCrop:
    box: tuple[slice, slice]
    size: tuple[int, int]
    """The width and height that it is resized to."""

    @classmethod
    def around(cls, mask: Mask, previous: "TrackingCrop | None" = None, tokens: int = TOKENS) -> "TrackingCrop":
        """The subject's box with a margin, within the picture; the whole picture once the subject is lost."""
        if not mask.any():
            return cls((slice(0, mask.shape[0]), slice(0, mask.shape[1])), _resized(np.array(mask.shape), 2 * tokens))
        x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
        sides = np.maximum(np.array([height, width]) + 2 * MARGIN * max(width, height), MIN_SHARE * max(mask.shape))
        if previous:
            sides = np.maximum(sides, [ZOOM_IN_RATE * (span.stop - span.start) for span in previous.box])
        sides = np.minimum(np.ceil(sides), mask.shape).astype(int)
        top, left = (np.array([y + height / 2, x + width / 2]) - sides / 2).clip(0, mask.shape - sides).astype(int)
        size = _resized(sides, tokens)
        if previous and np.allclose(size, previous.size, rtol=MAX_STRETCH, atol=0):
            size = previous.size
        return cls((slice(top, top + sides[0]), slice(left, left + sides[1])), size)


def _resized(sides: np.ndarray, tokens: int) -> tuple[int, int]:
    """Multiples of 32."""
    height, width = ((sides * np.sqrt(tokens / sides.prod()) / 2).round() * 32).clip(64, MAX_SIDE).astype(int).tolist()
    return width, height
