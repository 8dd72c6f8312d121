"""The points round each of a cloud's centres."""

import torch
from jaxtyping import Float, Int
from torch import Tensor


def ball_neighbours(
    points: Float[Tensor, "cloud point 3"], centres: Float[Tensor, "cloud centre 3"], radius: float, count: int
) -> Int[Tensor, "cloud centre count"]:
    """The `count` points nearest to each centre. The very nearest stands in for any that are beyond `radius`."""
    distances, nearest = torch.cdist(centres, points).topk(count, largest=False)
    return torch.where(distances <= radius, nearest, nearest[..., :1])


def gathered(values: Float[Tensor, "cloud point channel"], indices: Int[Tensor, "cloud ..."]) -> Tensor:
    """Each cloud's values at its own `indices`."""
    starts = torch.arange(len(values), device=values.device)[:, None] * values.shape[1]
    return values.flatten(0, 1).index_select(0, (indices.flatten(1) + starts).flatten()).unflatten(0, indices.shape)
