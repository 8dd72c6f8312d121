"""Batches of clips. Each is seeded by its step number, so a resumed run sees the same data."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from jaxtyping import Int
from scipy.spatial.transform import Rotation
from torch import Tensor

from fourd_core.actions.data.datasets import LabelledRecording
from fourd_core.actions.model.config import STRIDE, ModelConfig
from fourd_core.actions.model.preprocessing import PointClips, PointFrames, uniform_frame_indices
from fourd_core.actions.training.augmentation import spatial_warp, time_warp
from fourd_core.actions.training.cache import RecordingCache, ResampledRecording

NEGATIVE_LABEL = -1
"""The label of a clip that shows no action: the last outcome."""


@dataclass(frozen=True)
class ActionBatch:
    clips: PointClips
    labels: Int[Tensor, "clip step"]


@dataclass(frozen=True)
class ActionBatchSampler:
    cache: RecordingCache
    examples: Sequence[LabelledRecording]
    model_config: ModelConfig
    size: int
    seed: int
    device: torch.device

    def whole_actions(self, step: int, negative: bool = False, mirrored: int = 0, view: int = 0) -> ActionBatch:
        """Each clip spans an action, and the first few are `mirrored`. With `negative`, the last shows no action.

        Another `view` has the same recordings, with another pace, noise, viewpoint and build.
        """
        rng, recordings = self.rng(step, purpose=2 * view), self._recordings(step)
        clips = [
            recording.sample(time_warp(*recording.active_interval, self.model_config.frames, rng), rng)
            for recording in recordings
        ]
        labels = [recording.labels[0] for recording in recordings]
        clips[:mirrored] = [clip * np.array([-1, 1, 1], clip.dtype) for clip in clips[:mirrored]]
        if negative:
            clips[-1], labels[-1] = _negative_clip(recordings[-1], clips[-1], rng), NEGATIVE_LABEL
        return self._batch(clips, np.array(labels)[:, None].repeat(self.model_config.steps, axis=1), rng)

    def windows(self, step: int, length: int) -> ActionBatch:
        rng, recordings, count = self.rng(step), self._recordings(step), self.model_config.frames
        starts = [int(rng.integers(max(len(recording) - length, 0) + 1)) for recording in recordings]
        clips = [
            recording.sample(uniform_frame_indices(start, start + length, count), rng)
            for recording, start in zip(recordings, starts, strict=True)
        ]
        labels = [[recording.labels[0]] * self.model_config.steps for recording in recordings]
        return self._batch(clips, np.array(labels), rng)

    def sequences(self, step: int, length: float) -> ActionBatch:
        """About `length` frames each. A recording with one label is followed by others of its subject."""
        rng, clips, labels = self.rng(step), [], []
        for example in self._examples(step):
            needed, parts = length * rng.uniform(0.8, 1.25), [self.cache.variants(example, self.model_config)]
            concatenate = isinstance(example.label, int)
            start = rng.uniform(0, len(parts[0]) if concatenate else max(len(parts[0]) - needed, 0))
            others = [other for other in self.examples if other.subject == example.subject]
            while concatenate and sum(map(len, parts)) < start + needed:
                parts.append(self.cache.variants(others[rng.integers(len(others))], self.model_config))
            recording = ResampledRecording(
                np.hstack([part.points for part in parts]), np.hstack([part.labels for part in parts])
            )
            frames = uniform_frame_indices(start, start + needed, self.model_config.frames).clip(max=len(recording) - 1)
            clips.append(recording.sample(frames, rng))
            labels.append(recording.labels[frames[STRIDE - 1 :: STRIDE]])
        return self._batch(clips, np.array(labels), rng)

    def rng(self, step: int, purpose: int = 0) -> np.random.Generator:
        return np.random.default_rng([self.seed, 1, step, purpose])

    def _examples(self, step: int) -> list[LabelledRecording]:
        """Each epoch is a new permutation of the examples."""
        count = len(self.examples)
        draws = (divmod(draw, count) for draw in range(step * self.size, (step + 1) * self.size))
        return [self.examples[_permutation(count, self.seed, epoch)[index]] for epoch, index in draws]

    def _recordings(self, step: int) -> list[ResampledRecording]:
        return [self.cache.variants(example, self.model_config) for example in self._examples(step)]

    def _batch(self, clips: list[PointFrames], labels: np.ndarray, rng: np.random.Generator) -> ActionBatch:
        stacked = torch.from_numpy(np.stack(clips)).to(self.device).float()
        return ActionBatch(spatial_warp(stacked, rng), torch.from_numpy(labels).to(self.device))


def _negative_clip(recording: ResampledRecording, clip: PointFrames, rng: np.random.Generator) -> PointFrames:
    """A negative example: a frozen frame, the clip rotated far from upright, or uniform noise."""
    match rng.choice(3, p=(0.5, 0.25, 0.25)):
        case 0:
            return recording.sample(np.full(len(clip), int(len(recording) * rng.random() ** 3)), rng)
        case 1:
            rotation = Rotation.from_euler("zy", (rng.uniform(70, 290), rng.uniform(0, 360)), degrees=True)
            return (clip @ rotation.as_matrix()).astype(clip.dtype)
        case _:
            return (rng.uniform(-0.5, 0.5, clip.shape) * rng.uniform(0.2, 1.3, 3)).astype(clip.dtype)


@lru_cache(4)
def _permutation(count: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, 2, epoch]).permutation(count)
