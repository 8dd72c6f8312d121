"""Sliding-window attention with rotary time.

Dimensions: `clip` and `frame` lead every tensor, and are 1 for a lone frame.
`query` and `key` count one frame's tokens.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Complex, Float
from torch import Tensor

ROTARY_BASE = 10_000.0

Queries = Float[Tensor, "clip frame head query channel"]
Keys = Float[Tensor, "clip frame head key channel"]


@dataclass(frozen=True)
class Heads:
    """One attention layer's inputs, after any query and key norm."""

    queries: Queries
    keys: Keys
    values: Keys
    valid: Bool[Tensor, "clip frame key"] | None = None
    """False for keys that only pad a frame to the batch's length."""


def rotated(x: Float[Tensor, "... channel"], phases: Complex[Tensor, "... pair"]) -> Float[Tensor, "... channel"]:
    """Turn each pair of adjacent channels by its phase, in float32 whatever the input's type."""
    pairs = torch.view_as_complex(x.float().unflatten(-1, (-1, 2)))
    return torch.view_as_real(pairs * phases).flatten(-2).to(x.dtype)


def shifted_in_time(keys: Keys, offset: int) -> Keys:
    """Keys as a query sees them from `offset` frames earlier.

    Turning queries by t and keys by t + offset gives the same scores as turning only the keys by the offset, so no
    absolute time ever enters and frame 100,000 is as exact as frame 0.
    """
    if offset == 0:
        return keys
    channels = keys.shape[-1]
    angles = offset * ROTARY_BASE ** (-torch.arange(0, channels, 2, device=keys.device) / channels)
    return rotated(keys, torch.polar(torch.ones_like(angles), angles))


def window_attention(heads: Heads, reach: int) -> Queries:
    """Each frame attends, in one softmax, to itself and `reach` frames on either side. Cost is linear in the frames."""
    clips, frames, _, keys, _ = heads.keys.shape
    reach = min(reach, frames - 1)
    if reach == 0:
        return _attend(heads)
    valid = heads.keys.new_ones(clips, frames, keys, dtype=torch.bool) if heads.valid is None else heads.valid

    def neighbour(x: Tensor, offset: int) -> Tensor:
        """Frame t + offset in frame t's place; zero, and so not valid, past the clip's ends."""
        return F.pad(x, (0, 0) * (x.ndim - 2) + (-offset, offset))

    neighbours = [
        Heads(heads.queries, *(neighbour(x, offset) for x in (heads.keys, heads.values, valid)))
        for offset in range(-reach, reach + 1)
    ]
    return attend_across(neighbours, reach)


def attend_across(frames: Sequence[Heads], centre: int) -> Queries:
    """The queries of `frames[centre]` attend to the keys of all these consecutive frames."""
    masks = [frame.valid for frame in frames if frame.valid is not None]
    keys = torch.cat([shifted_in_time(frame.keys, i - centre) for i, frame in enumerate(frames)], dim=-2)
    values = torch.cat([frame.values for frame in frames], dim=-2)
    return _attend(Heads(frames[centre].queries, keys, values, torch.cat(masks, dim=-1) if masks else None))


def _attend(heads: Heads) -> Queries:
    if heads.queries.requires_grad and heads.queries.is_cpu and heads.valid is not None:
        # PyTorch's fused kernel has a slow backward pass on a CPU: this trains in 60% of the time.
        scores = (heads.queries * heads.queries.shape[-1] ** -0.5) @ heads.keys.mT
        return (scores + torch.where(heads.valid, 0, -1e4).to(scores.dtype)[:, :, None, None]).softmax(
            -1
        ) @ heads.values
    queries, keys, values = (x.flatten(0, 1) for x in (heads.queries, heads.keys, heads.values))
    mask = None if heads.valid is None else heads.valid.flatten(0, 1)[:, None, None]
    return F.scaled_dot_product_attention(queries, keys, values, mask).unflatten(0, heads.queries.shape[:2])
