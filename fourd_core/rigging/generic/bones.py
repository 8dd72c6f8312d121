"""A skeleton from motion: graph nodes that move rigidly together are clustered into bones, with joints between them."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, dijkstra, minimum_spanning_tree

from fourd_core.geometry.geodesics import connected_edge_graph, medial_axis
from fourd_core.geometry.mesh import Points, Vector
from fourd_core.geometry.rotations import affine
from fourd_core.rigging.generic.deformation_graph import (
    DeformationGraph,
    GraphEdges,
    NodeTransformSequence,
    SkinnedPoints,
    rigid_fits,
)
from fourd_core.rigging.generic.graph_nodes import boundary_edges
from fourd_core.skeleton.asset import JointAnimation
from fourd_core.skeleton.hierarchy import to_local

EXTENT_WEIGHT = 0.02
"""The cost of a bone's size, relative to its rigid-fit error. It spreads the bones evenly where nothing moves."""
AREA_EXPONENT = 0.5
"""A cluster's cost scales with its area to this power, so that a thin limb keeps its knee."""
JOINT_PRIOR = 0.3
"""Keeps a joint near its boundary's centre, unless it bends by more than about this many radians."""


@dataclass(frozen=True)
class GenericSkeleton:
    deformation: DeformationGraph
    """Its nodes are the bones, which own the first joints. The other joints are limb tips, with no weights."""
    parents: Int[np.ndarray, " joint"]
    joints: Float[np.ndarray, "joint 3"]

    def motion(self, times: Float[np.ndarray, " frame"], poses: NodeTransformSequence) -> JointAnimation:
        bones = len(self.deformation.centres)
        transforms = poses[:, np.concatenate([np.arange(bones), self.parents[bones:]])]
        world = affine(transforms[..., :3], transforms[..., 3]) @ affine(np.eye(3), self.joints)
        return JointAnimation.from_transforms(times, to_local(self.parents, world))


def find_skeleton(graph: DeformationGraph, poses: NodeTransformSequence, bones: int) -> GenericSkeleton:
    mesh, rest, skin_weights = graph.mesh(), graph.skin.points, graph.skin.dense_weights(len(graph.centres))
    tracks, medial_points = np.array([graph.skin.deform(pose) for pose in poses]), medial_axis(mesh)[0]
    areas = mesh.vertex_areas()[:, None] + 1e-12
    groups = _cluster_nodes(graph.edges, skin_weights * areas, np.hstack([rest, medial_points]), tracks, bones)
    skin_weights, labels = skin_weights @ np.eye(groups.max() + 1)[groups], groups[graph.labels]
    area_weights, edges = skin_weights * areas, boundary_edges(mesh, connected_edge_graph(mesh), labels)
    centres = area_weights.T @ medial_points / area_weights.sum(axis=0)[:, None]

    order, parents = _spanning_tree(edges, centres, area_weights.sum(axis=0))
    rank = np.argsort(order)
    edges = GraphEdges(rank[edges.pairs], _joint_centres(edges, rigid_fits(area_weights, rest, tracks)), edges.radii)
    deformation = DeformationGraph(
        SkinnedPoints.from_dense_weights(rest, skin_weights[:, order]), mesh.faces, rank[labels], centres[order], edges
    )
    return _build_skeleton(deformation, np.append(-1, rank[parents[order[1:]]]))


def _build_skeleton(deformation: DeformationGraph, parents: Int[np.ndarray, " bone"]) -> GenericSkeleton:
    positions = dict(zip(map(frozenset, deformation.edges.pairs.tolist()), deformation.edges.positions, strict=True))
    joints = [deformation.centres[0], *(positions[frozenset(pair)] for pair in list(enumerate(parents))[1:])]
    leaves = np.setdiff1d(np.arange(len(parents)), parents)
    tips = [_tip(deformation.skin.points[deformation.labels == leaf], joints[leaf]) for leaf in leaves]
    return GenericSkeleton(deformation, np.append(parents, leaves), np.array(joints + tips))


