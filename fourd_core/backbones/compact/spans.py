"""The compact backbone's latent: two solid spans of depth behind every pixel of the crop.

A pixel whose ray crosses one solid has the same span twice. Where a limb passes in front of another, the near span
is one limb and the far span the other, so nothing has to join them. A span is its middle and the square root of its
half-length, in half-widths of the crop, with +Z towards the camera and 0 at the subject's mean depth.

A fifth plane is the mask's correction: the share of each pixel that the whole subject covers, minus the share that the
mask does. It is 1 where a part is hidden, and -1 where the mask has taken in something else.
"""

from dataclasses import dataclass

import cv2
import numba
import numpy as np
import torch
from einops import rearrange
from jaxtyping import Bool, Float, Int
from scipy.ndimage import distance_transform_edt
from torch import Tensor

from fourd_core.backbones.compact.condition import GRID, patchify
from fourd_core.geometry.crop import Crop
from fourd_core.render.raster import depth_peel
from fourd_core.swit.backbone import Shape

CELL = 4
"""Latent pixels across a token."""
SIDE = GRID * CELL
SPAN_PLANES, PLANES = 4, 5
CHANNELS = PLANES * CELL**2 + 1
"""The planes of a token's pixels, and its vote for the logarithm of the crop's width over the subject's size."""

MEAN_ROOT = 0.35
MEAN_LOG_WIDTH = 0.5
"""Subtracted, so that latents centre on zero."""
MAX_DEPTH = 3.0
MIN_GAP = 0.04
RAYS = 3
"""Rays across a latent pixel. The middle one is kept; the others find parts too thin for it."""

DepthSpans = Float[np.ndarray, "row column span 2"]
"""Middle and half-length."""


@dataclass(frozen=True)
class DecodedLatents:
    spans: DepthSpans
    """Over the whole crop."""
    mask_correction: Float[np.ndarray, "row column"]
    size: float
    """The subject's, in half-widths of the crop."""


def encode(shape: Shape, crop: Crop) -> Float[Tensor, "position channel"]:
    mesh = shape.mesh
    layers = depth_peel(mesh, crop.camera(SIDE * RAYS), layers=16)
    covered = layers.faces[..., 0] >= 0
    rows, columns = _nearest(covered)[:, RAYS // 2 :: RAYS, RAYS // 2 :: RAYS]
    faces, depths = layers.faces[rows, columns], layers.depths[rows, columns]
    entering = np.einsum("fd,fd->f", mesh.face_vectors(), mesh.vertices.take(mesh.faces[:, 0], axis=0)) < 0
    ends = _span_ends(faces, depths, entering, MIN_GAP * crop.tan_half_fov * float(np.median(depths[..., 0])))

    middles, halves = ends.mean(axis=-1), np.diff(ends)[..., 0] / 2
    inside = covered[RAYS // 2 :: RAYS, RAYS // 2 :: RAYS]
    distance = np.average(middles.mean(axis=-1), weights=inside + 1e-9)
    half_width = distance * crop.tan_half_fov
    heights = ((distance - middles) / half_width).clip(-MAX_DEPTH, MAX_DEPTH)
    whole, masked = (
        cv2.resize(x, (SIDE, SIDE), interpolation=cv2.INTER_AREA) for x in (covered * 1.0, crop.alpha / 255)
    )
    planes = [heights, np.sqrt(halves / half_width) - MEAN_ROOT, whole - masked]
    vote = torch.full((GRID**2, 1), float(np.log(half_width / shape.size)) - MEAN_LOG_WIDTH)
    return torch.cat([patchify(np.dstack(planes).astype(np.float32)), vote], dim=1)


def decode(latents: Float[Tensor, "token channel"], token_positions: Int[Tensor, " token"]) -> DecodedLatents:
    grid = torch.full((GRID**2, latents.shape[1] - 1), torch.nan).index_copy(0, token_positions, latents[:, :-1])
    planes = rearrange(grid, "(gy gx) (c y x) -> (gy y) (gx x) c", gy=GRID, y=CELL, x=CELL).numpy()
    filled = planes[tuple(_nearest(~np.isnan(planes[..., 0])))]
    halves = (filled[..., 2:SPAN_PLANES] + MEAN_ROOT).clip(0, MAX_DEPTH**0.5) ** 2
    spans = np.stack([filled[..., :2].clip(-MAX_DEPTH, MAX_DEPTH), halves], axis=-1)
    correction = np.nan_to_num(planes[..., SPAN_PLANES])
    return DecodedLatents(spans, correction, float(torch.exp(-latents[:, -1].mean() - MEAN_LOG_WIDTH)))


def mirrored(latents: Float[Tensor, "position channel"]) -> Float[Tensor, "position channel"]:
    flipped = latents.unflatten(0, (GRID, GRID)).flip(1).flatten(0, 1)
    return torch.cat([flipped[:, :-1].unflatten(1, (-1, CELL)).flip(2).flatten(1), flipped[:, -1:]], dim=1)


def _nearest(known: Bool[np.ndarray, "row column"]) -> Int[np.ndarray, "2 row column"]:
    return distance_transform_edt(~known, return_distances=False, return_indices=True)


@numba.njit(cache=True, nogil=True)
def _span_ends(faces: np.ndarray, depths: np.ndarray, entering: np.ndarray, min_gap: float) -> np.ndarray:
    """Each ray's first and last crossing, split at its widest stretch of open air.

    Characters are overlapping shells, often open, so air is where entries and exits balance counted from either end.
    """
    ends = np.empty((faces.shape[0], faces.shape[1], 2, 2), np.float32)
    for row in range(faces.shape[0]):
        for column in range(faces.shape[1]):
            ray, depth = faces[row, column], depths[row, column]
            count = total = 0
            while count < len(ray) and ray[count] >= 0:
                total += 1 if entering[ray[count]] else -1
                count += 1
            out = ends[row, column]
            out[:, 0], out[:, 1] = depth[0], depth[count - 1]
            inside, widest = 0, min_gap
            for i in range(count - 1):
                inside += 1 if entering[ray[i]] else -1
                if min(inside, inside - total) <= 0 and depth[i + 1] - depth[i] > widest:
                    widest = depth[i + 1] - depth[i]
                    out[0, 1], out[1, 0] = depth[i], depth[i + 1]
    return ends
