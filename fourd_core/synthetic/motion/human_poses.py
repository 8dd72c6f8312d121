"""Human poses that motion capture has too few of: plain standing and sitting, gestures at a camera, and gymnastics.

Each is a rotation vector in radians for every joint, from a T-pose that faces +Z with its left at +X. They are written
for the spine and the left side, and drawn again for the right.
"""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from fourd_core.geometry.rotations import slerp
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.skeleton.priors import MIRROR

Angles = dict[str, tuple[float, float, float] | np.ndarray]
PoseMaker = Callable[[np.random.Generator], Angles]

SYMMETRIC_SHARE = 0.35
MAX_BLEND_SPEED = 1.2
"""A clip moves from one pose towards another, by up to this share of the way in a second."""


def standing(rng: np.random.Generator) -> Angles:
    """Upright, with straight knees and a level head."""
    splay = rng.triangular(-0.03, 0.02, 0.25)
    legs: Angles = {
        "LeftUpLeg": (rng.normal(-0.01, 0.04), rng.uniform(0, 0.25), splay),
        "LeftLeg": (rng.uniform(0, 0.08), 0, 0),
        "LeftFoot": (0, 0, -splay),
    }
    return legs | _trunk(0.02, 0.07, rng) | (_hanging_arm if rng.random() < 0.6 else _free_arm)(rng)


def gesturing(rng: np.random.Generator) -> Angles:
    """Standing or seated at a camera: the head turns, and the hands rest, wave, point or touch the face."""
    legs: Angles = {"LeftUpLeg": (-1.45, 0, 0.15), "LeftLeg": (1.4, 0, 0)} if rng.random() < 0.3 else {}
    arm = rng.choice(3, p=(0.35, 0.45, 0.2))
    return legs | _trunk(0.05, 0.17, rng) | (_hanging_arm, _raised_forearm, _free_arm)[arm](rng)


def on_the_floor(rng: np.random.Generator) -> Angles:
    """Seated with the knees drawn up, crossed or straight."""
    drawn_up, crossed, straight = (
        ([rng.normal(0, 0.15), rng.uniform(-0.05, 0.4), rng.uniform(-2.5, -2.0)], rng.uniform(1.8, 2.5)),
        ([rng.uniform(1.0, 1.5), rng.uniform(0.5, 0.9), rng.uniform(-1.9, -1.4)], rng.uniform(2.1, 2.5)),
        ([rng.normal(0.1, 0.2), rng.uniform(0, 0.7), rng.uniform(-1.6, -1.3)], rng.uniform(0, 0.3)),
    )
    thigh, knee = (drawn_up, crossed, straight)[rng.choice(3, p=(0.4, 0.4, 0.2))]
    legs: Angles = {"LeftUpLeg": Rotation.from_euler("yzx", thigh).as_rotvec(), "LeftLeg": (knee, 0, 0)}
    back: Angles = dict.fromkeys(("Spine", "Spine1", "Spine2"), (rng.uniform(0, 0.2), 0, 0))
    on_knee = _arm(rng.normal(0.9, 0.5), rng.uniform(-1.2, -0.5), rng.uniform(0.8, 1.5), rng.uniform(0.2, 1.5), rng)
    return _trunk(0, 0.12, rng) | back | legs | (on_knee if rng.random() < 0.7 else _free_arm(rng))


def gymnastic(rng: np.random.Generator) -> Angles:
    """Anywhere in a supple body's range, and more often than not with straight limbs."""
    arch, twist, lean = rng.triangular(-0.6, -0.05, 0.45), rng.normal(0, 0.14), rng.normal(0, 0.12)
    splay, swing = rng.triangular(-0.15, 0, 1.6), rng.triangular(-2.6, -0.1, 1.6)
    in_line = 0.2 if rng.random() < 0.25 else 1  # As in a handstand or a dive.
    thigh = Rotation.from_euler("yzx", [rng.normal(0.1, 0.3), in_line * splay, in_line * swing])
    return {
        **dict.fromkeys(("Spine", "Spine1", "Spine2"), (arch, twist, lean)),
        **dict.fromkeys(("Neck", "Head"), rng.normal((0.6 * arch, 0, 0), (0.28, 0.2, 0.08))),
        "LeftUpLeg": thigh.as_rotvec(),
        "LeftLeg": (rng.uniform(0, 2.4) * (rng.random() < 0.55), 0, 0),
        "LeftFoot": (rng.uniform(-0.3, 1.1), 0, 0),
    } | (_overhead_arm if rng.random() < 0.33 else _free_arm)(rng)