def _cluster_nodes(
    edges: GraphEdges,
    area_weights: Float[np.ndarray, "vertex node"],
    rest: Float[np.ndarray, "vertex 6"],
    tracks: Float[np.ndarray, "frame vertex 3"],
    count: int,
) -> Int[np.ndarray, " node"]:
    """Each node's bone, by agglomerative clustering. `rest` holds the vertices and their medial points."""
    rows = np.dstack([np.ones(tracks.shape[:2]), np.tile(rest, (len(tracks), 1, 1)), tracks])
    moments = np.array(
        [rows[:, weights > 0].mT * weights[weights > 0] @ rows[:, weights > 0] for weights in area_weights.T]
    )

    @cache
    def cost(group: frozenset[int]) -> float:
        """The squared error of the group's best rigid motion, computed from its second moments, which are additive."""
        sums = moments[list(group)].sum(axis=0)
        area = sums[0, 0, 0]
        covariance = sums[:, 1:, 1:] - sums[:, 1:, :1] * sums[:, :1, 1:] / area
        rest_variance, medial_variance, posed_variance = (
            np.diagonal(covariance, axis1=1, axis2=2).mean(axis=0).reshape(3, 3).sum(axis=1)
        )
        explained = np.linalg.svd(covariance[:, :3, 6:], compute_uv=False).sum(axis=1).mean()
        rigid_error = rest_variance + posed_variance - 2 * explained
        return (rigid_error + EXTENT_WEIGHT * medial_variance) * area ** (AREA_EXPONENT - 1)

    groups = [frozenset([node]) for node in range(len(moments))]
    for _ in range(len(groups) - count):
        pairs = [(groups[a], groups[b]) for a, b in edges.pairs if groups[a] != groups[b]]
        a, b = min(pairs, key=lambda pair: cost(pair[0] | pair[1]) - cost(pair[0]) - cost(pair[1]))
        groups = [a | b if group in (a, b) else group for group in groups]
    return np.unique([min(group) for group in groups], return_inverse=True)[1]


def _spanning_tree(edges: GraphEdges, centres: Points, areas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The bones in breadth-first order, and each one's parent. The tree prefers wide boundaries and a central root."""
    ends, shape = tuple(edges.pairs.T), (len(centres),) * 2
    lengths = np.linalg.norm(centres[edges.pairs] - edges.positions[:, None], axis=2).sum(axis=1) + 1e-6
    tree = minimum_spanning_tree(sparse.csr_array((lengths / (edges.radii + 1e-3), ends), shape=shape)) > 0
    distances = dijkstra(sparse.csr_array((lengths, ends), shape=shape) * tree, directed=False)
    return breadth_first_order(tree, int((distances @ areas).argmin()), directed=False)


def _joint_centres(edges: GraphEdges, transforms: NodeTransformSequence) -> Points:
    """For each edge, the centre of rotation: the point that its two bones' transforms move most alike."""
    differences = transforms[:, edges.pairs[:, 0]] - transforms[:, edges.pairs[:, 1]]
    sums = (differences[..., :3].mT @ differences).mean(axis=0)
    solution = np.linalg.solve(
        sums[..., :3] + JOINT_PRIOR**2 * np.eye(3), (JOINT_PRIOR**2 * edges.positions - sums[..., 3])[..., None]
    )
    offsets = solution[..., 0] - edges.positions
    shortening = (0.7 * edges.radii / (np.linalg.norm(offsets, axis=1) + 1e-9)).clip(0, 1)
    return edges.positions + offsets * shortening[:, None]


def _tip(vertices: Points, joint: Vector) -> Vector:
    distances = np.linalg.norm(vertices - joint, axis=1)
    return vertices[distances >= np.quantile(distances, 0.8)].mean(axis=0)
