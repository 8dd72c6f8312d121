"""The joint head's training loss."""

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int
from torch import Tensor

from fourd_core.joints.head import JointOutput

TOLERANCE = 0.12
"""A joint's confidence is the probability that it is this close to the truth, in half-widths of the crop."""
HEATMAP_SIGMA = 0.14
"""The votes for a joint should come from about this near it in the picture, in the same unit."""


def joint_loss(
    output: JointOutput,
    joints: Float[Tensor, "clip frame joint 3"],
    body_plan: Int[Tensor, "clip frame"],
    valid: Bool[Tensor, "clip frame token"],
) -> Float[Tensor, ""]:
    """`joints` are NaN, and `body_plan` is -1, where they are not known."""
    known, truth = joints[..., 0].isfinite(), joints.nan_to_num()
    squared = (output.token_centres[..., None, :2] - truth[:, :, None, :, :2]).square().sum(dim=-1)
    heatmap = (-squared / (2 * HEATMAP_SIGMA**2)).masked_fill(~valid[..., None], -torch.inf).softmax(dim=2)

    error = _distance(output.joints, truth)
    position = error + 0.5 * _distance(output.mean_votes, truth)
    position = position + 0.5 * (heatmap * _distance(output.votes, truth[:, :, None])).sum(dim=2)
    weighting = (torch.xlogy(heatmap, heatmap) - heatmap * output.log_weights).sum(dim=2)
    confidence = F.binary_cross_entropy_with_logits(
        output.confidence_logits, (error < TOLERANCE).float(), reduction="none"
    )
    per_joint = position + 0.06 * weighting + 0.04 * confidence
    plan = F.cross_entropy(
        output.plan_logits.flatten(0, 1), body_plan.flatten(), ignore_index=-1, reduction="sum", label_smoothing=0.03
    )
    return (((per_joint * known).sum(dim=-1) / known.sum(dim=-1).clamp(min=1)).sum() + 0.06 * plan) / body_plan.numel()


def _distance(a: Tensor, b: Tensor) -> Tensor:
    """Euclidean, with a finite gradient at zero."""
    return ((a - b).square().sum(dim=-1) + 1e-5).sqrt()
