"""Choosing how to find the subject: given masks, transparency, a plain backdrop, or a model."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from fourd_core.errors import InputError
from fourd_core.formats.frame_store import FrameStore
from fourd_core.formats.images import IMAGE_SUFFIXES, list_files, read_mask
from fourd_core.geometry.crop import Image, Mask
from fourd_core.masks.bodies import load_judge
from fourd_core.masks.chroma_key import backdrop_color, is_blank, subject_on_backdrop
from fourd_core.masks.components import connected_components
from fourd_core.masks.detached import without_detached
from fourd_core.masks.frame_view import FrameView
from fourd_core.masks.letterbox import picture_box
from fourd_core.masks.other_subjects import MAX_JUDGED, MIN_AREA, other_subjects
from fourd_core.masks.prompts import clicked_subject, likeliest_subject, objects_beside
from fourd_core.masks.removal import ADDED, REMOVED, propagate_without_parts
from fourd_core.masks.sam import Point, Sam
from fourd_core.masks.selection import select_subject
from fourd_core.masks.u2net import u2net_segmenter
from fourd_core.messages import naming_settings
from fourd_core.progress import Progress, with_progress
from fourd_core.runtime.devices import choose_device, choose_dtype, wants_int8
from fourd_core.runtime.features import Dinov2, load_dinov2, loading_lock
from fourd_core.runtime.hub import SAM2, fetch
from fourd_core.runtime.threads import thread_map
from fourd_core.settings import GenerateSettings

SAMPLED_FRAMES = 8
MODELS_LOADED = "Starting SAM"
"""The progress stage that tells a caller that SAM is loaded and about to run."""

_load_sam = lru_cache(1)(Sam)


@dataclass(frozen=True)
class SegmentationResult:
    method: str
    masks: Iterable[tuple[int, Mask]]
    """Every frame's number and mask, in any order. A frame that is given again replaces its first mask."""
    find_others: Callable[[Mask], list[tuple[int, int]]] = lambda subject: []
    """Given the subject's mask in the first frame, a pixel on each other person or quadruped there."""


def find_masks(frames: FrameStore, settings: GenerateSettings, progress: Progress) -> SegmentationResult:
    indices, point = range(len(frames)), settings.point
    if point is not None and not (0 <= point[0] < frames.size[0] and 0 <= point[1] < frames.size[1]):
        raise InputError(naming_settings("{point} {:g},{:g} lies outside the {} × {} picture.", *point, *frames.size))
    if settings.masks is not None:
        return SegmentationResult("given", enumerate(_given(frames, settings.masks)))
    if (folder := settings.key_masks) is not None:
        keys = _key_masks(frames, folder)
        shown = sorted({*_not_blank(frames, progress), *keys})
        view = FrameView(frames.folder, shown, (0, frames.size[1]), (0, frames.size[0]))
        parts = [_key_masks(frames, path) if path.is_dir() else {} for path in map(folder.joinpath, (REMOVED, ADDED))]
        keys, removed, added = ({shown.index(key): each[key] for key in keys if key in each} for each in (keys, *parts))
        propagate = partial(_propagate, view, sam=load_models(settings, progress)[0], redraw=False)
        masks = propagate_without_parts(keys, removed, added, propagate, len(shown), progress)
        return SegmentationResult("sam", view.to_clip(masks))
    if settings.segmenter == "auto" and sum(map(frames.has_alpha, indices)) > len(frames) / 2:
        return _frame_by_frame("alpha", frames, frames.alpha, point, settings)
    shown = _not_blank(frames, progress) or [0]
    view = FrameView(frames.folder, shown, *picture_box([frames.image(index) for index in _sample(shown)]))
    found = _segment(view, point and view.to_crop(point), settings, progress)

    def find_others(subject: Mask) -> list[tuple[int, int]]:
        if shown[0] or settings.coarse:
            return []
        points = found.find_others(subject[slice(*view.rows), slice(*view.columns)])
        return [(x + view.columns[0], y + view.rows[0]) for x, y in points]

    return SegmentationResult(found.method, view.to_clip(found.masks), find_others)


def _not_blank(frames: FrameStore, progress: Progress) -> list[int]:
    """A blank frame has no subject, and would mislead the optical flow and the tracker."""
    blanks = thread_map(lambda index: is_blank(frames.image(index)), range(len(frames)))
    checked = with_progress(blanks, "Checking the frames", len(frames), progress)
    return [index for index, blank in enumerate(checked) if not blank]


