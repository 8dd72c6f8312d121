"""Inpainting texels that no frame shows: by bilateral symmetry where possible, and else by harmonic interpolation."""

import numpy as np
from jaxtyping import Float
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.spatial import KDTree

from fourd_core.geometry.mesh import Mesh, Points, Vector
from fourd_core.geometry.surface import laplacian_smooth, neighbour_mean
from fourd_core.render.raster import Fragments
from fourd_core.rigging.texture.atlas import WeightedColors

HALF_BLEND_WEIGHT = 0.01
"""A texel with this fraction of the typical weight is half its observed colour and half inpainted."""
NORMAL_WEIGHT = 0.08
"""The scale of normals in the nearest-neighbour search, relative to positions."""
MIRROR_DISTANCE = 0.15
"""A reflected point much further than this from the surface is not used. The subject is 2 units long."""
FRONTAL_BIAS, SIDE_BIAS = 1.22, 1.1
"""Factors that favour the symmetry plane of a subject that faces the camera, or is seen from the side. The first is
larger, so that a face is not mirrored onto the back of the head."""


def inpaint_texels(mesh: Mesh, texels: Fragments, sums: WeightedColors) -> Float[np.ndarray, "texel 3"]:
    observed = as_opacity(sums)
    sums = observed + (1 - observed[:, 3:]) * _mirrored(mesh, texels, observed)
    return sums[:, :3] + (1 - sums[:, 3:]) * _harmonic_fill(mesh, texels, sums)


def as_opacity(sums: WeightedColors) -> WeightedColors:
    """With weights that near 1 where a texel was seen well. If none was seen, they are all grey."""
    if not sums[:, 3].any():
        return np.tile(np.array([180, 180, 180, 1], np.float32), (len(sums), 1))
    return sums / (sums[:, 3:] + HALF_BLEND_WEIGHT * np.quantile(sums[sums[:, 3] > 0, 3], 0.75))


def mirror_plane(mesh: Mesh) -> Vector:
    """The normal of the mesh's best vertical plane of symmetry through its centroid."""
    points = mesh.sample(1500, np.random.default_rng(0)) - mesh.centroid()
    angles, tree = np.radians(np.arange(-90, 90, 4)), KDTree(points)
    normals = np.column_stack([np.cos(angles), 0 * angles, np.sin(angles)])
    errors = np.array([tree.query(_reflected(points[:500], normal))[0].mean() for normal in normals])
    biases = np.select([np.abs(angles) < np.radians(20), np.abs(angles) > np.radians(70)], [FRONTAL_BIAS, SIDE_BIAS], 1)
    return normals[(errors / biases).argmin()]


def _reflected(vectors: Points, normal: Vector) -> Points:
    return vectors - 2 * np.outer(vectors @ normal, normal)


def _mirrored(mesh: Mesh, texels: Fragments, observed: WeightedColors) -> WeightedColors:
    """Registers the reflected mesh to the mesh, non-rigidly, and gives each unobserved texel its counterpart's
    colour."""
    normal, points, normals = mirror_plane(mesh), mesh.vertices - mesh.centroid(), mesh.vertex_normals()
    reflected, reflected_normals = _reflected(points, normal), NORMAL_WEIGHT * _reflected(normals, normal)
    tree, translations = KDTree(np.hstack([points, NORMAL_WEIGHT * normals])), np.zeros_like(reflected)
    for iterations in (60, 20, 6, 2):
        translations += laplacian_smooth(
            mesh,
            points[tree.query(np.hstack([reflected + translations, reflected_normals]))[1]] - reflected - translations,
            iterations,
        )
    missing, mirrored = observed[:, 3] < 0.95, np.zeros_like(observed)
    texel_tree = KDTree(texels.interpolate(points)[::2], balanced_tree=False, compact_nodes=False)
    _, counterparts = texel_tree.query(texels.interpolate(reflected + translations)[missing], eps=1.0)
    mirrored[missing] = observed[::2][counterparts]
    return mirrored * texels.interpolate(
        np.exp(-((np.linalg.norm(translations, axis=1, keepdims=True) / MIRROR_DISTANCE) ** 4))
    )


def at_vertices(mesh: Mesh, texels: Fragments, sums: WeightedColors) -> Float[np.ndarray, "vertex 4"]:
    rows = np.arange(0, texels.corners.size + 1, 3)
    barycentrics = sparse.csr_array(
        (texels.weights.ravel(), texels.corners.ravel(), rows), (len(sums), len(mesh.vertices))
    ).T
    return barycentrics @ sums / (barycentrics.sum(axis=1)[:, None] + 1e-6)


def _harmonic_fill(mesh: Mesh, texels: Fragments, sums: WeightedColors) -> Float[np.ndarray, "texel 3"]:
    """The smoothest colouring of the surface that agrees with the observed texels."""
    known = at_vertices(mesh, texels, sums) + 1e-6 * sums.mean(axis=0) / sums[:, 3].mean()
    return texels.interpolate(harmonic(mesh, known))


def harmonic(mesh: Mesh, known: Float[np.ndarray, "vertex channel"], fading: float = 0.0) -> np.ndarray:
    """Smooth values from premultiplied ones, whose last channel is their weight. Away from those they fade to 0."""
    system = sparse.diags_array(1 + fading + known[:, -1]) - neighbour_mean(mesh)
    return splu(system.tocsc().astype(float)).solve(known[:, :-1].astype(float))
