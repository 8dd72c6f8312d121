"""A quadruped's ears, and a round skull with a muzzle. Lengths are in radii of the skull."""

import numpy as np
from trimesh.creation import icosphere

from fourd_core.geometry.mesh import Mesh, Vector, concatenate_meshes, normalise
from fourd_core.rigging.named.body import Body
from fourd_core.rigging.named.capsules import capsule_union
from fourd_core.rigging.named.ears import HEAD, AnimalHead
from fourd_core.rigging.named.magnification import Magnification

MAGNIFICATION, LARGE = 2.0, 0.3
"""The most, and the radius that needs none. The subject is 2 units long."""
PRICKED, HANGING = (0.5, 0.17, 0.85), (0.5, 0.13, 0.3)
"""An ear's half width and half thickness, and how much it tapers."""
MIN_LENGTH, MAX_LENGTH = 1.35, 2.4
"""How far from the skull's centre a pricked ear ends."""
HANGING_ENDS = np.array([[0.7, 0.65, -0.15], [1.05, -0.4, 0]])
SMALL_TIP = np.array([0.85, 1.0, -0.5])
"""Of an ear whose landmark is neither over the skull nor beside it."""


def with_animal_head(body: Body, head: AnimalHead) -> tuple[Body, Magnification]:
    face, parts = (
        head.portrait.face,
        [_ear(tip, side, seen=head.nose is not None) for tip, side in zip(head.tips, (1, -1), strict=True)],
    )
    if head.nose is not None:
        body = _inside_skull(body, head)
        cheek, snout = np.array([0.1, -0.05, 0]), head.nose - 0.28 * normalise(head.nose)
        parts.append(capsule_union([(cheek, cheek * (-1, 1, 1), 0.92, 0.92), (snout * 0.4, snout, 0.62, 0.32)], 0.12))
    mesh = concatenate_meshes(parts).transformed(face.scale * face.rotation, face.origin)
    weights = np.eye(body.weights.shape[1], dtype=np.float32)[[HEAD] * len(mesh.vertices)]
    factor = float(np.clip(LARGE / face.scale, 1.2, MAGNIFICATION))
    return body.joined(mesh, weights), Magnification(face.to_body(np.array([0, 0.4, 0.2])), 1.5 * face.scale, factor)


def _inside_skull(body: Body, head: AnimalHead) -> Body:
    """The fit spreads the head and the neck to cover the ears, so they are drawn in again."""
    face = head.portrait.face
    points = face.from_body(body.mesh.vertices)
    across = np.maximum(np.linalg.norm(points[:, :2], axis=1, keepdims=True) / 0.9, 1)
    above = body.share("withers").clip(max=0.5) * 2 * (points[:, 1] + 0.3).clip(0, 0.5) * 2
    points[:, :2] -= above[:, None] * points[:, :2] * (1 - 1 / across)
    outside = 1 - 1 / np.maximum(np.linalg.norm(points, axis=1) / 0.85, 1)
    points -= (np.maximum(body.share("head"), body.share("withers") * (points[:, 2] - 0.3).clip(0, 1)) * outside)[
        :, None
    ] * points
    return body.with_vertices(face.to_body(points))


def _ear(tip: Vector, side: int, seen: bool) -> Mesh:
    """One that ends beside the skull hangs, unless the mask showed it."""
    x, y, z = tip / np.linalg.norm(tip)
    if not seen and y < 0.5 and abs(x) > 0.7:
        (root, tip), (width, thickness, taper), opening = (
            HANGING_ENDS * (side, 1, 1),
            HANGING,
            np.array([-side, -0.3, 0]),
        )
    else:
        tip = tip if seen or y >= 0.5 else SMALL_TIP * (side, 1, 1)
        tip = normalise(tip) * np.clip(np.linalg.norm(tip) + 0.05, MIN_LENGTH, MAX_LENGTH)
        root, (width, thickness, taper) = normalise(tip * (0.8, 1, 0.5)) * 0.65, PRICKED
        opening = np.array([0.4 * side, 0, 1])
    ball, along = icosphere(3), tip - root
    across = normalise(np.cross(along, opening))
    x, y, z = ball.vertices.T
    share, fullness = (y + 1) / 2, np.maximum(np.hypot(x, z), 0.55)
    x, z = (each / fullness * (1 - taper * share**1.5) for each in (x, z))
    local = np.column_stack([width * x, 1.06 * share, thickness * (z + 1.2 * x**2)])
    return Mesh(local, ball.faces).transformed(
        np.column_stack([across, along, normalise(np.cross(across, along))]), root
    )
