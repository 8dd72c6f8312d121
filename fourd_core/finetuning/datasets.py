"""What a fine-tune learns from: subjects that we render, and videos whose latents are known."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from jaxtyping import Int
from torch import Tensor

from fourd_core.finetuning.held_out import HeldOutClip
from fourd_core.finetuning.named_rigs import NamedRig
from fourd_core.finetuning.recipes import FinetuneRecipe
from fourd_core.formats.output_layout import frame_path
from fourd_core.skeleton.body_plans import JOINTS, PLAN_NAMES
from fourd_core.swit.backbone import Backbone, Latents
from fourd_core.swit.sampling import npy_bytes
from fourd_core.synthetic.bodies.labelled import LabelledMesh
from fourd_core.synthetic.motion.augmentation import AnimationSampler, MeshSequenceSampler
from fourd_core.synthetic.motion.sampling import ping_pong
from fourd_core.synthetic.rendering.domain_randomisation import RenderedFrame, render_subject
from fourd_core.training.batches import LatentBatch, LatentClip
from fourd_core.training.rendered import encode_clips, visible_clip

JOINTS_SUFFIX = ".joints.npy"


@dataclass(frozen=True)
class RenderedDataset:
    """A new clip, from a new side, every time."""

    backbone: Backbone[Any]
    source: Path
    sampler: Callable[[], AnimationSampler | MeshSequenceSampler]
    """Of the subject's own motion."""
    recipe: FinetuneRecipe
    rig: NamedRig | None = None
    held_out: Sequence[HeldOutClip] = ()
    """What it keeps back for scoring."""

    def clips(self, count: int, length: int, rng: np.random.Generator) -> list[LatentClip]:
        def render() -> list[RenderedFrame]:
            if self.rig and rng.random() < self.recipe.body_plan_share:
                poses = self.rig.sample_poses(length, rng)
            else:
                own = self.sampler().sample_poses(length, self.recipe.pose_jitter, rng)
                poses = [LabelledMesh(pose) for pose in own]
            visible = all(pose.mesh.face_vectors().any() for pose in poses)  # An animation may shrink it to nothing.
            return list(render_subject(poses, rng)) if visible else []

        clips = encode_clips(self.backbone, [visible_clip(render, self.source) for _ in range(count)])
        return [[replace(frame, body_plan=_plan_label(self.rig)) for frame in clip] for clip in clips]


@dataclass(frozen=True)
class VideoDataset:
    """A video, in chunks that start a hop apart. One shorter than a chunk is played forwards and backwards."""

    backbone: Backbone[Any]
    conditions: Sequence[Any]
    latents: Path
    """What `write_latents` filled."""
    hop: int
    rig: NamedRig | None = None
    """That which the latents came from. Each frame's joints then lie beside them."""
    held_out: Sequence[HeldOutClip] = ()

    def clips(self, count: int, length: int, rng: np.random.Generator) -> list[LatentClip]:
        last = len(self.conditions) - 1
        starts = rng.choice(chunk_starts(last + 1, length, self.hop), count)
        return [[self._frame(int(i)) for i in ping_pong(start + np.arange(length), last)] for start in starts]

    def _frame(self, position: int) -> LatentBatch:
        latents = torch.from_numpy(np.load(frame_path(self.latents, position, ".npy"))).to(self.backbone.device)
        condition = self.conditions[position]
        positions, joints = self.backbone.token_positions(condition), torch.full((len(JOINTS), 3), torch.nan)
        if self.rig:
            joints = torch.from_numpy(np.load(frame_path(self.latents, position, JOINTS_SUFFIX)))
        return LatentBatch(latents, positions[None, None], condition, joints[None, None], _plan_label(self.rig))


ClipDataset = RenderedDataset | VideoDataset


def _plan_label(rig: NamedRig | None) -> Int[Tensor, "1 1"]:
    return torch.tensor([[PLAN_NAMES.index(rig.plan.name) if rig else -1]])


def chunk_starts(frames: int, length: int, hop: int) -> list[int]:
    """The last chunk ends with the clip, so that no frame is left out."""
    last = max(frames - length, 0)
    return [*range(0, last, min(hop, length)), last]


def write_latents(folder: Path, frames: Iterable[Latents]) -> None:
    for position, latents in enumerate(frames):
        frame_path(folder, position, ".npy").write_bytes(npy_bytes(latents))
