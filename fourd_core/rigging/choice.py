"""Choosing between a named rig and a generic one."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Bool

from fourd_core.progress import Progress, with_progress
from fourd_core.rigging.generic.rig import generic_rig
from fourd_core.rigging.held import holds_something
from fourd_core.rigging.named.bust import fitting_scale
from fourd_core.rigging.named.details import finish_body
from fourd_core.rigging.named.fit import fit_body, track_body
from fourd_core.rigging.named.remeshing import EVERYWHERE
from fourd_core.rigging.named.spin import measure_spins
from fourd_core.rigging.observation import ObservedClip
from fourd_core.rigging.quality import FrameQuality, frame_quality, pose_lost, tracking_lost
from fourd_core.rigging.template import evenly_spaced
from fourd_core.rigging.texture.named import paint_body
from fourd_core.runtime.threads import thread_map
from fourd_core.settings import RigSettings
from fourd_core.skeleton.asset import RiggedAsset
from fourd_core.skeleton.body_plans import DESCRIPTIONS, GENERIC, HUMAN, QUADRUPED
from fourd_core.skeleton.depth_priors import compact_depth_scale, tracks_with_depth_scale
from fourd_core.skeleton.fitting import SkeletonFit, fit_skeleton
from fourd_core.skeleton.side_swaps import trunk_headings
from fourd_core.skeleton.tracks import PLAIN_PLAN, JointTracks

MIN_CONFIDENCE = 0.2
"""Joints that are less sure than this, on average, give no named rig."""
GOOD_FIT, MAX_LOST = 0.89, 0.5
"""With a poorer fit, or a larger share of its frames lost, a named rig is compared with a generic one."""
BETTER_FIT, FEWER_LOST = 0.05, 0.4
"""The generic rig is kept if it is this much better in either, and no worse in the other."""
MAX_GENERIC_TURN = np.radians(120)
"""It cannot follow a larger turn, so there a poor fit alone is no reason to try it. Nor is it for a lifelike
person: the mean body is right on the sides that no frame shows, and the rig is worth more for its names."""
GOOD_PSNR, BETTER_PSNR = 20.0, 1.5
"""In decibels. A toy, a cartoon or a subject whose body plan is in doubt is compared if its renders match worse than
the first, and the generic rig is kept if its own are better by the second. Names that are in doubt get no margin, and
a toy's are in doubt unless it is plainly a person."""
RIDER_HEIGHT, RIDER_GAP = 0.7, 0.1
"""What stands this high on a quadruped's back, as a share of its trunk's length, is no hump. Horns that
reach over the back leave a larger gap under them."""


@dataclass(frozen=True)
class ChosenRig:
    asset: RiggedAsset
    keyframe: int
    qualities: list[FrameQuality]
    lost: Bool[np.ndarray, " meshed"]
    """For each frame that has a mesh, as are `qualities`."""
    reason: str
    toy: bool = False
    """Whether it is a person's rig on a body that is not lifelike."""
    held: bool = False
    """Whether it leaves out something that a person holds."""

    @property
    def psnr(self) -> float:
        return float(np.mean([quality.psnr for quality in self.qualities]))

    @property
    def mean_iou(self) -> float:
        return float(np.mean([quality.iou for quality in self.qualities]))

    @property
    def fit(self) -> float:
        """The mean of IoU and boundary recall, at the frames' upper quartile, so that occlusions do not decide it."""
        return float(np.quantile([quality.iou + quality.boundary_recall for quality in self.qualities], 0.75) / 2)


def choose_rig(clip: ObservedClip, joints: JointTracks | None, settings: RigSettings, progress: Progress) -> ChosenRig:
    if settings.generic:
        return _generic(clip, settings, "A generic rig was asked for.", progress)
    if joints is None:
        return _generic(clip, settings, f"The subject looks like {DESCRIPTIONS[GENERIC]}.", progress)
    depth, scale = compact_depth_scale(joints, clip.rays), fitting_scale(joints)
    clip, joints = clip.with_depth_scale(depth), tracks_with_depth_scale(joints, clip.rays, depth)
    chosen = _choose_for_joints(clip.scaled(scale), joints.transformed(scale), settings, progress)
    return replace(chosen, asset=chosen.asset.scaled(1 / scale))


