"""The named skeletons: 27 joints for a person, with Mixamo's names, and 22 for a quadruped.

Arrays that may hold either have a row for each of `JOINTS`: the person's first, then the quadruped's.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float, Int

GENERIC = "generic"
"""The body plan of everything else, which has no named joints."""


@dataclass(frozen=True)
class BodyPlan:
    name: str
    parent_of: dict[str, str | None]
    """Each joint's parent. Parents come before their children."""
    hips: tuple[str, str]
    limb_joints: tuple[str, ...]
    """The three main joints of each limb, over which MPJPE is taken."""

    @property
    def joints(self) -> tuple[str, ...]:
        return tuple(self.parent_of)

    @property
    def parents(self) -> Int[np.ndarray, " joint"]:
        """In a rig, as indices into `joints`; -1 for the root, which is first.

        A quadruped's shoulders are children of its spine here, so that the withers can rotate the neck alone.
        """
        parent_of = self.parent_of | {"left_shoulder": "spine", "right_shoulder": "spine"}
        return np.array([-1, *self.indices(*(str(parent_of[joint]) for joint in self.joints[1:]))])

    @cached_property
    def subtrees(self) -> Float[np.ndarray, "joint joint"]:
        """1 where the row's joint is the column's, or is below it in a rig."""
        subtrees = np.eye(len(self.joints), dtype=np.float32)
        for joint, parent in enumerate(self.parents[1:], 1):
            subtrees[joint] += subtrees[parent]
        return subtrees

    @property
    def bones(self) -> Int[np.ndarray, "bone 2"]:
        """Parent and child, as indices into `joints`."""
        return np.array([self.indices(parent, child) for child, parent in self.parent_of.items() if parent])

    @property
    def rows(self) -> slice:
        """Where its joints lie in `JOINTS`."""
        first = JOINTS.index(self.joints[0])
        return slice(first, first + len(self.joints))

    @property
    def landmark_rows(self) -> list[int]:
        """Where its face's landmarks lie in `LANDMARKS`."""
        return [LANDMARKS.index(name) for name in FACE_LANDMARKS[self.name]]

    @property
    def twins(self) -> Int[np.ndarray, " joint"]:
        """For each joint, the same joint on the other side; itself if it is on the spine."""
        return TWINS[self.rows] - self.rows.start

    def indices(self, *names: str) -> list[int]:
        return [self.joints.index(name) for name in names]

    def subtree(self, root: str) -> list[str]:
        """`root` and every joint below it."""
        names = [root]
        for child, parent in self.parent_of.items():
            if parent in names:
                names.append(child)
        return names


def _chain(parent: str | None, names: str, prefix: str = "") -> dict[str, str | None]:
    joints = [prefix + name for name in names.split()]
    return dict(zip(joints, [parent, *joints], strict=False))


def _both_sides(prefixes: tuple[str, str], names: str) -> tuple[str, ...]:
    return tuple(prefix + name for name in names.split() for prefix in prefixes)


HUMAN = BodyPlan(
    "human",
    _chain(None, "Hips Spine Spine1 Spine2 Neck Head HeadTop_End")
    | _chain("Spine2", "Shoulder Arm ForeArm Hand Hand_End", "Left")
    | _chain("Spine2", "Shoulder Arm ForeArm Hand Hand_End", "Right")
    | _chain("Hips", "UpLeg Leg Foot ToeBase Toe_End", "Left")
    | _chain("Hips", "UpLeg Leg Foot ToeBase Toe_End", "Right"),
    ("LeftUpLeg", "RightUpLeg"),
    _both_sides(("Left", "Right"), "Arm ForeArm Hand UpLeg Leg Foot"),
)
QUADRUPED = BodyPlan(
    "quadruped",
    _chain(None, "pelvis spine withers head nose")
    | _chain("head", "chin")
    | _chain("pelvis", "tail_base tail_tip")
    | _chain("withers", "shoulder front_knee front_foot", "left_")
    | _chain("pelvis", "hip hind_knee hock hind_foot", "left_")
    | _chain("withers", "shoulder front_knee front_foot", "right_")
    | _chain("pelvis", "hip hind_knee hock hind_foot", "right_"),
    ("left_hip", "right_hip"),
    _both_sides(("left_", "right_"), "shoulder front_knee front_foot hip hock hind_foot"),
)
BODY_PLANS = {plan.name: plan for plan in (HUMAN, QUADRUPED)}
PLAN_NAMES = (*BODY_PLANS, GENERIC)
"""In the order of the joint network's classes."""
DESCRIPTIONS = {HUMAN.name: "a person", QUADRUPED.name: "a quadruped", GENERIC: "neither a person nor a quadruped"}
JOINTS = HUMAN.joints + QUADRUPED.joints
FACE_LANDMARKS = {
    HUMAN.name: ("Nose", *_both_sides(("Left", "Right"), "Eye Ear")),
    QUADRUPED.name: _both_sides(("left_", "right_"), "eye ear"),
}
"""Points of the head that are no joints. A quadruped's ears are their tips, and its nose is a joint."""
LANDMARKS = FACE_LANDMARKS[HUMAN.name] + FACE_LANDMARKS[QUADRUPED.name]
FACING_JOINTS = ("Head", "Spine2", "Hips")
"""The joints of a person's head, chest and hips, whose forward directions the network predicts."""


def side_of(joint: str) -> str:
    """The subject's own `left` or `right`, or `centre`."""
    return next((side for side in ("left", "right") if joint.lower().startswith(side)), "centre")


def _twin(joint: str) -> str:
    side = side_of(joint)
    twin = {"left": "right", "right": "left"}[side] + joint[len(side) :] if side != "centre" else joint
    return twin[0].upper() + twin[1:] if joint[0].isupper() else twin


TWINS, LANDMARK_TWINS = (np.array([names.index(_twin(name)) for name in names]) for names in (JOINTS, LANDMARKS))
