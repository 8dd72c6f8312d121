"""A skeleton with fixed bone lengths and smooth rotations, and the direction of gravity, fitted to a clip's joints."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import softmax

from fourd_core.geometry.mesh import Points, normalise
from fourd_core.geometry.rotations import from_rotation_vectors, shortest_arc, to_rotation_vectors
from fourd_core.skeleton.asset import JointAnimation, JointPositions
from fourd_core.skeleton.depth_priors import with_folded_legs_in_front
from fourd_core.skeleton.gravity_terms import GravityTerm
from fourd_core.skeleton.joint_term import JointTerm
from fourd_core.skeleton.kinematics import FramePose, NamedSkeleton, PoseSequence
from fourd_core.skeleton.pose_solver import NormalEquations, Times, solve_poses, spans
from fourd_core.skeleton.rest_pose import estimate_skeleton, trunk_rotations
from fourd_core.skeleton.side_swaps import undo_side_swaps, with_sides_of
from fourd_core.skeleton.supports import contact_trust
from fourd_core.skeleton.tracks import JointTracks
from fourd_core.skeleton.unseen_joints import with_unseen_at_rest
from fourd_core.skeleton.vertical import directions, level_camera_costs, posture_costs

ITERATIONS = 4
"""Without gravity, and again with it."""


@dataclass(frozen=True)
class SkeletonTerms:
    joints: JointTerm
    gravity: GravityTerm | None = None

    def __getitem__(self, frames: slice | np.ndarray) -> "SkeletonTerms":
        return SkeletonTerms(self.joints[frames], self.gravity and self.gravity[frames])

    def __call__(self, equations: NormalEquations, pose: FramePose) -> None:
        self.joints(equations, pose)
        if self.gravity:
            self.gravity(equations, pose)


@dataclass(frozen=True)
class SkeletonFit:
    skeleton: NamedSkeleton
    poses: PoseSequence
    times: Times
    term: SkeletonTerms
    tracks: JointTracks
    """With any exchanges of left and right undone."""

    @property
    def joints(self) -> Points:
        """At rest."""
        return self.skeleton.joints

    @cached_property
    def motion(self) -> JointAnimation:
        return self.skeleton.animation(self.times, self.poses)

    @cached_property
    def positions(self) -> JointPositions:
        return self.motion.in_world(self.skeleton.prior.plan.parents)[1]


def fit_skeleton(tracks: JointTracks, times: Times, origins: Points, spins: np.ndarray | None = None) -> SkeletonFit:
    """The result is in the frame of `tracks`, which has the camera's axes, and its origin at `origins` from it.

    `spins` are the subject's turns about +Y from each frame to the next, where they were measured.
    """
    rays = normalise(origins)
    tracks = undo_side_swaps(tracks, rays, np.zeros(len(times) - 1) if spins is None else spins)
    tracks = with_folded_legs_in_front(tracks)
    skeleton = estimate_skeleton(tracks, rays)
    poses = _solve_spans(skeleton, _initial_poses(skeleton, tracks), times, SkeletonTerms(JointTerm.of(tracks, rays)))
    positions = skeleton.animation(times, poses).in_world(tracks.plan.parents)[1]
    tracks, gravity = with_sides_of(tracks, positions), None
    if tracks.framing == "whole":
        trust = contact_trust(tracks)
        costs = level_camera_costs() + posture_costs(tracks.plan, skeleton.joints, positions + origins[:, None], trust)
        gravity = GravityTerm(trust, normalise(softmax(-costs) @ directions()))
    terms = SkeletonTerms(JointTerm.of(tracks, rays), gravity)
    poses = _solve_spans(skeleton, poses, times, terms)
    return SkeletonFit(skeleton, with_unseen_at_rest(poses, tracks), times, terms, tracks)


def _solve_spans(skeleton: NamedSkeleton, poses: PoseSequence, times: Times, terms: SkeletonTerms) -> PoseSequence:
    for span, pinned in spans(len(times)):
        poses[span] = solve_poses(skeleton, poses[span], times[span], terms[span], ITERATIONS, pinned)
    return poses


def _initial_poses(skeleton: NamedSkeleton, tracks: JointTracks) -> PoseSequence:
    """From the root down, each joint swings its first bone towards the observed one, as far as its axes allow."""
    prior, parents, (joints, axes) = skeleton.prior, tracks.plan.parents, skeleton.prior.degrees_of_freedom
    world = [trunk_rotations(prior, skeleton.joints, tracks)]
    angles = np.zeros((len(tracks.positions), len(joints)))
    for joint in range(1, len(parents)):
        vectors, own = np.zeros((len(angles), 3)), joints == joint
        if own.any():
            child = np.flatnonzero(parents == joint)[0]
            bones = np.vecmat(tracks.positions[:, child] - tracks.positions[:, joint], world[parents[joint]])
            swings = to_rotation_vectors(shortest_arc(skeleton.offsets[child], bones))
            if own.sum() == 1:  # A hinge may be bent in the wrong plane until its parent's twist is solved.
                swings[:, axes[own]] = np.copysign(
                    np.linalg.norm(swings, axis=1, keepdims=True), swings[:, axes[own]] + prior.means[own] * 10
                )
            angles[:, own] = vectors[:, axes[own]] = swings[:, axes[own]].clip(*prior.limits[:, own])
        world.append(world[parents[joint]] @ from_rotation_vectors(vectors))
    return PoseSequence(tracks.positions[:, 0].copy(), world[0], angles)
