"""Which way is up: the plane that the subject keeps touching."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from fourd_core.geometry.camera import orbit
from fourd_core.geometry.mesh import Matrix, Mesh, Points, Vector, unit

SKY = np.array([0.0, 1.0, 0.0])
DOWNWARDS = -np.array([SKY, *(orbit(a, e)[2] for a in range(0, 360, 45) for e in (45, 68))])
PROBES = np.vstack([DOWNWARDS, -DOWNWARDS])
"""Directions in which a mesh's furthest points are kept. They stand in for it under any likely tilt."""
STEEPEST = 45.0
"""Degrees."""
SHORTEST_TRAVEL = 0.25
TOUCHING = 0.04
LOWEST_CAMERA = 0.15
"""These are in subject sizes. A misjudged distance moves the feet along their ray, in a plane through the camera."""
LEVEL_HABIT = 0.07
"""In subject sizes. Contacts that spread much less than this in some direction leave the camera level in it."""


@dataclass(frozen=True)
class Ground:
    """A plane in the camera frame."""

    up: Vector
    level: float
    """`up` times any of its points."""
    fitted: bool
    """Otherwise the camera is taken to be level."""

    @property
    def turn(self) -> Matrix:
        """The camera's axes to the world's, in which +Y is up and the camera faces along -Z."""
        right = unit(np.cross(self.up, [0.0, 0.0, 1.0]))
        return np.array([right, self.up, np.cross(right, self.up)])

    @property
    def eye(self) -> Vector:
        """The camera in the world, whose origin is on the ground below it."""
        return -self.level * SKY


def extremes(mesh: Mesh) -> Points:
    return mesh.vertices[(PROBES.astype(np.float32) @ mesh.vertices.T).argmax(axis=1)]


def find_ground(points: Float[np.ndarray, "frame probe 3"], still: bool = True) -> Ground:
    """From each frame's `extremes` in the frame of a camera that is `still`. Frames above the plane are in the air."""
    size = float(np.median(np.ptp(points, axis=1).max(axis=1)))
    if still and np.linalg.norm(np.ptp(points.mean(axis=1), axis=0)) > SHORTEST_TRAVEL * size:
        up = _tilt(points / size)
        lowest = (points @ up).min(axis=1)
        level = float(np.quantile(lowest, 0.25))
        touching = np.mean(np.abs(lowest - level) < 2 * TOUCHING * size)
        if up[1] > np.cos(np.radians(STEEPEST)) and touching > 0.45 and -level > LOWEST_CAMERA * size:
            return Ground(up, level, fitted=True)
    return Ground(SKY, float(np.quantile(points[..., 1].min(axis=1), 0.05)), fitted=False)


def stature(points: Float[np.ndarray, "frame probe 3"], up: Vector) -> float:
    """The subject's height when it stands tall."""
    return float(np.quantile(np.ptp(points @ up, axis=1), 0.9))


def _tilt(points: Float[np.ndarray, "frame probe 3"]) -> Vector:
    up, weights = SKY, np.ones(len(points))
    for _ in range(30):
        contacts = points[np.arange(len(points)), (points @ up).argmin(axis=1)]
        contacts -= np.average(contacts, axis=0, weights=weights)
        spread = contacts.T * weights @ contacts / weights.sum()
        east, south = np.linalg.solve(spread[::2, ::2] + LEVEL_HABIT**2 * np.eye(2), spread[::2, 1])
        up = unit(np.array([-east, 1, -south]))
        gaps = contacts @ up - np.quantile(contacts @ up, 0.3)
        weights = 1 / (1 + (gaps / TOUCHING) ** 2)
    return up
