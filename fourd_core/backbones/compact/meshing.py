"""Depth spans and the crop's mask to a closed, smooth surface."""

import cv2
import numpy as np
from jaxtyping import Float
from skimage.morphology import disk

from fourd_core.backbones.compact.spans import DepthSpans
from fourd_core.geometry.crop import Crop
from fourd_core.geometry.mesh import Mesh
from fourd_core.geometry.surface import iso_surface, remove_small_components, taubin_smooth

CELLS = 112
"""Across the crop."""
MIN_HALF_LENGTH = 1.2
"""Half-length in cells. A thinner wing or fin would fall between them."""
LIMB_HALF_LENGTH = 2.2
"""Up to this half-length in cells, a part is at least as deep as it is wide, which keeps a thin leg in one piece."""

Coverage = Float[np.ndarray, "cell cell"]
"""The share of each cell that the subject takes."""


def coverage(crop: Crop, mask_correction: Float[np.ndarray, "row column"] | None = None) -> Coverage:
    """The mask, corrected only where a whole patch of it is judged wrong, since its outline is the more precise."""
    cover = cv2.resize(crop.alpha / np.float32(255), (CELLS, CELLS), interpolation=cv2.INTER_AREA)
    if mask_correction is None:
        return cover
    correction = cv2.resize(mask_correction, (CELLS, CELLS))
    wrong = cv2.morphologyEx((np.abs(correction) > 0.5).astype(np.uint8), cv2.MORPH_OPEN, disk(2))
    near = cv2.dilate(wrong, disk(3)) > 0
    # The correction is relative to the mask at the latent's resolution.
    coarse_cover = cv2.resize(cover, mask_correction.shape, interpolation=cv2.INTER_AREA)
    corrected = cv2.GaussianBlur(cv2.resize(coarse_cover, cover.shape) + correction, (0, 0), 1.0)
    sharpened = (3 * corrected - 1).clip(0, 1)
    whole = np.where(near, sharpened, cover)
    return whole if whole.sum() > cover.sum() / 2 else cover


def mesh_spans(spans: DepthSpans, cover: Coverage, crop: Crop) -> Mesh:
    """The surface of spans given at every cell, in the frame of the crop's camera, a distance of 1 in front of it."""
    fine = spans * (CELLS / 2)
    edge_distance = cv2.distanceTransform((cover > 0.5).astype(np.uint8), cv2.DIST_L2, 5)
    middles, halves = (
        fine[..., 0],
        np.maximum(fine[..., 1], edge_distance.clip(MIN_HALF_LENGTH, LIMB_HALF_LENGTH)[..., None]),
    )

    left, top, width, height = cv2.boundingRect((cover > 0).astype(np.uint8))
    box = np.s_[top : top + height, left : left + width]
    near, far = (middles + halves)[cover > 0].max(), (middles - halves)[cover > 0].min()
    depths = np.arange(np.floor(far) - 1, near + 2, dtype=np.float32)
    spans_inside = (halves[box][..., i, None] + 0.5 - np.abs(depths - middles[box][..., i, None]) for i in range(2))
    solid = np.maximum(*spans_inside).clip(0, 1)
    solid = _blurred(np.pad(solid * cover[box][..., None], 2))
    surface = taubin_smooth(remove_small_components(iso_surface(min(0.45, solid.max() / 2) - solid)), 4)

    rows, columns, layers = (surface.vertices - 2 + (top + 0.5, left + 0.5, depths[0])).T
    distances = np.maximum(1 - layers / (CELLS / 2) * crop.tan_half_fov, 0.05)
    return surface.with_vertices(crop.camera(CELLS).rays(np.column_stack([columns, rows])) * distances[:, None])


def _blurred(volume: Float[np.ndarray, "row column layer"]) -> Float[np.ndarray, "row column layer"]:
    """By a Gaussian. Two layers of zeros round the volume keep the rows apart when they are laid end to end."""
    gaussian, one = cv2.getGaussianKernel(5, 0.7), np.ones(1)
    across = cv2.sepFilter2D(
        volume.reshape(-1, volume.shape[2]), -1, gaussian, gaussian, borderType=cv2.BORDER_CONSTANT
    )
    down = cv2.sepFilter2D(across.reshape(len(volume), -1), -1, one, gaussian, borderType=cv2.BORDER_CONSTANT)
    return down.reshape(volume.shape)
