"""A recording to the actions in it."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, get_args, overload

import numpy as np

from fourd_core.actions.data.recordings import Recording, is_colour_video, read_recording
from fourd_core.actions.data.rooms import NoPersonError
from fourd_core.actions.model.recogniser import Probabilities, Recogniser
from fourd_core.actions.model.storage import read_recogniser, resolve_weights
from fourd_core.actions.predictions import CONFIDENCE_THRESHOLD, Segment, Verdict, segments, top_k_verdict
from fourd_core.actions.repetitions import COUNTED
from fourd_core.actions.segmentation import frame_probabilities
from fourd_core.actions.sliding_windows import MAX_SINGLE_LENGTH, SlidingWindows, is_everyday
from fourd_core.errors import InputError
from fourd_core.messages import naming_settings
from fourd_core.progress import Progress, silent
from fourd_core.runtime.devices import choose_device
from fourd_core.settings import Axes, QuarterTurn, RecognizeSettings

TIMELINE_RATIO = 2.5
"""A recording is searched for several actions if it is this many times longer than the model's training clips."""
NO_LEGS = (
    "The legs are out of view, so a kick or a push-up cannot be told, and a squat is easily taken for sitting down, or "
    "steps on the spot for standing still. Step back for those."
)

log = logging.getLogger(__name__)

FilePath = str | PathLike[str]


@dataclass(frozen=True)
class Recognition(Verdict):
    """A long recording's label is the one that fills most of it, and its confidence is spread over all its actions."""

    file: str
    searched: bool
    """Whether it was searched for several actions. If not, it is one segment."""
    segments: tuple[Segment, ...]
    """In order of time. Intervals in which no label fits have no segment."""
    repetitions: int | None
    """Of `label`, in all its segments. None for an action that does not repeat."""


@dataclass(frozen=True)
class RecordingPrediction:
    verdict: Verdict
    searched: bool
    segments: tuple[Segment, ...]
    probabilities: Probabilities
    """For each frame: from the windows round it, or for a recording of one whole action, from the frames up to it."""
    warnings: tuple[str, ...]

    @property
    def repetitions(self) -> int | None:
        counts = [segment.repetitions or 0 for segment in self.segments if segment.label == self.verdict.label]
        return None if self.verdict.none_fits else sum(counts) or None


@overload
def recognize(files: FilePath, *, progress: Progress = silent, **options: Any) -> Recognition: ...
@overload
def recognize(files: Sequence[FilePath], *, progress: Progress = silent, **options: Any) -> list[Recognition]: ...
def recognize(files: FilePath | Sequence[FilePath], *, progress: Progress = silent, **options: Any) -> Any:
    """Name the action in a recording, or in each of several. `options` are the fields of `RecognizeSettings`."""
    settings = RecognizeSettings(**options)
    paths = [files] if isinstance(files, str | PathLike) else files
    recognisers = load_recognisers(settings, paths)
    results = [recognize_file(recognisers[file], file, settings, progress) for file in paths]
    return results[0] if isinstance(files, str | PathLike) else results


def recognize_file(
    recogniser: Recogniser, file: FilePath, settings: RecognizeSettings, progress: Progress
) -> Recognition:
    try:
        recording = read_recording(Path(file), settings, recogniser.model_config.pool, progress)
    except NoPersonError as error:
        if advice := axes_advice(recogniser, Path(file), settings, None):
            raise InputError(advice) from error
        raise
    prediction = predict_actions(recogniser, recording, settings, progress)
    unsure = all(segment.unsure for segment in prediction.segments)
    if unsure and (advice := axes_advice(recogniser, Path(file), settings, recording)):
        log.warning(advice)
    for warning in prediction.warnings:
        log.warning("%s: %s", file, warning)
    return Recognition(
        **vars(prediction.verdict),
        file=str(file),
        searched=prediction.searched,
        segments=prediction.segments,
        repetitions=prediction.repetitions,
    )


