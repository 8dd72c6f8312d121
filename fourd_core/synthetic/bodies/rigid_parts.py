"""A body put together from rigid, faceted pieces, as robots and game characters are."""

import numpy as np

from fourd_core.geometry.mesh import Mesh, concatenate_meshes, normalise
from fourd_core.skeleton.character import Character
from fourd_core.synthetic.bodies.body import Capsule, CapsuleBody

CAP = np.radians([90, 60, 30, 0])
"""The latitudes of the rings on each end of a piece."""


def rigid_character(body: CapsuleBody, rng: np.random.Generator) -> Character:
    """The skinned mesh, with no animations yet. Its pieces are anything from balls and cones to boxes."""
    sides, roundness = int(rng.choice([6, 8, 8, 12])), rng.choice([1, rng.uniform(0.15, 1)])
    pieces = [(shape.bone, _piece(shape, sides, roundness)) for shape in body.shapes] + body.spheres
    bones = np.concatenate([np.full(len(mesh.vertices), bone) for bone, mesh in pieces])
    return body.rigged(
        concatenate_meshes([mesh for _, mesh in pieces]), np.eye(len(body.names), dtype=np.float32)[bones]
    )


def _piece(shape: Capsule, sides: int, roundness: float) -> Mesh:
    def circle(angles: np.ndarray) -> np.ndarray:
        points = np.column_stack([np.cos(angles), np.sin(angles)]).round(6)
        return np.sign(points) * np.abs(points) ** roundness

    axis = normalise((shape.end - shape.start) / shape.squash + (0, 0, 1e-6))
    up = normalise(np.cross(axis, (1, 0, 0) if abs(axis[0]) < 0.7 else (0, 0, 1)))
    ring = circle((np.arange(sides) + 0.5) * 2 * np.pi / sides) @ [np.cross(up, axis), up]
    cap = circle(CAP) * (1, 0.6 + 0.4 * roundness)
    vertices = np.concatenate(
        [
            centre + radius * shape.squash * (width * ring + way * height * axis)
            for centre, radius, way in ((shape.start, shape.radii[0], -1), (shape.end, shape.radii[1], 1))
            for width, height in cap[::-way]
        ]
    )
    a = np.arange(len(vertices) - sides)
    b = a - a % sides + (a + 1) % sides
    faces = np.vstack([np.column_stack([a, b, b + sides])[sides:], np.column_stack([a, b + sides, a + sides])[:-sides]])
    return Mesh(vertices.astype(np.float32), faces.astype(np.int32), np.tile(shape.color, (len(vertices), 1)))
