"""The compact flow transformer. It predicts the clean latents, from which the velocity follows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from einops import rearrange, reduce
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn

from fourd_core.backbones.compact.condition import FEATURES, GRID, PIXELS, PIXELS_PER_TOKEN, CompactCondition
from fourd_core.backbones.compact.spans import CELL, CHANNELS, PLANES, SPAN_PLANES
from fourd_core.swit.attention import QKV, Queries
from fourd_core.swit.backbone import AttentionLayer, FlowTransformer, Latents, Sigmas
from fourd_core.swit.window import AttentionKind

Tokens = Float[Tensor, "clip frame token width"]

HEAD_SIZE = 48
ROPE_FREQUENCIES = (1.4, 0.9, 0.55, 0.3, 0.16, 0.08, 0.04, 0.02)
"""Radians a token, for the spatial RoPE. It rotates each head's last channels, where temporal RoPE is slowest."""
OUTSIDE_WEIGHT = 0.1
"""The loss on pixels beside the subject, which only have to continue it smoothly."""


@dataclass(frozen=True)
class CompactConfig:
    width: int = 192
    blocks: int = 6
    cross_heads: int = 2
    hidden_parts: bool = True
    """Whether it is trained to restore them. If not, it gets no tokens in the mask's gaps, and no noise to correct."""
    upright_people: bool = True
    """Whether it is trained on people whose crops are stood upright."""


@dataclass(frozen=True)
class CompactState:
    tokens: Tokens
    image: Tokens
    cosines: Float[Tensor, "clip frame 1 token pair"]
    sines: Float[Tensor, "clip frame 1 token pair"]
    valid: Bool[Tensor, "clip frame token"]
    latents: Latents
    sigmas: Sigmas
    condition: CompactCondition


def _split_heads(x: Tensor, parts: int) -> tuple[Tensor, ...]:
    return rearrange(x, "c f t (part head d) -> part c f head t d", part=parts, d=HEAD_SIZE).unbind()


def _apply_spatial_rope(x: Queries, state: CompactState) -> Queries:
    """The two channels of a pair are a block apart, not adjacent, which is far faster on a CPU."""
    kept, a, b = x.chunk(3, dim=-1)
    cosines, sines = state.cosines.to(x.dtype), state.sines.to(x.dtype)
    return torch.cat([kept, a * cosines - b * sines, a * sines + b * cosines], dim=-1)


def _merge_heads(attended: Queries) -> Tokens:
    return rearrange(attended, "c f head t d -> c f t (head d)")


class SelfAttention(nn.Module):
    kind: AttentionKind = "self"

    def __init__(self, config: CompactConfig, block: int) -> None:
        super().__init__()
        self.block = block
        self.norm = nn.LayerNorm(config.width)
        self.qkv = nn.Linear(config.width, 3 * config.width, bias=False)
        self.out = nn.Linear(config.width, config.width, bias=False)

    def project(self, state: CompactState) -> QKV:
        queries, keys, values = _split_heads(self.qkv(self.norm(state.tokens)), 3)
        return QKV(_apply_spatial_rope(queries, state), _apply_spatial_rope(keys, state), values, state.valid)

    def merge(self, state: CompactState, attended: Queries) -> CompactState:
        return replace(state, tokens=state.tokens + self.out(_merge_heads(attended)))


class CrossAttention(nn.Module):
    """Attention to the image tokens, and the feed-forward layer that ends the block."""

    kind: AttentionKind = "cross"

    def __init__(self, config: CompactConfig, block: int) -> None:
        super().__init__()
        self.block = block
        width, inner = config.width, config.cross_heads * HEAD_SIZE
        self.norm = nn.LayerNorm(width)
        self.q = nn.Linear(width, inner, bias=False)
        self.kv = nn.Linear(width, 2 * inner, bias=False)
        self.out = nn.Linear(inner, width, bias=False)
        up, down = nn.Linear(width, 4 * width, bias=False), nn.Linear(4 * width, width, bias=False)
        self.feed = nn.Sequential(nn.LayerNorm(width), up, nn.SiLU(), down)

    def project(self, state: CompactState) -> QKV:
        (queries,), (keys, values) = (
            _split_heads(self.q(self.norm(state.tokens)), 1),
            _split_heads(self.kv(state.image), 2),
        )
        return QKV(_apply_spatial_rope(queries, state), _apply_spatial_rope(keys, state), values, state.valid)

    def merge(self, state: CompactState, attended: Queries) -> CompactState:
        tokens = state.tokens + self.out(_merge_heads(attended))
        return replace(state, tokens=tokens + self.feed(tokens))


