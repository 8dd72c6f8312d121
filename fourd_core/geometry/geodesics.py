"""Geodesic distances on a mesh, and its medial axis."""

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree

from fourd_core.geometry.mesh import Mesh, Points, normalise
from fourd_core.geometry.surface import laplacian_smooth

BRIDGES = 6
MIN_CHORD_COSINE = 0.4
"""The least cosine between a chord and the inward normal. It keeps a nearby bump from counting as the far side."""


def edge_graph(mesh: Mesh, pairs: Int[np.ndarray, "2 edge"] | None = None) -> sparse.csr_array:
    """A symmetric matrix of the lengths of the mesh's edges, or of other `pairs` of its vertices."""
    starts, ends = (mesh.faces.ravel(), np.roll(mesh.faces, 1, axis=1).ravel()) if pairs is None else pairs
    lengths = np.linalg.norm(mesh.vertices[starts] - mesh.vertices[ends], axis=1).astype(float) + 1e-9
    graph = sparse.csr_array((lengths, (starts, ends)), shape=(len(mesh.vertices),) * 2)
    return graph.maximum(graph.T)


def connected_edge_graph(mesh: Mesh) -> sparse.csr_array:
    """The edge graph, with its components joined by their shortest links until it is connected."""
    graph = edge_graph(mesh)
    while (components := connected_components(graph, directed=False))[0] > 1:
        smallest = components[1] == np.bincount(components[1]).argmin()
        loose, rest = np.flatnonzero(smallest), np.flatnonzero(~smallest)
        distances, nearest = KDTree(mesh.vertices[rest]).query(mesh.vertices[loose])
        shortest = distances.argsort()[:BRIDGES]
        graph += edge_graph(mesh, np.array([loose[shortest], rest[nearest[shortest]]]))
    return graph


def geodesic_farthest_points(graph: sparse.csr_array, count: int) -> tuple[list[int], Float[np.ndarray, "pick vertex"]]:
    """Farthest-point sampling by graph distance: the chosen vertices, and the distances from each."""
    picks, rows, nearest = [], [], dijkstra(graph, indices=0)
    for _ in range(min(count, len(nearest))):
        picks.append(int(nearest.argmax()))
        rows.append(dijkstra(graph, indices=picks[-1]))
        nearest = np.minimum(nearest, rows[-1]) if len(rows) > 1 else rows[0]
    return picks, np.array(rows)


def medial_axis(mesh: Mesh) -> tuple[Points, Int[np.ndarray, " vertex"]]:
    """The shrinking-ball method: the centre of each vertex's largest inscribed ball, and the vertex opposite."""
    points = mesh.vertices
    tree = KDTree(mesh.vertices)
    normals = normalise(laplacian_smooth(mesh, mesh.vertex_normals(), 2))
    radii, opposite = np.full(len(points), np.ptp(mesh.bounds, axis=0).max() / 2), np.arange(len(points))
    for _ in range(9):
        nearest = tree.query(points - normals * radii[:, None], eps=0.03)[1]
        chords = points - points[nearest]
        inward, squares = np.einsum("vd,vd->v", chords, normals), np.einsum("vd,vd->v", chords, chords)
        smaller = (inward > MIN_CHORD_COSINE * np.sqrt(squares)) & (squares < 2 * inward * radii)
        radii[smaller], opposite[smaller] = squares[smaller] / (2 * inward[smaller]), nearest[smaller]
    radii[opposite == np.arange(len(points))] = 0
    return laplacian_smooth(mesh, points - normals * radii[:, None], 12), opposite
