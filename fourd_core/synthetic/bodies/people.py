"""Lifelike people playing motion capture, as they are or with another build, other clothes and altered motion.

People and motions share one skeleton, whose rest pose is a T-pose with every rotation the identity. So a motion is
retargeted by copying its rotations.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from fourd_core.formats.bvh import MotionCapture
from fourd_core.geometry.mesh import Mesh, Points, concatenate_meshes
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.skeleton.character import Character, NodeHierarchy, Skin, linear_blend_skinning
from fourd_core.synthetic.bodies.clothing import random_accessories, recolor_clothes
from fourd_core.synthetic.bodies.labelled import LabelledMesh
from fourd_core.synthetic.bodies.normals import welded_normals
from fourd_core.synthetic.motion.augmentation import ANGULAR_SPEED, ping_pong, random_tilt, rms_radius

LocalRotations = Float[np.ndarray, "frame joint 4"]
"""Quaternions, for the joints of `HUMAN` in its order."""

PARENTS = (-1, *HUMAN.bones[:, 0].tolist())
UPPER_BODY = HUMAN.indices(*HUMAN.subtree("Spine2"))
MIXED_SHARE, PERTURBED_SHARE = 0.3, 0.5
"""Of clips, whose upper body plays another motion, and whose joints get an extra swing."""
SWING = {"Spine": 0.12, "Spine2": 0.1, "Neck": 0.15, "Head": 0.2, "Arm": 0.5, "Hand": 0.3, "UpLeg": 0.2, "Foot": 0.2}
"""The largest standard deviation of that swing, in radians."""
HINGES = {"LeftForeArm": (0, -0.7, 0), "RightForeArm": (0, 0.7, 0), "LeftLeg": (0.35, 0, 0), "RightLeg": (0.35, 0, 0)}
"""The same for joints that only flex, as a rotation vector in the direction of flexion."""


@dataclass(frozen=True)
class Person:
    mesh: Mesh
    """In the T-pose."""
    joints: Points
    weights: Float[np.ndarray, "vertex joint"]

    @classmethod
    def of(cls, character: Character) -> "Person":
        (part,), nodes = character.parts, [character.nodes.names.index(name) for name in HUMAN.joints]
        assert part.skin is not None
        weights = np.zeros((len(part.mesh.vertices), len(character.nodes.parents)), np.float32)
        np.add.at(weights, (np.arange(len(weights))[:, None], part.skin.nodes[part.skin.joints]), part.skin.weights)
        return cls(character.pose(), character.nodes.world_transforms()[nodes, :3, 3], weights[:, nodes])

    @cached_property
    def normals(self) -> Points:
        return welded_normals(self.mesh)

    @cached_property
    def size(self) -> float:
        return rms_radius(self.mesh)

    def play(self, rotations: LocalRotations, bone_scales: np.ndarray | float = 1.0) -> list[LabelledMesh]:
        """On the spot. `bone_scales` multiply each joint's offset from its parent."""
        count = len(self.joints)
        inverse_binds = np.tile(np.eye(4), (count, 1, 1))
        inverse_binds[:, :3, 3] = -self.joints
        strongest = np.argpartition(-self.weights, 3, axis=1)[:, :4]
        skin = Skin(np.arange(count), inverse_binds, strongest, np.take_along_axis(self.weights, strongest, axis=1))
        offsets = (self.joints - np.vstack([self.joints, np.zeros(3)])[list(PARENTS)]) * bone_scales
        worlds = (NodeHierarchy(PARENTS, offsets, pose, np.ones((count, 3))).world_transforms() for pose in rotations)
        return [LabelledMesh.of(linear_blend_skinning(self.mesh, skin, w), HUMAN, w[:, :3, 3]) for w in worlds]


