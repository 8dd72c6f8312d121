"""A person's mesh through a performance, with its travel and its jumps."""

from collections.abc import Iterator

from fourd_core.geometry.mesh import Mesh, Points
from fourd_core.geometry.rotations import to_quaternions
from fourd_core.skeleton.asset import JointRotations
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.skeleton.hierarchy import to_local
from fourd_core.synthetic.bodies.people import Person


def posed_meshes(person: Person, rotations: JointRotations, hips: Points) -> Iterator[Mesh]:
    """`rotations` are in the world."""
    for pose, place in zip(person.play(to_quaternions(to_local(HUMAN.parents, rotations))), hips, strict=True):
        yield pose.mesh.transformed(translation=place - pose.joints[0])
