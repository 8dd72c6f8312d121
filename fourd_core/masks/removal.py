"""Keeping a removed part out. SAM soon takes a rider back into his horse, so he is tracked too, and cut out."""

from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np

from fourd_core.geometry.crop import Mask
from fourd_core.masks.components import clean_mask, with_margin
from fourd_core.progress import Progress, with_progress

REMOVED, ADDED = "removed", "added"
"""Folders among the key masks, with the parts that were removed from those frames and added to them."""
MAX_GROWTH, MAX_SHARE = 3.0, 0.75
"""A part's share of the subject may grow so many times, up to this. Past that, its track has slid onto the subject."""
MIN_SHARE = 0.05

Masks = Iterable[tuple[int, Mask]]
Propagate = Callable[[dict[int, Mask]], Masks]


def propagate_without_parts(
    keys: dict[int, Mask],
    removed: Mapping[int, Mask],
    added: Mapping[int, Mask],
    propagate: Propagate,
    frames: int,
    progress: Progress,
) -> Iterator[tuple[int, Mask]]:
    """The subject in every frame, less each removed part, except near a key frame where that part was added again."""
    tracks = []
    for key, part in removed.items():
        tracked = with_progress(propagate({key: part}), "Following what was removed", frames, progress)
        track = {frame: np.packbits(mask) for frame, mask in tracked}
        restored = {frame for frame, mask in added.items() if _share(mask, _unpacked(track[frame], mask)) > 0.5}
        limit = min(MAX_GROWTH * max(_share(part, part | keys[key]), MIN_SHARE), MAX_SHARE)
        tracks.append((track, restored, limit))
    for frame, mask in propagate(keys):
        nearest = min(keys, key=lambda key: abs(key - frame))
        for track, restored, limit in tracks:
            part = _unpacked(track[frame], mask)
            if nearest not in restored and 0 < _share(part, mask) < limit:
                mask = clean_mask(mask & ~with_margin(part))
        yield frame, mask


def _unpacked(bits: np.ndarray, like: Mask) -> Mask:
    return np.unpackbits(bits, count=like.size).reshape(like.shape).view(bool)


def _share(part: Mask, whole: Mask) -> float:
    return int(np.count_nonzero(part & whole)) / max(int(np.count_nonzero(whole)), 1)
