"""The person, about 1.75 tall."""

from functools import partial

import numpy as np

from fourd_core.geometry.rotations import from_rotation_vectors
from fourd_core.synthetic.bodies.body import SIDES, CapsuleBody
from fourd_core.synthetic.motion.gait import CreatureSpec, Gait, JointAngles, Variation, swing, to_angles, wave

SKINS = ((0.8, 0.57, 0.42), (0.95, 0.77, 0.65), (0.55, 0.37, 0.26), (0.36, 0.24, 0.18))
SHIRTS = ((0.95, 0.42, 0.2), (0.2, 0.62, 0.6), (0.93, 0.93, 0.9), (0.15, 0.15, 0.17), (0.85, 0.75, 0.25))
TROUSERS = ((0.18, 0.28, 0.5), (0.14, 0.14, 0.16), (0.65, 0.58, 0.45), (0.45, 0.47, 0.5))
HAIR = ((0.2, 0.13, 0.1), (0.75, 0.58, 0.3), (0.08, 0.07, 0.07), (0.7, 0.7, 0.7))
ARM_SPREAD = 38
"""Degrees between the arms and the body as modelled, which keeps their surfaces apart."""


def person(variation: Variation) -> CreatureSpec:
    skin, shirt, trousers, hair = (variation.pick(choices) for choices in (SKINS, SHIRTS, TROUSERS, HAIR))
    hip, back, bulk = variation.size(0.92, 0.06), variation.size(0.5, 0.05), variation.size(1.04, 0.12)
    top, broad, deep = hip + back, variation.size(0.18, 0.07), variation.size(0.8, 0.1)
    body = CapsuleBody(softness=0.025)
    body.bone("hips", None, (0, hip, 0))
    body.capsule((-0.045, hip + 0.01, -0.01), (0.045, hip + 0.01, -0.01), (0.115 * bulk,) * 2, trousers, (1, 1, 0.95))
    if variation.pick((False,) * 5 + (True,)):
        body.capsule((0, hip, 0), (0, hip - 0.22, 0), (0.15 * bulk, 0.21 * bulk), trousers, (1, 0.8, 0.85))
    body.bone("waist", "hips", (0, hip + 0.08, 0))
    body.capsule((0, hip + 0.13, 0), (0, top - 0.24, 0.005), (0.142 * bulk, 0.135 * bulk), shirt, (1, 0.7, deep))
    body.bone("chest", "waist", (0, top - 0.24, 0))
    body.capsule((0, top - 0.22, 0.008), (0, top - 0.1, 0), (0.138 * bulk, 0.155 * bulk), shirt, (1, 0.8, deep))
    body.capsule((-broad * 0.8, top - 0.03, -0.01), (broad * 0.8, top - 0.03, -0.01), (0.056 * bulk,) * 2, shirt)
    if variation.pick((False,) * 7 + (True,)):
        body.capsule((0, top - 0.34, -0.18), (0, top - 0.12, -0.18), (0.14, 0.13), hair, (1, 1, 0.75))

    skull = variation.size(0.102, 0.08)
    head = np.array([0, top + 0.11 + skull, 0.012])
    body.bone("head", "chest", (0, top + 0.04, 0))
    body.capsule((0, top + 0.03, -0.01), head, (0.047, 0.045), skin)
    body.capsule(head, head + (0, -0.055, 0.022), (skull * 0.95, skull * 0.7), skin, (0.86, 1, 1))
    body.capsule(head + (0, -0.012, skull * 0.9), head + (0, -0.03, skull * 0.98), (0.008, 0.012), skin)
    locks = variation.pick((0.03, 0.03, 0.14))
    body.capsule(
        head + (0, 0.028, -0.012), head + (0, -locks, -0.04), (skull * 0.98, skull * 0.75), hair, (0.9, 0.9, 1)
    )
    for _, x in SIDES:
        body.sphere(head + np.array([x * 0.34, -0.03, 0.83]) * skull, 0.0115)

    sleeve, shin = variation.pick((skin, shirt)), variation.pick((trousers, trousers, skin))
    shoe, arm, baggy = variation.pick(SHIRTS[2:4]), variation.size(1, 0.05), variation.size(1, 0.1) * bulk
    for side, x in SIDES:
        down = np.array([x * np.sin(np.radians(ARM_SPREAD)), -np.cos(np.radians(ARM_SPREAD)), 0])
        joints = (x * broad, top - 0.035, -0.01) + np.outer([0, 0.28, 0.53, 0.63], down) * arm
        body.limb(f"{side} arm", "chest", joints, np.array([0.054, 0.041, 0.028, 0.034]) * bulk, [shirt, sleeve, skin])
        leg = [(x * 0.085, hip - 0.03, 0), (x * 0.125, hip * 0.54, 0.01), (x * 0.15, 0.085, -0.015)]
        body.limb(f"{side} leg", "hips", leg, np.array([0.086, 0.058, 0.039]) * baggy, [trousers, shin])
        body.bone(f"{side} foot", f"{side} leg 1", leg[2])
        body.capsule((x * 0.15, 0.042, -0.03), (x * 0.16, 0.034, 0.13), (0.046, 0.04), shoe, (1, 0.85, 1))

    dances = (
        Gait(f"dance {i}", 2.4, partial(_dance, variation.rng.uniform(0, 1, (24, 2)), 0.4 + 0.3 * i)) for i in range(3)
    )
    return CreatureSpec(
        body,
        (
            Gait("walk", 1.1, partial(_stride, variation.size(23), 0)),
            Gait(
                "run",
                0.72,
                partial(_stride, variation.size(36), 1),
                lambda phase: 0.07 * max(0.0, -wave(2 * phase + 0.25)),
            ),
            Gait("star jump", 1.1, _star_jump, lambda phase: 0.1 * abs(wave(phase))),
            *dances,
        ),
    )


