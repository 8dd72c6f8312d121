"""The training set of the compact backbone and its joint head: subjects rendered at random, and encoded."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch

from fourd_core.backbones.compact.encoder import CompactEncoder
from fourd_core.runtime.features import load_dinov2
from fourd_core.skeleton.body_plans import PLAN_NAMES
from fourd_core.synthetic.rendering.domain_randomisation import RenderedFrame, render_randomised
from fourd_core.training.batches import LatentBatch, LatentClip, collate
from fourd_core.training.recipes import Recipe
from fourd_core.training.rendered import encode_clips, visible_clip
from fourd_core.training.subjects import SubjectSampler, TrainingSubject

FOV_JITTER = 0.3
"""The lens is usually a guess, so the network is told the crop's field of view with this log-normal error."""
HARD_FRAME_SHARE, HARD_CLIP_SHARE = 0.2, 0.55
"""Of single frames and of clips, that get blur, mask errors and occluders which differ from frame to frame."""


@dataclass(frozen=True)
class SyntheticDataset:
    subjects: SubjectSampler
    recipe: Recipe
    gap_tokens: bool
    device: torch.device
    dtype: torch.dtype

    def shard(self, index: int) -> list[LatentBatch]:
        """Seeded by its index, so any process makes the same one."""
        rng = np.random.default_rng([self.recipe.frames, index])
        subjects = list(self.subjects.sample(self.recipe.clips * self.recipe.batches, rng))
        rendered = [visible_clip(partial(self._render, subject, rng), subject.name) for subject in subjects]
        encoder = CompactEncoder(load_dinov2(self.device, self.dtype), torch.device("cpu"), self.gap_tokens)
        encoded = encode_clips(encoder, rendered)
        clips = [_finished(clip, subject, rng) for clip, subject in zip(encoded, subjects, strict=True)]
        return [_quantise(batch) for batch in collate(clips, self.recipe.clips)]

    def _render(self, subject: TrainingSubject, rng: np.random.Generator) -> list[RenderedFrame]:
        times = np.arange(self.recipe.frames) / rng.uniform(9, 30)
        hard = rng.random() < (HARD_CLIP_SHARE if len(times) > 1 else HARD_FRAME_SHARE)
        return list(render_randomised(subject.poses(times, rng), subject.randomisation, hard, rng))


def _finished(clip: LatentClip, subject: TrainingSubject, rng: np.random.Generator) -> LatentClip:
    """With its body plan, and one error in the field of view for all its frames."""
    plan = torch.tensor([[PLAN_NAMES.index(subject.body_plan) if subject.body_plan else -1]])
    error = float(np.exp(rng.normal(0, FOV_JITTER)))
    conditions = (replace(frame.condition, tan_half_fov=frame.condition.tan_half_fov * error) for frame in clip)
    return [replace(frame, condition=own, body_plan=plan) for frame, own in zip(clip, conditions, strict=True)]


def _quantise(batch: LatentBatch) -> LatentBatch:
    """Image features are nearly all of a shard's bytes, and eight bits are enough for them."""
    return replace(batch, condition=replace(batch.condition, features=batch.condition.features.to(torch.float8_e4m3fn)))
