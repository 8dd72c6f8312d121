"""The parrot: in the air with its wings spread, or on foot with them folded."""

from functools import partial

import numpy as np

from fourd_core.synthetic.bodies.body import SIDES, CapsuleBody, Triple
from fourd_core.synthetic.motion.gait import CreatureSpec, Gait, JointAngles, Variation, swing, wave

RED, YELLOW, BLUE, GREEN = (0.9, 0.16, 0.13), (0.99, 0.8, 0.14), (0.13, 0.42, 0.88), (0.25, 0.72, 0.25)
PLUMAGES = ((RED, YELLOW, BLUE), (YELLOW, GREEN, BLUE), (GREEN, GREEN, RED), (BLUE, BLUE, YELLOW))
HORN, SLATE = (0.96, 0.9, 0.78), (0.28, 0.27, 0.3)


def parrot(variation: Variation) -> CreatureSpec:
    plumage = main, band, tips = variation.pick(PLUMAGES)
    flying, girth, y = variation.pick((True, False)), variation.size(0.2, 0.2), variation.size(0.5, 0.2)
    rump, breast = np.array([0, y, -0.22]), np.array([0, y + (0.08 if flying else variation.near(0.14, 0.14)), 0.12])
    body = CapsuleBody(softness=0.04)
    body.bone("body", None, (0, y, 0))
    body.capsule(rump, breast, (girth * 0.68, girth), main)

    body.bone("tail", "body", rump)
    length = variation.size(0.75, 0.35)
    for fan, color in ((-1, tips), (0, main), (1, tips)):
        end = rump + np.array([0.16 * fan, -0.16, -1 + 0.25 * abs(fan)]) * length
        body.capsule(rump, end, (0.085, 0.045), color, (1, 0.5, 1))

    skull, neck = variation.size(0.145), 1 if flying else variation.size(1.4, 0.5)
    head = breast + (0, 0.16 * neck, 0.22)
    body.bone("head", "body", breast + (0, 0.04, 0.08))
    body.capsule(breast + (0, 0.04, 0.08), head, (girth * 0.75 / max(neck, 1), skull * 0.9 / max(neck, 1)), main)
    body.capsule(head, head + (0, 0.005, 0.02), (skull, skull), main, (0.9, 1, 1))
    hook = head + (0, -0.015, skull + variation.size(0.075, 0.4))
    body.capsule(head + (0, 0.005, skull * 0.8), hook, (0.075, 0.05), HORN, (0.8, 1, 1))
    body.capsule(hook, hook + (0, -0.1, 0.012), (0.045, 0.012), HORN, (0.8, 1, 1))
    body.capsule(head + (0, -0.075, skull * 0.75), head + (0, -0.09, skull * 1.05), (0.045, 0.03), SLATE)
    for _, x in SIDES:
        body.sphere(head + np.array([x * 0.62, 0.2, 0.4]) * skull, skull * 0.33, (1, 1, 1))
        body.sphere(head + np.array([x * 0.82, 0.23, 0.48]) * skull, skull * 0.16)

    span = variation.size(0.46, 0.2)
    for side, x in SIDES:
        shoulder = breast + (x * girth * 0.7, girth * 0.35, -0.02)
        if flying:
            _spread_wing(body, side, shoulder, x * span, plumage)
        else:
            body.bone(f"{side} wing 0", "body", shoulder)
            body.capsule(
                shoulder - (0, 0.05, 0.04), rump + (x * girth * 0.5, 0.03, -0.2), (0.14, 0.05), band, (0.5, 1, 1)
            )
        foot = (x * 0.08, y - 0.22, -0.2) if flying else (x * 0.08, 0.03, -0.03)
        joints = [(x * 0.08, y - 0.03, -0.05), (x * 0.08, (y + foot[1]) / 2 - 0.02, -0.12), foot]
        joints.append((x * 0.09, foot[1] - 0.005, foot[2] + (-0.07 if flying else 0.11)))
        body.limb(f"{side} leg", "body", joints, [0.075, 0.028, 0.022, 0.022], [main, SLATE, SLATE])
    if flying:
        fly = partial(_fly, variation.size(38, 0.25), variation.near(-14, 18), variation.near(0, 20))
        return CreatureSpec(body, (Gait("fly", 0.9, fly, lambda phase: 0.4 + 0.12 * min(0.0, wave(phase))),))
    return CreatureSpec(body, (Gait("walk", 0.9, _strut),))


def _spread_wing(body: CapsuleBody, side: str, shoulder: np.ndarray, span: float, plumage: tuple[Triple, ...]) -> None:
    main, band, tips = plumage
    joints = shoulder + np.array([[0, 0, 0], [span, 0, 0.07], [1.75 * span, 0, 0.0]])
    for i in range(2):
        body.bone(f"{side} wing {i}", f"{side} wing 0" if i else "body", joints[i])
        body.capsule(joints[i], joints[i + 1], (0.085 - 0.015 * i, 0.07 - 0.02 * i), main, (1, 0.6, 1))
        for along in np.linspace(0.15, 1, 5):
            root, fan = joints[i] + along * (joints[i + 1] - joints[i]), 0.12 + 1.15 * i * along
            feather = 0.38 * np.array([np.sign(span) * np.sin(fan), 0, -np.cos(fan)])
            body.capsule(root + 0.2 * feather, root + 0.45 * feather, (0.055, 0.058), band, (1, 0.42, 1))
            body.capsule(root + 0.6 * feather, root + feather, (0.052, 0.04), tips, (1, 0.36, 1))


def _fly(beat: float, pitch: float, sweep: float, phase: float) -> JointAngles:
    pose: JointAngles = {
        "body": (pitch + 3 * wave(phase + 0.1), 0, 0),
        "head": (12 - 3 * wave(phase + 0.1), 0, 0),
        "tail": (6 + 7 * wave(phase - 0.2), 0, 0),
    }
    for side, x in SIDES:
        pose[f"{side} wing 0"] = (0, x * (sweep + 6 * wave(phase + 0.25)), x * (14 + beat * wave(phase)))
        pose[f"{side} wing 1"] = (0, 0, x * (-6 + 24 * wave(phase - 0.17)))
    return pose


def _strut(phase: float) -> JointAngles:
    pose: JointAngles = {
        "body": (0, 5 * wave(phase), 4 * wave(phase + 0.25)),
        "head": (10 * wave(2 * phase), 30 * wave(phase), 0),
        "tail": (6 * wave(2 * phase), -8 * wave(phase), 0),
    }
    for side, x in SIDES:
        at = phase + x / 4
        pose[f"{side} leg 0"] = (25 * wave(at) + 20 * swing(at), 0, 0)
        pose[f"{side} leg 1"] = (-50 * swing(at), 0, 0)
    return pose
