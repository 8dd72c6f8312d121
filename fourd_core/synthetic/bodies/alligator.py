"""The alligator."""

from functools import partial

import numpy as np

from fourd_core.synthetic.bodies.body import SIDES, CapsuleBody
from fourd_core.synthetic.motion.gait import CreatureSpec, Gait, JointAngles, Variation, swing, wave

HIDES = ((0.33, 0.56, 0.27), (0.36, 0.42, 0.25), (0.24, 0.4, 0.38))
TAIL_BONES = 5


def alligator(variation: Variation) -> CreatureSpec:
    hide = variation.pick(HIDES)
    ridge = (hide[0] * 0.55, hide[1] * 0.62, hide[2] * 0.55)
    y, girth, flat = variation.size(0.36), variation.size(0.25), (1.15, variation.size(0.8, 0.12), 1.0)
    body = CapsuleBody(softness=0.05, belly=(0.9, 0.86, 0.58))

    def plated(name: str, parent: str | None, start: float, end: float, radii: tuple[float, float]) -> None:
        body.bone(name, parent, (0, y, start))
        body.capsule((0, y, start), (0, y, end), radii, hide, flat)
        for along in (0.25, 0.75):
            z, radius = start + along * (end - start), radii[0] + along * (radii[1] - radii[0])
            for _, x in SIDES:
                top = np.array([x * radius * 0.33, y + radius * flat[1] * 0.85, z])
                body.capsule(top, top + (0, 0.06, -0.02), (0.042, 0.014), ridge, (0.7, 1, 1.2))

    plated("hips", None, -0.35, 0, (girth * 0.85, girth))
    plated("chest", "hips", 0, 0.4, (girth, girth * 0.82))
    step, radii = variation.size(1.3, 0.2) / TAIL_BONES, np.linspace(girth * 0.8, 0.03, TAIL_BONES + 1)
    for i in range(TAIL_BONES):
        parent = f"tail {i - 1}" if i else "hips"
        plated(f"tail {i}", parent, -0.35 - i * step, -0.35 - (i + 1) * step, (radii[i], radii[i + 1]))

    tip = 0.78 + variation.size(0.5, 0.25)
    body.bone("head", "chest", (0, y, 0.48))
    body.capsule((0, y, 0.48), (0, y + 0.07, 0.74), (girth * 0.76, 0.17), hide, flat)
    body.capsule((0, y + 0.09, 0.8), (0, y + 0.075, tip), (0.13, 0.095), hide, (1.1, 0.55, 1))
    for _, x in SIDES:
        body.capsule((x * 0.085, y + 0.19, 0.76), (x * 0.085, y + 0.2, 0.78), (0.055, 0.055), hide)
        body.sphere((x * 0.108, y + 0.215, 0.8), 0.042, (0.98, 0.85, 0.3))
        body.sphere((x * 0.128, y + 0.222, 0.814), 0.023)
        body.sphere((x * 0.04, y + 0.125, tip + 0.02), 0.017, ridge)
        for along in np.linspace(0.25, 1, 5):
            body.sphere((x * (0.13 - 0.04 * along), y + 0.04, 0.8 + along * (tip - 0.8)), 0.018, (1, 1, 0.95))
    body.bone("jaw", "head", (0, y - 0.02, 0.7))
    body.capsule((0, y - 0.04, 0.74), (0, y - 0.1, tip - 0.03), (0.12, 0.075), hide, (1.1, 0.45, 1))

    for side, x in SIDES:
        for name, parent, z in (("fore", "chest", 0.36), ("hind", "hips", -0.33)):
            out = x * (girth + 0.17)
            joints = [(x * girth * 0.7, y - 0.03, z), (out, y * 0.68, z - 0.03), (out, 0.07, z), (out, 0.05, z + 0.08)]
            body.limb(f"{side} {name}", parent, joints, [0.105, 0.075, 0.055, 0.048], [hide] * 3)
            for toe in (-0.07, 0, 0.07):
                body.capsule(joints[2], (out + toe, 0.028, z + 0.17), (0.035, 0.022), hide)
    return CreatureSpec(body, (Gait("walk", 1.5, partial(_crawl, 24, 4)), Gait("snap", 1.0, partial(_crawl, 32, 30))))


def _crawl(stride: float, gape: float, phase: float) -> JointAngles:
    bite = gape * (1 + wave(phase)) / 2
    pose: JointAngles = {
        "hips": (0, 7 * wave(phase), 0),
        "chest": (0, -13 * wave(phase), 0),
        "head": (-0.7 * bite, 8 * wave(phase - 0.05), 0),
        "jaw": (bite - 5, 0, 0),
    }
    for i in range(TAIL_BONES):
        pose[f"tail {i}"] = (-4 + 1.5 * i, 11 * wave(phase - 0.1 * i), 0)
    for side, x in SIDES:
        for name, lag in (("fore", 0.25), ("hind", 0.75)):
            at = phase + lag * x - 0.25
            pose[f"{side} {name} 0"] = (0.5 * stride * wave(at), x * stride * wave(at), x * 22 * swing(at))
            pose[f"{side} {name} 2"] = (-0.5 * stride * wave(at), -x * 0.6 * stride * wave(at), 0)
    return pose
