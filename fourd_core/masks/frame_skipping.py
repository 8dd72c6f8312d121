"""Running the tracker on some frames only, where optical flow can interpolate the masks between."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import count, islice

import cv2
import numpy as np

from fourd_core.geometry.crop import Image, Mask, mask_iou, scaled_size
from fourd_core.masks.components import clean_mask

SIDE = 384
MARGIN = 0.1
MIN_IOU = 0.93
"""The least IoU between the two warped masks. It is about the tracker's own IoU with the truth."""
MAX_SKIP = 3
"""The most frames in a row that the tracker is spared."""
RETRY_FRAMES = 3
"""While the motion is too fast, interpolation is tried only this often, since it costs a fifth of a tracked frame."""

MaskedFrame = tuple[Image, Mask]


def track_with_skipping(track: Callable[[Image], Mask], images: Iterable[Image]) -> Iterator[Mask]:
    """A mask for each image. One more frame is skipped each time interpolation succeeds, and one fewer if it fails."""
    recent, images, skip, retries = deque[MaskedFrame](maxlen=3), iter(images), 0, count(1)
    while batch := list(islice(images, skip + 1)):
        *skipped, last = batch
        later = last, track(last)
        found = [interpolate_mask(recent[-1], image, later, i / len(batch)) for i, image in enumerate(skipped, start=1)]
        masks = [track(image) if mask is None else mask for image, mask in zip(skipped, found, strict=True)]
        recent.extend([*zip(skipped, masks, strict=True), later])
        if skipped:
            skip = skip - 1 if any(mask is None for mask in found) else min(skip + 1, MAX_SKIP)
        elif next(retries) % RETRY_FRAMES == 0:
            skip = int(interpolate_mask(recent[0], recent[1][0], recent[2], 0.5) is not None)
        yield from (*masks, later[1])


def interpolate_mask(before: MaskedFrame, image: Image, after: MaskedFrame, fraction: float) -> Mask | None:
    """The mask of an `image` at a `fraction` of the way between two others, warped from both; None if they disagree."""
    if not (before[1].any() and after[1].any()):
        return None
    x, y, width, height = cv2.boundingRect((before[1] | after[1]).view(np.uint8))
    pad = int(MARGIN * max(width, height)) + 8
    box = np.s_[max(y - pad, 0) : y + height + pad, max(x - pad, 0) : x + width + pad]
    size = tuple(max(side, SIDE // 4) for side in scaled_size(image[box], SIDE))

    def downscale(picture: np.ndarray) -> np.ndarray:
        return cv2.resize(picture[box], size, interpolation=cv2.INTER_AREA)

    def warped(other: Image, mask: Mask) -> np.ndarray:
        greys = (cv2.cvtColor(downscale(picture), cv2.COLOR_RGB2GRAY) for picture in (image, other))
        flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(*greys, None)
        soft = cv2.GaussianBlur(downscale(mask.astype(np.float32)), (0, 0), 1.5)
        return cv2.remap(soft, flow, None, cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP, borderMode=cv2.BORDER_REPLICATE)

    a, b, mask = warped(*before), warped(*after), np.zeros_like(before[1])
    if not (a > 0.5).any() or mask_iou(a > 0.5, b > 0.5) < MIN_IOU:
        return None
    mask[box] = clean_mask(cv2.resize(a + fraction * (b - a), mask[box].shape[::-1]) > 0.5)
    return mask
