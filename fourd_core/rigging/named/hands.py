"""A person's hands, relaxed, with a thumb and four fingers. No frame shows enough of them to fit their shape."""

from functools import cache
from itertools import pairwise

import numpy as np

from fourd_core.geometry.mesh import Mesh
from fourd_core.rigging.named.body import Body
from fourd_core.rigging.named.capsules import Capsule, capsule_union
from fourd_core.rigging.named.magnification import Magnification
from fourd_core.skeleton.body_plans import HUMAN

LENGTH = 0.098
"""From the wrist to the tip of the straight middle finger, as a share of the person's height."""
FINGERS = ((0.165, 0.5, 0.15, 0.43), (0.055, 0.52, 0.02, 0.48), (-0.055, 0.5, -0.13, 0.45), (-0.16, 0.45, -0.28, 0.37))
"""In hand lengths: how far each knuckle is towards the thumb and from the wrist, the finger's splay, and its length."""
PHALANGES = ((0.45, 0.15, 0.052), (0.3, 0.5, 0.048), (0.2, 0.8, 0.043))
"""Each one's share of its finger, its angle under the palm's plane, and the radius at its end."""
THUMB = (
    ((0.1, -0.03, 0.08), 0.1),
    ((0.25, -0.1, 0.23), 0.072),
    ((0.39, -0.15, 0.32), 0.06),
    ((0.52, -0.18, 0.37), 0.05),
)
INSET, STUMP = 0.08, 0.12
"""How far before the wrist's joint a hand begins; and the share of its length to which what lay beyond shrinks."""
MAGNIFICATION = 2.3


def with_hands(body: Body, reach: np.ndarray) -> tuple[Body, list[Magnification]]:
    """In place of those that it has, unless its arms end short of them, between the values of x in `reach`."""
    joints, balls = body.skeleton.joints, []
    for side, sign, end in (("Left", 1, reach[1]), ("Right", -1, reach[0])):
        elbow, wrist = HUMAN.indices(f"{side}ForeArm", f"{side}Hand")
        vertices, length = body.mesh.vertices, LENGTH * np.ptp(joints[:, 1])
        beyond, on_arm = (
            sign * (vertices[:, 0] - joints[wrist, 0]) / length,
            body.weights[:, [elbow, wrist]].sum(axis=1),
        )
        if np.isfinite(end) or not on_arm.any():
            continue
        origin = np.average(vertices, axis=0, weights=on_arm / (1 + (beyond / 0.2) ** 4))
        origin[0] = joints[wrist, 0] - sign * INSET * length
        shrinking = (on_arm > 0.5) * (1 - STUMP) * (beyond / 0.15).clip(0, 1)
        body = body.with_vertices(vertices + shrinking[:, None] * (origin - vertices))
        hand = _left_hand().transformed(length * np.diag([sign, 1.0, 1]), origin)
        share = (0.5 + _left_hand().vertices[:, :1] / 0.25).clip(0, 1)
        one_hot = np.eye(len(joints), dtype=np.float32)
        body = body.joined(hand, share * one_hot[wrist] + (1 - share) * one_hot[elbow])
        balls.append(Magnification(origin + length * np.array([0.62 * sign, -0.08, 0.05]), 0.5 * length, MAGNIFICATION))
    return body, balls


@cache
def _left_hand() -> Mesh:
    """Of length 1, with its wrist at the origin. It points along +X with its palm down and its thumb towards +Z."""
    capsules: list[Capsule] = [(np.array([-0.2, 0, z]), np.array([0.08, 0, z]), 0.11, 0.1) for z in (-0.04, 0.04)]
    for across, along, splay, length in FINGERS:
        joint, radius = np.array([along, 0, across]), 0.058
        capsules.append((np.array([0.1, 0, 0.5 * across]), joint, 0.1, 0.07))
        for share, curl, tip in PHALANGES:
            following = joint + share * length * np.array([np.cos(curl), -np.sin(curl), splay * np.cos(curl)])
            capsules.append((joint, following, radius, tip))
            joint, radius = following, tip
    capsules += [(np.array(a), np.array(b), first, last) for (a, first), (b, last) in pairwise(THUMB)]
    return capsule_union(capsules, 0.025)
