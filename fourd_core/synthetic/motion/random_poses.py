"""Random motion for a named skeleton: a posture that is held, a gait, and a swing drawn from the joints' priors.

Angles are in radians, facing +Z with the left at +X. A positive X swings a hanging limb backwards, lowers a neck and
raises a tail. The tables give the spine and the left side, which the right mirrors.
"""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float

from fourd_core.geometry.rotations import from_rotation_vectors, to_quaternions
from fourd_core.skeleton.body_plans import HUMAN, QUADRUPED, BodyPlan
from fourd_core.skeleton.priors import MIRROR, PRIORS
from fourd_core.synthetic.motion.sampling import oscillation, weighted_choice

Angles = dict[str, float | tuple[float, float, float]]
"""A rotation vector for each joint that moves; or one number, for a rotation about X."""

MAX_SWING = 0.55
"""As a share of each prior's standard deviation."""
GAIT_SPEED = 7.0
"""Of a gait's phase, in radians a second."""


@dataclass(frozen=True)
class Posture:
    weight: float
    angles: Angles
    stride: float = 0.2
    """The largest share of the gait that is played on top of it."""


@dataclass(frozen=True)
class Limb:
    swing: Angles
    """At the back of its stride."""
    flexion: Angles
    """Half way through its swing forwards."""


@dataclass(frozen=True)
class MotionRange:
    postures: dict[str, Posture]
    amounts: tuple[float, float]
    """The least and the most of a posture that is taken. Part of a person's would leave the arms half raised."""
    limbs: tuple[Limb, Limb]
    gaits: tuple[tuple[float, float], ...]
    """In cycles, how far the right side lags the left, and the second pair of limbs the first."""


_FOLDED_HIND: Angles = {"left_hip": -1.0, "left_hind_knee": 1.4, "left_hock": -1.8}
_QUADRUPED = MotionRange(
    {
        "stand": Posture(3, {}, 1.3),
        "head up": Posture(1, {"withers": -0.5, "head": 0.1, "tail_base": 0.7}, 1.3),
        "head low": Posture(1.5, {"withers": 0.7, "head": -0.2}, 0.8),
        "graze": Posture(1.5, {"spine": 0.2, "withers": 1.3, "head": -0.5, "left_shoulder": -0.3}),
        "turn": Posture(
            1.5, {"spine": (0, 0.45, 0), "withers": (0.2, 0.7, 0), "head": (0, 0.3, 0), "tail_base": (0, -0.5, 0)}, 0.8
        ),
        "rear": Posture(
            1, {"pelvis": -1.0, "withers": 0.4, "left_shoulder": -0.4, "left_front_knee": 1.3, "left_hip": 0.7}, 0.6
        ),
        "kick": Posture(0.7, {"pelvis": 0.45, "left_shoulder": -0.45, "left_hip": 0.9, "tail_base": 0.6}, 0.5),
        "leap": Posture(0.7, {"left_shoulder": -1.1, "left_front_knee": 0.6, "left_hip": 0.9, "tail_base": 0.6}, 0.5),
        "sit": Posture(0.7, {"pelvis": -0.65, "withers": 0.4, "left_shoulder": 0.65, **_FOLDED_HIND, "left_hip": -0.6}),
        "lie, kneeling": Posture(1, {"withers": 0.3, "left_shoulder": -1.1, "left_front_knee": 2.5, **_FOLDED_HIND}),
        "lie, paws out": Posture(0.5, {"withers": 0.3, "left_shoulder": -1.4, **_FOLDED_HIND}),
        "lie on a side": Posture(
            2, {"pelvis": (0, 0, 1.55), "withers": 0.4, "left_front_knee": 0.6, "left_hip": -0.3}, 0.6
        ),
    },
    (0.55, 1.1),
    (
        Limb({"left_shoulder": 0.5}, {"left_shoulder": -0.3, "left_front_knee": 1.2}),
        Limb({"left_hip": 0.45}, {"left_hip": -0.3, "left_hind_knee": 0.5, "left_hock": -0.7}),
    ),
    ((0.5, 0.25), (0.5, 0.5), (0.5, 0.0), (0.12, 0.5)),  # Walk, trot, pace and gallop.
)
_BENT_ARM: Angles = {"LeftArm": (-0.5, -0.7, -1.0), "LeftForeArm": (0, -1.3, 0)}
_HUMAN = MotionRange(
    {
        "stand": Posture(4, {"LeftArm": (0, 0, -1.4), "LeftForeArm": (0, -0.3, 0)}, 0.9),
        "run": Posture(2, {"Hips": 0.15, "LeftArm": (0, 0, -1.3), "LeftForeArm": (0, -1.5, 0), "LeftLeg": 0.3}, 1.4),
        "carry": Posture(1.5, _BENT_ARM, 0.9),
        "point": Posture(1, {"LeftArm": (0, -1.3, -0.2)}, 0.6),
        "reach up": Posture(1, {"LeftArm": (0, -0.2, 1.1), "LeftUpLeg": (0, 0, 0.25)}),
        "twist": Posture(1, {"Spine": (0, 0.4, 0.2), "Spine2": (0, 0.4, 0.2), "LeftArm": (0, 0, -0.7)}, 0.8),
        "bow": Posture(1, {"Hips": 0.7, "Spine1": 0.5, "LeftUpLeg": -0.9, "LeftLeg": 0.4, "LeftArm": (0, -1, -0.8)}),
        "crouch": Posture(1, {"Hips": 0.5, "LeftUpLeg": (-2, 0, 0.3), "LeftLeg": 2.1, "LeftFoot": -0.5, **_BENT_ARM}),
        "sit": Posture(1, {"LeftUpLeg": -1.5, "LeftLeg": 1.5, **_BENT_ARM}),
        "lie": Posture(0.7, {"Hips": -1.55, "LeftArm": (0, 0, -1.0), "LeftUpLeg": -0.2, "LeftLeg": 0.4}, 0.5),
    },
    (0.85, 1.05),
    (
        Limb({"LeftArm": 0.55}, {}),
        Limb({"LeftUpLeg": 0.5}, {"LeftUpLeg": -0.35, "LeftLeg": 1.1}),
    ),
    ((0.5, 0.5),),
)
_SITTING: Angles = {
    "pelvis": -1.1, "spine": 0.45, "withers": 0.1, "head": 0.55, "tail_base": 1.0, "left_shoulder": 0.65,
    "left_hip": -0.65, "left_hind_knee": 1.5, "left_hock": -1.4,
}  # fmt: skip
_LYING: Angles = {"withers": -0.3, "head": 0.3, "tail_base": (0, 0.6, 0), **_FOLDED_HIND}
PET_MOTION = replace(
    _QUADRUPED,
    postures={
        "stand": Posture(2, {}, 1.2),
        "look round": Posture(1, {"spine": (0, 0.3, 0), "withers": (-0.3, 0.6, 0), "head": (0.2, 0.6, 0)}, 0.6),
        "sit": Posture(4, _SITTING, 0.05),
        "sit and look round": Posture(1.5, _SITTING | {"withers": (0.15, 0.4, 0), "head": (0.5, 0.6, 0)}, 0.05),
        "beg": Posture(0.4, _SITTING | {"spine": 0.0, "left_shoulder": 0.2, "left_front_knee": 1.3}, 0.2),
        "crouch": Posture(1.2, _LYING | {"left_shoulder": 1.2, "left_front_knee": -0.5}, 0.05),
        "lie, paws out": Posture(2, _LYING | {"left_shoulder": -1.4}, 0.05),
        "lie on a side": Posture(1.5, {"pelvis": (0, 0, 1.4), "withers": (0, -0.7, 0), "head": (0, 0, -0.5)}, 0.6),
        "curl up": Posture(
            1, {"pelvis": (0, 0, 1.2), "spine": 1.0, "withers": 0.9, "tail_base": -1.0, **_FOLDED_HIND}, 0.1
        ),
    },
    amounts=(0.85, 1.1),
)
"""A cat or a dog at home."""
MOTION_RANGES = {HUMAN.name: _HUMAN, QUADRUPED.name: _QUADRUPED}


