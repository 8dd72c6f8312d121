"""How a model does on recordings that it was not trained on."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from jaxtyping import Float, Int
from scipy.optimize import minimize_scalar
from torch import Tensor
from torch.nn.functional import cross_entropy

from fourd_core.actions.data.datasets import LabelledRecording
from fourd_core.actions.data.recordings import Recording
from fourd_core.actions.metrics import IOU_THRESHOLDS, Labels, SegmentScores, score_segments
from fourd_core.actions.model.preprocessing import normalise_points
from fourd_core.actions.model.recogniser import LOGIT_SCALE, Recogniser
from fourd_core.actions.predictions import frame_labels
from fourd_core.actions.segmentation import frame_probabilities
from fourd_core.actions.training.trainer import ActionTrainer
from fourd_core.progress import silent, with_progress

MIN_CALIBRATION_EXAMPLES = 30
TEMPERATURE_BOUNDS = (0.2, 3.0)
"""The bounds of the fit. Without them, a few recordings that are all classified correctly would give zero."""
REJECTED_SHARE = 0.05
RECORDINGS_PER_SEQUENCE = 8
"""How many single-label recordings are concatenated into one long recording."""


def logits_and_labels(
    recogniser: Recogniser, examples: Sequence[LabelledRecording], trainer: ActionTrainer
) -> tuple[Float[Tensor, "example outcome"], Int[Tensor, " example"]]:
    """The logits, and the true labels."""
    scored = with_progress(examples, "Scoring", len(examples), trainer.progress)
    recordings = (trainer.cache.recording(example, recogniser.model_config.pool) for example in scored)
    logits = torch.stack([recogniser.clip_logits(recording.points)[-1] for recording in recordings])
    return logits, torch.tensor([example.label for example in examples])


def summary(recogniser: Recogniser, examples: Sequence[LabelledRecording], trainer: ActionTrainer) -> str:
    if not recogniser.network.per_frame:
        logits, labels = logits_and_labels(recogniser, examples, trainer)
        return f"{(logits[:, :-1].argmax(dim=1) == labels).float().mean():.1%} of {len(examples)} recordings."
    scores = segmentation_scores(recogniser, examples, trainer)
    f1_scores = ", ".join(f"F1@{100 * iou:.0f} {f1:.1%}" for iou, f1 in zip(IOU_THRESHOLDS, scores.f1, strict=True))
    return f"{scores.accuracy:.1%} of frames, edit score {scores.edit:.1%}, {f1_scores}."


def calibrate(recogniser: Recogniser, held_out: Sequence[LabelledRecording], trainer: ActionTrainer) -> Recogniser:
    """Temperature scaling. With class means, the rejection cosine is also set to reject a share of the held-out set."""
    if len(held_out) < MIN_CALIBRATION_EXAMPLES or recogniser.network.per_frame:
        return recogniser
    logits, labels = logits_and_labels(recogniser, held_out, trainer)
    if recogniser.network.means is None:
        return replace(recogniser, temperature=best_temperature(logits, labels))
    margin = float((logits[:, :-1].amax(dim=1) - logits[:, -1]).quantile(REJECTED_SHARE)) / LOGIT_SCALE
    temperature, cosine = best_temperature(logits[:, :-1], labels), recogniser.rejection_cosine + margin
    return replace(recogniser, temperature=temperature, rejection_cosine=cosine)


def best_temperature(logits: Float[Tensor, "example outcome"], labels: Int[Tensor, " example"]) -> float:
    return float(
        minimize_scalar(lambda t: cross_entropy(logits / float(t), labels).item(), bounds=TEMPERATURE_BOUNDS).x
    )


def segmentation_scores(
    recogniser: Recogniser, examples: Sequence[LabelledRecording], trainer: ActionTrainer
) -> SegmentScores:
    pairs = []
    for recording, labels in long_recordings(examples, recogniser.model_config.pool, trainer):
        probabilities = frame_probabilities(recogniser, recording.points, recording.fps, silent)
        pairs.append((frame_labels(probabilities), labels))
    return score_segments(pairs)


def long_recordings(
    examples: Sequence[LabelledRecording], pool: int, trainer: ActionTrainer
) -> Iterator[tuple[Recording, Labels]]:
    """Those labelled frame by frame as they are, and the others joined end to end, a subject at a time."""
    rng, groups = np.random.default_rng(0), [[example] for example in examples if isinstance(example.label, tuple)]
    singles = sorted((example for example in examples if isinstance(example.label, int)), key=lambda _: rng.random())
    for subject in dict.fromkeys(example.subject for example in singles):
        own = [example for example in singles if example.subject == subject]
        groups += [
            own[start : start + RECORDINGS_PER_SEQUENCE] for start in range(0, len(own), RECORDINGS_PER_SEQUENCE)
        ]
    for group in with_progress(groups, "Scoring", len(groups), trainer.progress):
        parts = [trainer.cache.recording(example, pool) for example in group]
        labels = np.hstack([example.labels_at(part.frame_indices) for example, part in zip(group, parts, strict=True)])
        points = np.concatenate([normalise_points(part.points) for part in parts])
        yield Recording(points, np.arange(len(points)), parts[0].fps), labels