def _choose_for_joints(clip: ObservedClip, joints: JointTracks, settings: RigSettings, progress: Progress) -> ChosenRig:
    progress("Fitting the skeleton", 0, None)
    fit, plan = fit_skeleton(joints, clip.times, clip.rays, measure_spins(clip, joints)), joints.plan
    if settings.skeleton == plan.name:
        return _named(clip, fit, settings, f"A {plan.name} rig was asked for.", progress)
    if joints.mean_confidences[clip.meshed_frames].mean() < MIN_CONFIDENCE:
        reason = f"The subject looks like {DESCRIPTIONS[plan.name]}, but its joints are too uncertain."
        return _generic(clip, settings, reason, progress)
    if plan is QUADRUPED and _height_over_back(clip, fit) > RIDER_HEIGHT:
        return _generic(clip, settings, "The animal carries something tall, such as a rider.", progress)
    named = _named(clip, fit, settings, f"The subject looks like {DESCRIPTIONS[plan.name]}.", progress)
    turn = np.ptp(np.unwrap(trunk_headings(plan, fit.positions)))
    by_colour = named.toy or joints.plan_in_doubt
    doubted = (by_colour and named.psnr < GOOD_PSNR) or (plan is QUADRUPED and named.fit < GOOD_FIT)
    if named.lost.mean() <= MAX_LOST and (not doubted or turn > MAX_GENERIC_TURN):
        return named
    generic = _generic(clip, settings, f"A generic rig fits the clip better than a {plan.name} one.", progress)
    gains = np.array([generic.fit - named.fit, named.lost.mean() - generic.lost.mean()])
    names_in_doubt = joints.plan_in_doubt or (named.toy and joints.plan_probabilities.mean() < PLAIN_PLAN)
    margin = 0 if names_in_doubt else BETTER_PSNR
    better = (gains > (BETTER_FIT, FEWER_LOST)).any() or (by_colour and generic.psnr > named.psnr + margin)
    return generic if (gains >= 0).all() and better else named


def _generic(clip: ObservedClip, settings: RigSettings, reason: str, progress: Progress) -> ChosenRig:
    asset, keyframe = generic_rig(clip, settings, progress)
    qualities = _qualities(asset, clip, progress)
    return ChosenRig(asset, keyframe, qualities, tracking_lost(qualities), reason)


def _named(clip: ObservedClip, fit: SkeletonFit, settings: RigSettings, reason: str, progress: Progress) -> ChosenRig:
    body, poses, bust = fit_body(clip, fit, progress)
    poses = track_body(clip, fit, body, poses, progress)
    body, poses, portrait = finish_body(
        clip, fit.tracks.landmarks, body, poses, bust.box if bust else EVERYWHERE, settings.faces
    )
    texture, keyframe = paint_body(clip, body, poses, portrait, settings.texture_size, progress)
    body = body if bust else body.on_floor()
    plan, motion = fit.skeleton.prior.plan, fit.skeleton.animation(clip.times, poses)
    asset = RiggedAsset(body.mesh.textured(texture), plan.parents, body.skeleton.joints, *body.skin, motion, plan)
    qualities, frames = _qualities(asset, clip, progress), clip.meshed_frames
    errors = np.linalg.norm(motion.in_world(plan.parents)[1] - fit.tracks.positions, axis=-1)
    distances = fit.tracks.limb_means(errors, fit.tracks.confidences)
    lost = pose_lost(plan, qualities, fit.tracks.mean_confidences[frames], distances[frames])
    held = plan is HUMAN and holds_something(asset, clip)
    return ChosenRig(asset, keyframe, qualities, lost, reason, toy=portrait is None, held=held)


def _qualities(asset: RiggedAsset, clip: ObservedClip, progress: Progress) -> list[FrameQuality]:
    frames = clip.meshed_frames
    measured = thread_map(lambda i: frame_quality(asset.pose(frames[i]), clip.observations(i)), range(len(frames)))
    return list(with_progress(measured, "Checking the rig", len(frames), progress))


def _height_over_back(clip: ObservedClip, fit: SkeletonFit) -> float:
    """How far the meshes rise unbroken from the middle of the spine, as a share of the trunk's length.

    A rider also leans forwards, so this is the upper quartile of a few frames.
    """
    pelvis, spine, withers = QUADRUPED.indices("pelvis", "spine", "withers")
    length, heights = np.linalg.norm(fit.joints[withers] - fit.joints[pelvis]), []
    for position in evenly_spaced(len(clip.meshed_frames), 7):
        frame = clip.meshed_frames[position]
        vertices = clip.observations(position).mesh.vertices - fit.positions[frame, spine]
        _, up, along = (vertices @ fit.poses.root_rotations[frame] / length).T
        rising = np.sort(np.append(up[(np.abs(along) < 0.35) & (up > 0)], 0))
        heights.append(rising[np.append(np.diff(rising) > RIDER_GAP, True).argmax()])
    return float(np.quantile(heights, 0.75, method="higher"))
