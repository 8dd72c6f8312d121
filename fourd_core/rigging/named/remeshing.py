"""One closed surface from a body and the parts that overlap it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from fourd_core.geometry.mesh import Mesh
from fourd_core.geometry.voxels import VoxelGrid
from fourd_core.render.voxelise import voxelise
from fourd_core.rigging.named.body import Body
from fourd_core.rigging.named.magnification import Magnification, Warp
from fourd_core.rigging.template import decimate

FINE = 0.011
"""The voxels' size. The subject is 2 units long."""
STRETCH = 1.2
"""Magnifying some parts also stretches the rest by about this much, so the voxels are then that much larger."""
EVERYWHERE = np.array([[-np.inf] * 3, [np.inf] * 3])

Box = Float[np.ndarray, "2 3"]
Density = Float[np.ndarray, "x y z"]


@dataclass(frozen=True)
class Detail:
    """The parts that are meshed more finely, and a step that reshapes their voxels in place."""

    balls: tuple[Magnification, ...] = ()
    carve: Callable[[Density, VoxelGrid, Warp], None] | None = None


def remesh(body: Body, faces: int, box: Box = EVERYWHERE, detail: Detail | None = None) -> Body:
    """With even triangles, and with no part passing through another. It is closed and flat where `box` cuts it."""
    spread, (low, high), detail = body.spread(), box, detail or Detail()
    warp, spacing = Warp.of(detail.balls), FINE * (STRETCH if detail.balls else 1)
    warped = spread.mesh.with_vertices(warp.apply(spread.mesh.vertices.clip(low, high)))
    grid = VoxelGrid.around(warped.bounds, spacing, 6 * spacing if detail.carve else 3 * spacing)
    density = voxelise(warped, grid).astype(np.float32)
    if detail.carve:
        detail.carve(density, grid, warp)
    body = meshed(spread, grid.surface(density, 1.0), faces, warp)
    vertices = body.mesh.vertices
    return body.with_vertices(np.where(vertices < low + FINE, low, np.where(vertices > high - FINE, high, vertices)))


def meshed(spread: Body, surface: Mesh, faces: int, warp: Warp | None = None) -> Body:
    """`surface` in place of that of a body whose legs are spread, with them together again."""
    mesh = decimate(surface, faces)
    mesh = mesh.with_vertices(warp.undo(mesh.vertices)) if warp else mesh
    return spread.with_surface(mesh, smoothing=min(faces // 3000, 8)).spread(-1)
