"""A character's own nodes, driven by a named rig's skeleton that has the character's proportions.

That skeleton rests as every named rig does, so a motion is retargeted to it by copying rotations. Each node then moves
rigidly with its joint, whatever its own axes and scale.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Bool, Float, Int

from fourd_core.animation.retargeting.alignment import first_child, rest_alignment
from fourd_core.animation.retargeting.deformation import ancestors
from fourd_core.animation.retargeting.followers import find_followers, inherit_joints
from fourd_core.animation.retargeting.humanoid import NodeOf
from fourd_core.animation.retargeting.neutral_pose import (
    is_posed,
    joint_points,
    local_poses,
    neutral_nodes,
    upright_rotation,
)
from fourd_core.geometry.mesh import Points
from fourd_core.geometry.rotations import affine, continuous, to_matrices
from fourd_core.skeleton.asset import JointAnimation, RiggedAsset
from fourd_core.skeleton.body_plans import HUMAN, BodyPlan
from fourd_core.skeleton.character import AnimationChannel, Character, NodeHierarchy

MAX_LAG = 0.05
"""A vertex that misses more than this share of the skeleton's travel is left behind."""


@dataclass(frozen=True)
class SkeletonMap:
    plan: BodyPlan
    nodes: NodeHierarchy
    """In the neutral pose."""
    node_of: dict[int, int]
    """The node of each joint that has one."""
    joint_of: dict[int, int]
    """The joint of each node that is keyed: those nodes, and their followers."""
    joints: Points
    """At rest, in the file's unit."""
    attachments: dict[int, Float[np.ndarray, "4 4"]]
    """From each keyed node to its joint."""
    left_behind: tuple[Bool[np.ndarray, " vertex"], ...] = ()
    """For each part that is shown, the vertices that do not travel with the skeleton."""

    def node_motion(self, motion: JointAnimation) -> Iterator[tuple[int, Points, Float[np.ndarray, "frame 4"]]]:
        """The local translations and rotations of each node that is keyed.

        A node stays on its parent's bone, unless it is not below the joint above it, as the feet of IK rigs are not.
        """
        rotations, positions = motion.in_world(self.plan.parents)
        nodes, world = self.nodes, {-1: np.eye(4)}
        for node in sorted({above for own in self.joint_of for above in ancestors(nodes.parents, own)}):
            parent = world[nodes.parents[node]]
            translation, rotation, scale = nodes.translation[node], nodes.rotation[node], nodes.scale[node]
            if (joint := self.joint_of.get(node)) is not None:
                wanted = affine(rotations[:, joint], positions[:, joint]) @ self.attachments[node]
                free, rotation = local_poses(np.linalg.inv(parent) @ wanted, scale)
                translation = np.broadcast_to(translation, free.shape) if self._is_attached(node) else free
                yield node, translation, rotation
            world[node] = parent @ affine(to_matrices(rotation) * scale, translation)

    def channels(self, motion: JointAnimation, saved: NodeHierarchy) -> Iterator[AnimationChannel]:
        """All that it takes to play `motion` on nodes that were `saved` in any pose."""
        keys = {node: (translations, rotations) for node, translations, rotations in self.node_motion(motion)}
        for node, neutral in enumerate(zip(self.nodes.translation, self.nodes.rotation, strict=True)):
            translations, rotations = keys.get(node, [np.tile(value, (len(motion), 1)) for value in neutral])
            if (translations != saved.translation[node]).any():
                yield AnimationChannel(node, "translation", motion.times, translations)
            if node in keys or (rotations != saved.rotation[node]).any():
                yield AnimationChannel(node, "rotation", motion.times, continuous(rotations))

    def at_rest(self) -> NodeHierarchy:
        """The nodes in the named rig's rest pose."""
        translation, rotation = self.nodes.translation.copy(), self.nodes.rotation.copy()
        for node, translations, rotations in self.node_motion(JointAnimation.at_rest(self.plan.parents, self.joints)):
            translation[node], rotation[node] = translations[0], rotations[0]
        return replace(self.nodes, translation=translation, rotation=rotation)

    def owners(self) -> Int[np.ndarray, " node"]:
        """The joint that each node moves with; the root for one that is below none."""
        return inherit_joints(self.nodes.parents, self.joint_of).clip(0)

    def _is_attached(self, node: int) -> bool:
        """Whether it is a joint's own node, and the nearest keyed node above it is that of the joint above."""
        joints = [each for each in ancestors(self.plan.parents.tolist(), self.joint_of[node]) if each in self.node_of]
        keyed = [each for each in ancestors(self.nodes.parents, node) if each in self.joint_of]
        return len(joints) > 1 and keyed[-2:] == [self.node_of[joint] for joint in joints[-2:]]


