"""Labels from a recogniser that learnt from windows which start and end anywhere, as `everyday` did."""

from itertools import islice

import numpy as np
from jaxtyping import Float, Int

from fourd_core.actions.model.preprocessing import PointFrames
from fourd_core.actions.model.recogniser import Probabilities, Recogniser
from fourd_core.progress import Progress, with_progress

EVERYDAY_DATA = "everyday motion"
LENGTHS = (1.0, 1.6)
"""Of the windows, in the recogniser's usual durations. A slow squat needs the longer, or it is a sitting down."""
OVERLAP, MIN_WINDOWS = 0.8, 4
BATCH_SIZE = 16
MAX_SINGLE_LENGTH = 2.1
"""A recording of up to this many usual durations is taken to be one action."""
IDLE, IDLE_WEIGHT, NONE_WEIGHT = "stand still", 0.05, 0.5
"""People wait before and after an action, so a window counts for less as far as it shows that, or no known action."""
SWITCH_COST = 1.0
"""Of a change of label, in nats × seconds."""
MIN_PROBABILITY = 0.02


def is_everyday(recogniser: Recogniser) -> bool:
    """Whether `fourd train everyday` made it. One that was fine-tuned from it names its own data."""
    return recogniser.provenance.get("data") == [EVERYDAY_DATA]


class SlidingWindows:
    def __init__(self, recogniser: Recogniser, frames: PointFrames, fps: float, progress: Progress) -> None:
        self._recogniser, self._fps = recogniser, fps
        intervals = _intervals(len(frames), recogniser.seconds * fps)
        windows = (
            # Every other one is mirrored, and each has other points, so that their errors differ.
            np.roll(recogniser.window(frames, *interval), 97 * number, axis=1)
            * np.array([(-1) ** number, 1, 1], np.float32)
            for number, interval in enumerate(with_progress(intervals, "Searching", len(intervals), progress))
        )
        logits = (recogniser.logits(batch)[:, -1] for batch in iter(lambda: list(islice(windows, BATCH_SIZE)), []))
        self._windows = np.vstack([recogniser.probabilities(each) for each in logits])
        totals = np.zeros((len(frames), self._windows.shape[1]))
        for (start, stop), row in zip(intervals, self._windows, strict=True):
            totals[start:stop] += np.outer(np.hanning(stop - start + 2)[1:-1], row)
        self.by_frame: Probabilities = totals / totals.sum(axis=1, keepdims=True)
        """The mean of the windows that cover each frame, with most weight on those that are centred on it."""

    def overall(self, searched: bool) -> Probabilities:
        weights = np.ones(self._windows.shape[1])
        weights[self._recogniser.labels.index(IDLE)], weights[-1] = IDLE_WEIGHT, NONE_WEIGHT if searched else 1
        return np.average(self._windows, axis=0, weights=self._windows @ weights)

    def timeline(self) -> Probabilities:
        """`by_frame`, with only its segment's label left in each frame. Waiting is a gap, unless it is all there is."""
        labels, idle = (
            _viterbi(np.log(self.by_frame + MIN_PROBABILITY) / self._fps),
            self._recogniser.labels.index(IDLE),
        )
        kept = np.eye(self.by_frame.shape[1])[labels]
        kept[:, idle] *= np.isin(labels, (idle, kept.shape[1] - 1)).all()
        return kept * self.by_frame


def _intervals(frames: int, usual: float) -> list[list[int]]:
    intervals = []
    for length in (min(max(round(share * usual), 2), frames) for share in LENGTHS):
        count = max(int((frames - length) / ((1 - OVERLAP) * length)) + 2, MIN_WINDOWS)
        intervals += [[start, start + length] for start in np.linspace(0, frames - length, count).round().astype(int)]
    return intervals


def _viterbi(scores: Float[np.ndarray, "frame outcome"]) -> Int[np.ndarray, " frame"]:
    totals, sources = scores[0], []
    for row in scores[1:]:
        switched = totals.max() - SWITCH_COST
        sources.append(np.where(totals >= switched, np.arange(len(totals)), totals.argmax()))
        totals = np.maximum(totals, switched) + row
    path = [totals.argmax()]
    for source in reversed(sources):
        path.append(source[path[-1]])
    return np.array(path[::-1])
