"""A person's head: the mean face in place of the fitted head's front, and ears. The rest stays, as hair or a hat."""

from dataclasses import replace
from itertools import product

import numpy as np
from scipy.ndimage import distance_transform_edt

from fourd_core.geometry.mesh import Points
from fourd_core.geometry.rotations import from_rotation_vectors
from fourd_core.geometry.voxels import VoxelGrid
from fourd_core.rigging.named.body import Body
from fourd_core.rigging.named.face import HEAD, Face
from fourd_core.rigging.named.magnification import Magnification, Warp
from fourd_core.rigging.named.mean_face import outside_face
from fourd_core.rigging.named.remeshing import Density, Detail
from fourd_core.skeleton.skinning import limit_influences

MAGNIFICATION, RADIUS, CENTRE = 2.4, 0.11, np.array([0, 0, 0.04])
"""Lengths here are in the mean face's metres."""
HEIGHTS = (-0.125, -0.09, 0.06, 0.12)
"""The mean face fades in from the throat to the chin, and out from the brows to the hairline."""
AZIMUTHS, FADE = np.radians([100, 48]), np.radians(24)
HALF_WIDTHS = (0.078, 0.092)
"""How far round it reaches, on a head that is this wide at the jaw: one that is bare there, and one with long hair."""
EXTENT = np.array([[-0.115, -0.125, -0.105], [0.115, 0.125, 0.15]])
BRIM = 0.025
"""What stands this far in front of the forehead is a hat's, and stays."""
SKULL, SKULL_RADII = np.array([0, 0.045, -0.003]), np.array([0.068, 0.078, 0.092])
"""No head is smaller than this ellipsoid."""
EAR, EAR_RADII, EAR_TURN = np.array([[0.081, 0.018, -0.004], [0.0075, 0.03, 0.018], [-0.2, -0.5, -0.15]])
"""The left one's centre, its half thickness, height and width, and its rotation vector."""


def face_detail(body: Body, face: Face, frontal: float) -> Detail:
    """The fitted head's width is a guess unless it was seen from the front, where `frontal` is 1."""
    x, y, z = face.from_body(body.mesh.vertices).T
    jaw = (np.abs(y + 0.04) < 0.025) & (np.abs(z) < 0.06) & (body.share("Neck") > 0.5)
    reaches = [np.interp(frontal * (sign * x[jaw]).max(initial=0), HALF_WIDTHS, AZIMUTHS) for sign in (-1, 1)]

    def carve(density: Density, grid: VoxelGrid, warp: Warp) -> None:
        corners = grid.indices(
            warp.apply(face.to_body(np.array(list(product(*np.linspace(EXTENT[0], EXTENT[1], 3).T)))))
        )
        first, last = corners.min(axis=0), corners.max(axis=0)
        region = density[tuple(map(slice, first, last + 1))]
        points = face.from_body(warp.undo(grid.centres(first + np.indices(region.shape).reshape(3, -1).T)))
        fitted = distance_transform_edt(region < 0.5) - distance_transform_edt(region > 0.5)
        fitted = (fitted - np.sign(fitted) / 2).ravel() * (voxel := grid.spacing / MAGNIFICATION / face.scale)
        shares = _shares(points, np.where(points[:, 0] < 0, *reaches))
        distances = outside_face(points)
        shares *= 1 - ((distances - BRIM) / 0.01).clip(0, 1) * ((points[:, 1] - 0.04) / 0.015).clip(0, 1)
        skull = (np.linalg.norm((points - SKULL) / SKULL_RADII, axis=1) - 1) * SKULL_RADII.min()
        fitted = np.minimum(fitted, skull)
        distances = np.minimum(fitted + shares * (distances - fitted), _ear_distances(points))
        region[:] = (0.5 - distances / voxel).clip(0, 1).reshape(region.shape)

    return Detail((Magnification(face.to_body(CENTRE), RADIUS * face.scale, MAGNIFICATION),), carve)


def with_rigid_face(body: Body, face: Face) -> Body:
    """Down to its chin, it moves with the head alone."""
    x, y, z = face.from_body(body.mesh.vertices).T
    shares = ((y + 0.06 + 0.45 * z.clip(0, 0.08)) / 0.02).clip(0, 1) * ((0.14 - np.hypot(x, z)) / 0.02).clip(0, 1)
    weights = body.weights * (1 - shares[:, None])
    weights[:, HEAD] += shares
    return replace(body, weights=limit_influences(weights))


def front_of_face(points: Points) -> np.ndarray:
    """1 from the brows to the lips and between the cheekbones, and 0 well away from there."""
    x, y, z = points.T
    across, up = np.interp(np.abs(x), (0.042, 0.062), (1, 0)), np.interp(y, (-0.075, -0.05, 0.06, 0.08), (0, 1, 1, 0))
    return across * up * (z > 0.03) * (z < 0.125)


def _shares(points: Points, reaches: np.ndarray) -> np.ndarray:
    x, y, z = points.T
    shares = np.interp(y, HEIGHTS, (0, 1, 1, 0)) * (1 - (np.abs(np.arctan2(x, z)) - reaches) / FADE).clip(0, 1)
    shares *= ((0.155 - np.hypot(x, z)) / 0.02).clip(0, 1)
    return shares**2 * (3 - 2 * shares)


def _ear_distances(points: Points) -> np.ndarray:
    local = (np.column_stack([np.abs(points[:, 0]), points[:, 1:]]) - EAR) @ from_rotation_vectors(EAR_TURN)
    return (np.linalg.norm(local / EAR_RADII, axis=1) - 1) * EAR_RADII.min()
