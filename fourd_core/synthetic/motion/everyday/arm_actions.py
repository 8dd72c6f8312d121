"""Actions of the arms. Each takes a pose of rest and a number of repetitions, and draws its own manner."""

import numpy as np
from numpy.random import Generator

from fourd_core.synthetic.motion.everyday.key_poses import Key, Pose, from_rest, raised_arm

MEETING = -0.26
"""How far outwards of its shoulder a hand meets the other one."""


def wave(rest: Pose, count: int, rng: Generator) -> list[Key]:
    """With the forearm, or with the whole arm."""
    if rng.random() < 0.62:
        upper, middle, swing = rng.uniform(25, 125), rng.normal(172, 12), rng.triangular(5, 22, 48)
        forwards, follow = rng.uniform(10, 80), rng.uniform(0, 0.5) * swing
        ends = [raised_arm(upper + side * follow, middle + side * swing, forwards) for side in (-1, 1)]
        period, both = rng.uniform(0.3, 0.65) + swing / 100, rng.random() < 0.12
    else:
        low, high, forwards = rng.uniform(55, 125), rng.uniform(140, 175), rng.uniform(0, 35)
        ends = [
            raised_arm(low, low + rng.uniform(0, 40), forwards),
            raised_arm(high, high + rng.uniform(5, 70), forwards),
        ]
        period, both = rng.uniform(0.8, 1.9), rng.random() < 0.5
    outer, inner = (rest.but(arm, arm if both else None) for arm in ends)
    return from_rest(rest, [Key(0, outer), *[Key(period / 2, inner, peak=True), Key(period / 2, outer)] * count], rng)


def clap(rest: Pose, count: int, rng: Generator) -> list[Key]:
    """As applause, with wide arms, or above the head."""
    kind, swivel = rng.choice(3, p=(0.62, 0.28, 0.1)), rng.uniform(0.2, 1.1)
    up, forwards = rng.uniform(-0.5, 0.15), rng.uniform(0.42, 0.88)
    gap = rng.uniform(0.14, 0.55) if kind == 0 else rng.uniform(0.55, 1.2)
    together, apart = (MEETING, up, forwards, swivel), (MEETING + gap, up - 0.05, forwards * (1 - gap**2 / 2), swivel)
    if kind == 2:
        together, apart = (MEETING, rng.uniform(0.7, 0.95), 0.25, 1.4), (gap - 0.45, 1.15 - 0.6 * gap, 0.2, 1.3)
    period = rng.uniform(0.25, 0.5) + gap * rng.uniform(0.3, 0.9)
    opened, closed = rest.but(arms=apart), rest.but(arms=together)
    keys = [Key(0, opened), *[Key(0.45 * period, closed, peak=True), Key(0.55 * period, opened)] * count]
    return from_rest(rest, keys if rng.random() < 0.5 else [*keys[:-1], Key(0.15, closed)], rng)


def throw(rest: Pose, count: int, rng: Generator) -> list[Key]:
    """Overarm, from a flick with a still body to a full throw with a step; or with both hands, or underarm."""
    vigour, kind, quick = rng.random() ** 2, rng.choice(3, p=(0.88, 0.06, 0.06)), rng.uniform(0.12, 0.32)
    arms = rng.uniform(
        [(0.05, 0.15, -0.2 - 0.4 * vigour, 0.5), (-0.1, 0.05, 0.75, 0.5), (-0.15 - 0.4 * vigour, -0.75, 0.6, 0.3)],
        [(0.55, 0.75, 0.25, 1.5), (0.3, 0.6, 0.95, 1.1), (0.2, 0.05, 0.95, 0.8)],
    )
    if kind == 1:
        arms[:, 0], arms[0, 1], vigour = -0.12, 0.7, 0
    if kind == 2:
        arms[:, :3] = (0.2, -0.85, -0.5), (0.15, -0.8, 0.6), (0.05, 0, 0.95)
    other = (0.1, rng.uniform(-0.6, 0.1), 0.7, 0.6) if rng.random() < vigour else None
    stride = vigour * np.array([(-0.3, 0.05, 0.25), (0.5, 0.05, 0.35)])
    trunks = np.array([(-0.15, 0.9, 0), (0.2, -0.3, 0), (0.55, -0.6, 0)]) * (vigour + rng.uniform(0, 0.25))
    cocked, release, after = (
        rest.but(arm, arm if kind == 1 else aim, trunk=rest.trunk + trunk, legs=rest.legs + step * stride)
        for arm, aim, trunk, step in zip(arms, (other, None, None), trunks, (0.5, 1, 1), strict=True)
    )
    wait, hold = rng.uniform(0.05, 0.45, 2)
    keys = [Key(0, cocked), Key(wait, cocked), Key(quick, release, peak=True), Key(quick, after), Key(hold / 2, after)]
    return [*from_rest(rest, keys, rng), Key(0.3, rest)] * count


