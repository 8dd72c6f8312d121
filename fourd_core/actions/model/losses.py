"""Pre-training's losses for geometry and alignment."""

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

Scalar = Float[Tensor, ""]
Patches = Float[Tensor, "*patch point 3"]
StepFeatures = Float[Tensor, "clip step width"]

TEMPERATURE = 0.1


def geometry_loss(predicted: Patches, true: Patches) -> Scalar:
    """The squared Chamfer distance, in both directions."""
    squares = sum((predicted[..., :, None, axis] - true[..., None, :, axis]).square() for axis in range(3))
    return squares.min(dim=-1).values.mean() + squares.min(dim=-2).values.mean()  # type: ignore[union-attr]


def alignment_loss(predicted: StepFeatures, targets: StepFeatures) -> Scalar:
    """InfoNCE. A step's positives are the targets of the adjacent steps, and a clip's is its own pooled target."""
    clips, steps = predicted.shape[:2]
    times, clip_indices = torch.arange(steps, device=targets.device), torch.arange(clips, device=targets.device)
    lags = (times[:, None] - times).abs()
    same_clip = torch.eye(clips, device=targets.device)
    adjacent, same_step = torch.kron(same_clip, (lags == 1).float()), torch.kron(same_clip, (lags == 0).float())
    # A step's own target is neither a positive nor a negative.
    by_step = _similarity_logits(predicted.flatten(0, 1), targets.flatten(0, 1)) - 1e4 * same_step
    by_clip = _similarity_logits(predicted.mean(dim=1), targets.mean(dim=1))
    return (
        cross_entropy(by_step, adjacent / adjacent.sum(dim=1, keepdim=True)) + cross_entropy(by_clip, clip_indices)
    ) / 2


def _similarity_logits(predicted: Tensor, targets: Tensor) -> Tensor:
    return normalize(predicted, dim=-1) @ normalize(targets - targets.mean(dim=0), dim=-1).T / TEMPERATURE
