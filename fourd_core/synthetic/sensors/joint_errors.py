"""True joints as the joint network would read them from a video. Lengths are in metres.

Its errors are mostly steady and plausible, and several times larger in depth than in the picture's plane.
`python -m benchmarks.action_renders errors` sets their sizes beside the network's own.
"""

import numpy as np
from jaxtyping import Float
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from fourd_core.geometry.mesh import normalise
from fourd_core.geometry.rotations import UP
from fourd_core.skeleton.asset import JointPositions
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.synthetic.motion.library import part_of
from fourd_core.synthetic.motion.posing import ARMS, FEET, FINGERS, FOREARMS, HANDS, SHINS, THIGHS

Times = Float[np.ndarray, " frame"]

PARENTS = HUMAN.parents.clip(0)
BONE_ERRORS = {"ForeArm": 1.0, "Hand": 1.15, "Hand_End": 0.7, "Leg": 1.0, "Foot": 1.1, "HeadTop_End": 0.5, "Arm": 0.45}
SIZES = np.array([BONE_ERRORS.get(part_of(name), 0.25) for name in HUMAN.joints])[:, None]
"""The relative error of the bone that ends at each joint."""
STEADY, DRIFTING, JITTER = np.array([(0.018, 0.016, 0.05), (0.012, 0.012, 0.035), (0.011, 0.011, 0.022)])
"""A forearm's usual error across the picture, up it and in depth: for a clip, over a second or so, and in a frame."""
ARM_BONES = np.array([FOREARMS, HANDS, FINGERS]).T
LEG_BONES = np.array([SHINS, FEET, *(HUMAN.indices(f"Left{x}", f"Right{x}") for x in ("ToeBase", "Toe_End"))]).T
STANDING_LEG = np.array([(0, -1, 0), (0, -1, 0), (0, -0.55, 0.83), (0, 0, 1)])
TRUNK = HUMAN.indices("Spine", "Spine1", "Spine2", "Neck")


def misread(positions: JointPositions, times: Times, unseen_leg_bones: int, rng: Generator) -> JointPositions:
    """`positions` are in the camera's axes. The last `unseen_leg_bones` of each leg's four are assumed to stand."""
    bones, level = positions - positions[:, PARENTS], np.exp(rng.normal(-0.1, 0.45))
    lengths = np.linalg.norm(bones[0], axis=-1, keepdims=True)
    lefts = (positions[:, ARMS] + positions[:, THIGHS]).transpose(0, 2, 1) @ (1, -1)
    forwards = normalise(np.cross(lefts, UP))

    knee = rng.exponential(0.03) * forwards[:, None]
    bones[:, SHINS] += knee
    bones[:, FEET] -= knee
    side_on = np.abs(forwards[:, :1, None, None])
    _blend_sides(bones, LEG_BONES, rng.uniform(0, 0.35) * rng.random() * side_on, (1, 1, 1))
    _blend_sides(bones, ARM_BONES, rng.uniform(0.1, 0.45) * (rng.random() < 0.6) * side_on**4, (1, 1, 0))
    bones[:, TRUNK, 2] += rng.normal(0.02, 0.11) * lengths[TRUNK, 0]
    _lose_arms(bones, lengths, normalise(lefts.mean(axis=0))[2], rng)
    bones[..., 2] *= np.where(SIZES[:, 0] > 0.6, rng.uniform(0.45, 1.15), rng.uniform(0.75, 1.1))
    bones[:, ARM_BONES, 2] += rng.uniform(0, 0.7) * (bones[:, ARM_BONES, 2].mean(axis=0) - bones[:, ARM_BONES, 2])
    bones += level * SIZES * (rng.normal(0, STEADY, bones.shape[1:]) + DRIFTING * drift(times, bones.shape[1:], rng))
    bones += level * SIZES * JITTER * rng.standard_t(4, bones.shape) * 0.8
    bones *= 1 + level * rng.normal(0, 0.012, (len(bones), 1, 1))
    lean = Rotation.from_rotvec(rng.normal(0, (0.12, 0, 0.03)) + level * drift(times, (3,), rng) * (0.03, 0.08, 0.005))
    bones = bones @ lean.as_matrix().mT

    if unseen_leg_bones:
        up = normalise(bones[:, TRUNK].sum(axis=1).mean(axis=0) + 0.1 * UP)
        ahead = normalise(np.cross(lefts + lefts.mean(axis=0), up))
        stood = STANDING_LEG[:, 1:2] * up + STANDING_LEG[:, 2:] * ahead[:, None]
        unseen = LEG_BONES[:, -unseen_leg_bones:]
        bones[:, unseen] = stood[:, None, -unseen_leg_bones:] * lengths[unseen]
    if rng.random() < 0.04:  # The front is taken for the back.
        bones = bones[:, HUMAN.twins] * (1, 1, -1)
    return HUMAN.subtrees @ bones + (positions[:, :1] + _camera_motion(positions[:, 0], times, rng)[:, None])


def drift(times: Times, shape: tuple[int, ...], rng: Generator) -> Float[np.ndarray, "frame ..."]:
    """Smooth noise with a standard deviation of about 1."""
    waves = np.sin(times[:, None] * rng.uniform(1, 7, 4) + rng.uniform(0, 7, 4))
    return (waves @ rng.normal(0, 0.7, (4, int(np.prod(shape))))).reshape(len(times), *shape)


def _blend_sides(bones: JointPositions, limbs: np.ndarray, shares: np.ndarray, axes: tuple[int, int, int]) -> None:
    """From the side, one limb is taken for the other, so both are put part of the way between."""
    bones[:, limbs] += shares * axes * (bones[:, limbs[::-1]] - bones[:, limbs])


def _lose_arms(bones: JointPositions, lengths: np.ndarray, left_nearness: float, rng: Generator) -> None:
    """An arm that is blurred, or is missing from the mask, is put nearer to where most arms are: hanging."""
    for arm, far in zip(ARM_BONES, (left_nearness < -0.7, left_nearness > 0.7), strict=True):
        share = rng.uniform(0, 0.8 if far else 0.3) * (rng.random() < (0.5 if far else 0.25))
        lost = (rng.random(len(bones)) < share) * rng.uniform(0.3, 1, len(bones))
        bones[:, arm] += lost[:, None, None] * (-UP * lengths[arm] - bones[:, arm])
        bones[:, arm[1:]] *= rng.uniform(0.75, 1.1)


def _camera_motion(hips: Float[np.ndarray, "frame 3"], times: Times, rng: Generator) -> Float[np.ndarray, "frame 3"]:
    """What is added to the travel by a camera that follows the person or shakes, and by a misjudged distance."""
    followed = rng.uniform(0.5, 1) * (rng.random() < 0.3) * np.array([1, rng.uniform(0, 0.5), rng.random()])
    shake = rng.exponential(0.025) * (rng.random() < 0.35) + 0.004
    pan = np.outer(times - times.mean(), rng.normal(0, (2 * shake, shake, 0.08)))
    wobble = drift(times, (3,), rng) * (shake, 0.7 * shake, 0.08) + rng.normal(0, 0.006, hips.shape)
    return pan + wobble - followed * (hips - hips.mean(axis=0))
