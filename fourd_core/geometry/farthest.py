"""Farthest-point sampling: compiled on a CPU, and plain torch on any other device."""

import numba
import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor


def farthest_points(points: Float[Tensor, "cloud point 3"], count: int) -> Int[Tensor, "cloud count"]:
    """Each cloud's first point, and then again and again the point farthest from those already picked."""
    if not points.is_cpu:
        return farthest_points_in_torch(points, count)
    return torch.from_numpy(_compiled(points.detach().float().mT.contiguous().numpy(), count))


def farthest_points_in_torch(points: Float[Tensor, "cloud point 3"], count: int) -> Int[Tensor, "cloud count"]:
    picks = torch.zeros(len(points), count, dtype=torch.long, device=points.device)
    nearest = points.new_full(points.shape[:2], torch.inf)
    for index in range(1, count):
        last = points.take_along_dim(picks[:, index - 1, None, None], dim=1)
        nearest = torch.minimum(nearest, (points - last).square().sum(dim=-1))
        picks[:, index] = nearest.argmax(dim=1)
    return picks


@numba.njit(cache=True, nogil=True)
def _compiled(clouds: np.ndarray, count: int) -> np.ndarray:
    picks = np.zeros((len(clouds), count), np.int64)
    for cloud in range(len(clouds)):
        xs, ys, zs = clouds[cloud, 0], clouds[cloud, 1], clouds[cloud, 2]
        nearest = np.full(len(xs), np.inf, np.float32)
        as_integers = nearest.view(np.int32)  # They sort as the distances do, and their maximum vectorises.
        for index in range(1, count):
            last = picks[cloud, index - 1]
            x, y, z, farthest = xs[last], ys[last], zs[last], np.int32(0)
            for i in range(len(xs)):
                nearest[i] = min(nearest[i], (xs[i] - x) ** 2 + (ys[i] - y) ** 2 + (zs[i] - z) ** 2)
            for i in range(len(xs)):
                farthest = max(farthest, as_integers[i])
            while as_integers[picks[cloud, index]] < farthest:
                picks[cloud, index] += 1
    return picks
