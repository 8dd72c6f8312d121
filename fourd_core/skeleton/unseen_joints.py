"""Positions for a person's joints that are out of view: bridged over time, or else those of a standing pose."""

from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Float
from scipy.ndimage import gaussian_filter1d

from fourd_core.geometry.mesh import Points, Vector, normalise
from fourd_core.geometry.rotations import UP
from fourd_core.skeleton.body_plans import FACING_JOINTS, HUMAN
from fourd_core.skeleton.contacts import Times, frame_rate
from fourd_core.skeleton.kinematics import NamedSkeleton, PoseSequence
from fourd_core.skeleton.priors import HUMAN_PRIOR
from fourd_core.skeleton.tracks import JointTracks

STANDING = {("LeftArm", 2): -1.38, ("RightArm", 2): 1.38, ("LeftForeArm", 1): -0.2, ("RightForeArm", 1): 0.2}
"""The angles that are not 0, by joint and axis: the arms hang, with the elbows a little bent."""
MIN_GUESS_CONFIDENCE = 0.2
"""The network's guess at a joint just outside the picture is kept if it is this sure."""
UPRIGHT_PRIOR = 0.06
"""A trunk of which this much is seen, as a share of the person's height, is taken to lean half as far as it seems."""
HEADING_SECONDS = 0.5
"""Hips that are out of view follow the shoulders' heading, smoothed over this time."""
LEGS = HUMAN.indices(*HUMAN.subtree("LeftLeg"), *HUMAN.subtree("RightLeg"))
ARMS = HUMAN.indices(*HUMAN.subtree("LeftShoulder"), *HUMAN.subtree("RightShoulder"))
TRUNK = HUMAN.indices("Hips", "Spine", "Spine1", "Spine2", "Neck")


def standing_angles() -> Float[np.ndarray, " dof"]:
    dofs = zip(*HUMAN_PRIOR.degrees_of_freedom, strict=True)
    return np.array([STANDING.get((HUMAN.joints[joint], axis), 0.0) for joint, axis in dofs])


def assume_unseen(tracks: JointTracks, times: Times) -> JointTracks:
    """Other body plans keep the network's guesses."""
    if tracks.plan is not HUMAN or not (known := _known(tracks)).any(axis=1).all() or known.all():
        return tracks
    parents, positions = HUMAN.parents, tracks.positions.copy()
    height = body_height(tracks)
    offsets = height * _standing_offsets() @ _standing_axes(tracks, height, times).mT
    for joint in np.flatnonzero(tracks.ever_seen)[int(tracks.ever_seen[0]) :]:
        if (both := known[:, joint] & known[:, parents[joint]]).any():
            offsets[:, joint] = _bridged(positions[:, joint] - positions[:, parents[joint]], both, times)

    placed = known.copy()
    for joint in range(len(parents) - 1, 0, -1):  # Towards the root, and then from it to the ends of the limbs.
        frames = placed[:, joint] & ~placed[:, parents[joint]]
        positions[frames, parents[joint]] = positions[frames, joint] - offsets[frames, joint]
        placed[frames, parents[joint]] = True
    for joint in range(1, len(parents)):
        frames = ~placed[:, joint]
        positions[frames, joint] = positions[frames, parents[joint]] + offsets[frames, joint]
    return replace(tracks, positions=positions, confidences=tracks.confidences * known, assumed=~known)


def with_unseen_at_rest(poses: PoseSequence, tracks: JointTracks) -> PoseSequence:
    """A joint that was never seen, and that moves none that was, has exactly its standing angles.

    Where a knee is seen, the shins keep their fit. A straight knee would point them along a thigh that is raised.
    """
    if tracks.plan is not HUMAN:
        return poses
    resting = tracks.ever_seen @ HUMAN.subtrees == 0
    resting[HUMAN.indices("LeftUpLeg", "RightUpLeg", "LeftLeg", "RightLeg")] &= tracks.framing != "whole"
    return replace(poses, angles=np.where(resting[HUMAN_PRIOR.degrees_of_freedom[0]], standing_angles(), poses.angles))


def _known(tracks: JointTracks) -> Bool[np.ndarray, "frame joint"]:
    """Those in view; a sure guess next to one of them; and any that lies between two, as an elbow below the picture."""
    seen, subtrees = tracks.in_view & tracks.ever_seen, HUMAN.subtrees
    guessed = seen[:, HUMAN.parents.clip(0)] & (tracks.confidences > MIN_GUESS_CONFIDENCE)
    guessed[:, LEGS] &= tracks.framing == "whole"
    after_seen = seen @ subtrees.T > 0
    after_seen[:, ARMS] |= seen[:, TRUNK[-1:]]
    return seen | guessed | after_seen & (seen @ subtrees > 0)


def _standing_offsets() -> Points:
    """From each joint's parent, at a height of 1."""
    skeleton = NamedSkeleton(HUMAN_PRIOR, HUMAN_PRIOR.joints)
    (pose,) = skeleton.frame_poses(replace(skeleton.rest_poses(1), angles=standing_angles()[None]))
    return pose.positions - pose.positions[HUMAN.parents.clip(0)]


def body_height(tracks: JointTracks) -> float:
    """The person's whole height, from the bones that are in view."""
    parents = HUMAN.parents.clip(0)
    weights = tracks.in_view * tracks.confidences + 1e-6
    weights = weights * weights[:, parents]
    lengths = np.linalg.norm(tracks.positions - tracks.positions[:, parents], axis=2)
    return float((weights * lengths).sum() / (weights * np.linalg.norm(_standing_offsets(), axis=1)).sum())


def _standing_axes(tracks: JointTracks, height: float, times: Times) -> Float[np.ndarray, "frame 3 3"]:
    """Left, up and forwards, as columns. Up is the same throughout, so that the legs do not swing with the chest."""
    up, (left, right) = _up(tracks, height), HUMAN.indices("LeftArm", "RightArm")
    shoulders = normalise(tracks.positions[:, left] - tracks.positions[:, right])
    shoulders *= 0.1 + np.all(tracks.in_view[:, [left, right]], axis=1, keepdims=True)
    lefts = shoulders + np.cross(up, tracks.facings[:, FACING_JOINTS.index("Spine2")])
    forwards = normalise(np.cross(gaussian_filter1d(lefts, HEADING_SECONDS * frame_rate(times), axis=0), up))
    return np.stack(np.broadcast_arrays(np.cross(up, forwards), up, forwards), axis=2)


def _up(tracks: JointTracks, height: float) -> Vector:
    """Along what is seen of the trunk, on average, and nearer to the picture's own vertical the less that is."""
    seen = tracks.in_view[:, TRUNK[:-1]] & tracks.in_view[:, TRUNK[1:]]
    trunk = np.vecmat(seen * 1.0, np.diff(tracks.positions[:, TRUNK], axis=1)).mean(axis=0)
    return normalise(trunk / height + UPRIGHT_PRIOR * UP)


def _bridged(bones: Points, known: Bool[np.ndarray, " frame"], times: Times) -> Points:
    """Interpolated between the frames in which they are `known`, at their usual length."""
    directions = np.column_stack([np.interp(times, times[known], axis) for axis in normalise(bones[known]).T])
    return normalise(directions) * np.median(np.linalg.norm(bones[known], axis=1))
