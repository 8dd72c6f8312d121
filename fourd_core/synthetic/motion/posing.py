"""Poses of the human skeleton, from improvised controls or from motion capture. Its rest pose is a T-pose."""

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation
from scipy.special import softmax

from fourd_core.geometry.mesh import Points, normalise
from fourd_core.geometry.rotations import Matrices, about_y
from fourd_core.skeleton.asset import JointPositions, JointRotations
from fourd_core.skeleton.body_plans import HUMAN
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
    rotations[:, HUMAN.indices(*TRUNK_SHARES)] = _matrices(controls.trunk[:, None] * shares)

    flexion, abduction, knee = np.moveaxis(controls.legs, -1, 0)
    flexion = flexion + 0.1 * controls.trunk[:, :1]  # The hips move back to balance a bend.
    thighs = _matrices(np.stack([-flexion, 0 * flexion, abduction * SIDES[:, 0]], axis=-1))
    rotations[:, THIGHS], rotations[:, SHINS] = thighs, thighs @ _matrices(knee[..., None] * (1, 0, 0))
    return with_arms(rotations, controls)


def with_arms(rotations: JointRotations, controls: Controls) -> JointRotations:
    """Two-bone inverse kinematics, for bones of equal length. The hands' targets turn with the chest's heading."""
    reach, swivels = np.linalg.norm(controls.hands, axis=-1, keepdims=True), controls.swivels
    direction, pole = controls.hands / reach, np.stack([np.sin(swivels), -np.cos(swivels), 0 * swivels - 0.4], axis=-1)
    upper = controls.hands + normalise(pole - np.vecdot(pole, direction)[..., None] * direction) * (1 - reach**2) ** 0.5
    fore, shrug = 2 * controls.hands - upper, 0.35 * (upper[..., 1:2] + 0.3).clip(0)

    rotations, chest = rotations.copy(), rotations[:, HUMAN.indices("Spine2")]
    heading = about_y(np.arctan2(-chest[:, 0, 2, 0], chest[:, 0, 0, 0]))[:, None]
    rotations[:, SHOULDERS] = chest @ _matrices(shrug * SIDES[:, :1] * (0, 0, 1))
    rotations[:, ARMS] = heading @ (raised := _shortest_arc(SIDES * (1, 0, 0), upper * SIDES))
    bent = heading @ _shortest_arc(upper * SIDES, fore * SIDES) @ raised
    rotations[:, FOREARMS] = rotations[:, HANDS] = rotations[:, FINGERS] = bent
    return rotations


def accumulate(local: JointRotations) -> JointRotations:
    """From each joint's rotation in its parent's frame to its rotation in the world."""
    rotations = local.copy()
    for joint, parent in enumerate(PARENTS[1:], 1):
        rotations[:, joint] = rotations[:, parent] @ rotations[:, joint]
    return rotations


def grounded_positions(rotations: JointRotations, rest: Points) -> JointPositions:
    """With the hips above the origin, and the lowest joint on y = 0."""
    positions = HUMAN.subtrees[:, 1:] @ np.matvec(rotations[:, PARENTS[1:]], rest[1:] - rest[PARENTS[1:]])
    return positions - positions[..., 1:2].min(axis=1, keepdims=True) * (0, 1, 0)


def plant_feet(positions: JointPositions) -> JointPositions:
    """Moves the body so that the lower foot stays where it was in the first frame."""
    feet = positions[:, FEET]
    slide = (softmax(-feet[..., 1:2] / 0.05, axis=1) * (feet - feet[0])).sum(axis=1, keepdims=True)
    return positions - slide * (1, 0, 1)


def _matrices(vectors: Float[np.ndarray, "*batch 3"]) -> Matrices:
    return Rotation.from_rotvec(vectors.reshape(-1, 3)).as_matrix().reshape(*vectors.shape, 3)


def _shortest_arc(start: Float[np.ndarray, "*batch 3"], end: Float[np.ndarray, "*batch 3"]) -> Matrices:
    axis = np.cross(start, end)
    return _matrices(normalise(axis) * np.arctan2(np.linalg.norm(axis, axis=-1), np.vecdot(start, end))[..., None])