def punch(rest: Pose, count: int, rng: Generator) -> list[Key]:
    """Straight or hooked, with one fist or each in turn, from a guard or from the ribs."""
    ready = rng.uniform((-0.2, -0.3, 0.3, 0.1), (0.05, 0.15, 0.5, 0.6)) if rng.random() < 0.8 else (0.1, -0.5, 0.2, 0.2)
    stance = rest.legs + rng.random() * np.array([(0.4, 0.1, 0.4), (-0.1, 0.1, 0.3)]) * (rng.random() < 0.6)
    alternates, twist = rng.random() < 0.6, rng.uniform(0.05, 0.6)
    guard = rest.but(ready, ready if alternates or rng.random() < 0.7 else None, legs=stance)
    out, back, wait, height = *rng.uniform((0.12, 0.15, 0), (0.3, 0.4, 0.4)), rng.uniform(-0.2, 0.2)
    keys = [Key(0, guard), Key(0.2, guard)]
    for number in range(count):
        fist = (0.4 * twist - 0.2, height, 0.98, 0.8) if rng.random() < 0.85 else (-0.25, height + 0.1, 0.7, 1.5)
        right = alternates and number % 2 == 1
        hit = guard.but(*((None, fist) if right else (fist,)), trunk=rest.trunk + (0.1, twist if right else -twist, 0))
        keys += [Key(out, hit, peak=True), Key(back, guard), Key(wait, guard)]
    return from_rest(rest, keys, rng)


def gesture(rest: Pose, count: int, rng: Generator) -> list[Key]:
    """Talking or signing: strokes with no rhythm in front of the chest and the face, with one hand or two."""
    keys, pose, two_handed, top = [], rest, rng.random(), rng.uniform(-0.3, 0.3)
    for _ in range(6 + count):
        left, right = rng.uniform((-0.4, -0.7, 0.3, 0.1), (0.25, top, 0.7, 0.8), (2, 4))
        pose = pose.but(left, right if rng.random() < two_handed else None, trunk=rest.trunk + rng.normal(0, 0.03, 3))
        keys += [Key(rng.uniform(0.2, 0.6), pose, peak=True), Key(rng.exponential(0.12), pose)]
    return from_rest(rest, keys, rng)


def hold(rest: Pose, count: int, rng: Generator) -> list[Key]:
    """Touching the face or the head, or holding the arms out."""
    places = (-0.2, 0.15, 0.3, 0.3), (-0.12, 0.5, 0.1, 1.2), (1, 0, 0.1, 0.5), (0.2, -0.15, 0.95, 0.5)
    arm = places[rng.choice(4, p=(0.45, 0.2, 0.2, 0.15))] + rng.normal(0, 0.06, 4)
    pose = rest.but(arm, arm if rng.random() < 0.3 else None)
    return from_rest(rest, [Key(0, pose), Key(1.0, pose, peak=True), Key(1.0, pose)], rng)


def stand_still(rest: Pose, count: int, rng: Generator) -> list[Key]:
    shifted = rest.but(legs=rest.legs + rng.normal(0, 0.03) * np.array([(0, 1, 0), (0, -1, 0)]))
    return [Key(0, rest), Key(1.5, shifted.but(trunk=rest.trunk + rng.normal(0, 0.04, 3)), peak=True), Key(1.5, rest)]
