"""The recordings that a visitor teaches a recogniser from, and the teaching."""

import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from fourd_core.actions.data.recordings import Recording, is_colour_video, read_recording
from fourd_core.actions.data.synthetic import NOVEL_ACTIONS, render_actions
from fourd_core.actions.few_shot import train_few_shot
from fourd_core.actions.model.storage import write_recogniser
from fourd_core.errors import InputError
from fourd_core.formats.clips import probe_clip
from fourd_core.progress import Progress, silent, with_progress
from fourd_core.settings import RecordingSettings

MAX_RECORDINGS = 120
MAX_RECORDING_FRAMES = 450
MAX_VIDEO_SECONDS = 15
MAX_NAME = 60
SYNTHETIC_PEOPLE = 3


@dataclass(frozen=True, eq=False)
class SupportExample:
    action: str
    """Empty until the visitor names it."""
    file_name: str
    recording: Recording
    id: str = field(default_factory=lambda: secrets.token_hex(4))


def check_video_length(path: Path) -> None:
    if is_colour_video(path) and probe_clip(path).seconds > MAX_VIDEO_SECONDS:
        raise InputError(f"{path} is longer than {MAX_VIDEO_SECONDS} s: cut it down to one action.")


def read_example(action: str, path: Path, settings: RecordingSettings, progress: Progress = silent) -> SupportExample:
    check_video_length(path)
    recording = read_recording(path, settings, progress=progress)
    if len(recording.points) > MAX_RECORDING_FRAMES:
        raise InputError(f"{path} has more than {MAX_RECORDING_FRAMES} frames: cut it down to one action.")
    return SupportExample(action, path.name, recording)


def by_action(examples: Sequence[SupportExample]) -> dict[str, list[SupportExample]]:
    return {key.action: [each for each in examples if each.action == key.action] for key in examples}


def synthetic_examples(folder: Path, progress: Progress) -> Iterator[SupportExample]:
    """A few procedural people, each doing actions that no shipped model knows."""
    for seed in with_progress(range(1, SYNTHETIC_PEOPLE + 1), "Recording the actors", SYNTHETIC_PEOPLE, progress):
        for action, depths in zip(NOVEL_ACTIONS, render_actions(list(NOVEL_ACTIONS), seed), strict=True):
            np.savez(file := folder / "example.npz", depth=depths)
            yield read_example(action, file, RecordingSettings())


def write_synthetic_query(folder: Path) -> Path:
    """The first of those actions, by a person who is not among them."""
    action = next(iter(NOVEL_ACTIONS))
    np.savez(file := folder / f"{action}.npz", depth=render_actions([action])[0])
    return file


def teach(examples: Sequence[SupportExample], folder: Path, progress: Progress) -> Path:
    """The new recogniser's file, in `folder`."""
    support_set = {action: [each.recording for each in group] for action, group in by_action(examples).items()}
    write_recogniser(path := folder / "recogniser.safetensors", train_few_shot(support_set, progress))
    return path
