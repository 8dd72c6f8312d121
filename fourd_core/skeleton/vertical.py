"""Which way is up: each kind of evidence gives a cost to every direction on a grid, and their sum is a posterior."""

from functools import cache

import numpy as np
from jaxtyping import Float

from fourd_core.geometry.mesh import Points, Vector, normalise
from fourd_core.geometry.rotations import UP
from fourd_core.skeleton.asset import JointPositions
from fourd_core.skeleton.body_plans import HUMAN, BodyPlan
from fourd_core.skeleton.contacts import leg_length, legs_of
from fourd_core.skeleton.supports import clearances, mass_shares

Costs = Float[np.ndarray, " direction"]
"""Negative log-likelihoods, one for each of `directions()`."""

MAX_TILT = 50
ROLL_SIGMA, PITCH_SIGMA = 6.0, 18.0
"""Degrees, as are all the sigmas of directions: how far from level people hold a camera."""
POSTURE_FRAMES, INDEPENDENT_POSTURES = 12, 4
"""So many frames are scored. Their errors are so alike that they count as the second number."""
CONTACT_SIGMA, BALANCE_SIGMA = 0.13, 0.06
"""In leg lengths: of a contact's seeming height above the lowest, and of the centre of mass from over the contacts."""
CONTACT_ODDS = 10.0
"""How much likelier a part that may bear weight is to be level with the lowest than at any other one height, if
the heights have a standard deviation of a leg's length."""
CAMERA_HEIGHT, UNDERGROUND_COST = 0.4, 3.0
"""A camera is seldom lower than this many leg lengths over the floor, and one below it costs the second."""
TRUNK_SIGMA = 0.18
"""In radians."""
UNBALANCED_COST, BENT_COST, RECLINING_COST = 2.5, 0.7, 2.5
"""The most that it costs to be off balance, and to lean forwards and backwards."""
SEATED_KNEES, SEATED_COST = (0.8, 1.3), 0.4
"""As both knees bend through these radians, the first of those falls to this, since there may be a chair."""


@cache
def directions() -> Points:
    roll, pitch = np.radians(np.mgrid[-MAX_TILT : MAX_TILT + 1, -MAX_TILT : MAX_TILT + 1].reshape(2, -1))
    return np.column_stack([np.sin(roll) * np.cos(pitch), np.cos(roll) * np.cos(pitch), np.sin(pitch)])


def tangents(up: Float[np.ndarray, "*batch 3"]) -> Float[np.ndarray, "*batch 2 3"]:
    """Two level directions: to the picture's right, and towards the camera."""
    right = normalise(np.cross(up, [0.0, 0.0, 1.0]))
    return np.stack([right, np.cross(right, up)], axis=-2)


def direction_costs(up: Vector, sight: Vector, across: float, along: float) -> Costs:
    """A Student's t about `up`, with sigmas for leaning `across` the line of `sight` and `along` it."""
    right = normalise(np.cross(sight, up))
    errors = directions() @ np.column_stack([right, np.cross(up, right)]) / np.radians([across, along])
    return 5 * np.log1p((errors**2).sum(axis=1) / 8)


@cache
def level_camera_costs() -> Costs:
    return direction_costs(UP, np.array([0, 0, 1.0]), ROLL_SIGMA, PITCH_SIGMA)


def posture_costs(
    plan: BodyPlan, rest: Points, positions: JointPositions, trust: Float[np.ndarray, "frame joint"]
) -> Costs:
    """A body rests on several parts that are level, its centre of mass is over them, and a person seldom leans back.

    The camera is at the origin, and above the floor. `trust` is `contact_trust`.
    """
    frames = np.unique(np.linspace(0, len(positions) - 1, POSTURE_FRAMES).round().astype(int))
    length, costs = leg_length(plan, rest), np.zeros(len(directions()))
    for frame in frames:
        pose = positions[frame] / length
        costs += _resting_costs(plan, pose, clearances(plan, rest) / length, trust[frame])
        costs += _lean_costs(rest, pose) if plan is HUMAN else 0
    feet = trust[:, [leg.foot for leg in legs_of(plan)]].max(axis=1).mean()
    return INDEPENDENT_POSTURES * feet * costs / len(frames)


@cache
def _axes() -> Float[np.ndarray, "axis 3 direction"]:
    """The `tangents` of each of `directions`, and then itself."""
    return np.array([*tangents(directions()).swapaxes(0, 1), directions()], np.float32).mT.copy()


def _resting_costs(plan: BodyPlan, pose: Points, resting: np.ndarray, trust: np.ndarray) -> Costs:
    """Of one pose, in leg lengths, whose joints have the `resting` clearances."""
    supports, mass = np.flatnonzero(np.isfinite(resting)), (mass_shares(plan) @ pose).astype(np.float32)
    x, z, y = (pose[supports] - mass).astype(np.float32) @ _axes()
    y -= resting[supports, None]
    floors = y.min(axis=0)
    level = np.exp(-(((y - floors) / CONTACT_SIGMA) ** 2).clip(max=50) / 2)
    spreads = np.sqrt(np.vecdot(directions() @ np.cov(pose.T), directions()).clip(0))
    gains = np.log1p(np.multiply(CONTACT_ODDS * spreads, level * trust[supports, None], dtype=np.float32))
    cap = (
        np.interp(_least_knee_bend(pose), SEATED_KNEES, (UNBALANCED_COST, SEATED_COST))
        if plan is HUMAN
        else UNBALANCED_COST
    )
    costs = _capped(_imbalance(x, level) + _imbalance(z, level), cap) - gains.sum(axis=0) + gains.max(axis=0)
    # The lower the body is under a level camera, the further an error of depth tilts it.
    tallness = min(-floors[len(floors) // 2], 1)
    camera_heights = -mass @ _axes()[2] - floors
    return tallness**2 * costs + UNDERGROUND_COST * (1 - camera_heights / CAMERA_HEIGHT).clip(0, 1) ** 2


def _least_knee_bend(pose: Points) -> float:
    bones = normalise(np.diff(pose[[(leg.hip, leg.knee, leg.ankle) for leg in legs_of(HUMAN)], :], axis=1))
    return float(np.arccos(np.vecdot(bones[:, 0], bones[:, 1]).clip(-1, 1)).min())


def _imbalance(offsets: Float[np.ndarray, "support direction"], weights: np.ndarray) -> Costs:
    """Along one level axis, from the centre of mass. It may stray further over contacts that are far apart."""
    mean, square = ((weights * offsets**power).sum(axis=0) / weights.sum(axis=0) for power in (1, 2))
    return mean**2 / (BALANCE_SIGMA**2 + (square - mean**2) / 2) / 2


def _lean_costs(rest: Points, pose: Points) -> Costs:
    hips, neck, left, right = HUMAN.indices("Hips", "Neck", "LeftUpLeg", "RightUpLeg")
    trunk, (_, rise, run) = normalise(pose[neck] - pose[hips]), rest[neck] - rest[hips]
    forwards = normalise(np.cross(pose[left] - pose[right], trunk))
    trunk = normalise(trunk - run / rise * forwards)
    caps = np.where(directions() @ forwards > 0, RECLINING_COST, BENT_COST)
    return _capped((1 - directions() @ trunk) / TRUNK_SIGMA**2, caps) if trunk[1] > 0.5 else 0 * caps


def _capped(costs: Costs, cap: float | np.ndarray) -> Costs:
    return costs * cap / (costs + cap)
