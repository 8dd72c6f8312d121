"""The rest shape, fused from the per-frame meshes."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from fourd_core.geometry.surface import laplacian_smooth
from fourd_core.rigging.generic.correspondences import NORMAL_WEIGHT
from fourd_core.rigging.generic.deformation_graph import DeformationGraph, NodeTransforms
from fourd_core.rigging.observation import Observation
from fourd_core.runtime.threads import thread_map

MAX_POINTS = 6000
SMOOTHING_ITERATIONS = 4


def fuse_rest_shape(
    deformation: DeformationGraph, poses: Iterable[NodeTransforms], observations: Iterable[Observation]
) -> DeformationGraph:
    """Moves each vertex along its normal by the median of its signed distances to the frames' own meshes."""
    rest = deformation.mesh()
    normals = rest.vertex_normals()

    def offsets(pose: NodeTransforms, observation: Observation) -> np.ndarray:
        points, posed_normals = deformation.skin.deform(pose), deformation.skin.rotate(pose, normals)
        subsample = np.s_[:: len(observation.mesh.vertices) // MAX_POINTS + 1]
        targets, target_normals = observation.mesh.vertices[subsample], observation.mesh.vertex_normals()[subsample]
        tree = KDTree(np.hstack([targets, NORMAL_WEIGHT * target_normals]), balanced_tree=False)
        nearest = tree.query(np.hstack([points, NORMAL_WEIGHT * posed_normals]), eps=0.3)[1]
        distances, agreement = (
            np.einsum("vd,vd->v", x, target_normals[nearest]) for x in (targets[nearest] - points, posed_normals)
        )
        return distances * agreement.clip(0) * observation.in_image(points)

    median_offsets = np.median(list(thread_map(offsets, poses, observations)), axis=0)
    fused = deformation.skin.points + laplacian_smooth(rest, median_offsets[:, None] * normals, SMOOTHING_ITERATIONS)
    return replace(deformation, skin=replace(deformation.skin, points=fused))