def _sample(indices: Sequence[int]) -> Sequence[int]:
    return indices[:: len(indices) // SAMPLED_FRAMES + 1]


def _segment(
    frames: FrameStore, point: Point | None, settings: GenerateSettings, progress: Progress
) -> SegmentationResult:
    """By rembg if it is asked for; else by chroma key if that works well, and else by SAM."""
    sampled = _sample(range(len(frames)))

    def frame_by_frame(method: str, segment: Callable[[Image], Mask]) -> SegmentationResult:
        return _frame_by_frame(method, frames, lambda index: segment(frames.image(index)), point, settings)

    if settings.segmenter == "rembg":
        return frame_by_frame("rembg", u2net_segmenter())
    if settings.segmenter == "auto" and (color := backdrop_color(list(map(frames.image, sampled)))) is not None:
        return frame_by_frame("backdrop", partial(subject_on_backdrop, color=color))
    sam, dinov2 = load_models(settings, progress)
    judge = load_judge(dinov2)
    if point is None:
        keys = likeliest_subject(frames, sam, dinov2, judge, progress, any_person=settings.coarse)
    else:
        keys = {0: clicked_subject(frames, 0, point, sam, dinov2, judge)}

    def find_others(subject: Mask) -> list[tuple[int, int]]:
        return other_subjects(frames.image(0), subject, objects_beside(frames, subject, sam, dinov2), judge)

    propagate = partial(_propagate, frames, sam=sam, redraw=not settings.coarse, coarse=settings.coarse)
    return SegmentationResult("sam", without_detached(keys, propagate, frames, judge), find_others)


def _frame_by_frame(
    method: str, frames: FrameStore, segment: Callable[[int], Mask], point: Point | None, settings: GenerateSettings
) -> SegmentationResult:
    """`segment` gives everything in the foreground of a frame."""

    def find_others(subject: Mask) -> list[tuple[int, int]]:
        labels, areas = connected_components(segment(0) & ~subject)
        if not (objects := [labels == label for label in np.argsort(-areas)[:MAX_JUDGED] if areas[label] >= MIN_AREA]):
            return []
        device = choose_device(settings.device)
        judge = load_judge(load_dinov2(device, choose_dtype(settings.dtype, device)))
        return other_subjects(frames.image(0), subject, objects, judge)

    masks = select_subject(segment, len(frames), _sample(range(len(frames))), point)
    return SegmentationResult(method, masks, find_others)


def load_models(settings: GenerateSettings, progress: Progress) -> tuple[Sam, Dinov2]:
    device = choose_device(settings.device)
    dtype, int8 = choose_dtype(settings.dtype, device), wants_int8(settings.dtype, device)
    with loading_lock:
        models = _load_sam(fetch(SAM2, progress), device, dtype, int8), load_dinov2(device, dtype, progress)
    progress(MODELS_LOADED, 0, None)
    return models


def _given(frames: FrameStore, folder: Path) -> Iterator[Mask]:
    """Masks pair with the input's frames, or, where they are just as many, with the frames that were selected."""
    files, sources = list_files(folder, IMAGE_SUFFIXES, "masks"), frames.source_indices
    if len(files) > sources[-1]:
        files = [files[source] for source in sources]
    elif len(files) != len(frames):
        raise InputError(f"{folder} has only {len(files)} masks for {sources[-1] + 1} frames.")
    return (read_mask(file, *frames.size) for file in files)


def _key_masks(frames: FrameStore, folder: Path) -> dict[int, Mask]:
    keys = {}
    for file in list_files(folder, IMAGE_SUFFIXES, "masks"):
        if not (stem := Path(file.name).stem).isdecimal() or int(stem) >= len(frames):
            raise InputError(f"{file} must be named after a frame, from 0 to {len(frames) - 1}.")
        keys[int(stem)] = read_mask(file, *frames.size)
    return keys


def _propagate(
    frames: FrameStore, keys: dict[int, Mask], sam: Sam, redraw: bool, coarse: bool = False
) -> Iterator[tuple[int, Mask]]:
    """Propagate each key mask to the frames nearest to it. With `redraw`, SAM also refines the key's own frame."""
    sources = [key for key in keys if keys[key].any()]
    yield from ((key, mask) for key, mask in keys.items() if not (redraw and key in sources))
    remaining = [index for index in range(len(frames)) if index not in keys or (redraw and index in sources)]
    if not sources:
        yield from ((index, np.zeros(frames.size[::-1], bool)) for index in remaining)
    for key in sources:
        assigned = [index for index in remaining if min(sources, key=lambda source: abs(source - index)) == key]
        for run in ([i for i in assigned if i >= key], [i for i in assigned[::-1] if i < key]):
            if run:
                yield from zip(
                    run, sam.propagate(frames.image(key), keys[key], map(frames.image, run), coarse), strict=True
                )
