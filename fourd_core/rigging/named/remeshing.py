"""One closed surface from a body and the parts that overlap it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float

from fourd_core.geometry.mesh import Mesh
from fourd_core.geometry.voxels import VoxelGrid
from fourd_core.render.voxelise import voxelise
from fourd_core.rigging.named.body import Body
from fourd_core.rigging.named.magnification import Magnification, Warp
from fourd_core.rigging.template import decimate
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.skeleton.skinning import limit_influences

FINE = 0.011
"""The voxels' size. The subject is 2 units long."""
STRETCH = 1.2
"""Magnifying some parts also stretches the rest by about this much, so the voxels are then that much larger."""
ARM_RADII = 1.8
"""The distance from an upper arm's axis, in its own radii, at which its skin weights are halved."""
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
    body = spread.with_surface(mesh, smoothing=min(faces // 2000, 8)).spread(-1)
    return _arms_freed(body) if body.skeleton.prior.plan is HUMAN else body


def _arms_freed(body: Body) -> Body:
    """What is far from an arm's axis, such as the corner of a backpack, gives its weight on that arm to the chest."""
    joints, arm = body.skeleton.joints, HUMAN.joints.index("LeftArm")
    radii = np.linalg.norm(body.mesh.vertices[:, 1:] - joints[arm, 1:], axis=1)
    usual = np.average(radii, weights=body.weights[:, arm] ** 4 + 1e-9)
    arms = HUMAN.indices(*HUMAN.subtree("LeftArm"), *HUMAN.subtree("RightArm"))
    weights, beside_trunk = body.weights.copy(), np.abs(body.mesh.vertices[:, 0]) < joints[arm + 1, 0]
    weights[:, arms] /= 1 + (beside_trunk * radii / (ARM_RADII * usual))[:, None] ** 6
    weights[:, HUMAN.joints.index("Spine2")] += 1 - weights.sum(axis=1)
    return replace(body, weights=limit_influences(weights))
