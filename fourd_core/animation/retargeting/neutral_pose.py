"""The pose from which a character's skeleton is measured, and which way it stands in it."""

from dataclasses import replace

import numpy as np
from jaxtyping import Float

from fourd_core.animation.retargeting.humanoid import NodeOf
from fourd_core.geometry.mesh import Matrix, Vector, nearest_rotation, normalise
from fourd_core.geometry.rotations import to_quaternions
from fourd_core.skeleton.body_plans import HUMAN, BodyPlan
from fourd_core.skeleton.character import Character, NodeHierarchy

MAX_ASYMMETRY = 0.02
"""Of its size. Past this a character was saved in the middle of a movement."""
AXIS_COSINE = np.cos(np.radians(25))
"""A direction this near to one of the file's axes is taken to be that axis."""


def neutral_nodes(character: Character, plan: BodyPlan, node_of: NodeOf) -> NodeHierarchy:
    """The pose that it was saved in; or the one that it was bound in, if only that is symmetric."""
    saved, bound = character.nodes, _bind_pose(character)
    return bound if is_posed(saved, plan, node_of) and not is_posed(bound, plan, node_of) else saved


def is_posed(nodes: NodeHierarchy, plan: BodyPlan, node_of: NodeOf) -> bool:
    """Whether the distances between its joints differ from those between their twins."""
    points = joint_points(nodes, node_of)
    twin_of = dict(zip(plan.joints, np.array(plan.joints)[plan.twins], strict=True))
    pairs = np.array([(points[joint], points[twin_of[joint]]) for joint in points if twin_of[joint] in points])
    distances = np.linalg.norm(pairs[:, None] - pairs, axis=-1)
    return bool(np.abs(distances[..., 0] - distances[..., 1]).max() > MAX_ASYMMETRY * distances.max())


def upright_rotation(plan: BodyPlan, points: dict[str, Vector]) -> Matrix:
    """From the file's axes to those in which it stands upright, with its left at +X. A quadruped is taken to stand."""
    pairs = [(points[left], points[right]) for left, right in (plan.hips, plan.limb_joints[:2])]
    left, (hips, shoulders) = sum(np.subtract(*pair) for pair in pairs), np.mean(pairs, axis=1)
    up = _snapped(shoulders - hips) if plan is HUMAN else np.array([0.0, 1, 0])
    forward = normalise(np.cross(left, up) if plan is HUMAN else (shoulders - hips) * (1, 0, 1))
    return np.array([np.cross(up, forward), up, forward])


def on_all_fours(points: dict[str, Vector]) -> bool:
    """Whether a skeleton with a humanoid's names is an animal's: its arms and legs hang side by side from its back."""

    def direction(start: str, end: str) -> Vector:
        return normalise(np.sum([points[side + end] - points[side + start] for side in ("Left", "Right")], axis=0))

    back, arms, legs = direction("UpLeg", "Arm"), direction("Arm", "ForeArm"), direction("UpLeg", "Leg")
    return abs(back @ normalise(arms + legs)) < 0.5 and arms @ legs > 0.5 and abs(back[1]) < 0.7


def joint_points(nodes: NodeHierarchy, node_of: NodeOf) -> dict[str, Vector]:
    positions = nodes.world_transforms()[:, :3, 3]
    return {joint: positions[node] for joint, node in node_of.items()}


def local_poses(
    transforms: Float[np.ndarray, "*batch 4 4"], scale: Vector
) -> tuple[Float[np.ndarray, "*batch 3"], Float[np.ndarray, "*batch 4"]]:
    """The translations and rotations that, with a node's own `scale`, come closest to `transforms`."""
    return transforms[..., :3, 3], to_quaternions(nearest_rotation(transforms[..., :3, :3] * np.sign(scale)))


def _snapped(direction: Vector) -> Vector:
    direction = normalise(direction)
    axis = np.sign(direction) * (np.abs(direction) > AXIS_COSINE)
    return axis if axis.any() else direction


def _bind_pose(character: Character) -> NodeHierarchy:
    """Only a joint's pose relative to its parent is taken, since inverse bind matrices may be in any space."""
    nodes = character.nodes
    translation, rotation = nodes.translation.copy(), nodes.rotation.copy()
    for skin in (part.skin for part in character.parts if part.skin):
        inverse_bind = dict(zip(skin.nodes.tolist(), skin.inverse_binds, strict=True))
        for node, matrix in inverse_bind.items():
            if (parent := inverse_bind.get(nodes.parents[node])) is not None:
                translation[node], rotation[node] = local_poses(parent @ np.linalg.pinv(matrix), nodes.scale[node])
    return replace(nodes, translation=translation, rotation=rotation)
