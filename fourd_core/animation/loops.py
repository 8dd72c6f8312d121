"""Finding one cycle of a motion that repeats, and closing it."""

import math
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float, Int

from fourd_core.animation.edits import HORIZONTAL, lower_legs, trimmed, with_only
from fourd_core.geometry.mesh import Vector
from fourd_core.geometry.rotations import about_y, slerp, to_matrices, to_quaternions
from fourd_core.skeleton.asset import JointAnimation, RiggedAsset
from fourd_core.skeleton.body_plans import BodyPlan
from fourd_core.skeleton.contact_detection import find_contacts
from fourd_core.skeleton.contacts import leg_length, legs_of, soles
from fourd_core.skeleton.grounding import planted
from fourd_core.skeleton.priors import MIRROR

MIN_CYCLE_FRAMES, MAX_CYCLE_FRAMES = 4, 600
MAX_SEAM_RATIO, MAX_MIRRORED_SEAM_RATIO = 0.5, 0.6
"""The largest distance between a cycle's two ends, relative to the furthest that it gets from its start.
No one's left and right steps are quite alike, so half a cycle is allowed more."""
EASED_SHARE = 0.1
"""Of the span, on each side of a seam."""
MARKERS = 150
STILLNESS, MIN_STRIDE = 0.03, 0.1
"""How far from its mean, in leg lengths, some joint must stray for there to be a motion, and a foot for a stride."""
WALKING_SPEED = 1.2
"""In leg lengths a second. A slower walk, as in slow motion, has its contacts found as if it went this fast."""
VELOCITY_WEIGHT = 0.7
"""The spread of a named rig's velocities is scaled to this share of its positions', whatever its pace."""

States = Float[np.ndarray, "frame *feature"]


class NoCycle(Exception):
    """The message says why, as a clause."""


@dataclass(frozen=True)
class Cycle:
    start: int
    end: int
    mirrored: bool
    """The frames are half the cycle, and its other half is their mirror image."""
    seam_ratio: float


def find_cycle(asset: RiggedAsset) -> Cycle:
    """The two frames most alike in pose and velocity, relative to the motion between them.

    A named rig must be in place. Failing a whole cycle, it may end on the mirror image of its start.
    """
    if len(asset.motion) <= MIN_CYCLE_FRAMES:
        raise NoCycle(f"a loop needs at least {MIN_CYCLE_FRAMES + 1} frames, and it has {len(asset.motion)}")
    if asset.plan:
        cycles = _named_cycles(_straight_stride(asset, asset.plan), asset.plan)
    else:
        cycles = [_closest_ends(_surface_states(asset))]
    for cycle in cycles:
        if cycle.seam_ratio < (MAX_MIRRORED_SEAM_RATIO if cycle.mirrored else MAX_SEAM_RATIO):
            return cycle
    raise NoCycle(
        f"it does not repeat: no pose comes back{', even with left and right exchanged,' * (len(cycles) > 1)} "
        f"within its {np.ptp(asset.motion.times):.2g} s"
    )


def make_loop(asset: RiggedAsset, cycle: Cycle) -> RiggedAsset:
    """The cycle, with the difference between its ends spread over it, so that its last frame is its first."""
    motion = trimmed(asset, slice(cycle.start, cycle.end + 1)).motion
    if not (cycle.mirrored and asset.plan):
        return replace(asset, motion=_meeting(motion, motion))
    half = _meeting(motion, _mirrored(motion, asset.plan.twins))
    return replace(asset, motion=_joined(half, _mirrored(half, asset.plan.twins)))


