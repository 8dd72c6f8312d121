"""Clean renders of an animated mesh, with the truth beside every frame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fourd_core.formats.images import Rgba
from fourd_core.geometry.camera import Camera, orbit_rotation
from fourd_core.geometry.mesh import Matrix, Mesh, Vector
from fourd_core.render.shading import Light, render_rgba
from fourd_core.skeleton.character import Animation, Character

FILL = 0.88
"""The share of the picture that the clip spans."""


@dataclass(frozen=True)
class CameraSetup:
    azimuth: float = 60.0
    """Degrees round from the subject's front; 90 is its left side."""
    elevation: float = 10.0
    camera: Camera = Camera.from_fov(320, 320, 30)
    light: Light = Light(sun=0.7, sky=0.6)


def looped_poses(character: Character, animation: Animation, frames: int, fps: float) -> list[Mesh]:
    return [character.pose(animation, frame / fps % (animation.duration or 1)) for frame in range(frames)]


def world_to_camera(poses: Sequence[Mesh], setup: CameraSetup) -> tuple[Matrix, Vector]:
    """The rotation and translation of one still camera that has all the poses in view."""
    rotation, camera = orbit_rotation(setup.azimuth, setup.elevation), setup.camera
    points = np.concatenate([pose.vertices for pose in poses]) @ rotation.T
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    half_extent = FILL * np.array([camera.width, camera.height]) / 2 / camera.focal
    distance = (np.abs(points - centre)[:, :2] / half_extent + (points - centre)[:, 2:]).max()
    return rotation, -centre - (0, 0, distance)


def render_clip(poses: Sequence[Mesh], setup: CameraSetup) -> Iterator[tuple[Rgba, Mesh]]:
    """Pictures on a transparent background from that camera, and each pose in its frame."""
    rotation, translation = world_to_camera(poses, setup)
    for pose in poses:
        mesh = pose.transformed(rotation, translation)
        yield render_rgba(mesh, setup.camera, setup.light), mesh
