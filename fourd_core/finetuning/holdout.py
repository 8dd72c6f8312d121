"""One subject's animations or frames, split into a training part and a held-out part."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fourd_core.errors import InputError
from fourd_core.finetuning.examples import EXAMPLES
from fourd_core.finetuning.inputs import FinetuneInput, RiggedInput, open_inputs, read_subject
from fourd_core.finetuning.named_rigs import NamedJoints
from fourd_core.finetuning.validation import RENDER_FPS, ValidationClip, save_images
from fourd_core.formats.frame_store import FrameStore
from fourd_core.formats.sequences import AnimatedMeshSequence
from fourd_core.geometry.camera import orbit_rotation
from fourd_core.geometry.mesh import Mesh
from fourd_core.progress import Progress
from fourd_core.runs.output import OutputFolder
from fourd_core.runs.stores import MaskStore
from fourd_core.settings import FinetuneSettings, GenerateSettings
from fourd_core.swit.backbone import Backbone
from fourd_core.synthetic.motion.augmentation import AnimationSampler
from fourd_core.synthetic.rendering.clean import CameraSetup

EXAMPLE_CELLS = 64
"""Coarser than the demos, since rendering counts against the time budget."""
TRAIN_SHARE = 0.75
VALIDATION_FRAMES = 12
VALIDATION_CAMERA = CameraSetup(azimuth=50, elevation=25)
TURN_DEGREES = 6
"""Between the frames of a subject that has no animation."""
MIN_FRAMES = 4


@dataclass(frozen=True)
class RiggedSplit:
    name: str
    folder: Path
    summary: str
    """How it was split, as a sentence for the user."""
    train_data: AnimationSampler
    held_out: Sequence[Mesh]
    path: Path
    named_joints: NamedJoints | None

    def inputs(self, settings: FinetuneSettings, work: OutputFolder, progress: Progress) -> list[FinetuneInput]:
        return [RiggedInput(self.path, lambda: self.train_data, self.named_joints)]

    def validation(self, backbone: Backbone[Any], progress: Progress) -> ValidationClip:
        return ValidationClip.rendered(list(self.held_out), VALIDATION_CAMERA, self.folder, backbone, progress)


@dataclass(frozen=True)
class VideoSplit:
    name: str
    folder: Path
    summary: str
    train_data: Path
    held_out: Path
    """Both are folders of frames with the mask as alpha, so that both have the same subject."""
    fps: float

    def inputs(self, settings: FinetuneSettings, work: OutputFolder, progress: Progress) -> list[FinetuneInput]:
        return open_inputs([self.train_data], replace(settings, fps=self.fps), work, progress)

    def validation(self, backbone: Backbone[Any], progress: Progress) -> ValidationClip:
        return ValidationClip(self.held_out, self.folder, backbone, GenerateSettings(fps=self.fps), progress)


HoldoutSplit = RiggedSplit | VideoSplit


def example_split(species: str, folder: Path) -> HoldoutSplit:
    character = EXAMPLES[species]().build(EXAMPLE_CELLS)
    return _rigged_split(AnimationSampler(character, character.animations), None, Path(species), folder)


def glb_split(path: Path, folder: Path) -> HoldoutSplit:
    return _rigged_split(*read_subject(path, ()), path, folder)


def _rigged_split(sampler: AnimationSampler, named: NamedJoints | None, path: Path, folder: Path) -> HoldoutSplit:
    """Holds out the last animation, or the end of the only one. With none, only the views are new."""
    character, (*others, validation) = sampler.character, sampler.animations
    if not character.animations:
        summary = "It has no animation, so it will be judged on new views of the pose that it learns from."
        rest, angles = character.pose(), range(0, TURN_DEGREES * VALIDATION_FRAMES, TURN_DEGREES)
        turning = [rest.transformed(orbit_rotation(angle, 0)) for angle in angles]
        return RiggedSplit(path.stem, folder, summary, sampler, turning, path, named)
    if others:
        train_data, start = replace(sampler, animations=tuple(others)), 0.0
        count = "1 animation" if len(others) == 1 else f"{len(others)} animations"
        summary = f"It will learn from {count}, and be judged on another, '{validation.name}'."
    else:
        train_data, start = replace(sampler, share=TRAIN_SHARE), np.nextafter(TRAIN_SHARE * validation.duration, np.inf)
        summary = f"It will learn from the first three quarters of '{validation.name}', and be judged on the rest."
    times = np.linspace(
        start, min(start + (VALIDATION_FRAMES - 1) / RENDER_FPS, validation.duration), VALIDATION_FRAMES
    )
    held_out = AnimatedMeshSequence(path, character, validation, times)
    return RiggedSplit(path.stem, folder, summary, train_data, held_out, path, named)


def video_split(path: Path, frames: FrameStore, masks: MaskStore, fps: float, folder: Path) -> HoldoutSplit:
    """The last quarter of the frames that show the subject is held out."""
    if len(present := masks.present) < MIN_FRAMES:
        raise InputError(f"{path} shows its subject in fewer than {MIN_FRAMES} frames, which leaves none to judge on.")
    split = int(TRAIN_SHARE * len(present))
    train_data, held_out = (
        save_images(target, (np.dstack([frames.image(i), masks.mask(i) * np.uint8(255)]) for i in indices))
        for target, indices in ((folder / "train" / path.name, present[:split]), (folder / "held-out", present[split:]))
    )
    summary = (
        f"It will learn from {split} frames, and be judged on the last {len(present) - split}. "
        "A video teaches most if it shows a person or an animal turning."
    )
    return VideoSplit(path.stem, folder, summary, train_data, held_out, fps)
