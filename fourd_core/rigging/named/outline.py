"""The last fit of a finished body to the masks, which takes back what remeshing smoothed away."""

from collections.abc import Sequence

import cv2
import numpy as np
from jaxtyping import Float

from fourd_core.geometry.surface import laplacian_smooth
from fourd_core.rigging.named.body import Body
from fourd_core.rigging.observation import Observation, sample_nearest
from fourd_core.runtime.threads import thread_map
from fourd_core.skeleton.kinematics import FramePose

TOLERANCE = 0.025
"""A larger gap is put down to the pose, or to something in front. The subject is 2 units long."""
RIM = 2.0
"""A vertex is on the body's outline if it is within so many of the crop's pixels of it."""
SMOOTHING, PRIOR = 3, 0.02
"""Iterations; and the weight of no change, against that of being on the outline in every frame."""


def fit_outline(
    body: Body, frames: Sequence[tuple[FramePose, Observation]], free: Float[np.ndarray, " vertex"]
) -> Body:
    """Each vertex moves along its normal by the mean gap near it between the body's outline and the mask's, times how
    `free` it is."""

    def gaps(pose: FramePose, observation: Observation) -> Float[np.ndarray, "vertex 2"]:
        """Premultiplied, and their weights."""
        points, normals = body.posed_surface(pose)
        pixels, covered = observation.project(points), np.isfinite(observation.depths(body.mesh.with_vertices(points)))
        own, mask = (sample_nearest(_depth_inside(region), pixels) for region in (covered, observation.crop_mask))
        gaps = (mask - own) * pixels[:, 2] / observation.crop_camera.focal
        on_rim = (own < RIM) & (np.abs(normals @ observation.crop.rotation[:, 2]) < 0.5)
        weights = on_rim * observation.in_image(points, 0.01) * free / (1 + (gaps / TOLERANCE) ** 4)
        return np.column_stack([weights * gaps, weights])

    sums = laplacian_smooth(body.mesh, np.mean(list(thread_map(gaps, *zip(*frames, strict=True))), axis=0), SMOOTHING)
    return body.with_vertices(body.mesh.vertices + (free * sums[:, 0] / (sums[:, 1] + PRIOR))[:, None] * body.normals)


def _depth_inside(region: np.ndarray) -> np.ndarray:
    """In pixels, and negative outside it."""
    inside, outside = (cv2.distanceTransform(each.view(np.uint8), cv2.DIST_L2, 3) for each in (region, ~region))
    return ((inside - 0.5).clip(0) - (outside - 0.5).clip(0)).clip(-len(region), len(region))
