"""The bones that deform a character but do not hang from its joints, and the joint that each should move with.

Constraints do not survive export, so Rigify's face and Auto-Rig Pro's twist bones are such, as is a second armature.
"""

import numpy as np

from fourd_core.animation.retargeting.bone_names import letters, readings
from fourd_core.animation.retargeting.deformation import Deformation
from fourd_core.geometry.mesh import Points, Vector
from fourd_core.skeleton.body_plans import HUMAN, BodyPlan
from fourd_core.skeleton.character import Character

SAME_PLACE, NEAR, FAR = 0.005, 0.05, 0.15
"""Distances, as shares of the skeleton's size."""
HEAD = HUMAN.joints.index("Head")
UNKNOWN, SEPARATE = -1, -2
"""In place of a joint. The second is for what is too far from the body to be part of it, such as another character."""


def find_followers(character: Character, plan: BodyPlan, node_of: dict[int, int], up: Vector) -> dict[int, int]:
    """From node to joint, for each bone that needs keys of its own. One that inherits its joint's motion does not."""
    rig, joint_of = Deformation(character), {node: joint for joint, node in node_of.items()}
    wanted = _choose_joints(rig, character.nodes.names, joint_of, _Body(rig, plan, node_of, up))
    followers, inherited = {}, {-1: UNKNOWN}
    for node, parent in enumerate(rig.parents):
        if node not in joint_of and rig.carried[node] and wanted[node] >= 0 and wanted[node] != inherited[parent]:
            followers[node] = int(wanted[node])
        inherited[node] = joint_of.get(node, followers.get(node, inherited[parent]))
    return followers


def _choose_joints(rig: Deformation, names: tuple[str, ...], joint_of: dict[int, int], body: "_Body") -> np.ndarray:
    """For each bone, in order of preference: the joint of a bone in the same place, its parent's, or the nearest."""
    main_armature = frozenset(joint_of).union(*(skin for skin in rig.skins if not skin.isdisjoint(joint_of)))
    joints, is_body_part = inherit_joints(rig.parents, joint_of), np.array([bool(readings(name)) for name in names])
    loose = joints == UNKNOWN
    # A root or a control says nothing of the bones below it, if joints of all kinds are below it too.
    roots = {above for node in joint_of for above in rig.ancestors(node) if loose[above]}

    def in_same_place(node: int, known: np.ndarray) -> int | None:
        """A body part in another armature need only be near. Between bones in one place, the name decides."""
        distances = np.linalg.norm(rig.positions[known] - rig.positions[node], axis=1) / body.size
        limits = np.where(is_body_part[known] & is_body_part[node] & (node not in main_armature), NEAR, SAME_PLACE)
        if not (close := distances < limits).any():
            return None
        tied = known[close & (distances <= distances[close].min() + SAME_PLACE / 10)].tolist()
        return max(tied, key=lambda other: letters(names[other]) in letters(names[node]))

    def choose(node: int, known: np.ndarray) -> int:
        above = [each for each in rig.ancestors(node)[:-1] if each in rig.bones or each in joint_of]
        inherited = joints[above[-1]] if above and above[-1] not in roots else UNKNOWN
        may_differ = inherited != SEPARATE and (loose[node] or is_body_part[node])
        if may_differ and (other := in_same_place(node, known)) is not None:
            return joints[other]
        return body.nearest(node) if inherited == UNKNOWN and rig.carried[node] else inherited

    for bones in ([node for node in main_armature if loose[node]], rig.bones - main_armature):
        known = np.array([n for n in sorted(main_armature) if joints[n] >= 0 and (rig.carried[n] or n in joint_of)])
        for node in sorted(bones):
            joints[node] = choose(node, known)
    return joints


def inherit_joints(parents: tuple[int, ...], joint_of: dict[int, int]) -> np.ndarray:
    """For each node, the joint of the nearest at or above it that has one; or `UNKNOWN`."""
    joints = np.full(len(parents), UNKNOWN)
    for node, parent in enumerate(parents):
        joints[node] = joint_of.get(node, joints[parent] if parent >= 0 else UNKNOWN)
    return joints


class _Body:
    """A cylinder for each joint, from it to the next, as thick as the surface that it moves."""

    def __init__(self, rig: Deformation, plan: BodyPlan, node_of: dict[int, int], up: Vector) -> None:
        attached = inherit_joints(rig.parents, {node: joint for joint, node in node_of.items()})
        self.rig, self.plan, self.up, self.joints, vertices = rig, plan, up, sorted(node_of), rig.mesh.vertices
        self.starts = rig.positions[[node_of[joint] for joint in self.joints]]
        self.ends, self.radii = self.starts.copy(), np.zeros(len(self.joints))
        self.size = float(np.ptp(self.starts, axis=0).max())
        self.root, self.attached_areas = node_of[0], (attached >= 0) @ rig.areas
        self.floor = np.min(vertices @ up, where=self.attached_areas > 0, initial=np.inf)
        for row, joint in enumerate(self.joints):
            areas = (attached == joint) @ rig.areas
            if below := [each for each in self.joints[row + 1 :] if plan.subtrees[each, joint]]:
                self.ends[row] = rig.positions[node_of[below[0]]]
            elif areas.any():
                self.ends[row] = 2 * np.average(vertices, axis=0, weights=areas) - self.starts[row]
            if areas.any():
                gaps = _to_segments(vertices[areas > 0], self.starts[row], self.ends[row])[0]
                self.radii[row] = np.average(gaps, weights=areas[areas > 0])

    def nearest(self, node: int) -> int:
        """The joint that is nearest to the middle of the surface that `node` carries. A pedestal has none."""
        areas = self.rig.areas[[node]].toarray()[0]
        centre, is_blended = np.average(self.rig.mesh.vertices, 0, areas), self.attached_areas[areas > 0].all()
        if not is_blended and centre @ self.up < self.floor + SAME_PLACE * self.size:
            return UNKNOWN
        if is_blended and self.rig.is_above(node, self.root):  # Stray weights on a bone for the root's motion.
            return 0
        distances, alongside = _to_segments(centre, self.starts, self.ends)
        if (gaps := distances - self.radii * alongside).min() > FAR * self.size:
            return SEPARATE
        row = int(gaps.argmin())
        is_jaw = self.plan.joints[self.joints[row]] == "Neck" and distances[row] > self.radii[row] / 2
        return HEAD if is_jaw and HEAD in self.joints else self.joints[row]


def _to_segments(points: Points, starts: Points, ends: Points) -> tuple[np.ndarray, np.ndarray]:
    """The distances, and whether the nearest point is between the ends. The arguments broadcast against each other."""
    shares = np.vecdot(points - starts, ends - starts) / (np.vecdot(ends - starts, ends - starts) + 1e-30)
    nearest = starts + shares.clip(0, 1)[..., None] * (ends - starts)
    return np.linalg.norm(points - nearest, axis=-1), (shares > 0) & (shares < 1)
