"""Choosing the deformation graph's nodes. Their regions are rings along a limb, and slabs through a body or a wing."""

import numpy as np
from jaxtyping import Int
from scipy import sparse

from fourd_core.geometry.geodesics import connected_edge_graph, geodesic_farthest_points, medial_axis
from fourd_core.geometry.mesh import Mesh
from fourd_core.rigging.generic.deformation_graph import DeformationGraph, GraphEdges, SkinnedPoints
from fourd_core.settings import MAX_BONES

NODES = MAX_BONES
SURFACE_WEIGHT = 0.2
"""The weight of distance over the surface, relative to distance along the medial axis."""
THICKNESS_EXPONENT = 0.3
"""Distances are divided by the body's thickness to this power, so that thin limbs get more nodes."""
BLEND_RADIUS = 0.5
"""The standard deviation of the skinning weights, relative to the largest region's radius."""


def build_graph(mesh: Mesh) -> DeformationGraph:
    """Distances are measured inside the body, so that a node of one leg never moves part of the other."""
    graph = connected_edge_graph(mesh)
    _, distances = geodesic_farthest_points(_interior_graph(mesh, graph), NODES)
    labels, nearest = distances.argmin(axis=0), distances.min(axis=0)
    weights = np.exp((nearest**2 - distances**2) / (2 * (BLEND_RADIUS * nearest.max() + 1e-6) ** 2)).T
    centres = weights.T @ mesh.vertices / weights.sum(axis=0)[:, None]
    return DeformationGraph(
        SkinnedPoints.from_dense_weights(mesh.vertices, weights),
        mesh.faces,
        labels,
        centres,
        boundary_edges(mesh, graph, labels),
    )


def boundary_edges(mesh: Mesh, graph: sparse.csr_array, labels: Int[np.ndarray, " vertex"]) -> GraphEdges:
    """A graph edge for each pair of adjacent regions, at the centre of their boundary."""
    starts, ends = graph.nonzero()
    crossing = labels[starts] < labels[ends]
    starts, ends = starts[crossing], ends[crossing]
    pairs, boundary_of = np.unique(np.column_stack([labels[starts], labels[ends]]), axis=0, return_inverse=True)
    midpoints = (mesh.vertices[starts] + mesh.vertices[ends]) / 2
    boundaries = [midpoints[boundary_of == index] for index in range(len(pairs))]
    positions = np.array([boundary.mean(axis=0) for boundary in boundaries], float).reshape(-1, 3)
    radii = np.array([np.sqrt(boundary.var(axis=0).sum()) for boundary in boundaries], float)
    return GraphEdges(pairs, positions, radii)


def _interior_graph(mesh: Mesh, graph: sparse.csr_array) -> sparse.csr_array:
    """The mesh's edges, and a chord from each vertex to the opposite side, measured mostly along the medial axis."""
    medial_points, opposite = medial_axis(mesh)
    starts, ends = np.unique(np.hstack([graph.nonzero(), [np.arange(len(opposite)), opposite]]), axis=1)
    surface_lengths, medial_lengths = (
        np.linalg.norm(points[starts] - points[ends], axis=1) for points in (mesh.vertices, medial_points)
    )
    radii = np.linalg.norm(medial_points - mesh.vertices, axis=1) + 0.02
    thickness = radii[starts] + radii[ends]
    lengths = (SURFACE_WEIGHT * surface_lengths + medial_lengths + 1e-9) / thickness**THICKNESS_EXPONENT
    interior = sparse.csr_array((lengths, (starts, ends)), shape=graph.shape)
    return interior.maximum(interior.T)
