"""Nearest-neighbour and ball queries on point clouds: compiled on a CPU, and plain torch on any other device."""

import numba
import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from fourd_core.geometry.farthest_points import PointClouds, by_axis

Centres = Float[Tensor, "cloud centre 3"]


def nearest_centres(points: PointClouds, centres: Centres) -> Int[Tensor, "cloud point"]:
    if not points.is_cpu:
        return nearest_points_in_torch(centres, points, 1)[..., 0]
    return torch.from_numpy(_nearest_centres(by_axis(points), by_axis(centres))).long()


def nearest_points(points: PointClouds, centres: Centres, count: int) -> Int[Tensor, "cloud centre count"]:
    """Nearest first."""
    if not points.is_cpu:
        return nearest_points_in_torch(points, centres, count)
    return torch.from_numpy(_neighbours(by_axis(points), by_axis(centres), count))


def nearest_points_in_torch(points: PointClouds, centres: Centres, count: int) -> Int[Tensor, "cloud centre count"]:
    distances = torch.cdist(centres, points, compute_mode="donot_use_mm_for_euclid_dist")
    return distances.topk(count, largest=False).indices


def ball_query(points: PointClouds, centres: Centres, radius: float, count: int) -> Int[Tensor, "cloud centre count"]:
    """The `count` points nearest to each centre. The very nearest stands in for any that are beyond `radius`."""
    nearest = nearest_points(points, centres, count)
    distances = (gather_points(points, nearest) - centres[:, :, None]).norm(dim=-1)
    return torch.where(distances <= radius, nearest, nearest[..., :1])


def voronoi_means(points: PointClouds, centres: Centres) -> Centres:
    """The mean of the points that are nearest to each centre. A centre that has none stays where it is."""
    owners = nearest_centres(points, centres)
    counts = points.new_zeros(centres.shape[:2]).scatter_add_(1, owners, torch.ones_like(points[..., 0]))[..., None]
    sums = torch.zeros_like(centres).scatter_add_(1, owners[..., None].expand_as(points), points)
    return torch.where(counts > 0, sums / counts, centres)


def gather_points(values: Float[Tensor, "cloud point channel"], indices: Int[Tensor, "cloud ..."]) -> Tensor:
    """Each cloud's values at its own `indices`."""
    starts = torch.arange(len(values), device=values.device)[:, None] * values.shape[1]
    return values.flatten(0, 1).index_select(0, (indices.flatten(1) + starts).flatten()).unflatten(0, indices.shape)


@numba.njit(cache=True, nogil=True)
def _nearest_centres(clouds: np.ndarray, centres: np.ndarray) -> np.ndarray:
    owners, nearest = np.zeros((len(clouds), clouds.shape[2]), np.int32), np.empty(clouds.shape[2], np.float32)
    for cloud in range(len(clouds)):
        xs, ys, zs, owner = clouds[cloud, 0], clouds[cloud, 1], clouds[cloud, 2], owners[cloud]
        nearest[:] = np.inf
        for centre in range(centres.shape[2]):
            x, y, z = centres[cloud, 0, centre], centres[cloud, 1, centre], centres[cloud, 2, centre]
            for i in range(len(xs)):
                distance = (xs[i] - x) ** 2 + (ys[i] - y) ** 2 + (zs[i] - z) ** 2
                owner[i] = max(owner[i], np.int32(centre) * np.int32(distance < nearest[i]))
                nearest[i] = min(nearest[i], distance)
    return owners


@numba.njit(cache=True, nogil=True)
def _neighbours(clouds: np.ndarray, centres: np.ndarray, count: int) -> np.ndarray:
    found, distances = np.empty((len(clouds), centres.shape[2], count), np.int64), np.empty(clouds.shape[2], np.float32)
    keys, as_integers = np.empty(clouds.shape[2], np.int64), distances.view(np.int32)
    for cloud in range(len(clouds)):
        xs, ys, zs = clouds[cloud, 0], clouds[cloud, 1], clouds[cloud, 2]
        for centre in range(centres.shape[2]):
            x, y, z = centres[cloud, 0, centre], centres[cloud, 1, centre], centres[cloud, 2, centre]
            for i in range(len(xs)):
                distances[i] = (xs[i] - x) ** 2 + (ys[i] - y) ** 2 + (zs[i] - z) ** 2
            for i in range(len(xs)):  # A key sorts by distance and holds its point's number, so one minimum finds both.
                keys[i] = np.int64(as_integers[i]) << 32 | i
            for rank in range(count):
                least = keys[0]
                for i in range(len(xs)):
                    least = min(least, keys[i])
                found[cloud, centre, rank] = least & 0xFFFFFFFF
                keys[least & 0xFFFFFFFF] = 1 << 62 | 0x3FFFFFFF << 32
    return found