def _stride(stride: float, hurry: float, phase: float) -> JointAngles:
    pose: JointAngles = {"hips": (2 + 6 * hurry, 6 * wave(phase), 0), "chest": (3 * hurry, -12 * wave(phase), 0)}
    for side, x in SIDES:
        at = phase + (1 - x) / 4
        fold = swing(at + 0.06)
        pose[f"{side} leg 0"] = (stride * (wave(at) - 0.55 * fold) - 4 - 10 * hurry, 0, -x * 3.5)
        pose[f"{side} leg 1"] = (6 + 14 * hurry + 2.3 * stride * fold, 0, 0)
        pose[f"{side} foot"] = (8 * wave(at), 0, 0)
        pose |= _arm(side, x, 8, stride * wave(at) - 10 * hurry, 18 + 60 * hurry + 10 * wave(at))
    return pose


def _star_jump(phase: float) -> JointAngles:
    apart = (1 - wave(phase + 0.25)) / 2
    pose: JointAngles = {}
    for side, x in SIDES:
        pose |= {f"{side} leg 0": (-6, 0, x * (19 * apart - 3)), f"{side} leg 1": (12, 0, 0)}
        pose |= _arm(side, x, 12 + 135 * apart, 5, 12)
    return pose


def _dance(moves: np.ndarray, energy: float, phase: float) -> JointAngles:
    """Every joint sways through its own share of its range, at its own moment."""
    amounts = iter([energy * reach * (1 + wave(phase + lag)) / 2 for reach, lag in moves])

    def between(low: float, high: float) -> float:
        return high * next(amounts) + low * next(amounts) if low else high * next(amounts)

    crouch, bow = between(0, 70), between(-15, 45)
    pose: JointAngles = {
        "hips": (0.3 * crouch, 0, 0),
        "waist": (bow, 0, between(-22, 22)),
        "chest": (bow / 2, between(-40, 40), 0),
        "head": (-bow / 3, 25 * wave(phase), 0),
    }
    for side, x in SIDES:
        pose[f"{side} leg 0"] = (-crouch + between(-85, 30), 0, x * (between(0, 35) - 3))
        pose[f"{side} leg 1"] = (1.3 * crouch + between(0, 75), 0, 0)
        pose |= _arm(side, x, 8 + between(0, 150), between(-35, 130), 10 + between(0, 130))
    return pose


def _arm(side: str, x: int, raised: float, forwards: float, bent: float) -> JointAngles:
    """Degrees out from the body, forwards at the shoulder and at the elbow."""
    hinge = np.array([-np.cos(np.radians(ARM_SPREAD)), -x * np.sin(np.radians(ARM_SPREAD)), 0])
    elbow = to_angles(from_rotation_vectors(hinge * np.radians(min(bent, 125))))
    return {f"{side} arm 0": (-forwards, 0, x * (raised - ARM_SPREAD)), f"{side} arm 1": elbow}
