"""Smooth normals for meshes whose vertices are split along UV seams or sharp edges."""

import numpy as np

from fourd_core.geometry.mesh import Mesh, Points

PROJECTION = np.array([1, np.e, np.pi**2])
"""Only equal vertices have the same dot product with this, and sorting numbers is far quicker than sorting rows."""


def welded_normals(mesh: Mesh) -> Points:
    _, first, welded = np.unique(mesh.vertices @ PROJECTION, return_index=True, return_inverse=True)
    return Mesh(mesh.vertices[first], welded[mesh.faces]).vertex_normals()[welded]
