"""Turning a character's bones from its own pose to a named rig's rest pose."""

import numpy as np
from scipy.spatial.transform import Rotation

from fourd_core.geometry.mesh import Matrix, Vector, normalise
from fourd_core.geometry.rotations import shortest_arc
from fourd_core.skeleton.asset import RiggedAsset
from fourd_core.skeleton.body_plans import HUMAN, BodyPlan, side_of
from fourd_core.skeleton.priors import MIRROR

HINGES = {"LeftArm": (0, -1, 0), "RightArm": (0, 1, 0), "LeftUpLeg": (1, 0, 0), "RightUpLeg": (1, 0, 0)}
"""The axis about which the joint below each of these flexes, in the T-pose."""
TRUNK_SPANS = {"Spine": "Neck", "Head": "HeadTop_End"}
"""These are straightened in a character that is caught in the middle of a movement."""
MIN_BEND_SINE = np.sin(np.radians(30))
"""An elbow or knee that is bent further than this shows how its limb is twisted."""


def rest_alignment(
    plan: BodyPlan, joint: int, points: dict[int, Vector], inherited: Matrix, source: RiggedAsset, posed: bool
) -> Matrix:
    """The rotation that takes a joint's bone from the neutral pose to the rest pose.

    A person's limbs are laid along the source's. The trunk keeps its own curve, the feet their own slope, and an animal
    its own stance, made square.
    """
    name, child, twin = plan.joints[joint], first_child(plan, joint), int(plan.twins[joint])
    if child not in points or name.endswith("ToeBase"):
        return np.eye(3) if name.endswith("Foot") else inherited
    bone = points[child] - points[joint]
    other = points.get(first_child(plan, twin), points[child]) - points.get(twin, points[joint])
    if plan is not HUMAN:
        return shortest_arc(bone, normalise(bone) + normalise(other) * MIRROR)
    if side_of(name) == "centre" or name.endswith("Shoulder"):
        if not (posed and name in TRUNK_SPANS and (top := plan.joints.index(TRUNK_SPANS[name])) in points):
            return inherited
        return (
            shortest_arc(inherited @ (points[top] - points[joint]), source.joints[top] - source.joints[joint])
            @ inherited
        )
    if name.endswith("Foot"):
        lower = bone if points[joint][1] <= points.get(twin, points[joint])[1] else other
        return shortest_arc(
            bone, normalise(source.offsets[child] * (1, 0, 1)) * np.hypot(*lower[::2]) + (0, lower[1], 0)
        )
    turn = shortest_arc(inherited @ bone, source.offsets[child]) @ inherited
    if name in HINGES and (end := points.get(first_child(plan, child))) is not None:
        hinge = np.cross(normalise(bone), normalise(end - points[child]))
        if np.linalg.norm(hinge) > MIN_BEND_SINE and turn @ normalise(hinge) @ HINGES[name] > -0.5:  # Not a bird's leg.
            wanted = normalise(np.array([source.offsets[child], HINGES[name]]))
            given = normalise(np.array([bone, hinge]))
            return Rotation.align_vectors(wanted, given, [np.inf, 1])[0].as_matrix()
    return turn


def first_child(plan: BodyPlan, joint: int) -> int:
    """The first; or -1, for a tip."""
    return int(next(iter(np.flatnonzero(plan.parents == joint)), -1))
