"""The joints' angles in every frame, and how uncertain each is."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float

from fourd_core.geometry.mesh import Points, normalise
from fourd_core.skeleton.body_plans import HUMAN, BodyPlan
from fourd_core.trajectory.body_motion import BodyMotion

Series = Float[np.ndarray, " frame"]

HINGES = {
    "human": {"knee": "UpLeg Leg Foot", "elbow": "Arm ForeArm Hand"},
    "quadruped": {
        "front_knee": "shoulder front_knee front_foot",
        "hind_knee": "hip hind_knee hock",
        "hock": "hind_knee hock hind_foot",
    },
}
SWINGS = {
    "human": {"hip": "UpLeg Leg", "shoulder": "Arm ForeArm"},
    "quadruped": {"shoulder": "shoulder front_knee", "hip": "hip hind_knee"},
}
ANKLES = {"human": {"ankle": "Leg Foot ToeBase"}, "quadruped": {}}
BONE_SIGMAS = 0.025, 0.05
"""In leg lengths: of one end of a bone from the other, across the picture and in depth, at a confidence of 1."""
MIN_CONFIDENCE, MAX_ERROR = 0.05, 60.0


def joint_angles(body: BodyMotion) -> dict[str, Series]:
    """In degrees, by column name. A hinge is 0 when straight. A hip or shoulder is 0 when its limb points down the
    trunk's own vertical and positive forwards, and an ankle is 0 as at rest and positive with the toes raised.

    An angle is NaN where one of its joints is out of view.
    """
    plan, human = body.plan, body.plan == HUMAN
    ends = (*plan.hips, *(("Neck", "Hips") if human else ("withers", "pelvis")))
    left, right, front, back = body.positions[:, plan.indices(*ends)].swapaxes(0, 1)
    trunk = normalise(front - back)
    normal = normalise(np.cross(left - right, trunk))
    forwards, down = (normal, -trunk) if human else (trunk, normal)

    def angle(kind: str, joints: list[int]) -> Series:
        bones = np.diff(body.positions[:, joints], axis=1)
        if kind in SWINGS[plan.name]:
            return np.arctan2(np.vecdot(bones[:, 0], forwards), np.vecdot(bones[:, 0], down))
        return _bend(bones) - (kind in ANKLES[plan.name]) * _bend(np.diff(body.rest[joints], axis=0))

    return {
        name: np.where(body.in_view[:, joints].all(axis=1), np.degrees(angle(kind, joints)), np.nan)
        for name, kind, joints in _chains(plan)
    }


def angle_errors(body: BodyMotion, rays: Points) -> dict[str, Series]:
    """The typical error of each of `joint_angles`, in degrees. `rays` point from the camera to the subject.

    It grows as the network's confidence falls, as behind a fence, and where a bone swings along the line of sight.
    """
    sideways = normalise(np.subtract(*body.positions[:, body.plan.indices(*body.plan.hips)].swapaxes(0, 1)))
    errors = {}
    for name, _, joints in _chains(body.plan):
        bones = np.diff(body.positions[:, joints], axis=1)
        in_depth = np.matvec(normalise(np.cross(sideways[:, None], bones)), normalise(rays))
        sigmas = (
            np.hypot(BONE_SIGMAS[0], BONE_SIGMAS[1] * in_depth)
            * body.leg_length
            / body.confidences[:, joints[1:]].clip(MIN_CONFIDENCE)
        )
        degrees = np.degrees(np.linalg.norm(sigmas / (np.linalg.norm(bones, axis=2) + 1e-9), axis=1))
        errors[name] = np.where(body.in_view[:, joints].all(axis=1), degrees.clip(max=MAX_ERROR), np.nan)
    return errors


def _chains(plan: BodyPlan) -> Iterator[tuple[str, str, list[int]]]:
    """Each angle's column name, its kind and its joints."""
    for kind, chain in (HINGES[plan.name] | SWINGS[plan.name] | ANKLES[plan.name]).items():
        for side in ("left", "right"):
            prefix = side.title() if plan == HUMAN else f"{side}_"
            yield f"{side}_{kind}", kind, plan.indices(*(prefix + joint for joint in chain.split()))


def _bend(bones: Float[np.ndarray, "*frame 2 3"]) -> Series:
    return np.arccos(np.vecdot(*np.moveaxis(normalise(bones), -2, 0)).clip(-1, 1))
