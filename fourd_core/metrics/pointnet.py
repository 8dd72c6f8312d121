"""The encoder behind the feature metrics: a small PointNet++ with single-scale grouping and no normals."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from fourd_core.errors import reading
from fourd_core.formats.weights import WeightFile, read_weights, write_weights
from fourd_core.geometry.farthest_points import PointClouds, farthest_points
from fourd_core.geometry.grouping import ball_query, gather_points
from fourd_core.geometry.mesh import Points
from fourd_core.runtime.hub import shipped

POINTNET_FILE = "pointnet.safetensors"
KIND = "point encoder"
POINTS, CANDIDATES = 512, 4096
"""The encoder's input points, and the surface samples that they are chosen from by farthest-point sampling."""
FEATURES = 1024
BATCH = 32


def _mlp(*widths: int) -> nn.Sequential:
    layers = [layer for a, b in pairwise(widths) for layer in (nn.Linear(a, b), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


class SetAbstraction(nn.Module):
    """PointNet++'s set abstraction: fewer points, each with features max-pooled over a ball round it."""

    def __init__(self, centres: int, radius: float, *widths: int) -> None:
        super().__init__()
        self.centres, self.radius = centres, radius
        self.perceptron, self.norm = _mlp(widths[0] + 3, *widths[1:]), nn.LayerNorm(widths[-1])

    def forward(self, points: PointClouds, features: Float[Tensor, "cloud point width"]) -> tuple[PointClouds, Tensor]:
        centres = points[:, : self.centres]  # In farthest-point order, the first points are already such a sample.
        near = ball_query(points, centres, self.radius, 16)
        offsets = (gather_points(points, near) - centres[:, :, None]) / self.radius
        return centres, self.norm(
            self.perceptron(torch.cat([offsets, gather_points(features, near)], -1)).max(dim=2)[0]
        )


class PointNet(nn.Module):
    mean: Float[Tensor, " feature"]

    def __init__(self) -> None:
        super().__init__()
        self.levels = nn.ModuleList([SetAbstraction(128, 0.2, 0, 32, 64), SetAbstraction(32, 0.4, 64, 64, 128)])
        self.whole = _mlp(128 + 3, 256, FEATURES)
        self.register_buffer("mean", torch.zeros(FEATURES))

    def forward(self, points: PointClouds) -> Float[Tensor, "cloud feature"]:
        """For points from `farthest_point_sample`. Features have unit length before `mean` is subtracted."""
        features = points[..., :0]
        for level in self.levels:
            points, features = level(points, features)
        pooled = self.whole(torch.cat([8 * points, features], dim=-1)).max(dim=1)[0]
        return F.normalize(pooled - pooled.mean(dim=-1, keepdim=True), dim=-1) - self.mean

    @torch.no_grad()
    def extract_features(self, frames: Sequence[Points]) -> Float[np.ndarray, "frame feature"]:
        """For surface samples of about [-1, 1]³."""
        return torch.cat([self(batch) for batch in farthest_point_sample(frames).split(BATCH)]).double().numpy()


def farthest_point_sample(frames: Sequence[Points]) -> PointClouds:
    clouds = torch.tensor(np.array([points[:CANDIDATES] for points in frames]), dtype=torch.float32)
    return gather_points(clouds, farthest_points(clouds, POINTS))


def write_pointnet(path: Path, network: PointNet, recipe: dict[str, Any]) -> None:
    write_weights(path, KIND, WeightFile(network.state_dict(), {"recipe": recipe}))


def read_pointnet(path: Path) -> tuple[PointNet, str]:
    """The frozen encoder, and a name for its weights."""
    weights, network = read_weights(path, KIND), PointNet()
    with reading(path, f"a {KIND}", RuntimeError):
        network.load_state_dict(weights.tensors)
    return network.eval().requires_grad_(False), f"{path.stem}-{weights.digest}"


@cache
def shipped_pointnet() -> tuple[PointNet, str]:
    return read_pointnet(shipped("weights") / POINTNET_FILE)
