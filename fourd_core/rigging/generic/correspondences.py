"""Correspondences between the template and a frame's own mesh, matched by position, normal and colour."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
import torch
from jaxtyping import Float, Int
from scipy.spatial import KDTree

from fourd_core.geometry.farthest_points import farthest_points
from fourd_core.geometry.mesh import Mesh, Points
from fourd_core.rigging.generic.deformation_graph import NodeTransforms, Residual, SkinnedPoints
from fourd_core.rigging.observation import Observation, sample_nearest

COARSE, FINE = 500, 1500
NORMAL_WEIGHT, COLOR_WEIGHT = 0.08, 0.9
"""The scales of normals and colours in the matching features, relative to positions. The subject is 2 units long."""
DEPTH_WEIGHT = 0.35
"""The weight of errors in depth, which a frame's mesh only estimates, relative to errors in the image plane."""
MARGINAL_EXPONENT = 0.88
"""At 1 the transport is balanced. A little less tolerates a limb that one of the meshes lacks."""
TANGENT_WEIGHT = 0.15
"""The weight of the point-to-point error, relative to the point-to-plane error."""
ROBUST_SCALE = 0.05
"""Matches further apart than this are down-weighted."""

PointFeatures = Float[np.ndarray, "point feature"]


@dataclass(frozen=True)
class SurfacePoints:
    """Vertices in farthest-point order, so that any prefix of them covers the surface evenly."""

    vertices: Int[np.ndarray, " point"]
    points: Points
    normals: Points
    colors: Points

    @classmethod
    def from_mesh(cls, mesh: Mesh, observation: Observation) -> "SurfacePoints":
        candidates = np.arange(0, len(mesh.vertices), len(mesh.vertices) // (4 * FINE) + 1)
        order = farthest_points(torch.tensor(mesh.vertices[candidates])[None], min(FINE, len(candidates)))
        chosen = candidates[order[0].numpy()]
        points = mesh.vertices[chosen].astype(float)
        colors = sample_nearest(_foreground_colors(observation), observation.project(points))
        return cls(chosen, points, mesh.vertex_normals()[chosen], colors)

    def posed(self, skin: SkinnedPoints, pose: NodeTransforms) -> "SurfacePoints":
        skinned = skin[self.vertices]
        return replace(self, points=skinned.deform(pose), normals=skinned.rotate(pose, self.normals))

    def first(self, count: int) -> "SurfacePoints":
        return SurfacePoints(self.vertices[:count], self.points[:count], self.normals[:count], self.colors[:count])

    @cached_property
    def features(self) -> PointFeatures:
        return np.hstack([self.points, NORMAL_WEIGHT * self.normals, COLOR_WEIGHT * self.colors]).astype(np.float32)

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.features, balanced_tree=False)


def transport_residual(
    skin: SkinnedPoints, source: SurfacePoints, target: SurfacePoints, observation: Observation, blur: float
) -> Residual:
    """Matches by optimal transport, which conserves mass, so that two source legs cannot both match one target leg."""
    in_image = observation.in_image(source.points) | ~observation.in_image(source.points).any()
    features, points = source.features[in_image], source.points[in_image]
    transported, mass = sinkhorn(features, target.features, target.points, blur, iterations=12)
    # Entropic blur shrinks the cloud. Transporting the source to itself measures that bias, to subtract it.
    self_transported, _ = sinkhorn(features, features, points, blur, iterations=3)
    stiffness = (mass.clip(0, 2) / len(in_image))[:, None, None] * observation.depth_scaling(DEPTH_WEIGHT)
    return Residual(skin[source.vertices[in_image]], points + transported - self_transported, stiffness)


def sinkhorn(
    source: PointFeatures, target: PointFeatures, positions: Points, blur: float, iterations: int
) -> tuple[Points, np.ndarray]:
    """Unbalanced Sinkhorn: each source point's barycentre among the targets' `positions`, and its transported mass."""
    source, target = source / np.float32(blur), target / np.float32(blur)
    log_kernel = source @ target.T - (source**2).sum(axis=1)[:, None] / 2 - (target**2).sum(axis=1) / 2
    kernel, target_scaling = np.exp(log_kernel.clip(-40, 0)), np.ones(len(target), np.float32)
    for _ in range(iterations):
        source_scaling = (kernel @ target_scaling) ** -MARGINAL_EXPONENT
        target_scaling = (source_scaling @ kernel) ** -MARGINAL_EXPONENT
    row_sums = kernel @ target_scaling
    mass = source_scaling * row_sums
    return kernel @ (target_scaling[:, None] * positions.astype(np.float32)) / row_sums[:, None], mass / mass.mean()


def icp_residual(
    skin: SkinnedPoints, source: SurfacePoints, target: SurfacePoints, observation: Observation
) -> Residual:
    """Symmetric ICP: each point is matched to its nearest neighbour in the other cloud, in both directions."""
    in_image = np.flatnonzero(observation.in_image(source.points))
    source_indices = np.concatenate([in_image, source.tree.query(target.features)[1]])
    target_indices = np.concatenate([target.tree.query(source.features[in_image])[1], np.arange(len(target.points))])
    distances = np.linalg.norm(source.points[source_indices] - target.points[target_indices], axis=1)
    normals = target.normals[target_indices] @ observation.depth_scaling(DEPTH_WEIGHT**0.5)
    stiffness = TANGENT_WEIGHT * observation.depth_scaling(DEPTH_WEIGHT) + normals[:, :, None] * normals[:, None]
    robust_weights = 1 / np.hypot(1, distances / ROBUST_SCALE) / len(source_indices)
    return Residual(
        skin[source.vertices[source_indices]], target.points[target_indices], robust_weights[:, None, None] * stiffness
    )


def _foreground_colors(observation: Observation) -> Float[np.ndarray, "side side 3"]:
    """The crop blurred within its mask, so that no background colour leaks in."""
    mask = observation.crop_mask
    weights = cv2.erode(mask.view(np.uint8), None) + np.float32(0.02) * mask + np.float32(1e-6)
    blurred = cv2.GaussianBlur(np.dstack([observation.crop.image * weights[..., None] / 255, weights]), (0, 0), 2)
    return blurred[..., :3] / blurred[..., 3:]
