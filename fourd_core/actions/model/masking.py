"""Tube masking for pre-training, and the visible tubes that the encoder gets."""

from dataclasses import dataclass

import torch
from einops import repeat
from jaxtyping import Bool, Float, Int
from torch import Tensor

from fourd_core.actions.model.config import STRIDE, MaskingStrategy, ModelConfig
from fourd_core.actions.model.preprocessing import PointClips
from fourd_core.actions.model.tubes import Anchors, Tubes, group_tubes, nearest_anchors

SALIENCY_RADIUS = 0.15
"""The width of the Gaussian that spreads a tube's motion saliency to the tubes near it."""
STATIC_WEIGHT = 0.25
"""The sampling weight of a static tube. The step's most salient tube has this plus 1."""
FAR_AWAY = 100.0
"""The coordinate that masked points are moved to, outside every ball query."""


@dataclass(frozen=True)
class TubeMask:
    masked: Int[Tensor, "clip step masked"]
    visible: Int[Tensor, "clip step visible"]


def sample_mask(tubes: Tubes, strategy: MaskingStrategy, mask_ratio: float, generator: torch.Generator) -> TubeMask:
    """Masks the same number of tubes in every step: at least one, and never all."""
    speeds = tubes.motion.norm(dim=-1)
    uniform = torch.rand(speeds.shape, generator=generator).to(speeds.device)
    match strategy:
        case "random":
            priority = uniform
        case "uniform-motion":
            priority = speeds
        case "adaptive":  # Weighted sampling without replacement, by Efraimidis and Spirakis's keys.
            priority = uniform.log() / (STATIC_WEIGHT + _motion_saliency(tubes.anchors, speeds))
    order, count = priority.argsort(dim=-1, descending=True), speeds.shape[-1]
    masked_count = min(max(round(mask_ratio * count), 1), count - 1)
    return TubeMask(order[..., :masked_count].sort().values, order[..., masked_count:].sort().values)


def masked_points(clips: PointClips, anchors: Anchors, mask: TubeMask) -> Bool[Tensor, "clip frame point"]:
    masked = torch.zeros_like(anchors[..., 0], dtype=torch.bool).scatter(2, mask.masked, True)
    by_frame = repeat(masked, "clip step anchor -> clip (step stride) anchor", stride=STRIDE)
    return by_frame.take_along_dim(nearest_anchors(clips, anchors), dim=2)


def visible_tubes(clips: PointClips, anchors: Anchors, mask: TubeMask, model_config: ModelConfig) -> Tubes:
    """Tubes overlap, so they are grouped again, and their motion measured, without the masked anchors' points."""
    remaining = clips.masked_fill(masked_points(clips, anchors, mask)[..., None], FAR_AWAY)
    return group_tubes(remaining, anchors.take_along_dim(mask.visible[..., None], dim=2), model_config)


def _motion_saliency(anchors: Anchors, speeds: Float[Tensor, "clip step anchor"]) -> Float[Tensor, "clip step anchor"]:
    kernel = torch.exp(-((torch.cdist(anchors, anchors) / SALIENCY_RADIUS) ** 2))
    saliency = (kernel * speeds[..., None, :]).amax(dim=-1)
    return (saliency / saliency.amax(dim=-1, keepdim=True).clamp(min=1e-9)).square()