def map_skeleton(character: Character, plan: BodyPlan, node_of: NodeOf, source: RiggedAsset) -> SkeletonMap:
    """A joint that the character lacks is placed as it is in `source`, and never rotates."""
    nodes = neutral_nodes(character, plan, node_of)
    world = nodes.world_transforms()
    if np.linalg.det(world[node_of[plan.joints[0]]]) < 0:  # In a mirrored armature the left bones are on the right.
        node_of = {plan.joints[plan.twins[plan.joints.index(name)]]: node for name, node in node_of.items()}
    upright, posed = upright_rotation(plan, joint_points(nodes, node_of)), is_posed(nodes, plan, node_of)
    own = {plan.joints.index(name): node for name, node in node_of.items()}
    points = {joint: upright @ world[node, :3, 3] for joint, node in own.items()}
    for end in set(plan.indices(*plan.limb_joints)) - own.keys():  # Without a hand, the fingers show where it is.
        if (below := np.equal(nodes.parents, own[plan.parents[end]])).any():
            points[end] = upright @ world[below, :3, 3].mean(axis=0)
    hips = plan.indices(*plan.hips)
    knee = first_child(plan, hips[0])
    scale = np.linalg.norm(points[knee] - points[hips[0]]) / np.linalg.norm(source.offsets[knee])
    if plan is HUMAN:  # Some roots lie on the floor, but the body must turn about its hips.
        points[0] = np.mean([points[hip] for hip in hips], axis=0) - scale * source.offsets[hips].mean(axis=0)

    joints, turns = np.zeros((len(plan.joints), 3)), np.tile(np.eye(3), (len(plan.joints), 1, 1))
    anchors = {0: 0}  # For each joint, the nearest at or above it that has a node.
    for joint, parent in enumerate(plan.parents[1:].tolist(), 1):
        anchor = anchors[parent]
        anchors[joint] = joint if joint in own else anchor
        if joint in own:
            joints[joint] = joints[anchor] + turns[anchor] @ (points[joint] - points[anchor])
            turns[joint] = rest_alignment(plan, joint, points, turns[anchor], source, posed)
        else:
            joints[joint] = joints[parent] + scale * source.offsets[joint]

    followers = find_followers(replace(character, nodes=nodes), plan, own, upright[1])
    joint_of = {node: joint for joint, node in own.items()} | followers
    to_rest = {joint: affine(turns[joint] @ upright, -turns[joint] @ points[joint]) for joint in own}
    attachments = {node: to_rest[joint] @ world[node] for node, joint in joint_of.items()}
    standing = SkeletonMap(plan, nodes, own, joint_of, joints, attachments)
    resting = replace(character, nodes=standing.at_rest()).pose().vertices
    lagging = _lagging(character, standing, resting)
    joints = joints - (0, resting[~lagging, 1].min(), 0)  # Its feet are on the floor, even if a pedestal is not.
    joints[:, 1] = np.where([joint in own for joint in range(len(joints))], joints[:, 1], joints[:, 1].clip(0))
    part_ends = np.cumsum([len(part.mesh.vertices) for part in character.shown_parts(world)])
    return replace(standing, joints=joints, left_behind=tuple(np.split(lagging, part_ends[:-1])))


def _lagging(character: Character, skeleton: SkeletonMap, resting: Points) -> Bool[np.ndarray, " vertex"]:
    """Those of the `resting` vertices that do not come along when the skeleton takes a step."""
    step = np.ptp(skeleton.joints, axis=0)
    moved = replace(character, nodes=replace(skeleton, joints=skeleton.joints + step).at_rest()).pose().vertices
    return np.linalg.norm(moved - resting - step, axis=1) > MAX_LAG * np.linalg.norm(step)
