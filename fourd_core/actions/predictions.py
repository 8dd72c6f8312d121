"""Class probabilities as ranked labels and timed segments."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fourd_core.actions.data.recordings import Recording
from fourd_core.actions.metrics import runs
from fourd_core.actions.model.recogniser import Probabilities
from fourd_core.actions.repetitions import Counting, find_repetitions

CONFIDENCE_THRESHOLD = 0.5
NO_ACTION = -1
MARGIN_SECONDS = 0.3
NONE_FITS = "none of its actions"


@dataclass(frozen=True)
class Guess:
    label: str
    confidence: float


@dataclass(frozen=True)
class Verdict(Guess):
    unsure: bool
    """The label is more likely wrong than right."""
    top: tuple[Guess, ...]
    """Likeliest first. The confidences of all labels sum to less than 1: the rest is the probability that none fits."""
    none_fits: bool
    """It is likelier to be none of the recogniser's actions than `label`."""


@dataclass(frozen=True)
class Segment(Guess):
    unsure: bool
    start: float
    """In seconds."""
    end: float
    repetition_times: tuple[float, ...] | None = None
    """The height of each repetition, in seconds. None for an action that does not repeat."""

    @property
    def repetitions(self) -> int | None:
        return None if self.repetition_times is None else len(self.repetition_times)


def top_k_verdict(probabilities: Probabilities, labels: Sequence[str], top: int) -> Verdict:
    guesses = tuple(
        Guess(labels[index], float(probabilities[index])) for index in np.argsort(-probabilities[:-1])[:top]
    )
    label, confidence = guesses[0].label, guesses[0].confidence
    return Verdict(label, confidence, confidence < CONFIDENCE_THRESHOLD, guesses, bool(probabilities[-1] > confidence))


def describe(guess: Guess, repetitions: int | None = None) -> str:
    """Such as "wave 97%, 3 times"."""
    if isinstance(guess, Verdict) and guess.none_fits:
        return NONE_FITS
    unsure = isinstance(guess, Verdict | Segment) and guess.unsure
    times = f", {repetitions} times" if (repetitions or 0) > 1 and not unsure else ""
    return f"{guess.label} {guess.confidence:.0%}{' (unsure)' * unsure}{times}"


def frame_labels(probabilities: Probabilities) -> np.ndarray:
    """A frame that the timeline leaves out has `NO_ACTION`."""
    return np.where(probabilities[:, :-1].any(axis=1), probabilities[:, :-1].argmax(axis=1), NO_ACTION)


def segments(
    probabilities: Probabilities, labels: Sequence[str], recording: Recording, counted: Mapping[str, Counting] | None
) -> tuple[Segment, ...]:
    """If it is not known which labels are `counted`, an action repeats if it is seen to."""
    found, times = [], (recording.frame_indices / recording.fps).tolist()
    for label, start, stop in runs(frame_labels(probabilities)):
        if label != NO_ACTION:
            confidence, end = float(probabilities[start:stop, label].mean()), times[stop - 1] + 1 / recording.fps
            marks = None
            if counting := Counting() if counted is None else counted.get(labels[label]):
                heights = _repetitions_within(recording, start, stop, counting)
                marks = tuple(times[frame] for frame in heights) if counted or len(heights) > 1 else None
            unsure = confidence < CONFIDENCE_THRESHOLD
            found.append(Segment(labels[label], confidence, unsure, times[start], end, marks))
    return tuple(found)


def _repetitions_within(recording: Recording, start: int, stop: int, counting: Counting) -> list[int]:
    """A segment's ends are not exact, so a little more is searched. There is always one."""
    margin = round(MARGIN_SECONDS * recording.fps)
    heights = find_repetitions(recording, slice(max(start - margin, 0), stop + margin), counting)
    return [frame for frame in heights.tolist() if start <= frame < stop] or [(start + stop) // 2]
