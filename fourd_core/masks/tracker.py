"""SAM 2.1's video tracker for one object, on crops whose size may change from frame to frame.

`transformers` takes squares of one size, most of which a tall or a long subject leaves to the background.
"""

import math
from collections import deque
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from jaxtyping import Complex, Float
from torch import Tensor

from fourd_core.masks.image_encoder import ImageFeatures
from fourd_core.masks.mask_decoder import NORM_EPS, decode_masks, embed_mask, mlp
from fourd_core.runtime.pretrained import Grid, Layers

MEMORY_FRAMES = 2
"""Besides the key frame."""
ATTENTION_LAYERS, DOWNSAMPLER_LAYERS, FUSER_LAYERS = 4, 4, 2
MAX_POINTER_AGE = 15
SQUARE = 32
"""Tokens across the square in whose middle each crop is placed for RoPE, so that the subject's place stays the same."""
PERIOD = 10_000
ABSENT_LOGIT = -1024.0

Logits = Float[Tensor, "row column"]
Rotations = Complex[Tensor, "token pair"]


@dataclass(frozen=True)
class Memory:
    features: Float[Tensor, "token channel"]
    positions: Float[Tensor, "token channel"]
    rotations: Rotations
    pointer: Float[Tensor, " channel"]


class Tracker:
    """The `mask` has the size of the key frame's pixels."""

    def __init__(self, sam: Layers, key: ImageFeatures, mask: Grid) -> None:
        self._sam, self._step = sam, 0
        self._key = self._memorise(key, mask, self._decode(key, embed_mask(sam, mask))[1], present=True)
        self._recent = deque[Memory](maxlen=MEMORY_FRAMES)

    def track(self, frame: ImageFeatures) -> Logits:
        """At a stride of 4 pixels."""
        self._step += 1
        logits, pointer, present = self._decode(replace(frame, tokens=self._attend_to_memory(frame.tokens)))
        mask = F.interpolate(logits[None, None].float(), scale_factor=4.0, mode="bilinear").sigmoid().to(logits)
        self._recent.appendleft(self._memorise(frame, mask[0, ..., None], pointer, present))
        return logits

    def _decode(self, frame: ImageFeatures, mask: Grid | None = None) -> tuple[Logits, Tensor, bool]:
        """The most confident mask, its object pointer, and whether the object is there."""
        masks = decode_masks(self._sam, frame, mask=mask)
        best = int(masks.confidences.argmax())
        if masks.presence_logits.item() <= 0:
            return torch.full_like(masks.logits[0, best], ABSENT_LOGIT), self._sam["no_object_pointer"][0], False
        return masks.logits[0, best], mlp(self._sam / "object_pointer_proj", masks.tokens[0, best]), True

    def _memorise(self, frame: ImageFeatures, mask: Grid, pointer: Tensor, present: bool) -> Memory:
        encoder, x = self._sam / "memory_encoder", 20 * mask - 10
        for layer in (encoder / f"mask_downsampler.layers.{index}" for index in range(DOWNSAMPLER_LAYERS)):
            x = F.gelu(layer.norm("layer_norm", layer.conv("conv", x, stride=2, padding=1)))
        x = encoder.linear("mask_downsampler.final_conv", x) + encoder.linear("feature_projection", frame.tokens)
        for layer in (encoder / f"memory_fuser.layers.{index}" for index in range(FUSER_LAYERS)):
            mixed = layer.norm("layer_norm", layer.conv("depthwise_conv", x, stride=1, padding=3))
            x = x + layer["scale"] * layer.linear("pointwise_conv2", F.gelu(layer.linear("pointwise_conv1", mixed)))
        x = encoder.linear("projection", x)
        x = x if present else x + self._sam["occlusion_spatial_embedding_parameter"]
        return Memory(x.flatten(0, 2), _sine_positions(x), _rotations(x), pointer)

    def _memory_bank(self) -> tuple[Tensor, Tensor, Rotations]:
        """The tokens of the frames and then of the pointers; the same with their encodings; and their rotations."""
        frames = [self._key, *self._recent]
        by_age = self._sam["memory_temporal_positional_encoding"].flatten(1)  # The key frame's is the last.
        encodings = [each.positions + by_age[age - 1] for age, each in enumerate(frames)]

        pointers = torch.stack([each.pointer for each in frames])
        ages = torch.tensor([self._step, *range(1, len(frames))], device=pointers.device)
        phases = ages[:, None] / MAX_POINTER_AGE * _frequencies(pointers.shape[1] // 4, ages).repeat_interleave(2)
        times = torch.cat([phases.sin(), phases.cos()], dim=1).to(pointers)
        times = self._sam.linear("temporal_positional_encoding_projection_layer", times)
        pointers = pointers.view(-1, by_age.shape[1])

        tokens = torch.cat([*(each.features for each in frames), pointers])
        encodings.append(times.repeat_interleave(len(pointers) // len(frames), dim=0))
        unrotated = self._key.rotations.new_ones(len(pointers), self._key.rotations.shape[1])
        return tokens, tokens + torch.cat(encodings), torch.cat([*(each.rotations for each in frames), unrotated])

    def _attend_to_memory(self, tokens: Grid) -> Grid:
        layers, rotations = self._sam / "memory_attention", _rotations(tokens)
        memory, encoded, memory_rotations = self._memory_bank()
        x = tokens.flatten(0, 2) + 0.1 * _sine_positions(tokens)
        for layer in (layers / f"layers.{index}" for index in range(ATTENTION_LAYERS)):
            normed = layer.norm("layer_norm1", x, NORM_EPS)
            x = x + _attend(layer / "self_attn", normed, rotations, normed, rotations, normed)
            normed = layer.norm("layer_norm2", x, NORM_EPS)
            x = x + _attend(layer / "cross_attn_image", normed, rotations, encoded, memory_rotations, memory)
            x = x + layer.linear("linear2", layer.linear("linear1", layer.norm("layer_norm3", x, NORM_EPS)).relu_())
        return layers.norm("layer_norm", x, NORM_EPS).view(tokens.shape)


def _frequencies(count: int, like: Tensor) -> Tensor:
    return PERIOD ** (-torch.arange(count, device=like.device) / count)


def _sine_positions(grid: Grid) -> Float[Tensor, "token channel"]:
    y, x = (torch.arange(1, side + 1, device=grid.device) * 2 * math.pi / side for side in grid.shape[1:3])
    phases = torch.cartesian_prod(y, x)[..., None] * _frequencies(grid.shape[3] // 4, grid)
    return torch.stack([phases.sin(), phases.cos()], dim=-1).flatten(1).to(grid)


def _rotations(grid: Grid) -> Rotations:
    """Axial RoPE, for a head of 256 channels."""
    y, x = (torch.arange(side, device=grid.device) + (SQUARE - side) / 2 for side in grid.shape[1:3])
    angles = (torch.cartesian_prod(y, x).flip(1)[..., None] * _frequencies(64, grid)).flatten(1)
    return torch.complex(angles.cos(), angles.sin())


def _attend(
    layer: Layers, queries: Tensor, query_rotations: Rotations, keys: Tensor, key_rotations: Rotations, values: Tensor
) -> Tensor:
    """One head. The weights sum to 1, so the values can be projected after they are mixed, while they are narrower."""
    queries = _apply_rope(layer.linear("q_proj", queries), query_rotations * queries.shape[1] ** -0.5)
    weights = F.linear(queries, _apply_rope(layer.linear("k_proj", keys), key_rotations)).softmax(dim=-1)
    return layer.linear("o_proj", layer.linear("v_proj", weights @ values))


def _apply_rope(x: Tensor, rotations: Rotations) -> Tensor:
    return torch.view_as_real(torch.view_as_complex(x.float().unflatten(1, (-1, 2))) * rotations).flatten(1).to(x.dtype)
