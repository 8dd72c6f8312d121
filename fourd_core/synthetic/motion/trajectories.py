"""A character moved along a known path over level ground, in front of a still camera."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fourd_core.geometry.camera import Camera, orbit_rotation
from fourd_core.geometry.mesh import Mesh, Vector, subject_scale

Route = Callable[[float], tuple[float, float, float]]
"""The share of the clip that has passed, to a place in the world, in subject lengths."""

ROUTES: dict[str, Route] = {
    "across": lambda t: (3.2 * t - 1.6, 0, 0),
    "towards": lambda t: (1.2 * t - 0.7, 0, 2.6 * t - 1.6),
    "curve": lambda t: (1.5 * np.sin(2.2 * t - 1.1), 0, 1.5 * np.cos(2.2 * t - 1.1) - 1),
    "jump": lambda t: (3 * t - 1.5, 0.6 * max(1 - ((t - 0.5) / 0.2) ** 2, 0), 0.5 * t - 0.25),
}


@dataclass(frozen=True)
class StaticCamera:
    """The camera looks at a point half a subject above the world's origin."""

    camera: Camera = Camera.from_fov(768, 432, 35)
    distance: float = 4.2
    elevation: float = 10.0
    """Degrees."""

    @property
    def up(self) -> Vector:
        """The world's, in the camera frame."""
        return orbit_rotation(0, self.elevation)[:, 1]


def move_along_route(poses: Sequence[Mesh], route: Route, camera: StaticCamera, veer: float = 0.0) -> Iterator[Mesh]:
    """Each pose in the camera frame, facing `veer` degrees off where it goes, and scaled so that the longest is 1."""
    bounds = np.array([pose.bounds for pose in poses])
    scale, (x, _, z) = subject_scale(bounds) / 2, bounds.mean(axis=(0, 1))
    foot = np.array([x, bounds[:, 0, 1].min(), z])
    for pose, share in zip(poses, np.linspace(0, 1, len(poses)), strict=True):
        east, _, south = np.subtract(route(share + 1e-3), route(share))
        rotation = orbit_rotation(-veer - np.degrees(np.arctan2(east, south)), 0) * scale
        placed = pose.transformed(rotation, route(share) - rotation @ foot - (0, 0.5, 0))
        yield placed.transformed(orbit_rotation(0, camera.elevation), np.array([0, 0, -camera.distance]))