def blended_poses(
    make: PoseMaker, times: Float[np.ndarray, " frame"], rng: np.random.Generator
) -> Float[np.ndarray, "frame joint 4"]:
    """Quaternions, from one of `make`'s poses towards another."""
    start, end = (Rotation.from_rotvec(_both_sides(make, rng)).as_quat() for _ in range(2))
    return slerp(start, end, (MAX_BLEND_SPEED * rng.random() * times).clip(0, 1)[:, None])


def _both_sides(make: PoseMaker, rng: np.random.Generator) -> Float[np.ndarray, "joint 3"]:
    left, other = (
        np.array([angles.get(name, (0, 0, 0)) for name in HUMAN.joints]) for angles in (make(rng), make(rng))
    )
    right = -MIRROR * (left if rng.random() < SYMMETRIC_SHARE else other)[HUMAN.twins]
    return np.where([[name.startswith("Right")] for name in HUMAN.joints], right, left)


def _trunk(spine: float, head: float, rng: np.random.Generator) -> Angles:
    """With these standard deviations. A head turns twice as far as it nods."""
    bends = {name: rng.normal(0, spine, 3) for name in ("Spine", "Spine1", "Spine2")}
    return {**bends, **dict.fromkeys(("Neck", "Head"), rng.normal(0, head, 3) * (0.7, 1.5, 0.5))}


def _arm(twist: float, elevation: float, forwards: float, elbow: float, rng: np.random.Generator) -> Angles:
    """`elevation` is from the horizontal, `forwards` swings it about the vertical, and a negative `twist` turns a bent
    forearm upwards. The collarbone follows an arm that is raised."""
    shrug = 0.25 * max(elevation, 0)
    return {
        "LeftShoulder": (0, 0, shrug + rng.normal(-0.03, 0.05)),
        "LeftArm": Rotation.from_euler("xzy", [twist, elevation - shrug, -forwards]).as_rotvec(),
        "LeftForeArm": Rotation.from_euler("xy", [rng.normal(0, 0.5), -elbow]).as_rotvec(),
        "LeftHand": rng.normal(0, (0.4, 0.15, 0.3)),
    }


def _hanging_arm(rng: np.random.Generator) -> Angles:
    return _arm(rng.normal(0.2, 0.3), rng.uniform(-1.45, -1.15), rng.normal(0, 0.3), rng.uniform(0.05, 0.5), rng)


def _raised_forearm(rng: np.random.Generator) -> Angles:
    forwards = rng.uniform(0, 1.4)
    twist = rng.uniform(-1.1, 1.0) - forwards
    return _arm(twist, rng.triangular(-1.4, -1.1, -0.1), forwards, rng.uniform(1.2, 2.5), rng)


def _overhead_arm(rng: np.random.Generator) -> Angles:
    elbow = rng.uniform(0, 1.4) if rng.random() < 0.3 else 0.1
    return _arm(rng.normal(-1.2, 0.4), rng.uniform(1.0, 1.7), rng.uniform(0, 1.6), elbow, rng)


def _free_arm(rng: np.random.Generator) -> Angles:
    elevation, elbow = rng.uniform(-1.3, 1.5), rng.uniform(0.1, 2.2) if rng.random() < 0.5 else 0.1
    twist = rng.normal(-0.5 - 0.5 * elevation, 0.6)
    return _arm(twist, elevation, rng.triangular(-0.9, 0.3, 1.9), elbow, rng)
