"""Poses of the human skeleton, from improvised controls or from motion capture. Its rest pose is a T-pose."""

import numpy as np
from scipy.special import softmax

from fourd_core.geometry.mesh import Points, normalise
from fourd_core.geometry.rotations import about_y, affine, from_rotation_vectors, heading, shortest_arc
from fourd_core.skeleton.asset import JointPositions, JointRotations
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.skeleton.hierarchy import forward_kinematics, parent_offsets, to_local, two_bone_ik
from fourd_core.synthetic.motion.improvisation import Controls

PARENTS = HUMAN.parents
SIDES = np.array([[1, 1, 1], [-1, 1, 1]])
"""Turns outwards, up and forwards into x, y and z, for the left side and the right."""
TRUNK_SHARES = {"Hips": 0.4, "Spine": 0.6, "Spine1": 0.8, "Spine2": 1.0, "Neck": 0.9, "Head": 0.8, "HeadTop_End": 0.8}
"""How much of the trunk's rotation each joint has in the world."""


def both_sides(name: str) -> list[int]:
    return HUMAN.indices(f"Left{name}", f"Right{name}")


SHOULDERS, ARMS, FOREARMS, THIGHS, SHINS = map(both_sides, ("Shoulder", "Arm", "ForeArm", "UpLeg", "Leg"))
HANDS, FINGERS, FEET = map(both_sides, ("Hand", "Hand_End", "Foot"))


def world_rotations(controls: Controls) -> JointRotations:
    rotations = np.tile(np.eye(3), (len(controls.trunk), len(PARENTS), 1, 1))
    shares = np.array(list(TRUNK_SHARES.values()))[:, None]
    rotations[:, HUMAN.indices(*TRUNK_SHARES)] = from_rotation_vectors(controls.trunk[:, None] * shares)

    flexion, abduction, knee = np.moveaxis(controls.legs, -1, 0)
    flexion = flexion + 0.1 * controls.trunk[:, :1]  # The hips move back to balance a bend.
    thighs = from_rotation_vectors(np.stack([-flexion, 0 * flexion, abduction * SIDES[:, 0]], axis=-1))
    rotations[:, THIGHS], rotations[:, SHINS] = thighs, thighs @ from_rotation_vectors(knee[..., None] * (1, 0, 0))
    return with_arms(rotations, controls)


def with_arms(rotations: JointRotations, controls: Controls) -> JointRotations:
    """The arms' two bones have one length. The hands' targets turn with the chest's heading."""
    hands, swivels = controls.hands * SIDES, controls.swivels
    straight, elbows = normalise(hands), np.stack([np.sin(swivels), -np.cos(swivels), 0 * swivels - 0.4], axis=-1)
    swing, flexion = two_bone_ik(straight, straight, normalise(np.cross(elbows * SIDES, straight)), 2 * hands)
    upper = np.matvec(swing, straight)
    raised, shrug = shortest_arc(SIDES * (1, 0, 0), upper), 0.35 * (upper[..., 1:2] + 0.3).clip(0)

    rotations, chest = rotations.copy(), rotations[:, HUMAN.indices("Spine2")]
    turn = about_y(heading(chest[..., 0]))
    rotations[:, SHOULDERS] = chest @ from_rotation_vectors(shrug * SIDES[:, :1] * (0, 0, 1))
    rotations[:, ARMS] = turn @ raised
    rotations[:, FOREARMS] = rotations[:, HANDS] = rotations[:, FINGERS] = turn @ flexion @ raised
    return rotations


def grounded_positions(rotations: JointRotations, rest: Points) -> JointPositions:
    """With the hips above the origin, and the lowest joint on y = 0."""
    local = affine(to_local(PARENTS, rotations), parent_offsets(PARENTS, rest - rest[0]))
    positions = forward_kinematics(PARENTS, local)[..., :3, 3]
    return positions - positions[..., 1:2].min(axis=1, keepdims=True) * (0, 1, 0)


def anchor_lower_foot(positions: JointPositions) -> JointPositions:
    """Moves the body so that the lower foot stays where it was in the first frame."""
    feet = positions[:, FEET]
    slide = (softmax(-feet[..., 1:2] / 0.05, axis=1) * (feet - feet[0])).sum(axis=1, keepdims=True)
    return positions - slide * (1, 0, 1)
