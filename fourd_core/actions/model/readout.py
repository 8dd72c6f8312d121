"""A linear classifier on statistics of the encoder's last layers, fitted by ridge regression.

The pooled embedding says little of when a thing happened, or of how much a limb swung. These statistics say both.
"""

from collections.abc import Sequence

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import normalize

from fourd_core.actions.model.config import ModelConfig
from fourd_core.actions.model.encoder import TubeFeatures

Statistics = Float[Tensor, "*each statistic"]

LAYERS = 3
"""How many of the last layers are read."""
PARTS, PART_WEIGHT = 4, 0.5
"""The last layer is also max-pooled over each of this many equal parts of the clip: a temporal pyramid."""
DEVIATION_WEIGHT = 3.0


class Readout(nn.Module):
    centre: Float[Tensor, " statistic"]
    weights: Float[Tensor, "label statistic"]

    def __init__(self, centre: Float[Tensor, " statistic"], weights: Float[Tensor, "label statistic"]) -> None:
        super().__init__()
        self.register_buffer("centre", centre)
        self.register_buffer("weights", weights)

    @classmethod
    def fitted(cls, statistics: Statistics, targets: Float[Tensor, "clip label"], ridge: float) -> "Readout":
        centre = statistics.mean(dim=0)
        inputs = normalize(statistics - centre, dim=-1)
        covariance = inputs.T @ inputs + ridge * torch.eye(len(centre), device=centre.device)
        return cls(centre, torch.linalg.solve(covariance, inputs.T @ targets).T)

    def forward(self, statistics: Statistics) -> Float[Tensor, "*each label"]:
        """Near 1 for the right class and near 0 for the others. A part of the clip that is yet to come has no say."""
        return normalize((statistics - self.centre).nan_to_num(neginf=0), dim=-1) @ self.weights.T


def statistic_count(model_config: ModelConfig) -> int:
    layers = min(model_config.layers, LAYERS) if model_config.encoder == "p4transformer" else 1
    return model_config.width * (3 * layers + min(model_config.steps, PARTS))


def clip_statistics(layers: Sequence[TubeFeatures]) -> Float[Tensor, "clip step statistic"]:
    """Of the clip so far: each channel's maximum, mean and standard deviation. A part that has not begun has −∞."""
    steps = torch.arange(layers[-1].shape[1], device=layers[-1].device)[:, None]
    statistics = []
    for features in (each.float() for each in layers[-LAYERS:]):
        mean, square = (power.mean(dim=2).cumsum(dim=1) / (steps + 1) for power in (features, features.square()))
        deviation = (square - mean.square()).clamp(min=0).sqrt()
        statistics += [features.amax(dim=2).cummax(dim=1).values, mean, DEVIATION_WEIGHT * deviation]
    maxima, parts = PART_WEIGHT * layers[-1].float().amax(dim=2), steps * PARTS // len(steps)
    statistics += [maxima.where(parts == part, -torch.inf).cummax(dim=1).values for part in parts.unique()]
    return torch.cat(statistics, dim=-1)
