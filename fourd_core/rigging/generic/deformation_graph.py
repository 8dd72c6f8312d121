"""An embedded deformation graph, and the Gauss–Newton step that poses it.

Each node has a rigid transform, and the surface follows them by linear blend skinning. Tracking uses many small nodes;
in the finished rig the nodes are the bones.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numba
import numpy as np
from jaxtyping import Float, Int
from scipy.linalg import cho_factor, cho_solve

from fourd_core.geometry.mesh import Mesh, Points, nearest_rotation, normalise
from fourd_core.geometry.rotations import from_rotation_vectors
from fourd_core.skeleton.skinning import (
    INFLUENCES,
    Influences,
    InfluenceWeights,
    SkinWeights,
    dense_weights,
    limit_influences,
    skin_directions,
    skin_points,
    strongest_influences,
)

EDGE_OFFSETS = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]) / 3**0.5
"""The corners of a tetrahedron round an edge's midpoint. The edge's two nodes disagree on them when it bends."""
STRETCH, BEND = 0.003, 0.0006
"""The regulariser's weights at an edge's midpoint, and at each offset. A data term's weights sum to about 1."""
BEND_BY_AXIS = np.diag([1, 1, 2])
"""Bending in depth is poorly observed, so it is penalised more."""
MIN_RADIUS = 0.03
"""Added to an edge's radius. The subject is 2 units long."""
DAMPING = np.array([1e-5] * 3 + [1e-4] * 3)

NodeTransforms = Float[np.ndarray, "node 3 4"]
"""Each node's rotation and translation from the rest pose."""
NodeTransformSequence = Float[np.ndarray, "frame node 3 4"]


@dataclass(frozen=True)
class SkinnedPoints:
    """Rest positions, with the nodes and skinning weights that move them."""

    points: Points
    nodes: Influences
    weights: InfluenceWeights

    def __getitem__(self, chosen: np.ndarray) -> "SkinnedPoints":
        return SkinnedPoints(self.points[chosen], self.nodes[chosen], self.weights[chosen])

    def deform(self, pose: NodeTransforms) -> Points:
        return skin_points(self.points, self.nodes, self.weights, pose)

    def rotate(self, pose: NodeTransforms, directions: Points) -> Points:
        return normalise(skin_directions(directions, self.nodes, self.weights, pose))

    def dense_weights(self, node_count: int) -> SkinWeights:
        return dense_weights(self.nodes, self.weights, node_count)

    @classmethod
    def from_dense_weights(cls, points: Points, dense: SkinWeights) -> "SkinnedPoints":
        nodes, weights = strongest_influences(limit_influences(dense, least=0))
        return cls(points.astype(float), nodes, weights.astype(float))


@dataclass(frozen=True)
class Residual:
    """A weighted least-squares term: a skinned point at an offset e from its target costs eᵀ stiffness e."""

    skinned: SkinnedPoints
    targets: Points
    stiffness: Float[np.ndarray, "point 3 3"]

    @classmethod
    def isotropic(cls, skinned: SkinnedPoints, targets: Points, total: float) -> "Residual":
        return cls(skinned, targets, np.tile(np.eye(3) * total / len(targets), (len(targets), 1, 1)))

    def scaled(self, factors: Float[np.ndarray, " point"] | float) -> "Residual":
        return replace(self, stiffness=self.stiffness * np.reshape(factors, (-1, 1, 1)))

    def energies(self, pose: NodeTransforms) -> Float[np.ndarray, " point"]:
        errors = self.skinned.deform(pose) - self.targets
        return np.einsum("pa,pab,pb->p", errors, self.stiffness, errors)

    def cauchy_weighted(self, pose: NodeTransforms, scale: float) -> "Residual":
        """Reweighted for a Cauchy loss, so that errors much larger than `scale` count for little."""
        squares = self.energies(pose) / (np.trace(self.stiffness, axis1=1, axis2=2) / 2 + 1e-20)
        return self.scaled(1 / (1 + squares / scale**2))


@dataclass(frozen=True)
class GraphEdges:
    pairs: Int[np.ndarray, "edge 2"]
    positions: Float[np.ndarray, "edge 3"]
    radii: Float[np.ndarray, " edge"]
    """The body's radius at each edge. A thicker part resists bending more."""

    def regulariser(self, rest_pose: NodeTransforms | None = None, stiffness_scale: float = 1.0) -> Residual:
        """The as-rigid-as-possible term: neighbouring nodes stay joined, and bent as at rest or as in `rest_pose`."""
        offsets = np.vstack([np.zeros(3), EDGE_OFFSETS])
        points = (self.positions[:, None] + (self.radii + MIN_RADIUS)[:, None, None] * offsets).reshape(-1, 3)
        # With weights of 1 and -1, skinning a point gives the difference between the two nodes' transforms of it.
        weights = np.tile([1.0, -1, 0, 0], (len(points), 1))
        skinned = SkinnedPoints(points, np.tile(self.pairs, 2).repeat(len(offsets), axis=0), weights)
        targets = np.zeros_like(points) if rest_pose is None else skinned.deform(rest_pose)
        targets[:: len(offsets)] = 0
        stiffness = np.array([stiffness_scale * STRETCH * np.eye(3), *[BEND * BEND_BY_AXIS] * len(EDGE_OFFSETS)])
        return Residual(skinned, targets, np.tile(stiffness, (len(self.pairs), 1, 1)))


