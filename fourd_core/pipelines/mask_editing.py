"""The first stages of `generate` on their own, so that the masks can be seen and corrected before shapes are made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from fourd_core.formats.frame_store import FrameStore
from fourd_core.formats.images import write_mask
from fourd_core.formats.output_layout import frame_path
from fourd_core.geometry.crop import Image, Mask
from fourd_core.masks.bodies import load_judge
from fourd_core.masks.frame_view import FrameView
from fourd_core.masks.letterbox import picture_box
from fourd_core.masks.prompts import clicked_subject, correct_mask
from fourd_core.masks.removal import ADDED, REMOVED
from fourd_core.masks.segmentation import load_models
from fourd_core.pipelines.stages import find_subject, read_clip
from fourd_core.progress import Progress
from fourd_core.runs.output import open_output
from fourd_core.runs.stores import MaskStore
from fourd_core.settings import GenerateSettings


@dataclass(frozen=True)
class Click:
    frame: int
    point: tuple[float, float]
    """In pixels."""
    action: Literal["pick", "add", "remove"]
    """Make the whole object under the click the subject, or add or remove the part that is there."""


@dataclass(frozen=True)
class Correction:
    """A frame and its corrected mask. It is timed in the whole clip, so it outlasts a change of trim or frame rate."""

    folder: Path
    time: float
    source_index: int
    replaces_subject: bool
    """Whether it makes the corrections before it void."""

    def save(self, image: Image, before: Mask, mask: Mask, earlier: "Correction | None" = None) -> None:
        """With what this click, and any `earlier` one on the same frame, removed from the mask and added to it."""
        removed, added = (np.zeros_like(mask),) * 2 if self.replaces_subject else (before & ~mask, mask & ~before)
        if earlier and not self.replaces_subject:
            _, _, earlier_removed, earlier_added = earlier.load()
            removed, added = (removed | earlier_removed) & ~mask, (added | earlier_added) & mask
        np.savez_compressed(self.folder / "correction.npz", image, mask, removed, added)

    def load(self) -> tuple[Image, Mask, Mask, Mask]:
        """The frame, its mask, and the parts that were removed and added."""
        with np.load(self.folder / "correction.npz") as arrays:
            return tuple(arrays.values())


def prepare_frames(source: Path, output: Path, settings: GenerateSettings, progress: Progress) -> FrameStore:
    with open_output(output) as folder:
        return read_clip(folder, source, settings, progress)


def prepare_masks(source: Path, output: Path, settings: GenerateSettings, progress: Progress) -> MaskStore:
    """`generate` reuses these, given the same folder and settings."""
    with open_output(output) as folder:
        return find_subject(folder, source, read_clip(folder, source, settings, progress), settings, progress)


def apply_click(frames: FrameStore, mask: Mask, click: Click, settings: GenerateSettings, progress: Progress) -> Mask:
    """The clicked frame's new mask. Adding to an empty mask picks a subject."""
    sam, dinov2 = load_models(settings, progress)
    if click.action == "pick" or (click.action == "add" and not mask.any()):
        box = picture_box([frames.image(click.frame)])  # Black bars would be taken for the background.
        view = FrameView(frames.folder, list(range(len(frames))), *box)
        picked = clicked_subject(view, click.frame, view.to_crop(click.point), sam, dinov2, load_judge(dinov2))
        return next(view.to_clip([(click.frame, picked)]))[1]
    return correct_mask(frames.image(click.frame), mask, click.point, click.action == "add", sam)


def nearest_frame(time: float, frames: FrameStore, settings: GenerateSettings) -> int | None:
    """The frame at `time` in the whole clip, among those that `settings` selected; None outside the trim."""
    if not settings.start <= time < (settings.end or np.inf):
        return None
    return int(np.abs(np.array(frames.times) + settings.start - time).argmin())


def corrections_in_effect(corrections: Sequence[Correction]) -> Sequence[Correction]:
    return corrections[max((i for i, each in enumerate(corrections) if each.replaces_subject), default=0) :]


def corrections_by_frame(
    corrections: Sequence[Correction], frames: FrameStore, settings: GenerateSettings
) -> dict[int, Correction]:
    """The latest for each frame that has one."""
    placed = ((nearest_frame(each.time, frames, settings), each) for each in corrections_in_effect(corrections))
    return {frame: each for frame, each in placed if frame is not None}


def write_key_masks(
    folder: Path,
    corrections: Mapping[int, Correction],
    frames: FrameStore,
    settings: GenerateSettings,
    progress: Progress,
) -> None:
    """For `key_masks`. A correction of a frame that is no longer selected is tracked to the one that replaces it."""
    for frame, correction in corrections.items():
        image, *masks = correction.load()
        for kind, mask in zip(("", REMOVED, ADDED), masks, strict=True):
            if frames.source_indices[frame] != correction.source_index and mask.any():
                [mask] = load_models(settings, progress)[0].propagate(image, mask, [frames.image(frame)])
            if mask.any() or not kind:
                (folder / kind).mkdir(exist_ok=True)
                write_mask(frame_path(folder / kind, frame, ".png"), mask)
