"""nvdiffrast's conventions and its rule for antialiasing, on the CPU rasteriser."""

import numpy as np
import torch

from fourd_core.geometry.camera import Camera
from fourd_core.geometry.mesh import Mesh
from fourd_core.render.raster import rasterise


def rasterize(context, clip, faces, resolution):
    """Each pixel's first two barycentrics, z / w, and its triangle's number counted from 1. Row 0 is at y = -1."""
    assert (clip.dtype, faces.dtype, clip.ndim) == (torch.float32, torch.int32, 3)
    assert clip.is_contiguous() and faces.is_contiguous()
    side, (x, y, z, w) = resolution[0], clip[0].cpu().double().numpy().T
    fragments = rasterise(Mesh(np.column_stack([x, -y, -w]), faces.cpu().numpy()), Camera(side, side, side / 2))
    depths = np.divide(*fragments.interpolate(np.column_stack([z, w])).T)
    assert (np.abs(depths) <= 1).all(), "It would be clipped."
    raster = fragments.image(np.column_stack([fragments.weights[:, :2], depths, fragments.faces + 1]))
    raster = torch.tensor(raster[None], device=clip.device)
    return raster, torch.zeros_like(raster)


def antialiased_share(pixels, faces, layers):
    """At most this share of the outline is antialiased: where the covering triangle itself has a contour edge.

    That is an edge whose two triangles face opposite ways, here on a closed mesh.
    """
    first, second = np.moveaxis(np.diff(pixels[faces], axis=1), 1, 0)
    facing = np.where(first[:, 0] * second[:, 1] > first[:, 1] * second[:, 0], 1, -1)
    edges = np.sort([faces, np.roll(faces, 1, axis=1)], axis=0).reshape(2, -1)
    numbers = np.unique(edges, axis=1, return_inverse=True)[1].ravel()
    on_contour = (np.bincount(numbers, facing.repeat(3)) == 0)[numbers].reshape(-1, 3).any(axis=1)
    seen = layers.faces[..., 0]
    pairs = np.hstack([[image[:-1].ravel(), image[1:].ravel()] for image in (seen, seen.T)])
    return on_contour[pairs.max(axis=0)[(pairs < 0).sum(axis=0) == 1]].mean()
