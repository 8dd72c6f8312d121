"""Actions of the legs and the trunk, written as those of the arms are."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from fourd_core.synthetic.motion.everyday.key_poses import HANGING, Key, Pose, raised_arm

GRAVITY = 9.8
FORWARDS, AT_CHEST, BEHIND_HEAD = (0, -0.1, 0.97, 0.5), (-0.2, -0.15, 0.42, 0.5), (-0.05, 0.4, -0.05, 1.5)
ON_THIGH, SWUNG_BACK, GUARD = (0, -0.78, 0.45, 0.6), (0.15, -0.8, -0.5, 0.4), (0, -0.2, 0.45, 0.4)
SWAY = np.array([(0, 1, 0), (0, -1, 0)])
"""Of the legs, which moves the hips to one side."""


def _one_of(rng: Generator, *arms: object) -> np.ndarray:
    return np.array(arms[rng.integers(len(arms))]) + rng.normal(0, 0.08, 4)


def kick(rest: Pose, count: int, rng: Generator) -> list[Key]:
    """Forwards or sideways, from a raised knee or a back swing."""
    size, azimuth = rng.uniform(0.65, 1.7), rng.choice([0, 0, np.pi / 2, rng.uniform(0, 1.5)])
    leg, quick = size * np.array([np.cos(azimuth), 0.85 * np.sin(azimuth), 0.08]), rng.uniform(0.13, 0.32)
    ready = rest.but(arms=_one_of(rng, HANGING, GUARD, (0.55, -0.7, 0.1, 0.6)))
    lean = rest.trunk + rng.uniform(0.1, 0.45) * leg[[0, 2, 1]] * (-0.6, 0, 1.3)
    folded = ready.but(legs=[0.7 * leg + (0.15, 0, rng.uniform(0.4, 1.6)), rest.legs[1]], trunk=lean / 2)
    first = folded if rng.random() < 0.65 else ready.but(legs=[(-0.4, 0.05, 1), rest.legs[1]])
    out, down = ready.but(legs=[leg, rest.legs[1]], trunk=lean), rest.towards(ready, rng.random())
    once = [Key(1.4 * quick, first), Key(quick, out, True), Key(quick, folded), Key(1.4 * quick, down)]
    return [Key(0, down), *[*once, Key(rng.uniform(0.1, 0.6), down)] * count]


def jump(rest: Pose, count: int, rng: Generator) -> list[Key]:
    """From small hops to a leap out of a crouch."""
    height = rng.uniform(0.1, 0.45)
    depth, flight = height * rng.uniform(0.9, 2.6), (2 * height / GRAVITY) ** 0.5
    low, high = [(HANGING, HANGING), (SWUNG_BACK, GUARD), (SWUNG_BACK, (0.2, 0.7, 0.6, 0.9)), (GUARD, GUARD)][
        rng.integers(4)
    ]
    crouch = rest.but(
        arms=low, legs=rest.legs + depth * np.array([1, 0.05, 1.7]), trunk=rest.trunk + (0.7 * depth, 0, 0)
    )
    top = rest.but(arms=high, legs=rest.legs + rng.exponential(0.2) * np.array([0.7, 0, 1.6]), jump=height)
    push, leaving = 0.06 + 0.15 * depth, rest.but(arms=crouch.towards(top, 0.7).arms, jump=0.05)
    once = [Key(push, leaving), Key(flight, top, True), Key(flight, leaving), Key(push, crouch)]
    once += [Key(0.35, rest), Key(rng.uniform(0, 0.4), rest), Key(0.35, crouch)] * (rng.random() < 0.35)
    return [Key(0, rest), Key(0.35, crouch), *(once * count)[: len(once) * (count - 1) + 4], Key(0.35, rest)]


def jumping_jacks(rest: Pose, count: int, rng: Generator) -> list[Key]:
    quarter, spread, knee, hop = rng.uniform((0.19, 0.16, 0.1, 0.04), (0.36, 0.45, 0.55, 0.17))
    low, high, elbow, forwards = rng.uniform((5, 125, 0, 0), (30, 172, 60, 25))
    closed = rest.but(arms=raised_arm(low, low, 0), legs=(knee / 2, -0.02, knee))
    rising = rest.but(arms=raised_arm(85, 85 + elbow / 2, forwards), legs=(0, spread / 2, 0.1), jump=hop)
    opened = rest.but(arms=raised_arm(high, high + elbow, forwards), legs=(knee / 2, spread, knee))
    once = [Key(quarter, rising), Key(quarter, opened, True), Key(quarter, rising), Key(quarter, closed)]
    return [Key(0, closed), *once * count]


def squat(rest: Pose, count: int, rng: Generator) -> list[Key]:
    thigh, shin, spread, lean, half = rng.uniform((0.95, 0.35, 0.03, 0.2, 0.55), (1.9, 0.8, 0.5, 1.1, 1.5))
    arm = _one_of(rng, FORWARDS, FORWARDS, AT_CHEST, AT_CHEST, BEHIND_HEAD, rest.arms[0], (0.4, 0.05, 0, 0.4))
    low = rest.but(arms=arm, legs=(thigh, spread, thigh + shin), trunk=rest.trunk + (lean, 0, 0))
    high = rest.but(arms=arm if rng.random() < 0.55 else rest.arms, legs=rest.legs + (0, spread / 3, 0))
    once = [Key(half, low, True), Key(rng.uniform(0, 0.2), low), Key(0.9 * half, high), Key(rng.uniform(0, 0.5), high)]
    return [Key(0, high), *once * count]


def push_up(rest: Pose, count: int, rng: Generator) -> list[Key]:
    """Written upright, as if against a wall. With bent knees it is done on the knees."""
    out, down, swivel, depth, half = rng.uniform((0.05, -0.35, 0.4, 0.25, 0.45), (0.4, -0.05, 1.4, 0.6, 1.3))
    legs = rng.normal(0.08, 0.1), 0.03, rng.uniform(0.7, 1.6) * (rng.random() < 0.2)
    high, low = (rest.but(arms=(out, down, reach, swivel), legs=legs) for reach in (0.95, depth))
    return [Key(0, high), *[Key(half, low, True), Key(half, high), Key(rng.uniform(0, 0.4), high)] * count]


def bend(rest: Pose, count: int, rng: Generator) -> list[Key]:
    """A bow, touching the toes, or picking something up."""
    angle, knee, half = rng.uniform(1.1, 2.7), rng.uniform(0, 0.9) * rng.random(), rng.uniform(0.55, 1.3)
    reach = rng.uniform((-0.15, -1, -0.1, 0.3), (0.1, -0.9, 0.4, 0.6))
    other = reach if rng.random() < 0.5 else _one_of(rng, (0.1, -0.6, -0.4, 0.8), (0.15, -0.1, -0.9, 0.5), HANGING)
    legs = rest.legs + knee * np.array([0.8, 0, 1.2]) + rng.normal(0, 0.12) * np.array([(1, 0, 0), (-1, 0, 0)])
    low = rest.but(reach, other, legs=legs, trunk=rest.trunk + (angle, 0, 0))
    return [
        Key(0, rest),
        *[Key(half, low, True), Key(rng.uniform(0, 0.4), low), Key(half, rest), Key(0.3, rest)] * count,
    ]


def seated(rest: Pose, rng: Generator) -> Pose:
    """On a chair, a stool or the floor."""
    thigh, knee = rng.uniform((1.15, 1.0), (1.7, 1.9)) if rng.random() < 0.85 else rng.uniform((1.9, 1.4), (2.3, 2.4))
    legs = (thigh, rng.uniform(0, 0.35), knee) + rng.normal(0, 0.05, (2, 3))
    return rest.but(
        arms=ON_THIGH + rng.normal(0, 0.1, (2, 4)), legs=legs, trunk=rest.trunk + (rng.uniform(-0.3, 0.5), 0, 0)
    )


def sit_down(rest: Pose, count: int, rng: Generator) -> list[Key]:
    end, lean, third = seated(rest, rng), rng.uniform(0.3, 1.2), rng.uniform(0.25, 0.65)
    arm = _one_of(rng, HANGING, ON_THIGH, (0.25, -0.85, -0.3, 0.6))
    lowering = rest.towards(end, 0.55).but(arms=arm, trunk=rest.trunk + (lean, 0, 0))
    landed = end.but(arms=arm, trunk=lowering.trunk * 0.9)
    return [Key(0, rest), Key(1.3 * third, lowering, True), Key(0.8 * third, landed), Key(third, end)]


def stand_up(rest: Pose, count: int, rng: Generator) -> list[Key]:
    keys = sit_down(rest, count, rng)[::-1]
    return [replace(key, seconds=seconds) for key, seconds in zip(keys, [0, *(k.seconds for k in keys)], strict=False)]


def walk(rest: Pose, count: int, rng: Generator) -> list[Key]:
    """On the spot. The motion library has walks that travel."""
    lift, swing = rng.uniform(0.4, 1.1), rng.uniform(0.15, 0.45)
    return _steps(rest, (0.12, -0.92, 0.1, 0.3), swing, (lift, 0, 1.5 * lift), rng.uniform(0.5, 0.75), 0)


def run(rest: Pose, count: int, rng: Generator) -> list[Key]:
    """On the spot, with the knees or the heels raised."""
    arm, leg = (0.02, rng.uniform(-0.62, -0.4), 0.32, 0.3), (rng.uniform(0.2, 1.2), 0, rng.uniform(1.1, 1.9))
    return _steps(rest, arm, rng.uniform(0.1, 0.35), leg, rng.uniform(0.28, 0.42), rng.uniform(0.03, 0.1))


def _steps(rest: Pose, arm: tuple[float, ...], swing: float, leg: object, seconds: float, hop: float) -> list[Key]:
    arms, legs = arm + swing * np.array([(0.1, 0, -1, 0), (-0.2, 0.5, 1, 0)]), [leg, (2.5 * hop, 0, 5 * hop)]
    left, right = (rest.but(arms=arms[::order], legs=legs[::order]) for order in (1, -1))
    between = Key(seconds / 2, rest.but(arms=arm, legs=(0.15, 0, 0.3), jump=hop))
    return [between, Key(seconds / 2, left, True), between, Key(seconds / 2, right, True)] * 5


def dance(rest: Pose, count: int, rng: Generator) -> list[Key]:
    """On the spot and to a beat: the hips sway, the knees bounce, and the arms go from one figure to another.

    Some dancers repeat two figures, in turn or with one arm. Only the body tells that from a wave or a clap.
    """
    beat, sway, bounce, twist, lean, step = rng.uniform((0.35, 0.05, 0, 0, -0.25, 0), (0.8, 0.2, 0.4, 0.6, 0.25, 0.6))
    keys, top, repeats, mirrors = [Key(0, rest)], rng.uniform(-0.3, 0.9), rng.random() < 0.4, rng.random() < 0.6
    figures = rng.uniform((-0.35, -0.8, 0.15, 0.3), (0.8, top, 0.7, 1.4), (8, 2, 4))
    figures[:, 1] = np.where(rng.random((8, 1)) < 0.5, figures[:, 0], figures[:, 1])
    order = np.arange(8) % 2 if repeats else np.cumsum(rng.random(8) < 0.7) % 8
    for side, arms in zip((1, -1) * 4, figures[order], strict=True):
        arms = arms[::side] if mirrors else arms
        lifted = np.array([(0.7, 0.15, 1.2), (0, 0, 0)])[::side] * step * rng.random()
        trunk = rest.trunk + side * np.array([0, twist, lean]) + rng.normal(0, 0.1, 3)
        pose = rest.but(arms=arms, legs=rest.legs + side * sway * SWAY + lifted + (0, 0.06, 0), trunk=trunk)
        dip = keys[-1].pose.towards(pose, 0.5)
        keys += [Key(beat / 2, dip.but(legs=dip.legs + (bounce, 0, 2 * bounce))), Key(beat / 2, pose, True)]
    return keys


def stretch(rest: Pose, count: int, rng: Generator) -> list[Key]:
    """Slow twists, or leans to each side."""
    held = rest.but(arms=_one_of(rng, (0.12, -0.68, 0.05, 1.4), (1, 0, 0, 0.5), BEHIND_HEAD, HANGING))
    turn, half = np.array([(0, 1.1, 0), (0, 0, 0.7)])[rng.integers(2)] * rng.uniform(0.6, 1.1), rng.uniform(0.9, 1.6)
    return [Key(half, held.but(trunk=rest.trunk + side * turn), True) for side in (1, -1, 1, -1)]


def sit_still(rest: Pose, count: int, rng: Generator) -> list[Key]:
    pose = seated(rest, rng)
    return [Key(0, pose), Key(1.5, pose, True), Key(1.5, pose)]
