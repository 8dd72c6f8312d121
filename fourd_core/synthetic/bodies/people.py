"""Lifelike people, as they are or with another build and other clothes.

People and motions share one skeleton, whose rest pose is a T-pose with every rotation the identity. So a motion is
retargeted by copying its rotations.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from jaxtyping import Float

from fourd_core.geometry.mesh import Mesh, Points, concatenate_meshes
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.skeleton.character import Character
from fourd_core.skeleton.skinning import dense_weights
from fourd_core.synthetic.bodies.clothing import dress
from fourd_core.synthetic.bodies.labelled import LabelledBody, LabelledMesh
from fourd_core.synthetic.bodies.normals import welded_normals
from fourd_core.synthetic.motion.augmentation import rms_radius
from fourd_core.synthetic.motion.library import HumanMotion

CHILD_SHARE, CARTOON_SHARE = 0.05, 0.06
"""Of people, whose heads are a little larger, and far larger on a short body."""
NOSE_HEIGHTS = (0.1, 0.17)
"""How far below the top of the head the tip of the nose is looked for, in metres."""
FROM_THE_NOSE = np.array(
    [[0, 0, 0], [0.032, 0.036, -0.033], [-0.032, 0.036, -0.033], [0.075, 0.015, -0.115], [-0.075, 0.015, -0.115]]
)
"""Each of a person's `FACE_LANDMARKS`, in metres."""


@dataclass(frozen=True)
class Person(LabelledBody):
    @classmethod
    def of(cls, character: Character) -> "Person":
        (part,), nodes = character.parts, [character.nodes.names.index(name) for name in HUMAN.joints]
        assert part.skin is not None
        weights = dense_weights(part.skin.nodes[part.skin.joints], part.skin.weights, len(character.nodes.parents))
        mesh, joints = character.pose(), character.nodes.world_transforms()[nodes, :3, 3]
        return cls(mesh, joints, weights[:, nodes], _face(mesh, joints))

    @cached_property
    def normals(self) -> Points:
        return welded_normals(self.mesh)

    @cached_property
    def size(self) -> float:
        return rms_radius(self.mesh)


def random_person_poses(
    person: Person,
    draw_motion: Callable[[np.ndarray, np.random.Generator], HumanMotion],
    times: np.ndarray,
    rng: np.random.Generator,
) -> list[LabelledMesh]:
    """`person` with a random build, clothes and motion, at a size of about 1."""
    cartoon, motion = rng.random() < CARTOON_SHARE, draw_motion(times, rng)
    growth = rng.uniform(0.5, 1.5) if cartoon else rng.normal(0, 0.06) + 0.3 * (rng.random() < CHILD_SHARE)
    body = _with_head(_dressed(_with_girth(person, rng), rng), growth)
    if cartoon:
        body = _shortened(body, rng.uniform(0.5, 0.9), rng.uniform(0.65, 1))
    poses = body.play(motion.rotations, _bone_scales(rng))
    for pose, contacts in zip(poses, motion.contacts, strict=True):
        pose.contacts[HUMAN.rows] = contacts
    return [pose.transformed(1 / (body if cartoon else person).size) for pose in poses]


def _face(mesh: Mesh, joints: Points) -> Points | None:
    """The tip of the nose is the foremost point on the middle of the face. The rest are placed from it."""
    (top,), vertices = joints[HUMAN.indices("HeadTop_End")], mesh.vertices
    depths = top[1] - vertices[:, 1]
    middle = vertices[
        (np.abs(vertices[:, 0] - top[0]) < 0.012) & (depths > NOSE_HEIGHTS[0]) & (depths < NOSE_HEIGHTS[1])
    ]
    return middle[middle[:, 2].argmax()] + FROM_THE_NOSE if len(middle) else None


def _bone_scales(rng: np.random.Generator) -> Float[np.ndarray, "joint 1"]:
    scales = rng.normal(0, 0.04, len(HUMAN.joints))
    return np.exp((scales + scales[HUMAN.twins]) / 2**0.5)[:, None]


def _with_girth(person: Person, rng: np.random.Generator) -> Person:
    """Thinner or stouter, perhaps with a belly. Lengths are in metres."""
    vertices, (spine,) = person.mesh.vertices, person.joints[HUMAN.indices("Spine")]
    kept = person.weights[:, HUMAN.indices("Head", "LeftHand", "RightHand")].sum(axis=1, keepdims=True)
    belly = np.exp(-(((vertices - spine - (0, 0.03, 0.08)) / 0.22) ** 2).sum(axis=1, keepdims=True))
    girth = rng.triangular(-0.016, 0, 0.02) + belly * rng.exponential(0.04) * (rng.random() < 0.25)
    return replace(person, mesh=person.mesh.with_vertices(vertices + girth * (1 - kept) * person.normals))


def _with_head(person: Person, growth: float) -> Person:
    """Its head is larger by the share `growth`, from the neck up."""
    vertices, joints, (neck,) = person.mesh.vertices, person.joints.copy(), person.joints[HUMAN.indices("Neck")]
    top, head = HUMAN.indices("Head", "HeadTop_End"), person.weights[:, HUMAN.indices("Head")]
    joints[top] += growth * (joints[top] - neck)
    face = None if person.face is None else person.face + growth * (person.face - neck)
    return Person(person.mesh.with_vertices(vertices + growth * head * (vertices - neck)), joints, person.weights, face)


def _shortened(person: Person, legs: float, arms: float) -> Person:
    """With its legs and its arms scaled in length."""
    hip, shoulder = person.joints[HUMAN.indices("LeftUpLeg", "LeftArm")]

    def warp(points: Points, on_head: np.ndarray | float) -> Points:
        x, y, z = points.T
        beyond = np.sign(x) * (np.abs(x) - shoulder[0]).clip(0) * (1 - on_head)
        return np.column_stack([x + (arms - 1) * beyond, y + (1 - legs) * (hip[1] - y).clip(0), z])

    vertices = warp(person.mesh.vertices, person.weights[:, HUMAN.joints.index("Head")])
    return replace(person, mesh=person.mesh.with_vertices(vertices), joints=warp(person.joints, 0.0))


def _dressed(person: Person, rng: np.random.Generator) -> Person:
    meshes, weights = zip(*dress(person.mesh, person.joints, person.weights, rng), strict=True)
    return replace(person, mesh=concatenate_meshes(meshes), weights=np.vstack(weights))
