"""Fitting a body and its poses to a clip, in turn."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from fourd_core.progress import Progress, with_progress
from fourd_core.rigging.image_terms import OpticalFlowTerm
from fourd_core.rigging.named.body import Body
from fourd_core.rigging.named.bust import Bust, bust_of
from fourd_core.rigging.named.fusion import PosedFrames, fuse_body
from fourd_core.rigging.named.matches import FrameTarget
from fourd_core.rigging.named.pose_terms import BodyTerms
from fourd_core.rigging.named.shape import fit_shape
from fourd_core.rigging.named.templates import FACES, template_for
from fourd_core.rigging.observation import ObservedClip
from fourd_core.rigging.template import evenly_spaced
from fourd_core.runtime.threads import thread_map
from fourd_core.skeleton.fitting import SkeletonFit
from fourd_core.skeleton.kinematics import PoseSequence
from fourd_core.skeleton.pose_solver import solve_poses, spans
from fourd_core.skeleton.unseen_joints import with_unseen_at_rest

SHAPE_FRAMES = 24
TEMPLATE_ROUNDS, FUSED_ROUNDS = ((0.12, 6.0), (0.08, 1.5), (0.06, 0.5)), ((0.06, 0.4), (0.04, 0.25))
"""From coarse to fine: the matches' tolerance, and the shape's stiffness. The subject is 2 units long."""
POSE_ITERATIONS = 2
"""Before each round's shape."""
TRACKING_TOLERANCES = (0.16, 0.12, 0.08, 0.05, 0.03)
"""One for each iteration of the final poses."""


def fit_body(clip: ObservedClip, fit: SkeletonFit, progress: Progress) -> tuple[Body, PoseSequence, Bust | None]:
    """The body, from frames across the clip; the clip's poses, with what those frames have added to them; and where
    the body ends, unless it is whole."""
    frames = clip.meshed_frames[evenly_spaced(len(clip.meshed_frames), SHAPE_FRAMES)]
    progress("Fitting the body", 0, None)
    targets, poses = _targets(clip, frames), fit.poses[np.arange(len(fit.poses))]

    def posed() -> PosedFrames:
        return list(zip(fit.skeleton.frame_poses(poses[frames]), targets.values(), strict=True))

    def displaced(template: Body, rounds: Sequence[tuple[float, float]], stage: str) -> Body:
        body = template
        for tolerance, stiffness in with_progress(rounds, stage, len(rounds), progress):
            terms = BodyTerms(body, fit.term[frames], targets, tolerance)
            poses[frames] = solve_poses(fit.skeleton, poses[frames], fit.times[frames], terms, POSE_ITERATIONS)
            body = fit_shape(template, body, posed(), tolerance, stiffness)
        return body

    template, bust = template_for(fit.skeleton), None
    if fit.tracks.framing != "whole":
        bust = bust_of(template, posed(), fit.tracks, FACES)
        template = bust.body
    body = displaced(template, TEMPLATE_ROUNDS, "Fitting the body")
    return displaced(fuse_body(body, posed(), FACES), FUSED_ROUNDS, "Fusing the frames"), poses, bust


def track_body(
    clip: ObservedClip, fit: SkeletonFit, body: Body, poses: PoseSequence, progress: Progress
) -> PoseSequence:
    """Every frame's pose, a span at a time, starting from `poses`."""
    frames = np.arange(len(poses))
    poses = poses[frames]

    def track_span(span: slice, pinned: int) -> None:
        """Its targets and flows are freed before the next span's are made."""
        targets = _targets(clip, frames[span])
        flows = _flows(targets)
        for iteration, tolerance in enumerate(TRACKING_TOLERANCES):
            done = span.start + len(frames[span]) * iteration // len(TRACKING_TOLERANCES)
            progress("Fitting the poses", done, len(frames))
            terms = BodyTerms(body, fit.term[span], targets, tolerance, flows)
            poses[span] = solve_poses(fit.skeleton, poses[span], fit.times[span], terms, 1, pinned)

    for span, pinned in spans(len(frames)):
        track_span(span, pinned)
    return with_unseen_at_rest(poses, fit.tracks)


def _targets(clip: ObservedClip, frames: np.ndarray) -> dict[int, FrameTarget]:
    """For those of `frames` that have a mesh, by their position among `frames`."""
    places = np.flatnonzero(np.isin(frames, clip.meshed_frames))
    positions = clip.meshed_frames.searchsorted(frames[places]).tolist()
    targets = thread_map(lambda i: FrameTarget(clip.observations(i).crop_only()), positions)
    return dict(zip(places.tolist(), targets, strict=True))


def _flows(targets: Mapping[int, FrameTarget]) -> dict[int, OpticalFlowTerm]:
    starts = [frame for frame, following in pairwise(targets) if following == frame + 1]
    flows = thread_map(lambda i: OpticalFlowTerm(targets[i].observation, targets[i + 1].observation), starts)
    return dict(zip(starts, flows, strict=True))
