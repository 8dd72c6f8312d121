"""Motion capture as the human skeleton's rotations."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from fourd_core.formats.bvh import MotionCapture
from fourd_core.geometry.rotations import (
    IDENTITY_QUATERNION,
    about_y,
    between_keys,
    heading,
    to_matrices,
    to_quaternions,
)
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.synthetic.motion.sampling import ping_pong, weighted_choice

LocalRotations = Float[np.ndarray, "frame joint 4"]
"""Quaternions, from a T-pose, for the joints of `HUMAN` in its order."""

UPPER_BODY = HUMAN.indices(*HUMAN.subtree("Spine2"))


def random_capture(captures: Sequence[MotionCapture], rng: np.random.Generator) -> MotionCapture:
    return weighted_choice(captures, np.sqrt([capture.animation.duration for capture in captures]), rng)


def capture_rotations(capture: MotionCapture, times: Float[np.ndarray, " frame"]) -> LocalRotations:
    channels = [channel for channel in capture.animation.channels if channel.property == "rotation"]
    places = np.interp(times, channels[0].times, np.arange(len(channels[0].times)))
    rotations = np.tile(IDENTITY_QUATERNION, (len(times), len(HUMAN.joints), 1))
    joints = HUMAN.indices(*(capture.nodes.names[channel.node] for channel in channels))
    rotations[:, joints] = between_keys(lambda keys: np.stack([each.values[keys] for each in channels], axis=1), places)
    return rotations


def sample_motion(capture: MotionCapture, times: Float[np.ndarray, " frame"]) -> LocalRotations:
    """Played forwards and backwards if it is too short, and turned so that the hips face +Z in the middle frame."""
    return facing_front(capture_rotations(capture, ping_pong(times, capture.animation.duration)))


def facing_front(rotations: LocalRotations, frame: int | None = None) -> LocalRotations:
    """Turned about the vertical so that the hips face +Z in that frame, or else in the middle one."""
    hips, turned = to_matrices(rotations[:, 0]), rotations.copy()
    turned[:, 0] = to_quaternions(about_y(-heading(hips[len(hips) // 2 if frame is None else frame, :, 0])) @ hips)
    return turned
