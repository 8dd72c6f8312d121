"""A person of the validation split who waves, filmed whole or from the waist up, with their true joints."""

from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

from fourd_core.formats.characters import list_people
from fourd_core.formats.gltf_reader import read_character
from fourd_core.geometry.camera import Camera
from fourd_core.render.shading import Light, render_rgba
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.synthetic.bodies.people import Person

WEBCAM = Camera.from_fov(256, 208, 45)
WAIST_UP, WHOLE = np.array([0, -1.5, -1.05]), np.array([0, -0.95, -2.7])


@cache
def waving(data, frames=3):
    person = Person.of(read_character(next(entry.path for entry in list_people(data) if entry.split == "validation")))
    vectors = np.zeros((frames, len(HUMAN.joints), 3))
    vectors[:, HUMAN.indices("LeftArm", "RightArm")] = (0, 0, -1.35), Rotation.from_euler("xz", (-1.4, 0.9)).as_rotvec()
    vectors[:, HUMAN.joints.index("RightForeArm"), 1] = np.linspace(2.0, 2.3, frames)
    poses = person.play(Rotation.from_rotvec(vectors.reshape(-1, 3)).as_quat().reshape(frames, -1, 4))
    return [pose.transformed(1.75 / person.joints[:, 1].max()) for pose in poses]


def filmed(poses, offset, rotation=None):
    """The pictures, and the poses in the camera frame."""
    placed = [pose.transformed(translation=offset).transformed(1.0 if rotation is None else rotation) for pose in poses]
    return [render_rgba(pose.mesh, WEBCAM, Light(sun=0.4, sky=0.8)) for pose in placed], placed