def axes_advice(recogniser: Recogniser, path: Path, settings: RecognizeSettings, read: Recording | None) -> str | None:
    """For a file that got no confident label as it was `read`: a sentence that names the axes or turn that give one.

    A recogniser is trained to reject a person who is far from upright, so a wrong option seldom passes.
    """
    if is_colour_video(path):
        return None
    for name, values in {"axes": get_args(Axes), "rotate": get_args(QuarterTurn)}.items():
        for value in (value for value in values if value != getattr(settings, name)):
            with suppress(InputError):
                other = read_recording(path, replace(settings, **{name: value}), recogniser.model_config.pool)
                if read and np.array_equal(other.points, read.points):  # Depth ignores the axes, and meshes both.
                    break
                start = other.points[: max(int(TIMELINE_RATIO * recogniser.seconds * other.fps), 2)]
                if recogniser.probabilities(recogniser.clip_logits(start)[-1])[:-1].max() >= CONFIDENCE_THRESHOLD:
                    advice = [f"try {{{name}}} {value}"]
                    return naming_settings("{} gets a confident label only when it is turned.", path, advice=advice)
    return None


def model_for(model: str | Path, file: FilePath | None) -> str | Path:
    """What `auto` stands for. With no `file`, the frames are depth or points."""
    if model != "auto":
        return model
    return "everyday" if file and is_colour_video(Path(file)) else "msr"


def load_recognisers(settings: RecognizeSettings, files: Sequence[FilePath]) -> dict[FilePath, Recogniser]:
    """Each file's. A recogniser that several share is loaded once."""
    models = {file: model_for(settings.model, file) for file in files}
    loaded = {model: load_recogniser(replace(settings, model=model)) for model in set(models.values())}
    return {file: loaded[model] for file, model in models.items()}


def load_recogniser(settings: RecognizeSettings) -> Recogniser:
    recogniser = read_recogniser(resolve_weights(model_for(settings.model, None)))
    recogniser.network.to(choose_device(settings.device))
    return recogniser


def predict_actions(
    recogniser: Recogniser, recording: Recording, settings: RecognizeSettings, progress: Progress
) -> RecordingPrediction:
    if is_everyday(recogniser):
        return _predict_everyday(recogniser, recording, settings, progress)
    frames, labels = recording.points, recogniser.labels
    searched = (
        settings.timeline or recogniser.network.per_frame or recording.seconds > TIMELINE_RATIO * recogniser.seconds
    )
    if searched:
        probabilities = per_frame = frame_probabilities(recogniser, frames, recording.fps, progress)
        active = probabilities[probabilities[:, :-1].any(axis=1)]
        overall = active.mean(axis=0) if len(active) else recogniser.probabilities(recogniser.clip_logits(frames)[-1])
    else:
        probabilities = recogniser.probabilities(recogniser.clip_logits(frames))
        overall, per_frame = probabilities[-1], np.tile(probabilities[-1], (len(frames), 1))
    found = segments(per_frame, labels, recording, None)
    return RecordingPrediction(top_k_verdict(overall, labels, settings.top), searched, found, probabilities, ())


def _predict_everyday(
    recogniser: Recogniser, recording: Recording, settings: RecognizeSettings, progress: Progress
) -> RecordingPrediction:
    windows = SlidingWindows(recogniser, recording.points, recording.fps, progress)
    searched = settings.timeline or recording.seconds > MAX_SINGLE_LENGTH * recogniser.seconds
    overall, labels = windows.overall(searched), recogniser.labels
    per_frame = windows.timeline() if searched else np.tile(overall, (len(recording.points), 1))
    warnings = (NO_LEGS,) if recording.person and not recording.person.legs_in_view else ()
    found = segments(per_frame, labels, recording, COUNTED)
    return RecordingPrediction(
        top_k_verdict(overall, labels, settings.top), searched, found, windows.by_frame, warnings
    )
