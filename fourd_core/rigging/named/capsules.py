"""Modelling with tapered capsules."""

from collections.abc import Sequence

import numpy as np

from fourd_core.geometry.mesh import Mesh, Points
from fourd_core.geometry.voxels import VoxelGrid

Capsule = tuple[np.ndarray, np.ndarray, float, float]
"""Its two ends, and their radii."""


def capsule_distance(points: Points, start: np.ndarray, end: np.ndarray, first: float, last: float) -> np.ndarray:
    offsets, axis = points - start.astype(np.float32), (end - start).astype(np.float32)
    along = (offsets @ axis / (axis @ axis + 1e-9)).clip(0, 1)
    apart = offsets - along[:, None] * axis
    return np.sqrt(np.einsum("pd,pd->p", apart, apart)) - first - along * (last - first)


def capsule_union(capsules: Sequence[Capsule], spacing: float) -> Mesh:
    ends = np.array([end for capsule in capsules for end in capsule[:2]])
    margin = max(max(capsule[2:]) for capsule in capsules) + 2 * spacing
    grid = VoxelGrid.around(np.array([ends.min(axis=0), ends.max(axis=0)]), spacing, margin)
    points = grid.centres(np.indices(grid.shape).reshape(3, -1).T).astype(np.float32)
    distances = np.min([capsule_distance(points, *capsule) for capsule in capsules], axis=0)
    return grid.surface((0.5 - distances / spacing / 2).clip(0, 1).reshape(grid.shape), 0.3)
