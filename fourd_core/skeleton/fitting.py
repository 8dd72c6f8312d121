"""A skeleton with fixed bone lengths and smooth rotations, fitted to the network's joints."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float

from fourd_core.geometry.camera import look_rotation
from fourd_core.geometry.mesh import Points, normalise
from fourd_core.geometry.rotations import from_rotation_vectors, shortest_arc, to_rotation_vectors
from fourd_core.skeleton.asset import JointAnimation, JointPositions
from fourd_core.skeleton.body_plans import FACING_JOINTS, HUMAN
from fourd_core.skeleton.face_terms import CAUCHY_SCALE, facing_rows, landmark_rows
from fourd_core.skeleton.kinematics import FramePose, NamedSkeleton, PoseSequence
from fourd_core.skeleton.pose_solver import NormalEquations, Times, solve_poses, spans
from fourd_core.skeleton.rest_pose import estimate_skeleton, trunk_rotations
from fourd_core.skeleton.side_swaps import undo_side_swaps
from fourd_core.skeleton.tracks import JointTracks
from fourd_core.skeleton.unseen_joints import with_unseen_at_rest

JOINT_SIGMAS = np.array([0.03, 0.03, 0.09])
"""A confident joint's error across the picture, up it and in depth. The subject is 2 units long."""
MIN_CONFIDENCE = 0.04
ASSUMED_CONFIDENCE = 0.3
"""The weight of a joint that is out of view, and is assumed to stand or to move smoothly."""
ITERATIONS = 8


@dataclass(frozen=True)
class JointTerm:
    """Ties each frame's pose to its joints, by their confidence, and a person's to its facings and face."""

    positions: JointPositions
    confidences: Float[np.ndarray, "frame joint"]
    facings: Float[np.ndarray, "frame facing 3"]
    landmarks: Float[np.ndarray, "frame landmark 3"]
    axes: Float[np.ndarray, "frame 3 3"]
    """As rows: right, up and towards the camera."""

    def __getitem__(self, frames: slice | np.ndarray) -> "JointTerm":
        return JointTerm(*(array[frames] for array in vars(self).values()))

    def __call__(self, equations: NormalEquations, poses: list[FramePose]) -> None:
        count = self.positions.shape[1]
        own_joint = np.eye(count, dtype=np.float32).repeat(3, axis=0)
        for frame, (pose, errors) in enumerate(zip(poses, self.errors(poses), strict=True)):
            confidences = self.confidences[frame] + MIN_CONFIDENCE
            weights = np.sqrt(confidences / (1 + confidences * (errors**2).sum(axis=1) / CAUCHY_SCALE**2))[:, None]
            directions = ((weights / JOINT_SIGMAS)[..., None] * self.axes[frame]).reshape(-1, 3)
            jacobian = pose.jacobian(pose.positions.repeat(3, axis=0), own_joint, directions)
            equations.add(frame, jacobian, (weights * errors).ravel())
            if pose.skeleton.prior.plan is HUMAN:
                equations.add(frame, *facing_rows(pose, self.facings[frame]))
                # The landmarks are as sure as the way that the head faces.
                sureness = float(np.sum(self.facings[frame, FACING_JOINTS.index("Head")] ** 2))
                equations.add(frame, *landmark_rows(pose, self.landmarks[frame], sureness, self.axes[frame]))

    def errors(self, poses: list[FramePose]) -> JointPositions:
        """Along `axes`, in standard deviations."""
        return (self.positions - [pose.positions for pose in poses]) @ self.axes.swapaxes(1, 2) / JOINT_SIGMAS


@dataclass(frozen=True)
class SkeletonFit:
    skeleton: NamedSkeleton
    poses: PoseSequence
    times: Times
    term: JointTerm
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


def fit_skeleton(tracks: JointTracks, times: Times, rays: Points, spins: np.ndarray | None = None) -> SkeletonFit:
    """`rays` point from the camera to the subject in each frame. The result is in the frame of `tracks`.

    `spins` are its turns about +Y from each frame to the next, where they were measured.
    """
    rays = normalise(rays)
    tracks = undo_side_swaps(tracks, rays, np.zeros(len(times) - 1) if spins is None else spins)
    skeleton = estimate_skeleton(tracks, rays)
    confidences = np.where(tracks.assumed, ASSUMED_CONFIDENCE, tracks.confidences)
    axes = np.array([look_rotation(ray).T for ray in rays])
    term = JointTerm(tracks.positions, confidences, tracks.facings, tracks.landmarks, axes)
    poses = _initial_poses(skeleton, tracks)
    for span, pinned in spans(len(times)):
        poses[span] = solve_poses(skeleton, poses[span], times[span], term[span], ITERATIONS, pinned)
    return SkeletonFit(skeleton, with_unseen_at_rest(poses, tracks), times, term, tracks)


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