def random_motion(
    plan: BodyPlan, times: Float[np.ndarray, " frame"], rng: np.random.Generator, motion: MotionRange | None = None
) -> Float[np.ndarray, "frame joint 4"]:
    """Each joint's rotation from a named rig's rest pose, as a quaternion. `times` are in seconds."""
    motion, prior = motion or MOTION_RANGES[plan.name], PRIORS[plan.name]
    postures = list(motion.postures.values())
    posture = weighted_choice(postures, [each.weight for each in postures], rng)
    left, right = _both_sides(plan, posture.angles)
    held = rng.uniform(*motion.amounts) * (left + right) * rng.normal(1, 0.12, (len(left), 1))

    deviations = rng.normal(0, prior.sigmas * rng.uniform(0.1, MAX_SWING), (2, len(prior.sigmas)))
    vectors, dofs = np.tile(held, (len(times), 1, 1)), (slice(None), *prior.degrees_of_freedom)
    vectors[dofs] = (vectors[dofs] + oscillation(deviations, times)).clip(*prior.limits)

    gait = posture.stride * rng.random() * _gait(plan, motion, times, rng)
    # The gait comes second, so that an arm which has been lowered swings forwards and does not twist.
    return to_quaternions(from_rotation_vectors(gait) @ from_rotation_vectors(vectors))


def _gait(
    plan: BodyPlan, motion: MotionRange, times: Float[np.ndarray, " frame"], rng: np.random.Generator
) -> Float[np.ndarray, "frame joint 3"]:
    side_lag, pair_lag = motion.gaits[rng.integers(len(motion.gaits))]
    start = rng.uniform(0, 2 * np.pi) + GAIT_SPEED * times[:, None, None]
    vectors = np.zeros((len(times), len(plan.joints), 3))
    for pair, limb in enumerate(motion.limbs):
        sides = zip(_both_sides(plan, limb.swing), _both_sides(plan, limb.flexion), strict=True)
        for side, (swing, flexion) in enumerate(sides):
            phases = start - 2 * np.pi * (side * side_lag + pair * pair_lag)
            vectors += np.sin(phases) * swing + (-np.cos(phases)).clip(0) * flexion
    return vectors


def _both_sides(plan: BodyPlan, angles: Angles) -> tuple[Float[np.ndarray, "joint 3"], Float[np.ndarray, "joint 3"]]:
    """The rotation vectors of the spine and the left side, and those of the right."""
    given = np.zeros((len(plan.joints), 3))
    for name, angle in angles.items():
        given[plan.joints.index(name)] = angle if isinstance(angle, tuple) else (angle, 0, 0)
    sided = plan.twins != np.arange(len(given))
    return given, -MIRROR * given[plan.twins] * sided[:, None]