class CompactNetwork(FlowTransformer[CompactCondition, CompactState]):
    def __init__(self, config: CompactConfig) -> None:
        super().__init__()
        self.config = config
        self.features_in = nn.Linear(FEATURES, config.width)
        self.pixels_in = nn.Linear(PIXELS, config.width)
        self.latents_in = nn.Linear(CHANNELS, config.width)
        self.setting_in = nn.Sequential(nn.Linear(4, config.width), nn.SiLU(), nn.Linear(config.width, config.width))
        self.image_norm = nn.LayerNorm(config.width)
        self.layers = nn.ModuleList(
            kind(config, i) for i in range(config.blocks) for kind in (SelfAttention, CrossAttention)
        )
        self.norm_out = nn.LayerNorm(config.width)
        self.patches_out = nn.Linear(config.width, PLANES * (2 * CELL) ** 2 + 1)
        nn.init.zeros_(self.patches_out.weight)
        nn.init.zeros_(self.patches_out.bias)

    def attentions(self) -> Sequence[AttentionLayer[CompactState]]:
        return [layer for layer in self.layers if isinstance(layer, SelfAttention | CrossAttention)]

    def embed(self, latents: Latents, sigmas: Sigmas, condition: CompactCondition) -> CompactState:
        dtype, token_positions = self.norm_out.weight.dtype, condition.token_positions
        cells = torch.stack([token_positions % GRID, token_positions // GRID], dim=-1) - (GRID - 1) / 2
        angles = (cells[..., None, :] * cells.new_tensor(ROPE_FREQUENCIES)[:, None]).flatten(-2)[:, :, None]

        sigma = sigmas[:, None, None, None]
        fov = condition.tan_half_fov[..., None, None]
        per_frame = torch.broadcast_tensors(4 * sigma - 3, 6 * fov - 1.5, cells[..., :1])[:2]
        setting = self.setting_in(torch.cat([cells / 4, *per_frame], dim=-1).to(dtype))
        image = self.features_in(condition.features.to(dtype)) + self.pixels_in(condition.pixels.to(dtype))
        # The latents are scaled by their signal-to-noise ratio, so at sigma = 1 the noise has no effect.
        scaled = latents * (1 - sigma) / (sigma + 0.3 * (1 - sigma)) ** 2
        tokens = image + setting + self.latents_in(scaled.to(dtype))
        image = self.image_norm(image + setting)
        return CompactState(tokens, image, angles.cos(), angles.sin(), token_positions >= 0, latents, sigmas, condition)

    def velocity(self, state: CompactState) -> Latents:
        out = self.patches_out(self.norm_out(state.tokens)).float()
        clean = torch.cat([_overlap_add(out[..., :-1], state.condition.token_positions), out[..., -1:]], dim=-1)
        return (clean - state.latents) / state.sigmas[:, None, None, None]

    def select_tokens(self, condition: CompactCondition, kept: Int[Tensor, "clip frame token"]) -> CompactCondition:
        index = torch.arange(len(kept))[:, None, None], torch.arange(kept.shape[1])[:, None], kept
        return CompactCondition(
            condition.features[index], condition.pixels[index], condition.token_positions[index], condition.tan_half_fov
        )

    def flow_loss(self, error: Latents, sigmas: Sigmas, condition: CompactCondition) -> Float[Tensor, ""]:
        """Weighted as an error in the clean latents.

        Spans have a pseudo-Huber loss, since squares would blur the step from limb to limb. The mask's correction has
        squares, so that it comes out as a probability.
        """
        mask = condition.pixels[..., : PIXELS_PER_TOKEN**2].float()
        inside = reduce(mask, "... (y a x b) -> ... (y x)", "max", y=CELL, x=CELL, a=2).clamp(min=OUTSIDE_WEIGHT)
        valid, squares = (condition.token_positions >= 0)[..., None], (error * sigmas[:, None, None, None]) ** 2
        spans, correction, vote = squares.tensor_split([SPAN_PLANES * CELL**2, -1], dim=-1)
        weights = F.pad(inside.tile(SPAN_PLANES), (0, 1), value=1.0) * valid
        losses = ((torch.cat([spans, vote], dim=-1) + 0.01**2).sqrt() - 0.01) * weights
        return ((losses.sum(dim=(2, 3)) + (correction * valid).sum(dim=(2, 3))) / weights.sum(dim=(2, 3))).mean()


def _overlap_add(patches: Float[Tensor, "clip frame token patch"], token_positions: Tensor) -> Latents:
    """Blend patches twice a token's width into each token's own pixels, so that no seam shows between tokens."""
    ramp = 1 - (torch.arange(2 * CELL, device=patches.device) - CELL + 0.5).abs() / CELL
    tent = (ramp[:, None] * ramp).flatten()
    planes = patches.shape[-1] // len(tent)
    weighted = F.pad(patches, (0, len(tent)), value=1.0) * tent.tile(planes + 1) * (token_positions >= 0)[..., None]
    weighted, slots = weighted.flatten(0, 1), token_positions.flatten(0, 1).clamp(min=0)[..., None]
    grid = weighted.new_zeros(len(slots), GRID**2, weighted.shape[-1]).scatter_add(
        1, slots.expand_as(weighted), weighted
    )
    image = F.fold(grid.mT, GRID * CELL, 2 * CELL, stride=CELL, padding=CELL // 2)
    cells = rearrange(image, "n c (gy y) (gx x) -> n (gy gx) (c y x)", y=CELL, x=CELL)
    own = cells.gather(1, slots.expand(-1, -1, cells.shape[-1])).unflatten(-1, (planes + 1, -1))
    return (own[:, :, :-1] / own[:, :, -1:].clamp(min=1e-3)).flatten(2).unflatten(0, token_positions.shape[:2])