@dataclass(frozen=True)
class DeformationGraph:
    skin: SkinnedPoints
    faces: Int[np.ndarray, "face 3"]
    labels: Int[np.ndarray, " vertex"]
    """The node with each vertex's largest weight."""
    centres: Float[np.ndarray, "node 3"]
    edges: GraphEdges

    @property
    def rest(self) -> NodeTransforms:
        return np.tile(np.eye(3, 4), (len(self.centres), 1, 1))

    def mesh(self, pose: NodeTransforms | None = None) -> Mesh:
        return Mesh((self.skin.points if pose is None else self.skin.deform(pose)).astype(np.float32), self.faces)

    def gauss_newton_step(self, pose: NodeTransforms, residuals: Sequence[Residual]) -> NodeTransforms:
        """One damped Gauss–Newton step in each node's rotation about its centre, and its translation."""
        count, rotations = len(pose), pose[..., :3]
        centres = np.matvec(rotations, self.centres) + pose[..., 3]
        hessian, gradient = np.diag(np.tile(DAMPING, count)), np.zeros(6 * count)
        for residual in residuals:
            skin = residual.skinned.points, residual.skinned.nodes, residual.skinned.weights
            _accumulate_normal_equations(pose, centres, *skin, residual.targets, residual.stiffness, hessian, gradient)
        factor = cho_factor(hessian.T, lower=True, overwrite_a=True, check_finite=False)
        step = cho_solve(factor, gradient, check_finite=False).reshape(count, 6)
        rotations = from_rotation_vectors(step[:, :3]) @ rotations
        return np.dstack([rotations, centres + step[:, 3:] - np.matvec(rotations, self.centres)])


def rigid_fits(
    weights: Float[np.ndarray, "point node"], rest: Points, tracks: Float[np.ndarray, "frame point 3"]
) -> NodeTransformSequence:
    """Weighted Procrustes: the rigid transform of each node that best fits the tracks of its points."""
    weights = weights / weights.sum(axis=0)
    rest_centroids, centroids = weights.T @ rest, weights.T @ tracks
    weighted_offsets = (weights[..., None] * (rest[:, None] - rest_centroids)).reshape(len(rest), -1)
    rotations = nearest_rotation((tracks.mT @ weighted_offsets).reshape(len(tracks), 3, -1, 3).swapaxes(1, 2))
    return np.concatenate([rotations, centroids[..., None] - rotations @ rest_centroids[..., None]], axis=-1)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _accumulate_normal_equations(
    pose: np.ndarray,
    centres: np.ndarray,
    points: np.ndarray,
    nodes: np.ndarray,
    weights: np.ndarray,
    targets: np.ndarray,
    stiffness: np.ndarray,
    hessian: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """Add one term's residuals to the upper triangle of the normal equations."""
    jacobian, weighted_jacobian, error, lever = np.zeros((INFLUENCES, 6, 3)), np.zeros((6, 3)), np.zeros(3), np.zeros(3)
    for point in range(len(points)):
        error[:] = targets[point]
        x, y, z = points[point, 0], points[point, 1], points[point, 2]
        for i in range(INFLUENCES):
            node, weight = nodes[point, i], weights[point, i]
            for axis in range(3):
                moved = pose[node, axis, 0] * x + pose[node, axis, 1] * y + pose[node, axis, 2] * z
                error[axis] -= weight * (moved + pose[node, axis, 3])
                lever[axis] = weight * (moved + pose[node, axis, 3] - centres[node, axis])
            for axis in range(3):
                jacobian[i, axis, (axis + 1) % 3] = -lever[(axis + 2) % 3]
                jacobian[i, axis, (axis + 2) % 3] = lever[(axis + 1) % 3]
                jacobian[i, 3 + axis, axis] = weight
        for i in range(INFLUENCES):
            if weights[point, i] == 0:
                continue
            row = 6 * nodes[point, i]
            for a in range(6):
                for axis in range(3):
                    weighted_jacobian[a, axis] = 0
                    for other in range(3):
                        weighted_jacobian[a, axis] += jacobian[i, a, other] * stiffness[point, other, axis]
                    gradient[row + a] += weighted_jacobian[a, axis] * error[axis]
            for j in range(INFLUENCES):
                column = 6 * nodes[point, j]
                if weights[point, j] == 0 or column < row:
                    continue
                for a in range(6):
                    for b in range(6):
                        total = 0.0
                        for axis in range(3):
                            total += weighted_jacobian[a, axis] * jacobian[j, b, axis]
                        hessian[row + a, column + b] += total
