"""What the path is fitted to: SWiT-4D's two-branch silhouette loss, and a prior on motion.

The paper gives no weights.
"""

from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor

from fourd_core.render.silhouette import Pictures

NO_OVERLAP = 0.999
"""In Dice loss."""
SURE = 0.9
"""Cross-entropy takes no pixel to be surer than this, so that one stray limb cannot outweigh the body."""
GENTLE = 0.003
"""A bend in the path well under this, in log depth or subject sizes, costs its square; a larger one, only its size."""


@dataclass(frozen=True)
class Weights:
    bce: float = 1.0
    dice: float = 1.0
    l1: float = 1.0
    centre: float = 10.0
    dice_apart: float = 1.0
    centre_apart: float = 10.0
    """These two are all that counts while the silhouette and the mask do not overlap."""
    smooth_along: float = 1.0
    smooth_across: float = 0.2
    """Along the line of sight, where only size shows, and across it."""
    steady_turn: float = 0.2


@dataclass(frozen=True)
class Targets:
    masks: Pictures
    seen: Pictures
    """Which of the window lies inside the picture."""
    spans: Float[Tensor, "frame 2"]
    """The window's width and height, where the picture's are 1."""


def silhouette_loss(drawn: Pictures, targets: Targets, weights: Weights) -> Float[Tensor, " frame"]:
    masks, visible, pixels = targets.masks, drawn * targets.seen, (1, 2)
    misses = (visible - masks).abs()
    # The soft form of 1 - 2·|A ∩ B| / (|A| + |B|) that is 0 for two equal blurred outlines.
    dice = misses.sum(pixels) / (visible + masks).sum(pixels)
    chances = [(picture - 0.5) * (2 * SURE - 1) + 0.5 for picture in (visible, masks)]
    bce = torch.nn.functional.binary_cross_entropy(chances[0], chances[1], reduction="none").mean(pixels)
    apart = dice > NO_OVERLAP
    # A mesh that is out of the picture has no visible part to take the centroid of.
    offsets = _centroids(torch.where(apart[:, None, None], drawn, visible)) - _centroids(masks)
    centre = (offsets * targets.spans).square().sum(dim=1)
    overlapping = weights.bce * bce + weights.dice * dice + weights.l1 * misses.mean(pixels) + weights.centre * centre
    return torch.where(apart, weights.dice_apart * dice + weights.centre_apart * centre, overlapping)


def roughness(
    points: Float[Tensor, "frame 3"], times: Float[Tensor, " frame"], size: float, weights: Weights
) -> Float[Tensor, ""]:
    """How far each point lies from the line between its neighbours.

    The cost is linear in all but the smallest bends, and its slope is under the silhouette's. So it settles what the
    masks leave open, and a take-off or a landing keeps its corner.
    """
    depths = -points[:, 2:]
    along = _bends(depths.clamp(min=size / 10).log(), times)
    across = _bends(points[:, :2] / depths, times) * depths[1:-1].detach() / size
    return weights.smooth_along * _robust(along) + weights.smooth_across * _robust(across)


def unsteadiness(turns: Float[Tensor, "frame 3"], weights: Weights) -> Float[Tensor, ""]:
    """An outline says little about a turn, so corrections are kept small and alike from frame to frame."""
    return weights.steady_turn * (turns.square().sum() / 2 + _robust(turns.diff(dim=0)) / 2)


def _bends(values: Float[Tensor, "frame channel"], times: Float[Tensor, " frame"]) -> Float[Tensor, "inner channel"]:
    shares = (times[1:-1] - times[:-2]) / (times[2:] - times[:-2])
    return values[1:-1] - torch.lerp(values[:-2], values[2:], shares[:, None])


def _robust(vectors: Float[Tensor, "frame channel"]) -> Float[Tensor, ""]:
    return (vectors.square().sum(dim=1) + GENTLE**2).sqrt().sum()


def _centroids(pictures: Pictures) -> Float[Tensor, "frame 2"]:
    """As shares of the window's side."""
    steps = torch.arange(pictures.shape[1], device=pictures.device, dtype=pictures.dtype) / pictures.shape[1]
    sums = torch.stack([pictures.sum(dim=1), pictures.sum(dim=2)], dim=1)
    return sums @ steps / (sums.sum(dim=2) + 1e-6)
