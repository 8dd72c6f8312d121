"""DINOv2 patch tokens, for backbones and for finding the subject."""

import math
import threading
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Float, Int, UInt8
from safetensors import SafetensorError
from torch import Tensor

from fourd_core.errors import InputError, reading
from fourd_core.progress import Progress, silent
from fourd_core.runtime.hub import DINOV2, fetch
from fourd_core.runtime.pretrained import Layers

PATCH, WIDTH, HEADS, LAYERS = 14, 384, 6, 12
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)

loading_lock = threading.RLock()
"""Held while a model loads, so that it loads once, and since `transformers` then changes torch's global defaults."""


def normalise_images(images: UInt8[np.ndarray, "image height width 3"]) -> Float[Tensor, "image 3 height width"]:
    """Pixels as DINOv2 and SAM expect them."""
    mean, std = 255 * torch.tensor([IMAGENET_MEAN, IMAGENET_STD])[..., None, None]
    return (torch.tensor(images).permute(0, 3, 1, 2).contiguous() - mean) / std


def load_pretrained(model_class: Any, folder: Path, **options: Any) -> Any:
    """A frozen `transformers` model from safetensors in `folder`, which must hold exactly its tensors."""
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    with reading(folder, "a model; delete it and download it again", SafetensorError, ValueError):
        model, report = model_class.from_pretrained(
            folder, use_safetensors=True, output_loading_info=True, ignore_mismatched_sizes=True, **options
        )
    if mismatched := [
        *report["missing_keys"],
        *report["unexpected_keys"],
        *(key[0] for key in report["mismatched_keys"]),
    ]:
        raise InputError(f"The weights in {folder} do not match its config.json, first at {min(mismatched)}.")
    return model.eval().requires_grad_(False)


class Dinov2:
    def __init__(self, folder: Path, device: torch.device, dtype: torch.dtype) -> None:
        shapes = {f"encoder.layer.{LAYERS - 1}.layer_scale2.lambda1": (WIDTH,)}
        self.device = device
        self._layers = Layers.read(folder, "DINOv2-small", shapes, torch.empty(0, device=device, dtype=dtype))
        # Interpolating the position embeddings takes longer than a layer does, and depends only on the picture's size.
        self._positions = cache(self._interpolate_positions)

    def _interpolate_positions(self, rows: int, columns: int) -> Float[Tensor, "1 token width"]:
        trained = self._layers["embeddings.position_embeddings"]
        grid = trained[:, 1:].mT.unflatten(2, (math.isqrt(trained.shape[1]), -1))
        resized = F.interpolate(grid.float(), (rows, columns), mode="bicubic").to(trained)
        return torch.cat([trained[:, :1], resized.flatten(2).mT], dim=1)

    @torch.no_grad()
    def tokens(
        self,
        images: UInt8[np.ndarray, "image height width 3"],
        layers: Sequence[int],
        patches: Int[Tensor, "image patch"] | None = None,
    ) -> Float[Tensor, "image patch layer width"]:
        """The output of `layers` (counted from 1) at each patch, row by row, scaled to zero mean and unit variance.

        Given `patches`, the network sees those alone, so a subject that fills a third of its crop costs a third.
        """
        class_token = self._layers["embeddings.cls_token"]
        pixels = normalise_images(images).permute(0, 2, 3, 1).to(class_token)
        grid = self._layers.conv("embeddings.patch_embeddings.projection", pixels, stride=PATCH)
        x = torch.cat([class_token.expand(len(images), -1, -1), grid.flatten(1, 2)], dim=1)
        x = x + self._positions(*grid.shape[1:3])
        if patches is not None:
            x = torch.cat([x[:, :1], x[:, 1:][torch.arange(len(x))[:, None], patches]], dim=1)
        outputs = []
        for index in range(max(layers)):
            x = _block(self._layers / f"encoder.layer.{index}", x)
            if index + 1 in layers:
                outputs.append(x[:, 1:])
        return F.layer_norm(torch.stack(outputs, dim=2).float(), (WIDTH,))


def _block(block: Layers, x: Float[Tensor, "image token width"]) -> Float[Tensor, "image token width"]:
    normed = block.norm("norm1", x)
    queries, keys, values = (
        block.linear(f"attention.attention.{part}", normed).unflatten(2, (HEADS, -1)).transpose(1, 2)
        for part in ("query", "key", "value")
    )
    attended = F.scaled_dot_product_attention(queries, keys, values).transpose(1, 2).flatten(2)
    x = x + block.linear("attention.output.dense", attended) * block["layer_scale1.lambda1"]
    hidden = F.gelu(block.linear("mlp.fc1", block.norm("norm2", x)))
    return x + block.linear("mlp.fc2", hidden) * block["layer_scale2.lambda1"]


_cached_dinov2 = lru_cache(1)(Dinov2)


def load_dinov2(device: torch.device, dtype: torch.dtype, progress: Progress = silent) -> Dinov2:
    """DINOv2-small, downloaded on first use and shared by all its users."""
    with loading_lock:
        return _cached_dinov2(fetch(DINOV2, progress), device, dtype)
