"""The template mesh: choosing its keyframe, and decimating it."""

import threading
from collections.abc import Sequence

import fast_simplification
import numpy as np
from scipy.sparse.csgraph import connected_components

from fourd_core.geometry.geodesics import connected_edge_graph, edge_graph, geodesic_farthest_points
from fourd_core.geometry.mesh import Mesh
from fourd_core.progress import Progress, with_progress
from fourd_core.rigging.observation import Observation, ObservationReader, contour_pixels
from fourd_core.runtime.threads import thread_map

CANDIDATES = 20
SCORING_FACES = 3000
COMPONENT_PENALTY = 0.03
"""Subtracted from a frame's score for each connected component."""

_simplifier_lock = threading.Lock()
"""The library keeps its mesh in global variables."""


def evenly_spaced(count: int, limit: int) -> list[int]:
    return np.unique(np.linspace(0, count - 1, limit).round().astype(int)).tolist()


def choose_keyframe(observations: ObservationReader, candidates: Sequence[int], progress: Progress) -> int:
    """The frame whose limbs are best separated."""
    chosen = [candidates[i] for i in evenly_spaced(len(candidates), CANDIDATES)]
    scores = thread_map(lambda position: limb_separation(observations(position)), chosen)
    return chosen[np.argmax(list(with_progress(scores, "Choosing the clearest frame", len(chosen), progress)))]


def limb_separation(observation: Observation) -> float:
    """A score that is high where the limbs are apart.

    Limbs that touch shorten the geodesic distances, and limbs that occlude each other reduce the surface area and the
    silhouette's area and perimeter.
    """
    mesh = decimate(observation.mesh, SCORING_FACES)
    pixel_size = np.linalg.norm(observation.origin) / observation.crop_camera.focal
    picks, distances = geodesic_farthest_points(connected_edge_graph(mesh), 16)
    sizes = (
        distances[:, picks].mean(),
        mesh.area() ** 0.5,
        len(contour_pixels(observation.crop_mask)) * pixel_size,
        observation.crop_mask.sum() * pixel_size**2,
    )
    return float(
        np.log(np.prod(sizes) + 1e-12) - COMPONENT_PENALTY * connected_components(edge_graph(mesh), directed=False)[0]
    )


def decimate(mesh: Mesh, faces: int) -> Mesh:
    """With no more than about this many faces, and no colours."""
    if len(mesh.faces) <= faces:
        return Mesh(mesh.vertices, mesh.faces)
    with _simplifier_lock:
        vertices, kept = fast_simplification.simplify(mesh.vertices, mesh.faces, target_count=faces, agg=5)
    # A thin part or a narrow tunnel may collapse to two faces back to back.
    _, inverse, counts = np.unique(np.sort(kept), axis=0, return_inverse=True, return_counts=True)
    used, corners = np.unique(kept[counts[inverse] == 1], return_inverse=True)
    return Mesh(vertices[used].astype(np.float32), corners.reshape(-1, 3).astype(np.int32))
