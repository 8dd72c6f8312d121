"""The joints on which a body may rest, and its centre of mass."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from fourd_core.geometry.mesh import Points
from fourd_core.skeleton.asset import JointPositions
from fourd_core.skeleton.body_plans import HUMAN, BodyPlan
from fourd_core.skeleton.contacts import leg_length, legs_of
from fourd_core.skeleton.tracks import JointTracks

RADII = {
    "human": {"Hand": 0.04, "Leg": 0.07, "UpLeg": 0.11, "ForeArm": 0.05, "Spine2": 0.13, "Head": 0.12},
    "quadruped": {},
}
"""How far above the floor each joint is while its part rests there, in leg lengths."""
FOOT_TOLERANCE = 0.15
TOLERANCES = {"human": {"Hand": 0.13, "UpLeg": 0.12, "Leg": 0.05, "ForeArm": 0.04}, "quadruped": {}}
"""Each `Part`'s."""
MASS_SHARES = {
    "human": {"Hips": 0.2, "Spine1": 0.17, "Neck": 0.06, "Head": 0.07}
    | {"Arm": 0.04, "ForeArm": 0.02, "Hand": 0.01, "UpLeg": 0.06, "Leg": 0.08, "Foot": 0.04},
    "quadruped": {"pelvis": 0.2, "spine": 0.25, "withers": 0.15, "head": 0.1, "shoulder": 0.07, "hip": 0.08},
}
"""Roughly. A limb's share is for each side."""
SURE_JOINT, SURE_CONTACT = 0.5, 0.75
"""The network's probabilities from which a joint's position, and a foot's contact, are fully trusted."""


@dataclass(frozen=True)
class Part:
    """One whose contacts are found."""

    joints: tuple[int, ...]
    """Those that are still while it is down."""
    tolerance: float
    """In leg lengths: how far above the lowest part it may seem to be, and yet be down."""


def parts_of(plan: BodyPlan) -> tuple[Part, ...]:
    """The feet, and then any hands, knees, elbows and sides of the seat."""
    others = enumerate(by_joint(plan, TOLERANCES[plan.name]).tolist())
    feet = (Part(leg.sole, FOOT_TOLERANCE) for leg in legs_of(plan))
    return *feet, *(Part((joint,), tolerance) for joint, tolerance in others if tolerance)


def part_positions(plan: BodyPlan, positions: JointPositions) -> Float[np.ndarray, "frame part 3"]:
    return np.stack([positions[:, part.joints].mean(axis=1) for part in parts_of(plan)], axis=1)


def part_heights(plan: BodyPlan, rest: Points, positions: JointPositions) -> Float[np.ndarray, "frame part"]:
    """Of their undersides."""
    heights = positions[..., 1] - clearances(plan, rest)
    return np.column_stack([heights[:, part.joints].min(axis=1) for part in parts_of(plan)])


def by_joint(plan: BodyPlan, values: dict[str, float], default: float = 0.0) -> Float[np.ndarray, " joint"]:
    """From a table whose names have no side."""
    sides = ("Left", "Right") if plan is HUMAN else ("left_", "right_")
    return np.array([values.get(name.removeprefix(sides[0]).removeprefix(sides[1]), default) for name in plan.joints])


def clearances(plan: BodyPlan, rest: Points) -> Float[np.ndarray, " joint"]:
    """Each joint's height while its part rests on the floor; NaN for one that never bears weight."""
    heights = by_joint(plan, RADII[plan.name], np.nan) * leg_length(plan, rest)
    soles = [joint for leg in legs_of(plan) for joint in leg.sole]
    heights[soles] = rest[soles, 1]
    return heights


def contact_trust(tracks: JointTracks) -> Float[np.ndarray, "frame joint"]:
    """From 0 to 1: how far each joint may count as a contact, if it is low enough."""
    trust = tracks.in_view * (tracks.confidences / SURE_JOINT).clip(max=1)
    soles = [joint for leg in legs_of(tracks.plan) for joint in leg.sole]
    trust[:, soles] *= (tracks.contacts[:, soles] / SURE_CONTACT).clip(max=1)
    return trust


def mass_shares(plan: BodyPlan) -> Float[np.ndarray, " joint"]:
    return by_joint(plan, MASS_SHARES[plan.name])
