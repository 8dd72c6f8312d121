"""Removing foot skate: each stance is pinned to one spot on the ground, by two-bone inverse kinematics (IK)."""

import numpy as np
from jaxtyping import Bool, Float
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from fourd_core.geometry.mesh import Points, normalise
from fourd_core.geometry.rotations import about_y, heading, to_quaternions
from fourd_core.skeleton.asset import JointAnimation, JointPositions, JointRotations
from fourd_core.skeleton.body_plans import HUMAN, BodyPlan
from fourd_core.skeleton.contacts import Contacts, Leg, Times, frame_rate, legs_of
from fourd_core.skeleton.hierarchy import two_bone_ik

BLEND_SECONDS = 0.3
"""A foot returns to its own motion over this long, before and after a stance."""
FLAT_PITCH = np.radians(12)
"""A planted heel that is raised less than this is put down, and one raised twice this is left as it is."""
MAX_TILT_SINE = 0.6
MAX_EXTENSION = 0.998
MAX_HEEL_RISE = 0.06
"""In leg lengths."""
LIFT_SECONDS, PULL_SECONDS = 0.05, (0.08,) * 3 + (0.04,) * 5 + (1e-6,) * 8
"""The smoothing of the root's lift, and of each pass that pulls it until the planted feet are within reach."""


def plant_feet(plan: BodyPlan, rest: Points, motion: JointAnimation, contacts: Contacts) -> JointAnimation:
    """`motion` travels over the ground at y = 0, on which `rest` stands. Only the legs and the root's position change.

    No foot goes below the ground. A person's planted foot keeps one heading, and may lift its heel.
    """
    legs, times = legs_of(plan), motion.times
    rotations, positions = motion.in_world(plan.parents)
    stances = [
        [at for at in contacts.stances(index) if plan != HUMAN or _on_its_sole(rotations[at, leg.ankle])]
        for index, leg in enumerate(legs)
    ]
    planted = np.column_stack([_during(each, len(times)) for each in stances])
    goals = [
        _ankle_goal(plan, leg, rest, rotations, positions, each, times) for leg, each in zip(legs, stances, strict=True)
    ]
    hips, reaches = positions[:, [leg.hip for leg in legs]], np.array([_reach(leg, rest) for leg in legs])
    lengths = np.linalg.norm(positions[:, [leg.ankle for leg in legs]] - hips, axis=2)
    shifts = _lift(np.stack([ankle for ankle, _ in goals], axis=1) - hips, lengths, reaches, planted, times)
    goals = [
        _heel_raised(plan, leg, rest, *goal, positions[:, leg.hip] + shifts)
        for leg, goal in zip(legs, goals, strict=True)
    ]
    shifts += _pull(np.stack([ankle for ankle, _ in goals], axis=1) - hips - shifts[:, None], reaches, planted, times)
    local = motion.rotations.astype(float)
    for leg, down, length, (ankle, orientation) in zip(legs, planted.T, lengths.T, goals, strict=True):
        spans = _with_swing_flexion(ankle - positions[:, leg.hip] - shifts, length, down, times)
        thigh, shin, (upper, lower) = rotations[:, leg.hip], rotations[:, leg.knee], _bones(leg, rest)
        swing, flexion = two_bone_ik(thigh @ upper, shin @ lower, thigh[..., 0], spans)
        local[:, leg.hip] = to_quaternions(rotations[:, plan.parents[leg.hip]].mT @ swing @ thigh)
        local[:, leg.knee] = to_quaternions(thigh.mT @ flexion @ shin)
        if leg.ankle != leg.foot:
            local[:, leg.ankle] = to_quaternions((swing @ flexion @ shin).mT @ orientation.as_matrix())
        if plan == HUMAN:
            toes = Rotation.from_quat(local[:, leg.foot])
            flat = orientation.inv() * _levelled(orientation)
            bend = blended((flat * toes.inv()).as_rotvec(), down, times, BLEND_SECONDS / 2)
            local[:, leg.foot] = (Rotation.from_rotvec(bend) * toes).as_quat()
    return JointAnimation(times, local, motion.translations.astype(float)).with_root_motion(shifts)


def _on_its_sole(rotations: Float[np.ndarray, "frame 3 3"]) -> bool:
    """Or on its toes. The foot of someone who lies, or sits on the ground, may rest on its heel or its side."""
    rolled, upright, toes_up = np.median(rotations[:, 1], axis=0)
    return bool(abs(rolled) < MAX_TILT_SINE and toes_up < MAX_TILT_SINE and upright > -MAX_TILT_SINE)


def _during(stances: list[slice], frames: int) -> Bool[np.ndarray, " frame"]:
    return np.isin(np.arange(frames), [frame for at in stances for frame in range(at.start, at.stop)])


def _ankle_goal(
    plan: BodyPlan,
    leg: Leg,
    rest: Points,
    rotations: JointRotations,
    positions: JointPositions,
    stances: list[slice],
    times: Times,
) -> tuple[Points, Rotation]:
    """The ankle's position and rotation in the world."""
    foot, orientation = positions[:, leg.foot], Rotation.from_matrix(rotations[:, leg.ankle])
    pinned, down = foot.copy(), _during(stances, len(times))
    for stance in stances:
        x, _, z = np.median(foot[stance], axis=0)
        pinned[stance] = x, rest[leg.foot, 1], z
    if plan == HUMAN:
        correction = (_planted_orientations(orientation, stances) * orientation.inv()).as_rotvec()
        orientation = Rotation.from_rotvec(blended(correction, down, times, BLEND_SECONDS / 2)) * orientation
    foot = foot + blended(pinned - foot, down, times, BLEND_SECONDS)
    sole = list(leg.sole)
    heights = foot[:, 1:2] + orientation.as_matrix()[:, 1] @ (rest[sole] - rest[leg.foot]).T - rest[sole, 1]
    foot[:, 1] -= heights.min(axis=1).clip(max=0)
    return foot + orientation.apply(rest[leg.ankle] - rest[leg.foot]), orientation


