"""One clip's frames and masks, and the clicks that correct them."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fourd_core.errors import InputError
from fourd_core.formats.frame_store import FrameStore
from fourd_core.formats.output_layout import frame_path
from fourd_core.pipelines.mask_editing import (
    Click,
    Correction,
    apply_click,
    corrections_by_frame,
    corrections_in_effect,
    nearest_frame,
    prepare_frames,
    write_key_masks,
)
from fourd_core.pipelines.stages import OUTLINING
from fourd_core.progress import Progress, with_progress
from fourd_core.runs.stores import MaskStore
from fourd_core.settings import GenerateSettings
from fourd_core.ui.clips import Clip, Trim
from fourd_core.ui.session import Session
from fourd_core.ui.thumbnails import write_thumbnail, write_thumbnails
from fourd_core.ui.video.live import watching
from fourd_core.ui.zero_gpu import find_masks

OUTLINE_FILE = "outline.jpg"


@dataclass(frozen=True)
class Segmentation:
    corrections: tuple[Correction, ...]
    """Those that were tracked through the clip."""
    settings: GenerateSettings
    masks: MaskStore
    pictures: list[Path]


@dataclass(frozen=True)
class TrimmedClip:
    trim: Trim
    frames: FrameStore
    pictures: list[Path]
    segmentation: Segmentation | None = None

    def by_frame(self, corrections: tuple[Correction, ...]) -> dict[int, Correction]:
        return corrections_by_frame(corrections, self.frames, self.trim.settings())

    def split(self, corrections: tuple[Correction, ...]) -> tuple[Segmentation | None, dict[int, Correction]]:
        """The segmentation, unless a click has been undone or has picked another subject since; and the corrections
        that it lacks, by frame."""
        if (tracked := self.segmentation) and corrections[: len(tracked.corrections)] == tracked.corrections:
            later = corrections[len(tracked.corrections) :]
            if not any(each.replaces_subject for each in later):
                return tracked, self.by_frame(later)
        return None, self.by_frame(corrections)


class MaskEditor:
    def __init__(self, clip: Clip, session: Session) -> None:
        self.clip, self._session, self.output = clip, session, session.new_folder("output")
        self.corrections: tuple[Correction, ...] = ()
        self.trimmed: TrimmedClip | None = None
        self.outlined: dict[int, Path] = {}
        """While the subject is being found: the pictures so far, in the order in which they came."""

    def read(self, trim: Trim, progress: Progress) -> TrimmedClip:
        if self.trimmed is None or self.trimmed.trim != trim:
            frames = prepare_frames(self.clip.path, self.output, trim.settings(), progress)
            pictures = write_thumbnails(self._session.new_folder("frames"), frames, progress)
            self.trimmed = TrimmedClip(trim, frames, pictures)
        return self.trimmed

    def segment(self, trim: Trim, progress: Progress) -> Segmentation:
        """Find the subject in every frame, from the corrected frames if there are any."""
        trimmed, corrections, settings = self.read(trim, progress), self.corrections, trim.settings()
        if trimmed.segmentation and trimmed.segmentation.corrections == corrections:
            return trimmed.segmentation
        if keys := trimmed.by_frame(corrections):
            write_key_masks(folder := self._session.new_folder("keys"), keys, trimmed.frames, settings, progress)
            settings = replace(settings, key_masks=folder)
        outlines, frames = self._session.new_folder("outlines"), range(len(trimmed.frames))

        def outline(stage: Path, frame: int) -> None:
            path, mask = frame_path(outlines, frame, ".jpg"), MaskStore(stage).mask(frame)
            self.outlined = self.outlined | {frame: write_thumbnail(path, trimmed.frames.image(frame), mask)}

        try:
            watched = watching(self.output, "masks", OUTLINING, outline, progress)
            masks = find_masks(self.clip.path, self.output, settings, watched)
            missed = [frame for frame in frames if frame not in self.outlined]
            for frame in with_progress(missed, "Drawing the frames", len(missed), progress):
                outline(masks.folder, frame)
            segmentation = Segmentation(corrections, settings, masks, [self.outlined[frame] for frame in frames])
            self.trimmed = replace(trimmed, segmentation=segmentation)
        finally:
            self.outlined = {}
        return segmentation

    def click(self, click: Click, clicked: TrimmedClip, progress: Progress) -> bool:
        """Correct one of the `clicked` frames, and say whether its mask changed. The trim may have changed since."""
        trimmed, time = self.trimmed or clicked, clicked.trim.start + clicked.frames.times[click.frame]
        frames, settings = trimmed.frames, trimmed.trim.settings()
        if (frame := nearest_frame(time, frames, settings)) is None:
            raise InputError("That frame is no longer within the trim.")
        tracked, untracked = trimmed.split(self.corrections)
        before = tracked.masks.mask(frame) if tracked else np.zeros(frames.size[::-1], bool)
        if frame in untracked:
            before = untracked[frame].load()[1]
        mask = apply_click(frames, before, replace(click, frame=frame), settings, progress)
        if np.array_equal(mask, before):
            return False
        folder, image = self._session.new_folder("click"), frames.image(frame)
        correction = Correction(folder, time, frames.source_indices[frame], click.action == "pick")
        correction.save(image, before, mask, trimmed.by_frame(self.corrections).get(frame))
        write_thumbnail(folder / OUTLINE_FILE, image, mask)
        self.corrections += (correction,)
        return True

    def pictures(self, trimmed: TrimmedClip) -> list[Path]:
        """The frames, with the subject outlined where it is known."""
        tracked, untracked = trimmed.split(self.corrections)
        newer = {frame: each.folder / OUTLINE_FILE for frame, each in untracked.items()} | self.outlined
        return [newer.get(frame, picture) for frame, picture in enumerate((tracked or trimmed).pictures)]

    def clicks_outside(self, trim: Trim) -> int:
        return sum(not trim.start <= each.time < trim.end for each in corrections_in_effect(self.corrections))
