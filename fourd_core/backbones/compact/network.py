"""The compact flow transformer. It predicts the clean latents, from which the velocity follows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from einops import rearrange
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn

from fourd_core.backbones.compact.condition import DETAIL, FEATURES, GRID, PIXELS, Condition
from fourd_core.backbones.compact.spans import CELL, CHANNELS, PLANES
from fourd_core.swit.attention import Heads, Queries
from fourd_core.swit.backbone import Attention, Latents, Network, Sigmas
from fourd_core.swit.window import Kind

Tokens = Float[Tensor, "clip frame token width"]

HEAD_SIZE = 48
PLACE_FREQUENCIES = (1.4, 0.9, 0.55, 0.3, 0.16, 0.08, 0.04, 0.02)
"""Radians a token. They turn each head's last channels, which rotary time all but leaves alone."""
OUTSIDE_WEIGHT = 0.1
"""The loss on pixels beside the subject, which only have to continue it smoothly."""


@dataclass(frozen=True)
class Size:
    width: int = 192
    blocks: int = 6
    cross_heads: int = 2


@dataclass(frozen=True)
class State:
    tokens: Tokens
    image: Tokens
    cosines: Float[Tensor, "clip frame 1 token pair"]
    sines: Float[Tensor, "clip frame 1 token pair"]
    valid: Bool[Tensor, "clip frame token"]
    latents: Latents
    sigmas: Sigmas
    condition: Condition


def _split(x: Tensor, parts: int) -> tuple[Tensor, ...]:
    return rearrange(x, "c f t (part head d) -> part c f head t d", part=parts, d=HEAD_SIZE).unbind()


def _placed(x: Queries, state: State) -> Queries:
    """Rotary position on the grid. Pairs are a block apart, not adjacent, which a CPU turns far faster."""
    kept, a, b = x.chunk(3, dim=-1)
    cosines, sines = state.cosines.to(x.dtype), state.sines.to(x.dtype)
    return torch.cat([kept, a * cosines - b * sines, a * sines + b * cosines], dim=-1)


def _joined(attended: Queries) -> Tokens:
    return rearrange(attended, "c f head t d -> c f t (head d)")


class SelfAttention(nn.Module):
    kind: Kind = "self"

    def __init__(self, size: Size, block: int) -> None:
        super().__init__()
        self.block = block
        self.norm = nn.LayerNorm(size.width)
        self.qkv = nn.Linear(size.width, 3 * size.width, bias=False)
        self.out = nn.Linear(size.width, size.width, bias=False)

    def project(self, state: State) -> Heads:
        queries, keys, values = _split(self.qkv(self.norm(state.tokens)), 3)
        return Heads(_placed(queries, state), _placed(keys, state), values, state.valid)

    def merge(self, state: State, attended: Queries) -> State:
        return replace(state, tokens=state.tokens + self.out(_joined(attended)))


class CrossAttention(nn.Module):
    """Attention to the image tokens, and the feed-forward layer that ends the block."""

    kind: Kind = "cross"

    def __init__(self, size: Size, block: int) -> None:
        super().__init__()
        self.block = block
        width, inner = size.width, size.cross_heads * HEAD_SIZE
        self.norm = nn.LayerNorm(width)
        self.q = nn.Linear(width, inner, bias=False)
        self.kv = nn.Linear(width, 2 * inner, bias=False)
        self.out = nn.Linear(inner, width, bias=False)
        up, down = nn.Linear(width, 4 * width, bias=False), nn.Linear(4 * width, width, bias=False)
        self.feed = nn.Sequential(nn.LayerNorm(width), up, nn.SiLU(), down)

    def project(self, state: State) -> Heads:
        (queries,), (keys, values) = _split(self.q(self.norm(state.tokens)), 1), _split(self.kv(state.image), 2)
        return Heads(_placed(queries, state), _placed(keys, state), values, state.valid)

    def merge(self, state: State, attended: Queries) -> State:
        tokens = state.tokens + self.out(_joined(attended))
        return replace(state, tokens=tokens + self.feed(tokens))


