"""Animals that go on their hind legs with a tail behind, from a tyrannosaur to a kangaroo."""

import math
from functools import partial

import numpy as np

from fourd_core.synthetic.bodies.body import SIDES, CapsuleBody
from fourd_core.synthetic.motion.gait import CreatureSpec, Gait, JointAngles, Variation, swing, wave

HIDES = ((0.42, 0.5, 0.28), (0.62, 0.42, 0.28), (0.45, 0.45, 0.5), (0.7, 0.3, 0.2))
TAIL_BONES = 4
GAITS = (("walk", 1.3, 1.0, 0.5), ("run", 0.7, 1.6, 0.5), ("hop", 0.8, 1.5, 0.0))
"""Each one's period, its stride against the walk's, and how far the right leg lags the left."""


def dinosaur(variation: Variation) -> CreatureSpec:
    hide, height, girth = variation.pick(HIDES), variation.size(0.85, 0.18), variation.size(0.27, 0.18)
    slim, rise = (variation.size(0.8, 0.12), 1.0, 1.0), variation.near(25, 30)
    body = CapsuleBody(softness=0.05, belly=variation.pick((None, (0.88, 0.82, 0.62))))

    def towards(degrees: float, length: float) -> np.ndarray:
        return length * np.array([0, math.sin(math.radians(degrees)), math.cos(math.radians(degrees))])

    hips = np.array([0, height, 0])
    chest = hips + towards(rise, variation.size(0.5, 0.2))
    head, skull = chest + towards(rise + variation.near(25, 20), variation.size(0.4, 0.3)), variation.size(0.16, 0.25)
    body.bone("hips", None, hips)
    body.capsule(hips, chest, (girth, girth * 0.85), hide, slim)
    body.bone("neck", "hips", chest)
    body.capsule(chest, head, (girth * 0.7, skull * 0.8), hide, slim)
    body.bone("head", "neck", head)
    snout = towards(variation.near(-12, 15), variation.size(0.33, 0.25))
    body.capsule(head, head + snout, (skull, skull * 0.6), hide, slim)
    for _, x in SIDES:
        body.sphere(head + snout * 0.2 + np.array([x * slim[0] * 0.78, 0.4, 0]) * skull, skull * 0.17)
    body.bone("jaw", "head", chin := head - (0, skull * 0.6, 0))
    body.capsule(chin, chin + snout * 0.9, (skull * 0.6, skull * 0.35), hide, (1, 0.7, 1))

    step, curl = variation.size(1.3, 0.25) / TAIL_BONES, variation.near(-5, 10)
    steps = [towards(180 + rise * 0.6 + curl * i, step) for i in range(TAIL_BONES)]
    tail = np.cumsum([hips, *steps], axis=0)
    body.limb("tail", "hips", tail, np.geomspace(girth * 0.9, 0.035, TAIL_BONES + 1), [hide] * TAIL_BONES, slim)

    thick, arm = variation.size(0.06, 0.2), variation.size(0.2, 0.35)
    for side, x in SIDES:
        out = x * girth * slim[0] * 0.85
        leg = [(out, height, 0), (out, height * 0.6, 0.15), (out, height * 0.3, -0.1), (out, thick, 0)]
        radii = [girth * 0.72, thick * 1.8, thick, thick, thick * 0.8]
        body.limb(f"{side} leg", "hips", [*leg, (out, thick * 0.8, 0.2)], radii, [hide] * 4, (0.8, 1, 1))
        joints = chest + (out * 0.85, -girth * 0.3, 0) + arm * np.array([[0, 0, 0], [x * 0.2, -1, 0], [0, -1.4, 0.8]])
        body.limb(f"{side} arm", "hips", joints, np.array([1.1, 0.7, 0.5]) * thick, [hide] * 2)
    stride, gape = variation.size(22), variation.near(12, 12)
    gaits = (Gait(name, period, partial(_step, stride * reach, lag, gape)) for name, period, reach, lag in GAITS)
    return CreatureSpec(body, tuple(gaits))


def _step(stride: float, lag: float, gape: float, phase: float) -> JointAngles:
    sway = 12 * lag
    pose: JointAngles = {
        "hips": (0.25 * stride - 5, sway * wave(phase), 0),
        "neck": (4 * wave(2 * phase), -sway * wave(phase), 0),
        "jaw": (gape * (1 + wave(phase)), 0, 0),
    }
    for i in range(TAIL_BONES):
        pose[f"tail {i}"] = (3 * wave(2 * phase - 0.15 * i), -sway * wave(phase - 0.12 * i), 0)
    for side, x in SIDES:
        at = phase + lag * (x < 0)
        reach, fold = stride * wave(at), stride * swing(at + 0.04)
        for i, angle in enumerate((reach - 0.9 * fold, 1.4 * fold, -1.5 * fold, 1.6 * fold)):
            pose[f"{side} leg {i}"] = (angle, 0, 0)
        pose[f"{side} arm 0"] = (-0.6 * reach, 0, 0)
    return pose