def planted_loop(asset: RiggedAsset, cycle: Cycle) -> tuple[RiggedAsset, Vector]:
    """The loop of a named rig that is in place, and the steady velocity at which its planted feet do not slide.

    It is played three times at that velocity, its feet are planted, and the middle time is kept.
    """
    plan = asset.plan
    assert plan is not None
    loop = make_loop(_straight_stride(asset, plan), cycle).motion
    length = leg_length(plan, asset.joints)
    velocity = -_stance_velocity(soles(plan, loop.in_world(asset.parents)[1]), loop.times)
    velocity *= np.abs(velocity) * loop.times[-1] > 2 * MIN_STRIDE * length

    thrice = _eased(_joined(_joined(loop, loop), loop), (len(loop) - 1) // (1 + cycle.mirrored))
    path, middle = np.outer(thrice.times, velocity), slice(len(loop) - 1, 2 * len(loop) - 1)
    pace = min(np.linalg.norm(velocity) / length / WALKING_SPEED, 1) or 1
    thrice = replace(thrice.with_root_motion(path), times=thrice.times * pace)
    contacts = find_contacts(plan, asset.joints, thrice.in_world(asset.parents)[1], thrice.times)
    motion = planted(replace(asset, motion=thrice), contacts).motion.with_root_motion(-path)
    once = replace(motion[middle], times=loop.times)
    return replace(asset, motion=_meeting(once, once)), velocity


def _eased(motion: JointAnimation, period: int) -> JointAnimation:
    """Smoothed round every `period`th frame, where the poses meet but the velocities may not."""
    rotations, translations = motion.rotations.copy(), motion.translations.copy()
    phases = np.arange(1, len(motion) - 1) / period
    shares = np.exp(-(((phases - phases.round()) / EASED_SHARE) ** 2))[:, None] / 2
    for _ in range(min(math.ceil((EASED_SHARE * period) ** 2), 30)):
        rotations[1:-1] = slerp(rotations[1:-1], slerp(rotations[:-2], rotations[2:], 0.5), shares)
        translations[1:-1] += shares[..., None] * np.diff(translations, 2, axis=0) / 2
    return JointAnimation(motion.times, rotations, translations)


def _stance_velocity(feet: Float[np.ndarray, "frame leg 3"], times: Float[np.ndarray, " frame"]) -> Vector:
    """The feet's median while they are low. That is mostly against each other, since the root's height is less sure."""
    heights = feet[1:, :, 1] + feet[:-1, :, 1]
    heights -= 0.8 * heights.min(axis=1, keepdims=True)
    velocities = np.diff(feet, axis=0) / np.diff(times)[:, None, None]
    return np.median(velocities[heights <= np.median(heights, axis=0)], axis=0) * HORIZONTAL


def _joined(first: JointAnimation, second: JointAnimation) -> JointAnimation:
    """Of motions that start at time 0, where the second starts with the first's last frame."""
    return JointAnimation(
        np.concatenate([first.times, first.times[-1] + second.times[1:]]),
        np.concatenate([first.rotations, second.rotations[1:]]),
        np.concatenate([first.translations, second.translations[1:]]),
    )


def _surface_states(asset: RiggedAsset) -> States:
    markers = with_only(asset, np.linspace(0, len(asset.weights) - 1, MARKERS).astype(int))
    positions = np.array([(pose.vertices - pose.vertices.mean(axis=0)).ravel() for pose in markers.poses()])
    return np.hstack([positions, np.gradient(positions, axis=0)])


def _named_cycles(asset: RiggedAsset, plan: BodyPlan) -> list[Cycle]:
    """The best whole cycle and, if the legs move, the best half.

    Only the legs choose the half, since one arm may hold something, or the head look aside, all through a walk.
    """
    positions = asset.motion.in_world(asset.parents)[1] / leg_length(plan, asset.joints)
    strays = np.linalg.norm(positions - positions.mean(axis=0), axis=-1).max(axis=0)
    if strays.max() < STILLNESS:
        raise NoCycle("the subject hardly moves")
    velocities = np.gradient(positions, asset.motion.times, axis=0)
    velocities *= VELOCITY_WEIGHT * np.sqrt(positions.var(axis=0).sum() / (velocities**2).mean(axis=0).sum())
    states = np.stack([positions, velocities], axis=1)
    legs = lower_legs(plan)
    halves = [_closest_ends(states[:, :, legs], states[:, :, plan.twins[legs]] * MIRROR, min_reach=1)]
    return [_closest_ends(states, min_reach=1), *halves * bool(strays[legs].max() > MIN_STRIDE)]


def _straight_stride(asset: RiggedAsset, plan: BodyPlan) -> RiggedAsset:
    """With each leg turned about the vertical until the feet swing along Z.

    Depth is uncertain in a video, so the legs of a straight walk often swing at an angle to the trunk. A stride that
    is more sideways than forwards is left so.
    """
    rotations, positions = asset.motion.in_world(asset.parents)
    feet = soles(plan, positions) / leg_length(plan, asset.joints)
    strays = (feet - feet.mean(axis=0)).reshape(-1, 3)[:, ::2]
    variances, (x, z) = np.linalg.eigh(strays.T @ strays / len(strays))
    if variances[1] < max(MIN_STRIDE**2 / 2, 3 * variances[0]) or abs(x[1]) > abs(z[1]):
        return asset
    turn, hips = about_y(-np.arctan(x[1] / z[1])), [leg.hip for leg in legs_of(plan)]
    local = asset.motion.rotations.copy()
    local[:, hips] = to_quaternions(rotations[:, asset.parents[hips]].mT @ turn @ rotations[:, hips])
    return replace(asset, motion=replace(asset.motion, rotations=local))


def _closest_ends(states: States, mirrored: States | None = None, min_reach: float = 0.0) -> Cycle:
    """The best span that goes from a frame's state to near the same again, or to near its `mirrored` state.

    It must get `min_reach` times the clip's deviation from its start, so that a tremor within a stride is no cycle.
    """
    states, ends = (each.reshape(len(states), -1) for each in (states, states if mirrored is None else mirrored))

    least = min_reach * np.sqrt(states.var(axis=0).sum())

    def best_from(start: int) -> Cycle:
        later = states[start : start + MAX_CYCLE_FRAMES]
        seams, reaches = (np.linalg.norm(later - each[start], axis=1) + 1e-3 for each in (ends, states))
        reaches = np.maximum.accumulate(reaches)
        ratios = np.where(reaches >= least, seams / reaches, np.inf)[MIN_CYCLE_FRAMES:]
        return Cycle(start, start + MIN_CYCLE_FRAMES + int(ratios.argmin()), mirrored is not None, float(ratios.min()))

    return min(map(best_from, range(len(states) - MIN_CYCLE_FRAMES)), key=lambda cycle: cycle.seam_ratio)


def _mirrored(motion: JointAnimation, twins: Int[np.ndarray, " joint"]) -> JointAnimation:
    """In x = 0. Only the root translates, so the other joints keep their own offsets."""
    translations = motion.translations.copy()
    translations[:, 0] *= MIRROR
    return JointAnimation(motion.times, motion.rotations[:, twins] * np.append(-MIRROR, 1), translations)


def _meeting(motion: JointAnimation, neighbour: JointAnimation) -> JointAnimation:
    """`motion` with each end moved half way to the opposite end of the `neighbour` that is played on either side."""
    own, other, fractions = [0, -1], [-1, 0], (motion.times / motion.times[-1])[:, None]
    halfway = slerp(motion.rotations[own], neighbour.rotations[other], 0.5)
    first, last = to_quaternions(to_matrices(halfway) @ to_matrices(motion.rotations[own]).mT)
    rotations = to_quaternions(to_matrices(slerp(first, last, fractions)) @ to_matrices(motion.rotations))
    first, last = (neighbour.translations[other] - motion.translations[own]) / 2
    translations = motion.translations + first + fractions[..., None] * (last - first)
    return JointAnimation(motion.times, rotations.astype(np.float32), translations.astype(np.float32))