class CompactNetwork(Network[Condition, State]):
    def __init__(self, size: Size) -> None:
        super().__init__()
        self.size = size
        self.features_in = nn.Linear(FEATURES, size.width)
        self.pixels_in = nn.Linear(PIXELS, size.width)
        self.latents_in = nn.Linear(CHANNELS, size.width)
        self.setting_in = nn.Sequential(nn.Linear(4, size.width), nn.SiLU(), nn.Linear(size.width, size.width))
        self.image_norm = nn.LayerNorm(size.width)
        self.layers = nn.ModuleList(
            kind(size, i) for i in range(size.blocks) for kind in (SelfAttention, CrossAttention)
        )
        self.norm_out = nn.LayerNorm(size.width)
        self.patches_out = nn.Linear(size.width, PLANES * (2 * CELL) ** 2 + 1)
        nn.init.zeros_(self.patches_out.weight)
        nn.init.zeros_(self.patches_out.bias)

    def attentions(self) -> Sequence[Attention[State]]:
        return [layer for layer in self.layers if isinstance(layer, SelfAttention | CrossAttention)]

    def embed(self, latents: Latents, sigmas: Sigmas, condition: Condition) -> State:
        dtype, places = self.norm_out.weight.dtype, condition.places
        cells = torch.stack([places % GRID, places // GRID], dim=-1) - (GRID - 1) / 2
        angles = (cells[..., None, :] * cells.new_tensor(PLACE_FREQUENCIES)[:, None]).flatten(-2)[:, :, None]

        sigma = sigmas[:, None, None, None]
        whole = torch.broadcast_tensors(4 * sigma - 3, 6 * condition.spread[..., None, None] - 1.5, cells[..., :1])[:2]
        setting = self.setting_in(torch.cat([cells / 4, *whole], dim=-1).to(dtype))
        image = self.features_in(condition.features.to(dtype)) + self.pixels_in(condition.pixels.to(dtype))
        # Latents count for as much as they can tell: nothing while they are pure noise.
        evidence = latents * (1 - sigma) / (sigma + 0.3 * (1 - sigma)) ** 2
        tokens = image + setting + self.latents_in(evidence.to(dtype))
        image = self.image_norm(image + setting)
        return State(tokens, image, angles.cos(), angles.sin(), places >= 0, latents, sigmas, condition)

    def velocity(self, state: State) -> Latents:
        out = self.patches_out(self.norm_out(state.tokens)).float()
        clean = torch.cat([_overlapped(out[..., :-1], state.condition.places), out[..., -1:]], dim=-1)
        return (clean - state.latents) / state.sigmas[:, None, None, None]

    def for_tokens(self, condition: Condition, kept: Int[Tensor, "clip frame token"]) -> Condition:
        index = torch.arange(len(kept))[:, None, None], torch.arange(kept.shape[1])[:, None], kept
        return Condition(condition.features[index], condition.pixels[index], condition.places[index], condition.spread)

    def flow_loss(self, error: Latents, sigmas: Sigmas, condition: Condition) -> Float[Tensor, ""]:
        """Pseudo-Huber, weighted as an error in the clean latents. Squares would blur the step from limb to limb."""
        mask = rearrange(
            condition.pixels[..., : DETAIL**2].float(), "... (y a x b) -> ... (y x) (a b)", y=CELL, x=CELL, a=2
        )
        inside = mask.amax(dim=-1).clamp(min=OUTSIDE_WEIGHT)
        weights = F.pad(inside.tile(PLANES), (0, 1), value=1.0) * (condition.places >= 0)[..., None]
        losses = ((error * sigmas[:, None, None, None]) ** 2 + 0.01**2).sqrt() - 0.01
        return ((losses * weights).sum(dim=(2, 3)) / weights.sum(dim=(2, 3))).mean()


def _overlapped(patches: Float[Tensor, "clip frame token patch"], places: Tensor) -> Latents:
    """Blend patches twice a token's width into each token's own pixels, so that no seam shows between tokens."""
    ramp = 1 - (torch.arange(2 * CELL, device=patches.device) - CELL + 0.5).abs() / CELL
    tent = (ramp[:, None] * ramp).flatten()
    weighted = F.pad(patches, (0, len(tent)), value=1.0) * tent.tile(PLANES + 1) * (places >= 0)[..., None]
    weighted, slots = weighted.flatten(0, 1), places.flatten(0, 1).clamp(min=0)[..., None]
    grid = weighted.new_zeros(len(slots), GRID**2, weighted.shape[-1]).scatter_add(
        1, slots.expand_as(weighted), weighted
    )
    image = F.fold(grid.mT, GRID * CELL, 2 * CELL, stride=CELL, padding=CELL // 2)
    cells = rearrange(image, "n c (gy y) (gx x) -> n (gy gx) (c y x)", y=CELL, x=CELL)
    own = cells.gather(1, slots.expand(-1, -1, cells.shape[-1])).unflatten(-1, (PLANES + 1, -1))
    return (own[:, :, :-1] / own[:, :, -1:].clamp(min=1e-3)).flatten(2).unflatten(0, places.shape[:2])
