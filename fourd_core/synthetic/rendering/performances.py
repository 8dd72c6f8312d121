"""A person who performs everyday actions before a still camera."""

from collections.abc import Iterator

from fourd_core.geometry.camera import Camera, orbit_rotation
from fourd_core.geometry.crop import Image, Mask
from fourd_core.geometry.rotations import to_quaternions
from fourd_core.skeleton.asset import JointPositions, JointRotations
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.skeleton.hierarchy import to_local
from fourd_core.synthetic.bodies.people import Person
from fourd_core.synthetic.rendering.scenes import Scene

CAMERA = Camera.from_fov(400, 400, 45)
WHOLE, WAIST_UP = (1.05, 3.1), (1.5, 1.55)
"""The height that the camera looks at, and its distance, in metres."""


def film_performance(
    person: Person, rotations: JointRotations, positions: JointPositions, azimuth: float, whole: bool = True
) -> Iterator[tuple[Image, Mask, JointPositions]]:
    """Each frame's picture, the person's mask, and their joints in the camera frame."""
    (height, distance), view, scene = WHOLE if whole else WAIST_UP, orbit_rotation(azimuth, 5), Scene(CAMERA)
    eye = positions[:, 0].mean(axis=0) * (1, 0, 1) + (0, height, 0) + distance * view[2]
    for pose, joints in zip(person.play(to_quaternions(to_local(HUMAN.parents, rotations))), positions, strict=True):
        mesh = pose.mesh.transformed(translation=joints[0] - pose.joints[0])
        yield *scene.film(mesh, view.T, eye), (joints - eye) @ view.T
