"""Changes that artists ask for: a trim, feet on the floor, and motion in place."""

from dataclasses import replace

import numpy as np
from jaxtyping import Float, Int

from fourd_core.errors import InputError
from fourd_core.geometry.mesh import Matrix
from fourd_core.geometry.rotations import UP, about_y, heading
from fourd_core.messages import naming_settings
from fourd_core.skeleton.asset import RiggedAsset
from fourd_core.skeleton.body_plans import BodyPlan
from fourd_core.skeleton.contacts import legs_of

CONTACT_DISTANCE = 0.08
"""A clearance under this snaps to the floor, and one over twice this is unchanged. The subject is 2 units long."""
TREND_SECONDS = 0.25
"""The deviation of the Gaussian that tells travel and turning from the sway within a stride."""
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


def without_travel(asset: RiggedAsset) -> RiggedAsset:
    """A level asset that stays over the origin, and still turns and sways."""
    motion = asset.motion
    return replace(asset, motion=motion.with_root_motion(-_trend(motion.times, motion.translations[:, 0]) * HORIZONTAL))


def in_place(asset: RiggedAsset) -> RiggedAsset:
    """A level asset without its travel and turning. It faces as it does at rest, which for a named rig is +Z."""
    turns = about_y(_trend(asset.motion.times, headings(asset)[:, None])[:, 0])
    return replace(asset, motion=without_travel(asset).motion.with_root_motion(np.zeros((1, 3)), turns.mT))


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
