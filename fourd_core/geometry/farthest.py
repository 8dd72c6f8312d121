"""Farthest-point sampling, in plain torch on any device."""

import torch
from jaxtyping import Float, Int
from torch import Tensor


def farthest_points(points: Float[Tensor, "cloud point 3"], count: int) -> Int[Tensor, "cloud count"]:
    """Each cloud's first point, and then again and again the point farthest from those already picked."""
    picks = torch.zeros(len(points), count, dtype=torch.long, device=points.device)
    nearest = points.new_full(points.shape[:2], torch.inf)
    for index in range(1, count):
        last = points.take_along_dim(picks[:, index - 1, None, None], dim=1)
        nearest = torch.minimum(nearest, (points - last).square().sum(dim=-1))
        picks[:, index] = nearest.argmax(dim=1)
    return picks
