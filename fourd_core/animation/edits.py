"""Changes that artists ask for: a trim, feet on the floor, and motion in place."""

from dataclasses import replace

import numpy as np
from jaxtyping import Float, Int

from fourd_core.errors import InputError
from fourd_core.geometry.mesh import Matrix
from fourd_core.geometry.rotations import UP, about_y, heading, to_matrices, to_quaternions
from fourd_core.messages import naming_settings
from fourd_core.skeleton.asset import JointAnimation, RiggedAsset
from fourd_core.skeleton.body_plans import BodyPlan
from fourd_core.skeleton.contacts import Contacts, legs_of
from fourd_core.skeleton.foot_planting import plant_feet

CONTACT_DISTANCE = 0.08
"""A clearance under this snaps to the floor, and one over twice this is unchanged. The subject is 2 units long."""
TREND_SECONDS = 0.25
"""The deviation of the Gaussian that tells travel and turning from the sway within a stride."""
MAX_MARKERS = 5000
TIME_TOLERANCE = 1e-4
HORIZONTAL = np.array([1, 0, 1])


def frames_between(times: Float[np.ndarray, " frame"], start: float, end: float | None) -> slice:
    """As in `generate`, the frame at `start` is kept and the one at `end` is not."""
    first, stop = times.searchsorted(np.array([start, np.inf if end is None else end]) - TIME_TOLERANCE).tolist()
    if first == len(times):
        raise InputError(
            naming_settings("{start} must be at most {:.4g}, the time of the last frame, not {:g}.", times[-1], start)
        )
    if first == stop:
        raise InputError(naming_settings("There is no frame between {start} {:g} and {end} {:g}.", start, end))
    return slice(first, stop)


def trimmed(asset: RiggedAsset, frames: slice) -> RiggedAsset:
    """Its times start from 0."""
    motion = asset.motion[frames]
    return replace(asset, motion=replace(motion, times=motion.times - motion.times[0]))


def place_on_floor(
    asset: RiggedAsset, rotation: Matrix | None = None, heights: Float[np.ndarray, " frame"] | None = None
) -> RiggedAsset:
    """Levelled by `rotation`, with the root over the origin and the lowest point on y = 0.

    Given the `heights` of the subject frame's origin above the ground, a jump still leaves the floor.
    """
    level = replace(asset, motion=asset.motion.with_root_motion(np.zeros((1, 3)), rotation))
    lowest = np.array([pose.bounds[0, 1] for pose in level.poses()])
    clearances = np.zeros_like(lowest) if heights is None else heights + lowest
    translations = -level.motion.translations[:, 0]
    translations[:, 1] = np.minimum(clearances, 2 * (clearances - CONTACT_DISTANCE)).clip(0) - lowest
    return replace(level, motion=level.motion.with_root_motion(translations))


def planted(asset: RiggedAsset, contacts: Contacts) -> RiggedAsset:
    """A named rig that travels over y = 0, with feet that do not slide while they are down.

    Planting places their joints, but a boot or a hoof reaches past those as it tilts. So the whole is then raised or
    lowered until the legs' surface rests on the floor while a foot is down, and is never below it.
    """
    assert asset.plan is not None
    shares = (np.isin(asset.influences, lower_legs(asset.plan)) * asset.weights).sum(axis=1)
    asset = replace(asset, motion=plant_feet(asset.plan, asset.joints, asset.motion, contacts))
    if not len(legs := np.flatnonzero(shares > 0.5)):
        return asset
    lowest = np.array([pose.bounds[0, 1] for pose in with_only(asset, legs[:: len(legs) // MAX_MARKERS + 1]).poses()])
    lifts = -np.where(contacts.any(axis=1), lowest, lowest.clip(max=0))
    return replace(asset, motion=asset.motion.with_root_motion(np.outer(lifts, [0, 1, 0])))


def lower_legs(plan: BodyPlan) -> list[int]:
    """The knees, and every joint below them."""
    return plan.indices(*(joint for leg in legs_of(plan) for joint in plan.subtree(plan.joints[leg.knee])))


def with_only(asset: RiggedAsset, vertices: Int[np.ndarray, " vertex"]) -> RiggedAsset:
    """Those vertices alone, which are quick to pose. The faces no longer apply."""
    mesh = asset.mesh.with_vertices(asset.mesh.vertices[vertices])
    return replace(asset, mesh=mesh, influences=asset.influences[vertices], weights=asset.weights[vertices])


def from_origin(asset: RiggedAsset) -> RiggedAsset:
    """Starting with its root over the origin."""
    return replace(asset, motion=asset.motion.with_root_motion(-asset.motion.translations[:1, 0] * HORIZONTAL))


def in_place(asset: RiggedAsset) -> RiggedAsset:
    """A level asset without its travel and turning. It faces as it does at rest, which for a named rig is +Z."""
    motion, roots = asset.motion, asset.motion.translations[:, 0]
    path = _trend(motion.times, roots) * HORIZONTAL
    turns = about_y(_trend(motion.times, headings(asset)[:, None])[:, 0])
    rotations, translations = motion.rotations.copy(), motion.translations.copy()
    rotations[:, 0] = to_quaternions(turns.mT @ to_matrices(rotations[:, 0]))
    translations[:, 0] = np.vecmat(roots - path, turns)
    return replace(asset, motion=JointAnimation(motion.times, rotations, translations))


def headings(asset: RiggedAsset) -> Float[np.ndarray, " frame"]:
    """The trunk's rotation about +Y in radians, unwrapped. The hips and the chest twist against each other in a walk,
    so it is the mean over the joints that carry limbs."""
    trunk = [0]
    if plan := asset.plan:
        centre = plan.twins == np.arange(len(asset.joints))
        trunk = np.unique(asset.parents[~centre & centre[asset.parents]]).tolist()
    mean = asset.motion.in_world(asset.parents)[0][:, trunk].mean(axis=1)
    return np.unwrap(heading(mean[..., 0] + np.cross(UP, mean[..., 2])))


def _trend(times: Float[np.ndarray, " frame"], values: Float[np.ndarray, "frame size"]) -> np.ndarray:
    """Local linear regression, which follows a steady change right to the ends of the clip."""
    trend = np.empty(values.shape)
    for frame, time in enumerate(times):
        near = slice(*times.searchsorted([time - 3 * TREND_SECONDS, time + 3 * TREND_SECONDS]))
        offsets = (times[near, None] - time) / TREND_SECONDS
        weights = np.exp(-(offsets**2) / 4)
        trend[frame] = np.linalg.lstsq(weights * offsets ** [0, 1], weights * values[near])[0][0]
    return trend
