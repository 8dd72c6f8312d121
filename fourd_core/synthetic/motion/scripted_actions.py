"""Everyday actions of the procedural person, as the angles that differ from standing at each phase from 0 to 1."""

import math
from collections.abc import Sequence

import numpy as np

from fourd_core.geometry.mesh import normalise
from fourd_core.geometry.rotations import shortest_arc
from fourd_core.synthetic.bodies.body import SIDES, Triple
from fourd_core.synthetic.bodies.person import ARM_SPREAD
from fourd_core.synthetic.motion.gait import JointAngles, swing, to_angles, wave

HANGING = np.array([0.14, -1, 0.03])


def _envelope(phase: float, ramp: float = 0.22) -> float:
    """Rises from rest, holds, and returns."""
    return math.sin(math.pi / 2 * min(max(min(phase, 1 - phase) - 0.03, 0) / ramp, 1)) ** 2


def standing() -> JointAngles:
    pose: JointAngles = {"hips": (0, 0, 0), "waist": (0, 0, 0), "chest": (0, 0, 0)}
    for side, x in SIDES:
        pose |= _leg(side, x) | _arm(side, x, HANGING, HANGING, 1)
    return pose


def _leg(side: str, x: int, forwards: float = 0, out: float = 0, bent: float = 0) -> JointAngles:
    return {f"{side} leg 0": (-forwards, 0, x * (out - 2)), f"{side} leg 1": (bent, 0, 0)}


def _arm(side: str, x: int, upper: Triple | np.ndarray, fore: Triple | np.ndarray, weight: float) -> JointAngles:
    """`upper` and `fore` are the bones' directions as (out, up, forwards). `weight` blends from a hanging arm."""
    rest_direction = np.array([x * math.sin(math.radians(ARM_SPREAD)), -math.cos(math.radians(ARM_SPREAD)), 0])
    directions = [
        normalise(HANGING + weight * (normalise(np.array(direction, float)) - HANGING)) * (x, 1, 1)
        for direction in (upper, fore)
    ]
    shoulder = shortest_arc(rest_direction, directions[0])
    elbow = shortest_arc(rest_direction, directions[1] @ shoulder)
    return {f"{side} arm 0": to_angles(shoulder), f"{side} arm 1": to_angles(elbow)}


def _arms(upper: Triple, fore: Triple, weight: float, sides: Sequence[tuple[str, int]] = SIDES) -> JointAngles:
    return {bone: rotation for side, x in sides for bone, rotation in _arm(side, x, upper, fore, weight).items()}


def wave_arms(sides: Sequence[tuple[str, int]], phase: float) -> JointAngles:
    sway = wave(2.5 * phase)
    return _arms((0.7 + 0.3 * sway, 0.55, 0.4), (0.1 + 0.8 * sway, 1, 0.3), _envelope(phase), sides)


def clap(phase: float) -> JointAngles:
    """One wide clap, as in MSR-Action3D."""
    apart = 1 - _envelope(min(max(2 * phase - 0.6, 0), 1), 0.42)
    upper, fore = (1.2 * apart - 0.1, -0.5, 1 - 0.7 * apart), (1.5 * apart - 0.45, 0.1 - 0.2 * apart, 1 - 0.6 * apart)
    return _arms(upper, fore, _envelope(phase))


def forward_kick(phase: float) -> JointAngles:
    return _leg(
        *SIDES[0], forwards=70 * _envelope(phase, 0.47) ** 3, bent=25 * _envelope(phase, 0.47) * wave(phase) ** 2
    )


def side_kick(phase: float) -> JointAngles:
    kick = _envelope(phase, 0.47) ** 2
    balance = _arms((0.5, -1, 0.1), (0.5, -0.8, 0.4), _envelope(phase))
    return {"hips": (0, 0, 15 * kick)} | _leg(*SIDES[0], 10 * kick, 45 * kick) | _leg(*SIDES[1], 0, 15 * kick) | balance


def jog(phase: float) -> JointAngles:
    weight, pose = _envelope(phase, 0.1), standing()
    for side, x in SIDES:
        at = 3 * phase + (1 - x) / 4
        pose |= _leg(side, x, forwards=40 * weight * swing(at), bent=85 * weight * swing(at))
        pose |= _arm(side, x, (0.2, -1, 0.5 * wave(at + 0.25)), (-0.2, 0.2 + 0.5 * wave(at + 0.25), 1), weight)
    return pose


def bend(phase: float) -> JointAngles:
    bow = _envelope(phase, 0.42)
    legs = _leg(*SIDES[0], forwards=62 * bow) | _leg(*SIDES[1], forwards=62 * bow)
    return {"hips": (55 * bow, 0, 0), "waist": (45 * bow, 0, 0)} | legs | _arms((0.1, 0.1, 1), (0, 0.1, 1), bow)


def squat(phase: float) -> JointAngles:
    low = _envelope(phase, 0.42)
    legs = _leg(*SIDES[0], 105 * low, 0, 115 * low) | _leg(*SIDES[1], 105 * low, 0, 115 * low)
    return {"hips": (25 * low, 0, 0)} | legs | _arms((0.1, 0.4, 1), (0, 0.4, 1), low)


def twist(phase: float) -> JointAngles:
    yaw = 30 * wave(2 * phase) * _envelope(phase)
    return {"waist": (0, yaw, 0), "chest": (0, yaw, 0)} | _arms((1, 0, 0), (1, 0, 0.1), _envelope(phase))


def salute(phase: float) -> JointAngles:
    return _arms((1, 0, 0.4), (-0.9, 0.9, 0.1), _envelope(phase, 0.3), SIDES[:1])
