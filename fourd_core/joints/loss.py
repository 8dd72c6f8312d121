"""The joint head's training loss."""

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int
from torch import Tensor

from fourd_core.joints.head import JointOutput, Votes

TOLERANCE = 0.12
"""A joint's confidence is the probability that it is this close to the truth, in half-widths of the crop."""
HEATMAP_SIGMA = 0.14
"""The votes for a joint should come from about this near it in the picture, in the same unit."""
OUT_OF_VIEW_WEIGHT, MAX_REACH = 0.25, 1.7
"""A joint that is out of view counts for less, and for nothing once it is this far from the crop's centre."""


def joint_loss(
    output: JointOutput,
    joints: Float[Tensor, "clip frame joint 3"],
    body_plan: Int[Tensor, "clip frame"],
    valid: Bool[Tensor, "clip frame token"],
    in_view: Float[Tensor, "clip frame joint"] | None = None,
) -> Float[Tensor, ""]:
    """`joints` are NaN, and `body_plan` is -1, where they are not known."""
    known, truth = joints[..., 0].isfinite(), joints.nan_to_num()
    weights = known.float()
    if in_view is not None:
        near = truth.abs().amax(dim=-1) < MAX_REACH
        weights = weights * torch.where(in_view > 0, 1.0, OUT_OF_VIEW_WEIGHT * near)
    error = _distance(output.joints, truth)
    position = _mean(error + _vote_loss(output.joint_votes, truth, valid), weights)
    confidence = _mean(_cross_entropy(output.confidence_logits, (error < TOLERANCE).float()), known)
    plan = F.cross_entropy(
        output.plan_logits.flatten(0, 1), body_plan.flatten(), ignore_index=-1, reduction="sum", label_smoothing=0.03
    )
    return position + 0.04 * confidence + 0.06 * plan / body_plan.numel()


def landmark_loss(
    output: JointOutput, landmarks: Float[Tensor, "clip frame landmark 3"], valid: Bool[Tensor, "clip frame token"]
) -> Float[Tensor, ""]:
    in_crop = landmarks.abs().amax(dim=-1) < 1.1  # False for NaN.
    return 0.15 * _mean(_vote_loss(output.landmark_votes, landmarks.nan_to_num(), valid), in_crop)


def attribute_loss(
    output: JointOutput,
    facings: Float[Tensor, "clip frame facing 3"],
    contacts: Float[Tensor, "clip frame joint"],
    in_view: Float[Tensor, "clip frame joint"],
) -> Float[Tensor, ""]:
    """Each label is NaN where it is not known. Facings have a squared error, so that they come out as a mean."""
    facing = _mean((output.facings - facings.nan_to_num()).square().sum(dim=-1), facings[..., 0].isfinite())
    seen = _mean(_cross_entropy(output.in_view_logits, in_view.nan_to_num()), in_view.isfinite())
    resting = _mean(_cross_entropy(output.contact_logits, contacts.nan_to_num()), contacts.isfinite() & (in_view > 0))
    return 0.06 * facing + 0.1 * seen + 0.04 * resting


def _vote_loss(
    votes: Votes, truth: Float[Tensor, "clip frame point 3"], valid: Bool[Tensor, "clip frame token"]
) -> Float[Tensor, "clip frame point"]:
    """The mean vote, and the votes of the tokens near each point, should be right; and those tokens should count."""
    squared = (votes.token_centres[..., None, :2] - truth[:, :, None, :, :2]).square().sum(dim=-1)
    heatmap = (-squared / (2 * HEATMAP_SIGMA**2)).masked_fill(~valid[..., None], -torch.inf).softmax(dim=2)
    near_votes = (heatmap * _distance(votes.positions, truth[:, :, None])).sum(dim=2)
    weighting = (torch.xlogy(heatmap, heatmap) - heatmap * votes.log_weights).sum(dim=2)
    return 0.5 * _distance(votes.mean, truth) + 0.5 * near_votes + 0.06 * weighting


def _mean(losses: Float[Tensor, "clip frame point"], weights: Tensor) -> Float[Tensor, ""]:
    """Over each frame's points, and then over all frames. A frame with no weight counts as 0."""
    return ((losses * weights).sum(dim=-1) / weights.sum(dim=-1).clamp(min=1)).mean()


def _cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits, targets, reduction="none")


def _distance(a: Tensor, b: Tensor) -> Tensor:
    """Euclidean, with a finite gradient at zero."""
    return ((a - b).square().sum(dim=-1) + 1e-5).sqrt()
