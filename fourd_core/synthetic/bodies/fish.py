"""Fish and whales: a spine that bends, and fins of any size."""

from functools import partial

import numpy as np

from fourd_core.synthetic.bodies.body import SIDES, CapsuleBody, Triple
from fourd_core.synthetic.motion.gait import CreatureSpec, Gait, JointAngles, Variation, wave

SCALES = (
    ((0.95, 0.5, 0.15), (0.98, 0.8, 0.55)),
    ((0.3, 0.42, 0.55), (0.24, 0.33, 0.45)),
    ((0.75, 0.78, 0.8), (0.9, 0.75, 0.2)),
    ((0.2, 0.35, 0.75), (0.75, 0.2, 0.25)),
)
"""Choices of colour for the body and the fins."""
SPINE = np.array([0.45, 0.15, -0.15, -0.42, -0.68])
GIRTHS = np.array([0.9, 1, 0.85, 0.55, 0.25])
FIN = 0.22
"""A fin's thickness against its breadth."""


def fish(variation: Variation) -> CreatureSpec:
    skin, fins = variation.pick(SCALES)
    whale = variation.pick((False,) * 5 + (True,))
    radii, narrow = GIRTHS * variation.size(0.22, 0.3), (1.0 if whale else variation.size(0.66, 0.2), 1.0, 1.0)
    joints = np.column_stack([np.zeros(5), np.ones(5), SPINE])
    body = CapsuleBody(softness=0.03, belly=variation.pick((None, (0.92, 0.92, 0.88))))

    def fin(root: np.ndarray, tip: np.ndarray, breadth: float, flat: Triple) -> None:
        body.capsule(root, root + tip, (breadth, variation.size(0.3, 0.7) * breadth), fins, flat)

    upright, level = (FIN, 1.0, 1.0), (1.0, FIN, 1.0)
    for i in range(4):
        body.bone(f"spine {i}", f"spine {i - 1}" if i else None, joints[i])
        body.capsule(joints[i], joints[i + 1], (radii[i], radii[i + 1]), skin, narrow)
        for up in (1, -1):
            if variation.pick((i == 1, i == 1 and up > 0, False, i < 3)):
                sweep = np.array([0, up, -variation.size(0.7, 0.5)]) * variation.size(0.2, 0.45)
                fin(joints[i] + (0, up * radii[i] * 0.7, -0.08), sweep, variation.size(0.11, 0.3), upright)
    body.bone("tail", "spine 3", joints[4])
    length, fork = variation.size(0.27, 0.35), variation.size(0.8, 0.35)
    for x in (1, -1):
        lobe = np.array([x * fork, 0, -1] if whale else [0, x * fork, -1]) * length
        fin(joints[4], lobe, 0.1, level if whale else upright)

    body.bone("head", "spine 0", joints[0])
    nose = joints[0] + (0, variation.near(-0.03, 0.05), variation.size(0.22, 0.4))
    body.capsule(joints[0], nose, (radii[0], radii[0] * variation.size(0.45, 0.35)), skin, narrow)
    for _, x in SIDES:
        body.sphere(joints[0] + np.array([x * narrow[0] * 0.78, 0.25, 0.45]) * radii[0], radii[0] * 0.17)

    reach = np.array(
        [variation.near(0.8, 0.35), variation.near(-0.45, 0.45), variation.near(-0.6, 0.4)]
    ) * variation.size(0.22, 0.4)
    breadth, taper, flat = (
        variation.size(0.075, 0.3),
        variation.size(0.6, 0.6),
        variation.pick((level, level, (0.4, 1.0, 1.0))),
    )
    for side, x in SIDES:
        root = joints[0] + np.array([x * narrow[0] * 0.75, -0.4, -0.4]) * radii[0]
        body.bone(f"{side} fin", "spine 0", root)
        body.capsule(root, root + reach * (x, 1, 1), (breadth, breadth * taper), fins, flat)
    return CreatureSpec(body, (Gait("swim", 1.2, partial(_swim, variation.size(10, 0.35), whale)),))


def _swim(bend: float, whale: bool, phase: float) -> JointAngles:
    pose: JointAngles = {}
    for i, name in enumerate(("spine 0", "spine 1", "spine 2", "spine 3", "tail")):
        angle = bend * (0.4 + 0.3 * i) * wave(phase - 0.13 * i)
        pose[name] = (angle, 0, 0) if whale else (0, angle, 0)
    for side, x in SIDES:
        pose[f"{side} fin"] = (0, x * bend * wave(phase), x * bend * wave(phase + 0.25))
    return pose
