"""Skin weights for any mesh, by geodesic voxel binding. It may be open, in many pieces, or pass through itself."""

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import ndimage, sparse
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree

from fourd_core.geometry.mesh import Mesh, Points
from fourd_core.skeleton.body_plans import BodyPlan, side_of
from fourd_core.skeleton.skinning import SkinWeights

SURFACE_VOXELS = 9000
"""The voxels' size makes the mesh's area about this many of their faces."""
MAX_CELLS = 160
"""Along the longest side."""
SAMPLES = 150_000
BONE_SAMPLES = np.linspace(0.12, 0.88, 12)[:, None]
"""Along each bone. They stop short of its joints, so that a limb does not reach into the trunk."""
SMOOTHING_STEPS = 14
MIN_SHARE = 0.02
"""A weight under this share of a vertex's strongest is dropped."""


def bind(mesh: Mesh, plan: BodyPlan, joints: Points) -> SkinWeights:
    """Each voxel takes the bone that is nearest through the body, and those labels are then blurred through it."""
    cell = max((mesh.area() / SURFACE_VOXELS) ** 0.5, float(np.ptp(mesh.bounds, axis=0).max()) / MAX_CELLS)
    origin = mesh.bounds[0] - 1.5 * cell
    mesh, joints = mesh.transformed(1 / cell, -origin / cell), (joints - origin) / cell
    solid = _solid(mesh)
    centres = np.argwhere(solid) + 0.5
    tree = KDTree(centres)
    links = tree.sparse_distance_matrix(tree, 1.5, output_type="coo_matrix").tocsr()
    links.eliminate_zeros()
    labels = _nearest_bones(tree, links, ndimage.distance_transform_edt(solid)[solid], plan, joints)

    # Legs that touch must not pull on each other, so nothing is blurred from one side's limbs to the other's.
    sides = np.array([{"left": 1, "right": -1}.get(side_of(name), 0) for name in plan.joints])[labels]
    starts, ends = links.nonzero()
    same_side = sides[starts] * sides[ends] >= 0
    blur = sparse.csr_array((same_side.astype(np.float32), (starts, ends)), links.shape)
    blur += sparse.eye_array(len(labels), dtype=np.float32)
    blur = sparse.diags_array(1 / blur.sum(axis=1)) @ blur
    weights = np.eye(len(joints), dtype=np.float32)[labels]
    for _ in range(SMOOTHING_STEPS):
        weights = blur @ weights

    distances, near = tree.query(mesh.vertices, 12)
    shares = (distances[:, -1:] - distances + 1e-3) ** 2 * (sides[near] * sides[near[:, :1]] >= 0)
    shares = (shares / shares.sum(axis=1, keepdims=True)).astype(np.float32)
    rows = np.arange(len(near) + 1) * near.shape[1]
    weights = sparse.csr_array((shares.ravel(), near.ravel(), rows), (len(near), len(labels))) @ weights
    weights *= weights > MIN_SHARE * weights.max(axis=1, keepdims=True)
    return weights / weights.sum(axis=1, keepdims=True)


def _solid(mesh: Mesh) -> Bool[np.ndarray, "x y z"]:
    """The voxels on the surface, and those that it encloses in at least two of the three slices through them."""
    shell = np.zeros(mesh.bounds[1].astype(int) + 2, bool)
    shell[tuple(np.vstack([mesh.vertices, mesh.sample(SAMPLES, np.random.default_rng(0))]).astype(int).T)] = True
    in_plane = np.pad(ndimage.generate_binary_structure(2, 1)[None], ((1, 1), (0, 0), (0, 0)))
    return np.sum([ndimage.binary_fill_holes(shell, np.moveaxis(in_plane, 0, axis)) for axis in range(3)], axis=0) >= 2


def _nearest_bones(
    tree: KDTree, links: sparse.csr_array, depths: Float[np.ndarray, " voxel"], plan: BodyPlan, joints: Points
) -> Int[np.ndarray, " voxel"]:
    """Distance counts from a bone's flesh, so a thick trunk keeps its sides. A loose piece goes whole to one bone."""
    distances = np.full((len(joints), tree.n), np.inf)
    for child, parent in enumerate(plan.parents[1:], 1):
        voxels = tree.query(joints[parent] + BONE_SAMPLES * (joints[child] - joints[parent]))[1]
        flesh = np.median(depths[voxels])
        distances[parent] = np.minimum(distances[parent], dijkstra(links, indices=voxels, min_only=True) - flesh / 2)
    labels, reached = distances.argmin(axis=0), np.isfinite(distances).any(axis=0)
    if not reached.all():
        gaps, nearest = KDTree(tree.data[reached]).query(tree.data[~reached])
        pieces = connected_components(links, directed=False)[1][~reached]
        _, numbers = np.unique(pieces, return_inverse=True)
        closest = np.ravel(ndimage.minimum_position(gaps, numbers, np.arange(numbers.max() + 1)))
        labels[~reached] = labels[reached][nearest[closest[numbers]]]
    return labels
