"""SAM 2.1's prompt encoder and mask decoder."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from einops import rearrange
from jaxtyping import Float
from torch import Tensor

from fourd_core.masks.image_encoder import ImageFeatures
from fourd_core.runtime.kernels import attention
from fourd_core.runtime.pretrained import Grid, Layers

POSITIVE_POINT, TOP_LEFT, BOTTOM_RIGHT = 1, 2, 3
HEADS, LAYERS = 8, 2
NORM_EPS = 1e-5
"""In the transformers; the other layer norms have the default."""

Tokens = Float[Tensor, "prompt token channel"]


@dataclass(frozen=True)
class DecodedMasks:
    """Three for each prompt: roughly a detail, a part and the whole."""

    logits: Float[Tensor, "prompt 3 row column"]
    """At a stride of 4 pixels."""
    confidences: Float[Tensor, "prompt 3"]
    tokens: Float[Tensor, "prompt 3 channel"]
    presence_logits: Float[Tensor, "prompt 1"]


def embed_points(sam: Layers, points: Float[Tensor, "prompt point 2"], labels: list[int]) -> Tokens:
    """`points` are x and y, from 0 to 1."""
    encoder = sam / "prompt_encoder"
    tokens = _fourier_features(encoder / "shared_embedding", points) + encoder["point_embed.weight"][labels]
    return torch.cat([tokens, encoder["not_a_point_embed.weight"].expand(len(points), 1, -1)], dim=1)


def embed_mask(sam: Layers, mask: Grid) -> Grid:
    layers, x = sam / "prompt_encoder.mask_embed", sam.conv("mask_downsample", mask, stride=4)
    for index in (1, 2):
        x = F.gelu(layers.norm(f"layer_norm{index}", layers.conv(f"conv{index}", x, stride=2)))
    return layers.linear("conv3", x)


def decode_masks(
    sam: Layers, image: ImageFeatures, points: Tokens | None = None, mask: Grid | None = None
) -> DecodedMasks:
    """The prompts come from `embed_points` and `embed_mask`."""
    decoder, encoder, (rows, columns) = sam / "mask_decoder", sam / "prompt_encoder", image.tokens.shape[1:3]
    points = encoder["not_a_point_embed.weight"].expand(1, 2, -1) if points is None else points
    outputs = torch.cat([decoder[f"{name}.weight"] for name in ("obj_score_token", "iou_token", "mask_tokens")])
    y, x = ((torch.arange(side, device=points.device) + 0.5) / side for side in (rows, columns))
    centres = torch.stack(torch.meshgrid(x, y, indexing="xy"), dim=-1).view(1, -1, 2)
    tokens, grid = _two_way_transformer(
        decoder / "transformer",
        torch.cat([outputs.expand(len(points), -1, -1), points], dim=1),
        (image.tokens + (encoder["no_mask_embed.weight"] if mask is None else mask)).flatten(1, 2),
        _fourier_features(sam / "shared_image_embedding", centres),
    )
    grid = _upscale(decoder / "upscale_conv1", grid.unflatten(1, (rows, columns))) + image.fine[1]
    grid = F.gelu(_upscale(decoder / "upscale_conv2", F.gelu(decoder.norm("upscale_layer_norm", grid))) + image.fine[0])
    # The first of the four mask tokens is for prompts that are not ambiguous.
    filters = torch.stack([mlp(decoder / f"output_hypernetworks_mlps.{i}", tokens[:, 2 + i]) for i in (1, 2, 3)], dim=1)
    return DecodedMasks(
        (filters @ grid.flatten(1, 2).mT).unflatten(2, grid.shape[1:3]),
        mlp(decoder / "iou_prediction_head", tokens[:, 1]).sigmoid()[:, 1:],
        tokens[:, 3:6],
        mlp(decoder / "pred_obj_score_head", tokens[:, 0]),
    )


def mlp(layers: Layers, x: Tensor) -> Tensor:
    x = layers.linear("proj_in", x).relu()
    return layers.linear("proj_out", layers.linear("layers.0", x).relu() if "layers.0.weight" in layers else x)


def _fourier_features(layer: Layers, points: Float[Tensor, "*batch 2"]) -> Tensor:
    frequencies = layer["positional_embedding"]
    phases = 2 * math.pi * (2 * points - 1) @ frequencies.float()
    return torch.cat([phases.sin(), phases.cos()], dim=-1).to(frequencies)


def _two_way_transformer(layers: Layers, prompts: Tokens, image: Tokens, positions: Tokens) -> tuple[Tokens, Tokens]:
    """The prompts serve as their own position encoding."""
    tokens = prompts
    for index in range(LAYERS):
        layer, placed = layers / f"layers.{index}", tokens + prompts if index else tokens
        attended = _attend(layer / "self_attn", placed, placed, tokens)
        tokens = layer.norm("layer_norm1", tokens + attended if index else attended, NORM_EPS)
        placed_image = image + positions
        tokens = tokens + _attend(layer / "cross_attn_token_to_image", tokens + prompts, placed_image, image)
        tokens = layer.norm("layer_norm2", tokens, NORM_EPS)
        tokens = layer.norm("layer_norm3", tokens + mlp(layer / "mlp", tokens), NORM_EPS)
        image = image + _attend(layer / "cross_attn_image_to_token", placed_image, tokens + prompts, tokens)
        image = layer.norm("layer_norm4", image, NORM_EPS)
    tokens = tokens + _attend(layers / "final_attn_token_to_image", tokens + prompts, image + positions, image)
    return layers.norm("layer_norm_final_attn", tokens, NORM_EPS), image


def _attend(layer: Layers, queries: Tokens, keys: Tokens, values: Tokens) -> Tokens:
    """Until the image has attended to the prompts, one copy of it serves them all."""
    prompts = max(len(queries), len(keys))
    q, k, v = (
        layer.linear(f"{name}_proj", x).unflatten(2, (HEADS, -1)).transpose(1, 2).expand(prompts, -1, -1, -1)
        for name, x in zip("qkv", (queries, keys, values), strict=True)
    )
    return layer.linear("o_proj", attention(q, k, v).transpose(1, 2).flatten(2))


def _upscale(layer: Layers, x: Grid) -> Grid:
    """A 2 × 2 transposed convolution with a stride of 2."""
    cells = F.linear(x, rearrange(layer["weight"], "i o a b -> (a b o) i"), layer["bias"].tile(4))
    return rearrange(cells, "n y x (a b c) -> n (y a) (x b) c", a=2, b=2)