def _levelled(orientations: Rotation) -> Rotation:
    """With their headings alone."""
    return Rotation.from_matrix(about_y(heading(orientations.apply([1, 0, 0]))))


def _planted_orientations(orientations: Rotation, stances: list[slice]) -> Rotation:
    headings = _levelled(orientations)
    _, y, z = (headings.inv() * orientations).apply([0, 0, 1]).T
    pitches = np.minimum(np.arctan2(-y, z), 2 * (np.arctan2(-y, z) - FLAT_PITCH)).clip(0)
    held = headings.as_quat()
    for stance in stances:
        held[stance] = headings[stance].mean().as_quat()
    return Rotation.from_quat(held) * Rotation.from_rotvec(np.outer(pitches, [1, 0, 0]))


def blended(corrections: Points, down: Bool[np.ndarray, " frame"], times: Times, seconds: float) -> Points:
    """The corrections of the frames that are `down`, interpolated between stances and faded out away from them."""
    if not down.any():
        return np.zeros_like(corrections)
    known = times[down]
    nearest = known[np.searchsorted((known[1:] + known[:-1]) / 2, times)]
    fade = np.cos(np.pi / 2 * (np.abs(times - nearest) / seconds).clip(max=1)) ** 2
    return np.column_stack([fade * np.interp(times, known, axis) for axis in corrections[down].T])


def _bones(leg: Leg, rest: Points) -> Float[np.ndarray, "2 3"]:
    return np.diff(rest[[leg.hip, leg.knee, leg.ankle]], axis=0)


def _reach(leg: Leg, rest: Points) -> float:
    bones = _bones(leg, rest)
    return float(MAX_EXTENSION * np.hypot(bones[:, 0].sum(), np.linalg.norm(bones[:, 1:], axis=1).sum()))


def _lift(
    spans: JointPositions,
    lengths: Float[np.ndarray, "frame leg"],
    reaches: Float[np.ndarray, " leg"],
    contacts: Bool[np.ndarray, "frame leg"],
    times: Times,
) -> Points:
    """The root's rise or fall at which the planted legs, which span from hip to goal, best keep their knees' angles.

    A straight knee bends 16° if its leg is shortened by a hundredth, so it counts for most.
    """
    slopes, weights = -normalise(spans)[..., 1], contacts / (1.03 - (lengths / reaches) ** 2)
    shortfalls = lengths - np.linalg.norm(spans, axis=2)
    rises = np.vecdot(weights * slopes, shortfalls) / (np.vecdot(weights * slopes, slopes) + 0.05)
    bridged = blended(np.outer(rises, [0, 1, 0]), contacts.sum(axis=1) > 0, times, np.inf)
    return gaussian_filter1d(bridged, LIFT_SECONDS * frame_rate(times), axis=0)


def _heel_raised(
    plan: BodyPlan, leg: Leg, rest: Points, ankle: Points, orientation: Rotation, hip: Points
) -> tuple[Points, Rotation]:
    """An ankle that is out of reach rises a little: a hoof rolls onto its tip, and a trailing foot onto its ball."""
    rises = (np.linalg.norm(ankle - hip, axis=1) - _reach(leg, rest)).clip(0, MAX_HEEL_RISE * rest[leg.hip, 1])
    if plan != HUMAN:
        return ankle + np.outer(1.1 * rises, [0, 1, 0]), orientation
    to_ankle = rest[leg.ankle] - rest[leg.foot]
    trailing = (10 * np.vecdot(normalise(hip - ankle), _levelled(orientation).apply([0, 0, 1]))).clip(0, 1)
    raised = orientation * Rotation.from_rotvec(np.outer(trailing * rises / np.linalg.norm(to_ankle), [1, 0, 0]))
    return ankle + raised.apply(to_ankle) - orientation.apply(to_ankle), raised


def _pull(
    spans: JointPositions, reaches: Float[np.ndarray, " leg"], contacts: Bool[np.ndarray, "frame leg"], times: Times
) -> Points:
    """The root's shift, as each pass pulls it towards the planted ankle that is furthest out of reach."""
    shifts, frames = np.zeros((len(times), 3)), np.arange(len(times))
    for seconds in PULL_SECONDS:
        left = spans - shifts[:, None]
        excess = (np.linalg.norm(left, axis=2) - reaches).clip(0) * contacts
        pulls = (normalise(left) * excess[..., None])[frames, excess.argmax(axis=1)]
        shifts += gaussian_filter1d(pulls, seconds * frame_rate(times), axis=0)
    return shifts


def _with_swing_flexion(
    spans: Points, lengths: Float[np.ndarray, " frame"], down: Bool[np.ndarray, " frame"], times: Times
) -> Points:
    """Shortened where they would straighten a swinging knee, whose leg had these `lengths`."""
    stretches = np.linalg.norm(spans, axis=1, keepdims=True) - lengths[:, None]
    return normalise(spans) * (
        lengths[:, None] + np.minimum(stretches, blended(stretches, down, times, BLEND_SECONDS / 2))
    )
