"""A mesh's UV atlas, and the colours that one frame gives its texels."""

from dataclasses import replace

import cv2
import numba
import numpy as np
import xatlas
from jaxtyping import Float
from scipy.ndimage import distance_transform_edt

from fourd_core.geometry.camera import Camera
from fourd_core.geometry.crop import mask_iou
from fourd_core.geometry.mesh import Mesh, Texture, normalise
from fourd_core.render.raster import Fragments, rasterise
from fourd_core.rigging.observation import SIDE, VISIBILITY_TOLERANCE, Observation

GUTTER = 3
"""Texels between charts."""
CHART_SHARE = 0.015
"""The most of the surface that one chart takes. Larger ones are several times as slow to grow."""
EDGE_FALLOFF = 1.5, 4.0
"""Distances from the mask's edge, in input pixels, between which a pixel's weight rises from almost 0 to 1."""
COSINE_EXPONENT, IOU_EXPONENT = 3, 8
"""A texel's weight in a frame is its cosine to the camera, times the frame's silhouette IoU, to these powers."""
BORDER = 0.1
"""The share of the crop over which a pixel's weight rises from the picture's edge."""
OCCLUDER_GAP, OCCLUDER_MARGIN = 0.07, 0.008
"""A limb that is this far in front of a surface hides it for this share of the crop beyond its own outline, since it is
never fitted exactly."""

WeightedColors = Float[np.ndarray, "texel 4"]
"""Premultiplied colour, and its weight."""


class Atlas:
    def __init__(self, mesh: Mesh, size: int) -> None:
        self.size, self.uv = size, unwrap(mesh, size)
        self.texels = _texels(mesh, self.uv, size)

    def sample(self, posed: Mesh, observation: Observation, trust: np.ndarray | None = None) -> WeightedColors:
        """From the full-size frame. The weight is 0 where a texel is hidden, and is scaled by the `trust` in each of
        the pixels of `observation`'s own crop."""
        extent = max(cv2.boundingRect(observation.mask.view(np.uint8))[2:])
        observation = replace(observation, side=max(min(extent * 3 // 2, self.size), SIDE))
        depths = observation.depths(posed)
        weights = _pixel_weights(observation, depths)
        weights *= mask_iou(np.isfinite(depths), observation.crop_mask) ** IOU_EXPONENT
        weights *= _inside_picture(observation)
        if trust is not None:
            weights *= cv2.resize(trust, weights.shape)
        cosine = np.einsum("vd,vd->v", posed.vertex_normals(), -normalise(posed.vertices + observation.origin))
        vertices = np.column_stack([observation.project(posed.vertices), cosine]).astype(np.float32)
        texels = self.texels
        return _accumulate_texels(vertices, texels.corners, texels.weights, observation.crop.image, weights, depths)

    def texture(self, colors: Float[np.ndarray, "texel 3"]) -> Texture:
        """The gutters take the nearest texel's colour."""
        image = self.texels.image(np.column_stack([colors, np.ones(len(colors))]))
        nearest = distance_transform_edt(image[..., 3] == 0, return_distances=False, return_indices=True)
        return Texture(image[..., :3].clip(0, 255).round().astype(np.uint8)[tuple(nearest)], self.uv)


def unwrap(mesh: Mesh, size: int) -> Float[np.ndarray, "face 3 2"]:
    atlas, charting, packing = xatlas.Atlas(), xatlas.ChartOptions(), xatlas.PackOptions()
    packing.resolution, packing.padding = size, GUTTER
    atlas.add_mesh(mesh.vertices * 100, mesh.faces)  # It drops faces under a fixed area.
    charting.max_chart_area = CHART_SHARE * mesh.area() * 100**2
    atlas.generate(charting, packing)
    _, faces, uv = atlas[0]
    return uv[faces]


def _texels(mesh: Mesh, uv: Float[np.ndarray, "face 3 2"], size: int) -> Fragments:
    """Each texel's face and barycentric coordinates, from rasterising the mesh in UV space."""
    camera = Camera(size, size, size)
    flat = Mesh(camera.rays(uv.reshape(-1, 2) * size), np.arange(3 * len(uv), dtype=np.int32).reshape(-1, 3))
    fragments = rasterise(flat, camera)
    return Fragments(camera, fragments.pixels, fragments.faces, mesh.faces[fragments.faces], fragments.weights)


def _pixel_weights(observation: Observation, depths: np.ndarray) -> Float[np.ndarray, "side side"]:
    """For each of the crop's pixels. They fall near the mask's edge and near a limb, whose colours bleed in."""
    opaque = observation.crop.alpha >= observation.crop.alpha.max() * 0.9
    edge_distance = cv2.distanceTransform(opaque.view(np.uint8), cv2.DIST_L2, 3)
    pixel_size = max(observation.crop_camera.focal / observation.camera.focal, observation.side / 300)
    kernel = np.ones((2 * round(OCCLUDER_MARGIN * observation.side) + 1,) * 2, np.uint8)
    beside_limb = cv2.erode(depths.clip(max=1e6), kernel) < depths - OCCLUDER_GAP
    weights = np.interp(edge_distance, np.array([0, *EDGE_FALLOFF]) * pixel_size, (0, 0.01, 1))
    return weights * np.where(beside_limb, 0.01, 1)


def _inside_picture(observation: Observation) -> Float[np.ndarray, "side side"]:
    """For each of the crop's pixels. It falls to 0 at the picture's edge, so that what lies beyond has no seam."""
    cells = (np.indices((64, 64)).reshape(2, -1).T[:, ::-1] + 0.5) * observation.side / 64
    pixels = observation.camera.project(observation.unproject(cells, np.ones(len(cells))) + observation.origin)[:, :2]
    size = np.array([observation.camera.width, observation.camera.height])
    inset = np.minimum(pixels, size - pixels).min(axis=1) / np.ptp(pixels[:, 0]) / BORDER
    return cv2.resize(inset.reshape(64, 64).astype(np.float32), (observation.side,) * 2).clip(0, 1) ** 3


@numba.njit(cache=True, nogil=True, fastmath=True)
def _accumulate_texels(
    vertices: np.ndarray,
    corners: np.ndarray,
    barycentrics: np.ndarray,
    image: np.ndarray,
    pixel_weights: np.ndarray,
    depths: np.ndarray,
) -> np.ndarray:
    """Each texel's premultiplied colour and weight. `vertices` hold x, y, depth and the cosine to the camera."""
    sums = np.zeros((len(corners), 4), np.float32)
    for texel in range(len(corners)):
        x = y = depth = cosine = 0.0
        for corner in range(3):
            vertex, barycentric = corners[texel, corner], barycentrics[texel, corner]
            x, y = x + barycentric * vertices[vertex, 0], y + barycentric * vertices[vertex, 1]
            depth, cosine = depth + barycentric * vertices[vertex, 2], cosine + barycentric * vertices[vertex, 3]
        if (
            cosine <= 0
            or min(x, y) < 1
            or max(x, y) > len(depths) - 1
            or depth > depths[int(y), int(x)] + VISIBILITY_TOLERANCE
        ):
            continue
        left, top = int(x - 0.5), int(y - 0.5)
        for row in range(top, top + 2):
            for column in range(left, left + 2):
                bilinear = (1 - abs(row + 0.5 - y)) * (1 - abs(column + 0.5 - x))
                weight = cosine**COSINE_EXPONENT * bilinear * pixel_weights[row, column]
                sums[texel, 3] += weight
                for channel in range(3):
                    sums[texel, channel] += weight * image[row, column, channel]
    return sums
