"""Each body plan's legs, and the record of when its parts are on the ground."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float

from fourd_core.geometry.mesh import Points
from fourd_core.skeleton.asset import JointPositions
from fourd_core.skeleton.body_plans import HUMAN, BodyPlan

Times = Float[np.ndarray, " frame"]

HANDS, KNUCKLES = HUMAN.indices("LeftHand", "RightHand"), HUMAN.indices("LeftHand_End", "RightHand_End")


@dataclass(frozen=True)
class Contacts:
    """For each of `supports.parts_of(plan)`, whose first are the feet of `legs_of(plan)`."""

    down: Bool[np.ndarray, "frame part"]
    moved: Bool[np.ndarray, "frame part"]
    """Since the frame before. At a low frame rate a foot may be down in both, at different spots."""
    hands_apart: Points | None = None
    """A person's `hands_apart`, which shows when they meet."""

    @classmethod
    def none(cls, frames: int, parts: int = 0) -> "Contacts":
        return cls(np.zeros((frames, parts), bool), np.zeros((frames, parts), bool))

    @property
    def supported(self) -> Bool[np.ndarray, " frame"]:
        return np.asarray(self.down.any(axis=1))

    def stances(self, part: int) -> list[slice]:
        """The runs of frames in which it is down at one spot."""
        down = self.down[:, part]
        stays = down[1:] & down[:-1] & ~self.moved[1:, part]
        starts, ends = down & ~np.append(False, stays), down & ~np.append(stays, False)
        return list(map(slice, np.flatnonzero(starts).tolist(), (np.flatnonzero(ends) + 1).tolist()))


@dataclass(frozen=True)
class Leg:
    """Indices of joints. `knee` hinges about X, between `hip` and `ankle`; `foot` is the joint that is planted."""

    name: str
    hip: int
    knee: int
    ankle: int
    foot: int
    sole: tuple[int, ...]
    """The joints that are still while the foot is planted."""


def legs_of(plan: BodyPlan) -> tuple[Leg, ...]:
    """Left before right, and front before hind. A person's `foot` is the ball, and a hind leg's `ankle` the hock."""

    def leg(name: str, prefix: str, chain: str, sole: int = 1) -> Leg:
        hip, knee, ankle, foot = plan.indices(*(prefix + joint for joint in chain.split()))
        return Leg(name, hip, knee, ankle, foot, (foot, ankle)[:sole])

    if plan == HUMAN:
        return tuple(leg(side, side.title(), "UpLeg Leg Foot ToeBase", 2) for side in ("left", "right"))
    chains = {"front": "shoulder front_knee front_foot front_foot", "hind": "hip hind_knee hock hind_foot"}
    return tuple(leg(f"{side}_{end}", f"{side}_", chains[end]) for end in chains for side in ("left", "right"))


def leg_length(plan: BodyPlan, rest: Points) -> float:
    """The mean height of the legs' top joints in the rest pose. Never 0, even if the joints have collapsed."""
    return max(float(np.mean([rest[leg.hip, 1] for leg in legs_of(plan)])), 1e-3)


def soles(plan: BodyPlan, positions: Float[np.ndarray, "*frame joint 3"]) -> Float[np.ndarray, "*frame leg 3"]:
    return np.stack([positions[..., leg.sole, :].mean(axis=-2) for leg in legs_of(plan)], axis=-2)


def sole_heights(plan: BodyPlan, rest: Points, positions: JointPositions) -> Float[np.ndarray, "frame leg"]:
    """Of each sole's lowest joint, over its height in the rest pose."""
    return np.column_stack([(positions - rest)[:, leg.sole, 1].min(axis=1) for leg in legs_of(plan)])


def hands_apart(rest: Points, positions: JointPositions) -> Points:
    """From the right hand's knuckles to the left's, in lengths from the wrist to the knuckles."""
    length = np.linalg.norm(rest[KNUCKLES[0]] - rest[HANDS[0]]) + 1e-9
    return (positions[:, KNUCKLES[0]] - positions[:, KNUCKLES[1]]) / length


def true_runs(flags: Bool[np.ndarray, " frame"]) -> list[slice]:
    return [slice(*ends) for ends in np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)]


def frame_rate(times: Times) -> float:
    return float((len(times) - 1) / np.ptp(times)) if len(times) > 1 else 1.0
