"""Temporal action segmentation: a label for each frame of a recording of several actions."""

from dataclasses import replace
from itertools import islice

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d

from fourd_core.actions.model.activity import active_interval
from fourd_core.actions.model.config import STRIDE
from fourd_core.actions.model.preprocessing import PointFrames
from fourd_core.actions.model.recogniser import Logits, Probabilities, Recogniser
from fourd_core.progress import Progress, with_progress

BINS_PER_CLIP = 6
"""Time is divided into bins, this many to a training clip's duration. Segments start and end on bin edges."""
WINDOW_BINS = (4, 5, 6, 7, 9)
"""The lengths in bins that an action may have."""
GAP_PROBABILITY = 0.3
"""The probability given to a bin that no window covers."""
SEARCH_SLACK = 0.2
"""A window fits an action only roughly, so it is less similar to the class means. The search lowers the rejection
cosine by this much, and each window that it chooses is then classified as a recording of its own."""
SEARCH_FRAMES, COARSE_SLACK = 16, 0.3
"""A recogniser with a readout searches with at most this many frames in a window, which takes half the time of 32.
Such a window is less similar still, and the readout scores a pause low in any case, so it has more slack."""
MAX_PAUSE_BINS, MAX_PAUSE_SECONDS = 3, 1.0
"""The slack also admits a window that takes in a pause. One longer than both of these is cut off its start or end.
A shorter one may be part of the action, as at the bottom of a bow."""
SMOOTHING_SECONDS = 0.3
BATCH_SIZE = 16


def frame_probabilities(recogniser: Recogniser, frames: PointFrames, fps: float, progress: Progress) -> Probabilities:
    """One row for each frame."""
    return (_from_steps if recogniser.network.per_frame else _from_windows)(recogniser, frames, fps, progress)


def _from_windows(recogniser: Recogniser, frames: PointFrames, fps: float, progress: Progress) -> Probabilities:
    """Classifies sliding windows of several lengths, and finds the likeliest tiling by dynamic programming."""
    bins = min(max(round(len(frames) / fps / recogniser.seconds * BINS_PER_CLIP), 1), len(frames))
    edges = np.linspace(0, len(frames), bins + 1).round().astype(int)
    lengths = sorted({min(length, bins) for length in WINDOW_BINS})
    windows = [(stop - length, stop) for stop in range(bins + 1) for length in lengths if length <= stop]
    intervals = [(edges[start], edges[stop]) for start, stop in windows]
    has_means = recogniser.network.means is not None
    searcher = _searcher(recogniser) if has_means else recogniser
    probabilities = searcher.probabilities(_logits(searcher, frames, intervals, progress)[:, -1])

    no_action = np.eye(probabilities.shape[1], dtype=np.float32)[-1]
    candidates = [(start, stop, row[:-1].max(), row) for (start, stop), row in zip(windows, probabilities, strict=True)]
    candidates += [(start, stop, row[-1], no_action) for (start, stop), row in zip(windows, probabilities, strict=True)]
    candidates += [(start, start + 1, GAP_PROBABILITY, no_action) for start in range(bins)]
    best: dict[int, tuple[float, int, Probabilities]] = {0: (0.0, 0, no_action)}
    for start, stop, probability, row in sorted(candidates, key=lambda candidate: candidate[1]):
        score = best[start][0] + (stop - start) * np.log(max(probability, 1e-9))
        if stop not in best or score > best[stop][0]:
            best[stop] = score, start, row

    max_pause = max(MAX_PAUSE_BINS * edges[1], MAX_PAUSE_SECONDS * fps)
    rows, stop = np.tile(no_action, (len(frames), 1)), bins
    while stop:
        _, start, row = best[stop]
        first, last, stop = edges[start], edges[stop], start
        if has_means and row is not no_action:
            row = recogniser.probabilities(recogniser.clip_logits(frames[first:last])[-1])
            first, last = _without_long_pauses(frames, first, last, max_pause)
        rows[first:last] = row
    return rows


def _searcher(recogniser: Recogniser) -> Recogniser:
    if recogniser.network.readout is None:
        return replace(recogniser, rejection_cosine=recogniser.rejection_cosine - SEARCH_SLACK)
    coarse = recogniser.with_frames(min(recogniser.model_config.frames, SEARCH_FRAMES))
    return replace(coarse, rejection_cosine=recogniser.rejection_cosine - COARSE_SLACK)


def _without_long_pauses(frames: PointFrames, first: int, last: int, max_pause: float) -> tuple[int, int]:
    """The interval from `first` to `last`, less a pause of over `max_pause` frames at either end."""
    start, stop = active_interval(frames[first:last])
    before, after = int(start), int(last - first - stop)
    return first + before if before > max_pause else first, last - after if after > max_pause else last


def _from_steps(recogniser: Recogniser, frames: PointFrames, fps: float, progress: Progress) -> Probabilities:
    """A segmenter labels every step of overlapping windows. Later steps have more context, so they get more weight."""
    length, steps = recogniser.seconds * fps, recogniser.model_config.steps
    starts = np.linspace(0, max(len(frames) - length, 0), max(int(np.ceil(4 * (len(frames) / length - 1))), 0) + 1)
    logits = _logits(recogniser, frames, [(start, start + length) for start in starts], progress)
    totals = np.zeros((len(frames), logits.shape[-1]), np.float32)
    for start, probabilities in zip(starts, recogniser.probabilities(logits), strict=True):
        covered = np.arange(int(start), min(int(np.ceil(start + length)), len(frames)))
        step = ((covered - start) / length * recogniser.model_config.frames // STRIDE).astype(int).clip(0, steps - 1)
        totals[covered] += probabilities[step] * np.minimum(step + 1, steps / 2)[:, None]
    return gaussian_filter1d(totals / totals.sum(axis=1, keepdims=True), SMOOTHING_SECONDS * fps, axis=0)


def _logits(
    recogniser: Recogniser, frames: PointFrames, intervals: list[tuple[float, float]], progress: Progress
) -> Logits:
    windows = (
        recogniser.window(frames, *each) for each in with_progress(intervals, "Searching", len(intervals), progress)
    )
    return torch.cat([recogniser.logits(batch) for batch in iter(lambda: list(islice(windows, BATCH_SIZE)), [])])