def sample_motion(motion: MotionCapture, times: np.ndarray) -> LocalRotations:
    """Played forwards and backwards if it is too short, and turned so that the hips face +Z in the middle frame."""
    rotations = np.tile([0.0, 0, 0, 1], (len(times), len(HUMAN.joints), 1))
    times = ping_pong(times, motion.animation.duration)
    for channel in motion.animation.channels:
        if channel.property == "rotation":
            rotations[:, HUMAN.joints.index(motion.nodes.names[channel.node])] = [channel.sample(t) for t in times]
    hips = Rotation.from_quat(rotations[:, 0])
    x, _, z = hips[len(times) // 2].apply([1, 0, 0])
    rotations[:, 0] = (Rotation.from_rotvec([0, np.arctan2(z, x), 0]) * hips).as_quat()
    return rotations


def random_person_poses(
    person: Person, motions: Sequence[MotionCapture], times: np.ndarray, rng: np.random.Generator
) -> list[LabelledMesh]:
    """`person` with a random build, clothes and motion, at a size of about 1."""
    poses = _dressed(_reshaped(person, rng), rng).play(_random_motion(motions, times, rng), _bone_scales(rng))
    tilt = random_tilt(0.3, rng) / person.size
    return [pose.transformed(tilt) for pose in poses]


def _random_motion(motions: Sequence[MotionCapture], times: np.ndarray, rng: np.random.Generator) -> LocalRotations:
    weights = np.sqrt([motion.animation.duration for motion in motions])

    def draw() -> LocalRotations:
        motion = motions[rng.choice(len(motions), p=weights / weights.sum())]
        return sample_motion(motion, times + rng.uniform(0, motion.animation.duration))

    rotations = draw()
    if rng.random() < MIXED_SHARE:
        rotations[:, UPPER_BODY] = draw()[:, UPPER_BODY]
    if rng.random() > PERTURBED_SHARE:
        return rotations
    deviations = np.array([SWING.get(name.removeprefix("Left").removeprefix("Right"), 0) for name in HUMAN.joints])
    phases = ANGULAR_SPEED * rng.random() * times
    waves = np.column_stack([np.cos(phases), np.sin(phases)])
    noise = rng.random() * np.tensordot(waves, rng.normal(size=(2, len(deviations), 3)), axes=1)
    swing = noise * deviations[:, None]
    swing[:, HUMAN.indices(*HINGES)] = np.abs(noise[:, HUMAN.indices(*HINGES)]) * list(HINGES.values())
    swung = Rotation.from_quat(rotations.reshape(-1, 4)) * Rotation.from_rotvec(swing.reshape(-1, 3))
    return swung.as_quat().reshape(rotations.shape)


def _bone_scales(rng: np.random.Generator) -> Float[np.ndarray, "joint 1"]:
    scales = rng.normal(0, 0.04, len(HUMAN.joints))
    return np.exp((scales + scales[HUMAN.twins]) / 2**0.5)[:, None]


def _reshaped(person: Person, rng: np.random.Generator) -> Person:
    """Thinner or stouter, perhaps with a belly, and with a larger or smaller head. Lengths are in metres."""
    vertices, (spine, neck) = person.mesh.vertices, person.joints[HUMAN.indices("Spine", "Neck")]
    head = person.weights[:, HUMAN.indices("Head")]
    hands = person.weights[:, HUMAN.indices("LeftHand", "RightHand")].sum(axis=1, keepdims=True)
    belly = np.exp(-(((vertices - spine - (0, 0.03, 0.08)) / 0.22) ** 2).sum(axis=1, keepdims=True))
    girth = rng.triangular(-0.012, 0, 0.02) + belly * rng.exponential(0.04) * (rng.random() < 0.25)
    growth = rng.normal(0, 0.06) + 0.3 * (rng.random() < 0.05)
    joints, top = person.joints.copy(), HUMAN.indices("Head", "HeadTop_End")
    joints[top] += growth * (joints[top] - neck)
    vertices = vertices + girth * (1 - head - hands) * person.normals + growth * head * (vertices - neck)
    return Person(person.mesh.with_vertices(vertices), joints, person.weights)


def _dressed(person: Person, rng: np.random.Generator) -> Person:
    body = recolor_clothes(person.mesh, person.joints, person.weights, rng)
    meshes, weights = zip((body, person.weights), *random_accessories(person.joints, rng), strict=True)
    return replace(person, mesh=concatenate_meshes(meshes), weights=np.vstack(weights))
