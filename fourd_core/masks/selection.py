"""Following one subject through per-frame masks that may also show others, or a logo."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from fourd_core.geometry.crop import Mask
from fourd_core.masks.components import connected_components, deepest_point, label_objects
from fourd_core.masks.sam import Point

STATIC_WEIGHT = 0.25
"""The weight in an object's prominence of the pixels that every sampled frame covers, relative to the others."""
MIN_PROMINENCE = 0.4
"""Tracking starts at the first sampled frame with an object this prominent, relative to the clip's most prominent."""
RECENT_FRAMES, MAX_SPLIT_FRAMES = 3, 12
"""An object that lies where the subject has just been is a piece of it, as when a post passes in front. One that stays
apart for longer than this is another subject, which had touched it."""


def select_subject(
    segment: Callable[[int], Mask], count: int, sampled: Sequence[int], point: Point | None
) -> Iterator[tuple[int, Mask]]:
    """Each frame's index and mask, for the object nearest `point` in the first frame, or else the most prominent.

    It is chosen from the `sampled` frames, across the clip, since it may enter late, and is then tracked both ways.
    """
    samples = {index: segment(index) for index in sampled}
    occupied = {index: mask for index, mask in samples.items() if mask.any()}
    start, overlays = 0, None
    if occupied:
        static = np.logical_and.reduce(list(occupied.values()))
        if point is None:
            start, point = _most_prominent(occupied, static)
        if len(occupied) > 1:
            overlays = _static_objects(occupied[start if start in occupied else min(occupied)], static, point)

    def cleaned(index: int) -> Mask:
        mask = samples[index] if index in samples else segment(index)
        if overlays is None or not overlays.any():
            return mask
        labels, areas = connected_components(mask)
        return mask & (np.bincount(labels[overlays], minlength=len(areas)) < 0.9 * areas)[labels]

    for run in (range(start, count), range(start, -1, -1)):
        tracked = zip(run, _track(map(cleaned, run), point), strict=True)
        yield from ((index, mask) for index, mask in tracked if run.step == 1 or index != start)


def _nearest_label(labels: np.ndarray, mask: Mask, point: Point) -> int:
    rows, columns = np.nonzero(mask)
    return labels[mask][np.hypot(columns - point[0], rows - point[1]).argmin()]


def _most_prominent(samples: dict[int, Mask], static: Mask) -> tuple[int, Point]:
    """The frame to start from, and a point on the subject in it."""
    candidates = []
    for index, mask in samples.items():
        labels = label_objects(mask)
        scores = np.bincount(labels[mask], np.where(static[mask], STATIC_WEIGHT, 1))
        candidates.append((scores.max(), index, deepest_point(mask & (labels == scores.argmax()))))
    threshold = MIN_PROMINENCE * max(candidates)[0]
    return next((index, point) for score, index, point in candidates if score >= threshold)


def _static_objects(mask: Mask, static: Mask, subject: Point) -> Mask:
    """The regions of the objects, other than the subject, that stay in one place: logos, captions and props."""
    labels = label_objects(mask)
    is_static = np.bincount(labels[mask], static[mask]) > np.bincount(labels[mask]) / 2
    is_static[_nearest_label(labels, mask, subject)] = False
    return is_static[labels]


def _track(masks: Iterable[Mask], point: Point | None) -> Iterator[Mask]:
    """The object nearest `point`, or else the largest, followed by its overlap with its last position.

    Once several objects have been seen, one with no overlap is not the subject, so the choice does not jump to another
    when the subject leaves.
    """
    last, saw_several, recent, split_frames = None, False, deque[Mask](maxlen=RECENT_FRAMES), 0
    for mask in masks:
        if not mask.any():
            yield mask
            continue
        labels = label_objects(mask)
        areas = np.bincount(labels[mask])
        if last is None:
            chosen = int(areas.argmax()) if point is None else _nearest_label(labels, mask, point)
        elif (intersections := np.bincount(labels[mask], last[mask])).any():
            chosen = int(intersections.argmax())
        elif saw_several:
            yield np.zeros_like(mask)
            continue
        else:
            chosen = int(areas.argmax())
        kept = np.arange(len(areas)) == chosen
        if recent and np.count_nonzero(areas) > 1:
            pieces = kept | (np.bincount(labels[mask], np.logical_or.reduce(recent)[mask]) > areas / 2)
            split_frames = split_frames + 1 if pieces.sum() > 1 else 0
            kept = pieces if split_frames <= MAX_SPLIT_FRAMES else kept
        else:
            split_frames = 0
        saw_several |= bool(areas.sum() > 1.1 * areas[kept].sum())
        recent.append(last := kept[labels])
        yield mask & last
