"""Dropping what was taken for a part of a body, such as a lamp behind the head, once the body has moved away."""

from collections.abc import Iterator

import numpy as np

from fourd_core.formats.frame_store import FrameStore
from fourd_core.geometry.crop import Image, Mask, mask_iou
from fourd_core.masks.bodies import BodyJudge
from fourd_core.masks.components import label_objects
from fourd_core.masks.removal import Propagate

MIN_SHARE = 0.08
"""Of the mask. A smaller piece may be a hand or a foot that the outline has lost its link to."""
STILL_IOU = 0.7
"""Between a piece in one frame and in the next."""
MAX_JUDGED_FRAMES = 4
MIN_SCORE_RATIO = 0.95
"""A forearm with its hand is about a tenth of a whole person's score."""


def without_detached(
    keys: dict[int, Mask], propagate: Propagate, frames: FrameStore, judge: BodyJudge
) -> Iterator[tuple[int, Mask]]:
    """The tracked masks. If one comes apart into a body and a piece that stays still, the clip is tracked again from
    that body alone, so a frame may be given a second time."""
    before: list[Mask] = []
    judged = 0
    for index, mask in propagate(keys):
        pieces = _pieces(mask) if judged < MAX_JUDGED_FRAMES else []
        still = [piece for piece in pieces if any(mask_iou(piece, earlier) > STILL_IOU for earlier in before)]
        judged, before = judged + bool(still), pieces
        if still and (body := _body_without(still, mask, frames.image(index), judge)) is not None:
            yield from propagate({index: body})
            return
        yield index, mask


def _pieces(mask: Mask) -> list[Mask]:
    """The large ones, if there are several."""
    labels = label_objects(mask)
    large = np.flatnonzero(np.bincount(labels[mask]) > MIN_SHARE * np.count_nonzero(mask))
    return [mask & (labels == label) for label in large] if len(large) > 1 else []


def _body_without(pieces: list[Mask], mask: Mask, image: Image, judge: BodyJudge) -> Mask | None:
    """The mask less one piece, if that shows as much of a body. So legs that are seen under a desk stay."""
    whole = judge.read(image, mask)
    best = max((judge.read(image, mask & ~piece) for piece in pieces), key=lambda reading: reading.score)
    return best.mask if best.is_body and best.score > MIN_SCORE_RATIO * whole.score else None
