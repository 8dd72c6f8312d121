"""Each body plan's legs, and when their feet are on the ground."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float
from scipy.ndimage import gaussian_filter1d

from fourd_core.geometry.mesh import Points, normalise
from fourd_core.skeleton.asset import JointPositions
from fourd_core.skeleton.body_plans import HUMAN, BodyPlan

Contacts = Bool[np.ndarray, "frame leg"]
Times = Float[np.ndarray, " frame"]

STILL_SPEED, STILL_SHARE = 0.25, 0.45
"""A planted foot may seem to move at this many leg lengths a second, plus this share of the body's speed."""
MAX_CLEARANCE, MAX_HEIGHT = 0.15, 0.3
"""In leg lengths: of a planted foot above the lowest foot, and above the ground."""
DEPTH_WEIGHT = 0.4
"""Motion along the line of sight counts for this much, since it is mostly noise."""
MAX_DRIFT = 0.35
"""In leg lengths. A foot that creeps further than this is planted again."""
MIN_STANCE_SECONDS, MIN_SWING_SECONDS, NOISE_SECONDS = 0.06, 0.15, 0.03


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


def stances(down: Bool[np.ndarray, " frame"]) -> list[slice]:
    """The runs of true values."""
    return [slice(*ends) for ends in np.flatnonzero(np.diff(down, prepend=False, append=False)).reshape(-1, 2)]


def frame_rate(times: Times) -> float:
    return float((len(times) - 1) / np.ptp(times)) if len(times) > 1 else 1.0


def find_contacts(
    plan: BodyPlan, rest: Points, positions: JointPositions, times: Times, rays: Points | None = None
) -> Contacts:
    """Which of `legs_of(plan)` are low and still, for `positions` that travel over the ground at y = 0.

    `rays` point from the camera to the subject, where the positions are estimates from a video.
    """
    length, heights = leg_length(plan, rest), sole_heights(plan, rest, positions)
    lowness = np.hypot((heights - heights.min(axis=1, keepdims=True)) / MAX_CLEARANCE, heights.clip(0) / MAX_HEIGHT)
    if len(times) < 2:
        return lowness < length
    sight = np.zeros((len(times), 3)) if rays is None else normalise(rays)
    metric = np.eye(3) - (1 - DEPTH_WEIGHT) * sight[:, :, None] * sight[:, None]
    feet, rate = soles(plan, positions), frame_rate(times)

    def speeds(points: JointPositions, seconds: float) -> Float[np.ndarray, "interval point"]:
        velocities = np.diff(points, axis=0) / np.diff(times)[:, None, None]
        return np.linalg.norm(gaussian_filter1d(velocities, seconds * rate, axis=0) @ metric[1:], axis=2)

    limits = STILL_SPEED * length + STILL_SHARE * speeds(positions[:, :1] * (1, 0, 1), 0.2)
    still = np.hypot(speeds(feet, NOISE_SECONDS) / limits, (lowness[1:] + lowness[:-1]) / 2 / length) < 1.1
    contacts = np.pad(still, ((1, 0), (0, 0))) | np.pad(still, ((0, 1), (0, 0)))
    for down, foot in zip(contacts.T, feet.swapaxes(0, 1), strict=True):
        _tidy(down, foot / length, metric, times)
    return contacts


def _tidy(down: Bool[np.ndarray, " frame"], foot: Points, metric: Float[np.ndarray, "frame 3 3"], times: Times) -> None:
    """In place: close gaps too short for a step, split a stance in which the foot creeps, and drop brief ones."""
    for gap in stances(~down):
        if gap.start and gap.stop < len(down) and times[gap.stop] - times[gap.start - 1] < MIN_SWING_SECONDS:
            down[gap] = True
    for stance in stances(down):
        first = stance.start
        for frame in range(stance.start, stance.stop):
            if frame > first and np.linalg.norm(metric[frame] @ (foot[frame] - foot[first])) > MAX_DRIFT:
                first = int(times.searchsorted(times[frame] + MIN_SWING_SECONDS / 2))
                down[frame:first] = False
    for stance in stances(down):
        if np.ptp(times[stance]) < MIN_STANCE_SECONDS:
            down[stance] = False
