"""The app's example subjects. None of these species is in the training data, and all are wider than they look."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fourd_core.synthetic.bodies.body import SIDES, CapsuleBody, Triple
from fourd_core.synthetic.motion.gait import CreatureSpec, Gait, JointAngles, swing, wave

WHITE: Triple = (0.97, 0.96, 0.92)
CRAB_LEGS = 3
"""On each side."""


def crab() -> CreatureSpec:
    shell, tips = (0.88, 0.3, 0.18), (0.98, 0.72, 0.5)
    body = CapsuleBody(softness=0.04, belly=tips)
    body.bone("body", None, (0, 0.42, 0))
    body.capsule((-0.18, 0.42, 0), (0.18, 0.42, 0), (0.36, 0.36), shell, (1, 0.5, 1))
    for _, x in SIDES:
        body.capsule((x * 0.12, 0.5, 0.24), (x * 0.14, 0.68, 0.28), (0.035, 0.03), shell)
        body.sphere((x * 0.14, 0.7, 0.28), 0.058, WHITE)
        body.sphere((x * 0.145, 0.71, 0.32), 0.03)
    for side, x in SIDES:
        arm = np.array([(0.36, 0.42, 0.2), (0.62, 0.44, 0.42), (0.5, 0.5, 0.64)]) * (x, 1, 1)
        body.limb(f"{side} arm", "body", arm, [0.07, 0.065, 0.14], [shell, shell])
        body.capsule(arm[2], arm[2] + (-x * 0.22, -0.07, 0.2), (0.09, 0.03), tips)
        body.bone(f"{side} claw", f"{side} arm 1", arm[2])
        body.capsule(arm[2] + (0, 0.07, 0), arm[2] + (-x * 0.2, 0.12, 0.2), (0.07, 0.028), tips)
        for leg in range(CRAB_LEGS):
            z = 0.06 - 0.15 * leg
            joints = np.array([(0.4, 0.38, z), (0.76, 0.48, 1.9 * z), (0.98, 0.03, 2.6 * z)]) * (x, 1, 1)
            body.limb(f"{side} leg {leg}", "body", joints, [0.06, 0.055, 0.03], [shell, shell])
    return CreatureSpec(
        body, (Gait("walk", 1.0, partial(_scuttle, 16, 5)), Gait("wave", 1.2, partial(_scuttle, 4, 35)))
    )


def _scuttle(stride: float, raised: float, phase: float) -> JointAngles:
    pose: JointAngles = {"body": (-0.2 * raised, 0, 3 * wave(phase))}
    for side, x in SIDES:
        lifted = raised * (1 + x * wave(phase)) / 2
        pose |= {f"{side} arm 0": (-lifted, 0, x * 0.4 * lifted), f"{side} claw": (-0.6 * lifted, 0, 0)}
        for leg in range(CRAB_LEGS):
            at = phase + leg / 2 + x / 4
            pose[f"{side} leg {leg} 0"] = (0, 0, x * stride * swing(at))
            pose[f"{side} leg {leg} 1"] = (0, 0, stride * wave(at))
    return pose


def tortoise() -> CreatureSpec:
    skin, shell, plates = (0.55, 0.68, 0.35), (0.4, 0.27, 0.14), (0.74, 0.54, 0.24)
    body = CapsuleBody(softness=0.03, belly=(0.88, 0.8, 0.52))
    body.bone("body", None, (0, 0.4, 0))
    body.capsule((0, 0.42, -0.04), (0, 0.42, 0.04), (0.58, 0.58), shell, (1.15, 0.45, 1))
    body.capsule((0, 0.34, -0.04), (0, 0.34, 0.04), (0.66, 0.66), plates, (1.15, 0.14, 1))
    for radius, height, count in ((0, 0.65, 1), (0.35, 0.58, 7)):
        for angle in np.arange(count) * 2 * np.pi / count:
            centre = np.array([1.15 * radius * np.sin(angle), height, radius * np.cos(angle)])
            body.capsule(centre, centre + (0, 0.01, 0), (0.16, 0.16), plates, (1, 0.45, 1))
    body.limb("neck", "body", [(0, 0.36, 0.5), (0, 0.46, 0.8), (0, 0.48, 0.96)], [0.11, 0.1, 0.13], [skin, skin])
    for _, x in SIDES:
        body.sphere((x * 0.1, 0.54, 1.0), 0.033)
    body.limb("tail", "body", [(0, 0.3, -0.55), (0, 0.22, -0.85)], [0.07, 0.025], [skin])
    for side, x in SIDES:
        for name, z in (("fore", 0.33), ("hind", -0.33)):
            joints = [(x * 0.42, 0.3, z), (x * 0.66, 0.2, 1.35 * z), (x * 0.68, 0.08, 1.4 * z)]
            body.limb(f"{side} {name}", "body", joints, [0.11, 0.1, 0.1], [skin, skin])
    return CreatureSpec(body, (Gait("walk", 2.0, partial(_plod, 20, 6)), Gait("look", 1.5, partial(_plod, 3, 30))))


def _plod(stride: float, glance: float, phase: float) -> JointAngles:
    pose: JointAngles = {"neck 0": (-0.6 * glance, glance * wave(phase), 0), "tail 0": (0, 15 * wave(phase), 0)}
    for side, x in SIDES:
        for name, lag in (("fore", 0.0), ("hind", 0.5)):
            at = phase + lag + x / 4
            pose[f"{side} {name} 0"] = (0, x * stride * wave(at), x * stride * swing(at))
    return pose


def manta() -> CreatureSpec:
    back, flat = (0.2, 0.32, 0.55), (1.0, 0.22, 1.0)
    body = CapsuleBody(softness=0.06, belly=WHITE)
    body.bone("body", None, (0, 0.6, 0))
    body.capsule((0, 0.6, -0.22), (0, 0.6, 0.25), (0.2, 0.3), back, (1, 0.48, 1))
    for _, x in SIDES:
        body.capsule((x * 0.19, 0.6, 0.46), (x * 0.16, 0.56, 0.72), (0.065, 0.04), back)
        body.sphere((x * 0.22, 0.66, 0.43), 0.04, WHITE)
        body.sphere((x * 0.24, 0.675, 0.445), 0.023)
    tail: list[Triple] = [(0, 0.6, -0.35), (0, 0.6, -0.7), (0, 0.6, -1.05)]
    body.limb("tail", "body", tail, [0.055, 0.035, 0.025], [back, back])
    for side, x in SIDES:
        joints = [(x * 0.18, 0.6, 0.06), (x * 0.5, 0.6, 0.04), (x * 0.85, 0.6, -0.04), (x * 1.2, 0.6, -0.2)]
        body.limb(f"{side} fin", "body", joints, [0.4, 0.32, 0.21, 0.1], [back] * 3, flat)
    return CreatureSpec(body, (Gait("swim", 1.6, partial(_flap, 15, 0)), Gait("bank", 2.0, partial(_flap, 8, 14))))


def _flap(reach: float, bank: float, phase: float) -> JointAngles:
    pose: JointAngles = {"body": (4 * wave(phase), 0, bank * wave(phase + 0.1))}
    pose |= {f"tail {i}": (9 * wave(phase - 0.15 * i), bank * wave(phase), 0) for i in range(2)}
    for side, x in SIDES:
        pose |= {f"{side} fin {i}": (0, 0, x * reach * wave(phase - 0.1 * i)) for i in range(3)}
    return pose


EXAMPLES: dict[str, Callable[[], CreatureSpec]] = {"crab": crab, "tortoise": tortoise, "manta": manta}
"""Each has two animations, and the second is held out."""
