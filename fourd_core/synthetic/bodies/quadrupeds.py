"""Horses and dogs: one body plan, with proportions that reach from a terrier's to a cow's."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from fourd_core.synthetic.bodies.body import SIDES, CapsuleBody, Triple
from fourd_core.synthetic.motion.gait import CreatureSpec, Gait, JointAngles, Variation, swing, wave


@dataclass(frozen=True)
class Proportions:
    """Lengths are against a back of 1, from hips to shoulders."""

    leg: float
    leg_radius: float
    girth: float
    neck: float
    neck_angle: float
    head: float
    muzzle: float
    tail: float
    tail_angle: float
    mane: bool
    coats: tuple[tuple[Triple, Triple, Triple], ...]
    """Choices of colour for the coat, the mane and tail, and the socks."""


CREAM, SOOT = (0.96, 0.92, 0.84), (0.2, 0.15, 0.13)
HORSE = Proportions(
    leg=1.16, leg_radius=0.047, girth=0.29, neck=0.62, neck_angle=50, head=0.13, muzzle=0.36, tail=0.75, tail_angle=-48,
    mane=True,
    coats=(((0.72, 0.4, 0.2), SOOT, CREAM), ((0.85, 0.68, 0.4), CREAM, CREAM), ((0.7, 0.7, 0.72), SOOT, SOOT)),
)  # fmt: skip
DOG = Proportions(
    leg=0.86, leg_radius=0.062, girth=0.27, neck=0.36, neck_angle=42, head=0.19, muzzle=0.31, tail=0.6, tail_angle=35,
    mane=False,
    coats=(((0.88, 0.62, 0.3), (0.6, 0.36, 0.18), CREAM), (SOOT, SOOT, (0.7, 0.45, 0.25)), (CREAM, SOOT, CREAM)),
)  # fmt: skip

FOOTFALLS = {"walk": (0.25, 0.75, 0.0, 0.5), "trot": (0.5, 0.0, 0.0, 0.5), "gallop": (0.55, 0.42, 0.12, 0.0)}
"""When each foot lands in the cycle: left fore, right fore, left hind, right hind."""


def quadruped(build: Proportions, variation: Variation) -> CreatureSpec:
    coat, hair, socks = variation.pick(build.coats)
    height, girth, slim = variation.size(build.leg, 0.2), variation.size(build.girth), variation.size(0.84, 0.1)
    body = CapsuleBody(softness=0.06)
    hips, chest = np.array([0, height, -0.45]), np.array([0, height * variation.size(1, 0.04), 0.45])
    middle = (hips + chest) / 2 - (0, 0.035, 0)
    waist = girth * variation.size(0.96, 0.08)
    body.bone("hips", None, hips)
    body.capsule(hips, middle, (girth * 0.95, waist), coat, (slim, 1, 1))
    body.bone("chest", "hips", middle)
    body.capsule(middle, chest, (waist, girth * 1.03), coat, (slim, 1.05, 1))
    if variation.pick((False, False, False, True)):
        body.capsule(
            middle, middle + (0, girth * 0.9, variation.near(0.1, 0.25)), (girth, girth * 0.6), coat, (0.7, 1, 1.2)
        )
    _neck_and_head(body, build, variation, chest + (0, girth * 0.2, 0.06), (coat, hair, socks))

    thick = variation.size(build.leg_radius, 0.22)
    for side, x in SIDES:
        out = x * girth * slim * 0.56
        fore = [(out, chest[1] - 0.08, 0.47), (out, height * 0.66, 0.43), (out, height * 0.36, 0.45)]
        hind = [(out, height - 0.03, -0.47), (out, height * 0.66, -0.4), (out, height * 0.39, -0.58)]
        for name, parent, joints, top in (("fore", "chest", fore, 0.52), ("hind", "hips", hind, 0.68)):
            z = joints[2][2] + 0.02
            joints += [(out, thick * 2.4, z), (out, thick * 1.2, z + 0.045)]
            radii = [girth * top, thick * 1.1 + girth * top * 0.27, thick * 1.08, thick * 0.92, thick * 1.25]
            body.limb(f"{side} {name}", parent, joints, radii, [coat, coat, socks, hair], (0.85, 1, 1))

    angle, step = math.radians(variation.near(build.tail_angle, 35)), variation.size(build.tail, 0.35) / 3
    tail = [hips + (0, girth * 0.55, -girth * 0.7)]
    for bend in (0.5, 0, -0.45) if build.mane else (-0.3, 0, 0.4):
        tail.append(tail[-1] + step * np.array([0, math.sin(angle + bend), -math.cos(angle + bend)]))
    body.limb(
        "tail", "hips", np.array(tail), np.array([0.045, 0.07, 0.07, 0.025]) * variation.size(1, 0.25), [hair] * 3
    )

    stride, rotation = variation.size(1), variation.near(0, 30)
    return CreatureSpec(
        body,
        (
            Gait("walk", 1.2, partial(_run, FOOTFALLS["walk"], 17 * stride, 0, rotation)),
            Gait("trot", 0.8, partial(_run, FOOTFALLS["trot"], 24 * stride, 1, rotation / 2)),
            Gait(
                "gallop", 0.66, partial(_run, FOOTFALLS["gallop"], 36 * stride, 7, 0), lambda p: 0.08 * swing(p - 0.3)
            ),
            Gait("graze", 3.0, _graze),
        ),
    )


def _neck_and_head(
    body: CapsuleBody, build: Proportions, variation: Variation, base: np.ndarray, colors: tuple[Triple, ...]
) -> None:
    coat, hair, socks = colors
    angle, skull = math.radians(variation.near(build.neck_angle, 28)), variation.size(build.head)
    reach = variation.size(build.neck, 0.25) * np.array([0, math.sin(angle), math.cos(angle)])
    crest = np.array([0, math.cos(angle), -math.sin(angle)])
    joints = base + np.outer([0, 0.5, 1], reach)
    radii = np.array([0.22, 0.1 + skull * 0.45, skull * 0.88]) * variation.size(1, 0.12)
    for i in range(2):
        body.bone(f"neck {i}", "neck 0" if i else "chest", joints[i])
        body.capsule(joints[i], joints[i + 1], (radii[i], radii[i + 1]), coat, (0.75, 1, 1))
        if build.mane:
            ends = joints[i : i + 2] + np.outer(radii[i : i + 2], crest)
            body.capsule(ends[0], ends[1], (0.07, 0.07), hair, (0.5, 1, 1))
    head, droop = joints[2], math.radians(variation.near(38 if build.mane else 12, 15))
    nose = variation.size(build.muzzle) * np.array([0, -math.sin(droop), math.cos(droop)])
    body.bone("head", "neck 1", head)
    body.capsule(head, head + nose * 0.3, (skull, skull * 0.92), coat, (0.82, 1, 1))
    body.capsule(head + nose * 0.4, head + nose, (skull * 0.62, 0.074), coat if build.mane else socks, (0.9, 1, 1))
    body.capsule(head + nose, head + nose * 1.14, (0.05, 0.045), SOOT)
    ear = variation.size(0.15, 0.25) * np.array([variation.near(0.35, 0.5), variation.pick((1, 1, -0.8)), -0.1])
    for _, x in SIDES:
        root = head + np.array([x * 0.55, 0.7, -0.15]) * skull
        body.capsule(root, root + ear * (x, 1, 1), (skull * 0.34, 0.018), coat if build.mane else hair, (1, 1, 0.7))
        body.sphere(head + nose * 0.33 + np.array([x * 0.64, 0.38, 0.28]) * skull, skull * 0.19)


def _run(footfalls: tuple[float, ...], stride: float, rock: float, rotation: float, phase: float) -> JointAngles:
    pose: JointAngles = {
        "hips": (rock * wave(phase + 0.2), 0, 0),
        "chest": (-0.5 * rock * wave(phase + 0.1), rotation / 4, 0),
        "neck 0": ((3 + rock) * wave(phase * (1 if rock > 2 else 2) + 0.4) + rock, rotation / 2, 0),
        "head": (-3 * wave(2 * phase + 0.3), rotation / 2, 0),
    }
    for i in range(3):
        pose[f"tail {i}"] = (1.5 * rock + rock * wave(phase - 0.15 * i), 10 * wave(phase - 0.15 * i), 0)
    for (side, _), fore, hind in zip(SIDES, footfalls[:2], footfalls[2:], strict=True):
        reach, fold = stride * wave(phase - fore), stride * swing(phase - fore + 0.04)
        for i, angle in enumerate((0.8 * reach, 0.3 * reach - 1.3 * fold, 2.7 * fold, 1.2 * fold)):
            pose[f"{side} fore {i}"] = (angle, 0, 0)
        reach, fold = stride * wave(phase - hind), stride * swing(phase - hind + 0.04)
        for i, angle in enumerate((0.9 * reach - 0.7 * fold, 1.4 * fold, -1.6 * fold, 1.6 * fold)):
            pose[f"{side} hind {i}"] = (angle, 0, 0)
    return pose


def _graze(phase: float) -> JointAngles:
    down = (1 - math.cos(2 * math.pi * phase)) / 2
    look = 25 * wave(phase)
    return {
        "neck 0": (62 * down, look, 0),
        "neck 1": (22 * down, look / 2, 0),
        "head": (-45 * down, look / 2, 0),
        "left fore 0": (-9, 0, 0),
        "right hind 0": (8, 0, 0),
        "tail 0": (0, 25 * wave(2 * phase), 0),
    }
