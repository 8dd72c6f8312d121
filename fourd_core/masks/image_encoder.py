"""SAM 2.1 tiny's image encoder, Hiera, on a picture of any size."""

from dataclasses import dataclass
from functools import lru_cache

import torch.nn.functional as F
from einops import rearrange, repeat
from torch import Tensor

from fourd_core.runtime.kernels import attention
from fourd_core.runtime.pretrained import Grid, Layers

STAGES = ((8,), (8, 4), (4, 14, 0, 14, 0, 14, 0), (14, 7))
"""The side of each block's attention window, where 0 is the whole grid."""
HEAD_SIZE = 96


@dataclass(frozen=True)
class ImageFeatures:
    fine: tuple[Grid, Grid]
    """At strides of 4 and 8 pixels, for the mask decoder."""
    tokens: Grid
    """At a stride of 16."""


def encode_image(sam: Layers, pixels: Grid) -> ImageFeatures:
    """Both sides must be multiples of 32."""
    hiera, neck, decoder = sam / "vision_encoder.backbone", sam / "vision_encoder.neck.convs", sam / "mask_decoder"
    x = hiera.conv("patch_embed.projection", pixels, stride=4, padding=3)
    x = x + _position_embedding(hiera["pos_embed"], hiera["pos_embed_window"], *x.shape[1:3])
    levels, first = list[Grid](), 0
    for stage, windows in enumerate(STAGES):
        for index, window in enumerate(windows, start=first):
            x = _block(hiera / f"blocks.{index}", x, window)
        levels.append(neck.linear(str(len(STAGES) - 1 - stage), x))
        first += len(windows)
    fine = decoder.linear("conv_s0", levels[0]), decoder.linear("conv_s1", levels[1])
    return ImageFeatures(fine, levels[2] + repeat(levels[3], "1 y x c -> 1 (y 2) (x 2) c"))


@lru_cache(4)
def _position_embedding(background: Tensor, window: Tensor, rows: int, columns: int) -> Grid:
    background = F.interpolate(background, (rows, columns), mode="bicubic")
    return (background + window.tile(rows // 8, columns // 8)).permute(0, 2, 3, 1).contiguous()


def _block(block: Layers, x: Grid, window: int) -> Grid:
    """The first block of a stage widens the grid's channels, and halves its sides."""
    normed, pools = block.norm("layer_norm1", x), "proj.weight" in block
    if pools:
        x = _max_pool(block.linear("proj", normed))
    x = x + block.linear("attn.proj", _window_attention(block / "attn", normed, window, pools))
    return x + block.linear("mlp.proj_out", F.gelu(block.linear("mlp.proj_in", block.norm("layer_norm2", x))))


def _window_attention(layer: Layers, x: Grid, window: int, pools: bool) -> Grid:
    qkv, (rows, columns) = layer.linear("qkv", x), x.shape[1:3]
    height, width, stride = window or rows, window or columns, 2 if pools else 1
    if rows % height or columns % width:
        # The original pads with zeros before the projection, which turns them into its bias.
        padded = layer["qkv.bias"].repeat(1, rows + -rows % height, columns + -columns % width, 1)
        padded[:, :rows, :columns] = qkv
        qkv = padded
    queries, keys, values = qkv.chunk(3, dim=-1)

    def windows(grid: Grid, step: int = 1) -> Grid:
        pattern = "1 (wy y) (wx x) (h c) -> (wy wx) h (y x) c"
        return rearrange(grid, pattern, y=height // step, x=width // step, c=HEAD_SIZE)

    attended = attention(windows(_max_pool(queries) if pools else queries, stride), windows(keys), windows(values))
    pattern = "(wy wx) h (y x) c -> 1 (wy y) (wx x) (h c)"
    merged = rearrange(attended, pattern, wy=qkv.shape[1] // height, y=height // stride)
    return merged[:, : rows // stride, : columns // stride].contiguous()  # Or `F.linear` copies its weights.


def _max_pool(x: Grid) -> Grid:
    rows = x[:, ::2].maximum(x[:, 1::2])
    return rows[:, :, ::2].maximum(rows[:, :, 1::2])
