"""Keeping a motion's contacts on a body of any proportions, by inverse kinematics on its skinned surface.

Copied rotations put a short arm's hand in the air, and a large head through the floor. So each frame's pose is changed
as little as it takes for the parts that are down to rest on y = 0, for nothing to be below it, and for hands to meet.
"""

from dataclasses import replace

import numpy as np

from fourd_core.geometry.mesh import Points
from fourd_core.geometry.rotations import (
    affine,
    to_matrices,
)
from fourd_core.skeleton.asset import JointAnimation, JointPositions, RiggedAsset
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.skeleton.contacts import KNUCKLES, Contacts, Times, hands_apart
from fourd_core.skeleton.floor_solver import FloorSolver, Goals
from fourd_core.skeleton.foot_planting import blended, plant_feet

CHUNK = 32
"""Frames solved at once."""
FADE_SECONDS = 0.2
MEETING_DISTANCES = 1.3, 2.6
"""In lengths from the wrist to the knuckles. Hands this near have met, and this far apart are left as they are."""


def planted(asset: RiggedAsset, contacts: Contacts) -> RiggedAsset:
    """A named rig that travels over y = 0, with parts that rest on the floor and do not slide while they are down."""
    assert asset.plan is not None
    motion = plant_feet(asset.plan, asset.joints, asset.motion, contacts)
    local, solver = affine(to_matrices(motion.rotations), motion.translations), FloorSolver(asset)
    chunks = [slice(start, start + CHUNK) for start in range(0, len(local), CHUNK)]
    weights = np.hstack(
        [blended(np.ones((len(down), 1)), down, motion.times, FADE_SECONDS) for down in contacts.down.T]
    )
    weights[:, : solver.feet] = contacts.down[:, : solver.feet]
    places = np.concatenate([solver.places(local[at], weights[at]) for at in chunks])
    goals = Goals(weights, _pinned(places, contacts, motion.times), *_meeting(asset, motion, contacts))
    for at in chunks:
        local[at] = solver.solve(local[at], Goals(*(array[at] for array in vars(goals).values())))
    return replace(asset, motion=JointAnimation.from_transforms(motion.times, local))


def _pinned(places: JointPositions, contacts: Contacts, times: Times) -> JointPositions:
    shifts = np.zeros_like(places)
    for part in range(places.shape[1]):
        for at in contacts.stances(part):
            shifts[at, part] = np.median(places[at, part], axis=0) * (1, 0, 1) - places[at, part]
        shifts[:, part] = blended(shifts[:, part], contacts.down[:, part], times, FADE_SECONDS)
    return np.maximum(places + shifts, (-np.inf, 0, -np.inf))


def _meeting(asset: RiggedAsset, motion: JointAnimation, contacts: Contacts) -> tuple[np.ndarray, Points]:
    """How far the hands are brought to where they were for each other in the video, and what that gives."""
    if asset.plan is not HUMAN or contacts.hands_apart is None:
        return np.zeros(len(motion)), np.zeros((len(motion), 3))
    shares = np.interp(np.linalg.norm(contacts.hands_apart, axis=1), MEETING_DISTANCES, (1, 0))
    own = hands_apart(asset.joints, motion.in_world(asset.parents)[1])
    return shares, (own + shares[:, None] * (contacts.hands_apart - own)) * np.linalg.norm(asset.offsets[KNUCKLES[0]])
