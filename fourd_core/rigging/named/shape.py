"""Displacing a body at rest, smoothly and nearly symmetrically, until it agrees with the frames when it is posed."""

from collections.abc import Iterable

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.spatial import KDTree

from fourd_core.geometry.surface import neighbour_mean
from fourd_core.rigging.named.body import Body
from fourd_core.rigging.named.matches import FrameTarget, Matches
from fourd_core.runtime.threads import thread_map
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.skeleton.kinematics import FramePose
from fourd_core.skeleton.priors import MIRROR

MESH_WEIGHT = 2e5
HEAD_TRUST = 0.15
"""The share of that on a person's head and neck, which the meshes make too thick where no outline shows them."""
SYMMETRY = 0.9
"""The weight that a vertex gives to its twin's matches, against its own."""
MAX_TWIN_DISTANCE = 0.15
"""A reflected vertex that is further than this from the body has no twin, as where a bust has one arm."""
MEMBRANE, THIN_PLATE, ANCHOR = 1.0, 12.0, 0.02
"""The stiffness of the displacement: its gradient, its curvature and its size."""
SLIDING = 0.3
"""The extra stiffness against displacement along the surface, which would carry skin weights away from their joints."""
KNOWN_PARTS = {
    "human": {"LeftArm": 12.0, "LeftHand": 30.0, "Head": 3.0, "LeftFoot": 3.0},
    "quadruped": {"left_front_knee": 2.0, "left_hock": 2.0, "tail_base": 1.0},
}
"""How much less the matches count on parts whose template is more to be trusted than the frames. A toy has
none."""


def fit_shape(
    template: Body, body: Body, frames: Iterable[tuple[FramePose, FrameTarget]], tolerance: float, stiffness: float
) -> Body:
    """One least-squares step. `body` is `template` as it has been displaced so far."""
    count, displacements = len(body.weights), body.mesh.vertices - template.mesh.vertices
    mesh_weights = MESH_WEIGHT * (1 - (1 - HEAD_TRUST) * body.share("Neck") if body.lifelike else 1)

    def normal_equations(pose: FramePose, target: FrameTarget) -> tuple[np.ndarray, np.ndarray, float]:
        matches = target.match(*body.posed_surface(pose), tolerance, mesh_weights)
        vertices = matches.vertices
        directions = np.vecmat(matches.directions, body.linear_parts(pose, matches.vertices))
        wanted = _without_depth_offsets(matches, body, target) + np.vecdot(directions, displacements[vertices])
        gather = sparse.csc_array((matches.weights, vertices, np.arange(len(vertices) + 1)), (count, len(vertices)))
        hessian = (gather @ (directions[:, :, None] * directions[:, None]).reshape(-1, 9)).reshape(-1, 3, 3)
        return hessian, gather @ (directions * wanted[:, None]), matches.weights.sum() / count

    hessians, gradients, total = np.zeros((count, 3, 3)), np.zeros((count, 3)), 1e-9
    for hessian, gradient, weight in thread_map(normal_equations, *zip(*frames, strict=True)):
        hessians, gradients, total = hessians + hessian, gradients + gradient, total + weight

    distances, twins = KDTree(template.mesh.vertices).query(template.mesh.vertices * MIRROR)
    symmetry = SYMMETRY * (distances < MAX_TWIN_DISTANCE)[:, None]
    known = KNOWN_PARTS[body.skeleton.prior.plan.name].items()
    toy = body.skeleton.prior.plan is HUMAN and not body.lifelike
    scales = 1 / total / sum((factor * body.share(root) for root, factor in known if not toy), np.ones(count))[:, None]
    hessians = (hessians + symmetry[..., None] * hessians[twins] * np.outer(MIRROR, MIRROR)) * scales[..., None]
    gradients = (gradients + symmetry * gradients[twins] * MIRROR) * scales
    hessians += SLIDING * stiffness * (np.eye(3) - template.normals[:, :, None] * template.normals[:, None])
    laplacian = sparse.eye_array(count) - neighbour_mean(template.mesh)
    edges = (neighbour_mean(template.mesh) + neighbour_mean(template.mesh).T) / 2
    membrane = sparse.diags_array(edges.sum(axis=1)) - edges
    smoothness = MEMBRANE * membrane + THIN_PLATE * laplacian.T @ laplacian + ANCHOR * sparse.eye_array(count)
    system = sparse.bsr_array((hessians, np.arange(count), np.arange(count + 1)))
    system = system + stiffness * sparse.kron(smoothness, sparse.eye_array(3))
    solver = splu(system.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
    return body.with_vertices(template.mesh.vertices + solver.solve(gradients.ravel()).reshape(-1, 3))


def _without_depth_offsets(matches: Matches, body: Body, target: FrameTarget) -> np.ndarray:
    """The distances, less each bone's offset in depth. Where a mesh and the joints disagree on that, the shape would
    take up the difference, and a leg would be bent at rest."""
    slopes = (matches.directions @ target.axes[:, 2])[:, None] * body.weights[matches.vertices]
    weighted = slopes.T * matches.weights
    normal = weighted @ slopes
    ridge = (0.003 * normal.diagonal().mean() + 1e-9) * np.eye(len(normal))
    return matches.distances - slopes @ np.linalg.solve(normal + ridge, weighted @ matches.distances)
