"""The compact network's condition for one crop. Only the tokens at the subject are kept."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, islice

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from einops import rearrange
from jaxtyping import Bool, Float, Int
from scipy.ndimage import binary_closing, distance_transform_edt
from torch import Tensor

from fourd_core.geometry.crop import Crop
from fourd_core.render.shading import alpha_composite
from fourd_core.runtime.features import PATCH, Dinov2

GRID = 16
"""Tokens across a crop."""
CROP_SIZE = GRID * PATCH
CROP_MARGIN = 0.06
FEATURE_LAYERS = (5, 8, 11)
FEATURES = 384 * len(FEATURE_LAYERS)
PIXELS_PER_TOKEN = 8
"""Pixels of mask and of grey across a token."""
PIXELS = 2 * PIXELS_PER_TOKEN**2 + (PIXELS_PER_TOKEN // 2) ** 2
BATCH = 8
BACKGROUND = np.array([124, 116, 104], np.float32)
"""ImageNet's mean colour, which DINOv2 sees as zero."""

TokenMask = Bool[np.ndarray, "row column"]


@dataclass(frozen=True)
class CompactCondition:
    features: Float[Tensor, "clip frame token feature"]
    pixels: Float[Tensor, "clip frame token pixel"]
    """The mask, then grey levels, then distance from the outline."""
    token_positions: Int[Tensor, "clip frame token"]
    """On the grid, row by row; -1 for padding."""
    tan_half_fov: Float[Tensor, "clip frame"]


def patchify(image: np.ndarray) -> Float[Tensor, "position pixel"]:
    """A square image, with or without channels, as one row for each position on the grid."""
    return rearrange(torch.from_numpy(np.atleast_3d(image)), "(gy y) (gx x) c -> (gy gx) (c y x)", gy=GRID, gx=GRID)


def encode_images(
    crops: Sequence[Crop], dinov2: Dinov2, gap_tokens: bool, device: torch.device
) -> list[CompactCondition]:
    """Each crop's condition, on `device`. It does not depend on the other crops in the batch.

    `gap_tokens`, with zeros for features, lie in the mask's narrow gaps, where a part may be hidden.
    """
    pixels = [_pixel_features(crop) for crop in crops]
    on_subject = [_touched_tokens(frame[:, : PIXELS_PER_TOKEN**2]) for frame in pixels]
    patches = [_patches_to_encode(touched) for touched in on_subject]
    conditions = {}
    for _, alike in groupby(sorted(range(len(crops)), key=lambda i: len(patches[i])), key=lambda i: len(patches[i])):
        while batch := list(islice(alike, BATCH)):
            images = np.stack([alpha_composite(np.dstack([crops[i].image, crops[i].alpha]), BACKGROUND) for i in batch])
            tokens = dinov2.tokens(images, FEATURE_LAYERS, torch.stack([patches[i] for i in batch])).flatten(2).half()
            for i, features in zip(batch, tokens.to(device), strict=True):
                own, gaps = np.flatnonzero(on_subject[i]), np.flatnonzero(_gaps(on_subject[i]) & gap_tokens)
                positions, features = (
                    torch.from_numpy(np.append(own, gaps)),
                    F.pad(features[: len(own)], (0, 0, 0, len(gaps))),
                )
                tensors = features, pixels[i][positions], positions, torch.tensor(crops[i].tan_half_fov)
                conditions[i] = CompactCondition(*(x[None, None].to(device, copy=True) for x in tensors))
    return [conditions[i] for i in range(len(crops))]


def _pixel_features(crop: Crop) -> Float[Tensor, "position pixel"]:
    def resized(image: np.ndarray, across: int = PIXELS_PER_TOKEN) -> Tensor:
        return patchify(cv2.resize(image.astype(np.float32), (GRID * across,) * 2, interpolation=cv2.INTER_AREA))

    alpha = crop.alpha / np.float32(255)
    grey = cv2.cvtColor(crop.image, cv2.COLOR_RGB2GRAY).astype(np.float32)
    grey -= np.average(grey, weights=alpha + 1e-6)
    grey *= alpha / (np.sqrt(np.average(grey**2, weights=alpha + 1e-6)) + 8)
    distance = np.sqrt(cv2.distanceTransform((crop.alpha > 127).astype(np.uint8), cv2.DIST_L2, 5) / PATCH)
    return torch.cat([resized(alpha), resized(grey), resized(distance, PIXELS_PER_TOKEN // 2)], dim=1).half()


def _touched_tokens(mask: Float[Tensor, "position pixel"]) -> TokenMask:
    return (mask.amax(dim=1) >= mask.max() / 4).numpy().reshape(GRID, GRID)


def _patches_to_encode(on_subject: TokenMask) -> Int[Tensor, " patch"]:
    """The positions on the subject, then the nearest others up to a multiple of `GRID`, for batching."""
    order, count = distance_transform_edt(~on_subject).ravel().argsort(kind="stable"), int(on_subject.sum())
    return torch.from_numpy(order[: count + -count % GRID])


def _gaps(on_subject: TokenMask) -> TokenMask:
    """Up to two tokens wide."""
    return binary_closing(np.pad(on_subject, 1), np.ones((3, 3)))[1:-1, 1:-1] & ~on_subject
