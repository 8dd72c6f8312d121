"""A named skeleton's poses, and the derivatives of points that are skinned to it.

A pose's parameters are the root's translation, a rotation of the root in the world's axes, and the degrees of freedom.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from fourd_core.geometry.mesh import Points
from fourd_core.skeleton.asset import JointAnimation, JointPositions, JointRotations, forward_kinematics
from fourd_core.skeleton.priors import SkeletonPrior

ROOT_PARAMETERS = 6

SkinWeights = Float[np.ndarray, "point joint"]
Jacobian = Float[np.ndarray, "row parameter"]


@dataclass(frozen=True)
class PoseSequence:
    """Its arrays may be assigned to."""

    translations: Float[np.ndarray, "frame 3"]
    root_rotations: Float[np.ndarray, "frame 3 3"]
    angles: Float[np.ndarray, "frame dof"]

    def __len__(self) -> int:
        return len(self.angles)

    def __getitem__(self, frames: slice | np.ndarray) -> "PoseSequence":
        return PoseSequence(self.translations[frames], self.root_rotations[frames], self.angles[frames])

    def __setitem__(self, frames: slice | np.ndarray, poses: "PoseSequence") -> None:
        self.translations[frames], self.angles[frames] = poses.translations, poses.angles
        self.root_rotations[frames] = poses.root_rotations

    def stepped(self, step: Float[np.ndarray, "frame parameter"]) -> "PoseSequence":
        rotations = Rotation.from_rotvec(step[:, 3:ROOT_PARAMETERS]).as_matrix() @ self.root_rotations
        return PoseSequence(self.translations + step[:, :3], rotations, self.angles + step[:, ROOT_PARAMETERS:])

    def parameters(self) -> Float[np.ndarray, "frame parameter"]:
        """The root's rotation is the sum of its changes since the first frame, so that it never wraps round."""
        rotations = Rotation.from_matrix(self.root_rotations)
        changes = (rotations * rotations[np.arange(-1, len(self) - 1).clip(0)].inv()).as_rotvec()
        return np.hstack([self.translations, changes.cumsum(axis=0), self.angles])


@dataclass(frozen=True)
class FramePose:
    """One frame's pose, in the world."""

    skeleton: "NamedSkeleton"
    rotations: Float[np.ndarray, "joint 3 3"]
    positions: Points
    twists: Float[np.ndarray, "parameter 6"]
    """Each parameter's angular velocity, and the velocity that it gives the point at the origin."""

    def transforms(self, weights: SkinWeights) -> Float[np.ndarray, "point 3 4"]:
        """Linear blend skinning's transform for each point."""
        translations = self.positions - np.matvec(self.rotations, self.skeleton.joints)
        joints = np.dstack([self.rotations, translations]).astype(np.float32)
        return (weights @ joints.reshape(-1, 12)).reshape(-1, 3, 4)

    def skinned(self, points: Points, weights: SkinWeights) -> Points:
        transforms = self.transforms(weights)
        return np.einsum("pij,pj->pi", transforms[..., :3], points) + transforms[..., 3]

    def jacobian(self, points: Points, weights: SkinWeights, directions: Points) -> Jacobian:
        """How fast each posed point moves along its direction. It is exact for a point on one joint."""
        lines = np.hstack([np.cross(points, directions), directions]).astype(np.float32)
        return (lines @ self.twists.T) * (weights @ self.skeleton.moved_by)


@dataclass(frozen=True)
class NamedSkeleton:
    prior: SkeletonPrior
    joints: Points
    """At rest, where every rotation is the identity."""

    @cached_property
    def offsets(self) -> Points:
        """From each joint's parent; zero for the root."""
        return self.joints - self.joints[self.prior.plan.parents.clip(0)]

    @cached_property
    def parameter_joints(self) -> np.ndarray:
        return np.concatenate([np.zeros(ROOT_PARAMETERS, int), self.prior.degrees_of_freedom[0]])

    @cached_property
    def moved_by(self) -> Float[np.ndarray, "joint parameter"]:
        return self.prior.subtrees[:, self.parameter_joints]

    def rest_poses(self, count: int) -> PoseSequence:
        angles = np.zeros((count, len(self.prior.means)))
        return PoseSequence(np.tile(self.joints[0], (count, 1)), np.tile(np.eye(3), (count, 1, 1)), angles)

    def frame_poses(self, poses: PoseSequence) -> list[FramePose]:
        parents, (joints, axes) = self.prior.plan.parents, self.prior.degrees_of_freedom
        rotations, positions = forward_kinematics(parents, *self._local(poses))
        local_axes = _left_jacobian_columns(self._rotation_vectors(poses)[:, joints], np.eye(3)[axes])
        root_axes = np.tile(np.eye(6, 3, -3), (len(poses), 1, 1))
        angular = np.hstack([root_axes, np.matvec(rotations[:, parents[joints]], local_axes)])
        linear = np.cross(positions[:, self.parameter_joints], angular) + np.eye(angular.shape[1], 3)
        twists = np.dstack([angular, linear]).astype(np.float32)
        return [FramePose(self, *frame) for frame in zip(rotations, positions, twists, strict=True)]

    def animation(self, times: Float[np.ndarray, " frame"], poses: PoseSequence) -> JointAnimation:
        rotations, translations = self._local(poses)
        quaternions = Rotation.from_matrix(rotations.reshape(-1, 3, 3)).as_quat().reshape(len(poses), -1, 4)
        return JointAnimation(times, quaternions.astype(np.float32), translations.astype(np.float32))

    def _rotation_vectors(self, poses: PoseSequence) -> JointPositions:
        vectors = np.zeros((len(poses), *self.joints.shape))
        vectors[(slice(None), *self.prior.degrees_of_freedom)] = poses.angles
        return vectors

    def _local(self, poses: PoseSequence) -> tuple[JointRotations, JointPositions]:
        vectors = self._rotation_vectors(poses)
        rotations = Rotation.from_rotvec(vectors.reshape(-1, 3)).as_matrix().reshape(*vectors.shape, 3)
        translations = np.tile(self.offsets, (len(poses), 1, 1))
        rotations[:, 0], translations[:, 0] = poses.root_rotations, poses.translations
        return rotations, translations


def _left_jacobian_columns(vectors: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """The angular velocity that comes of changing each rotation vector along an axis: SO(3)'s left Jacobian."""
    angles, once = np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-4), np.cross(vectors, axes)
    return (
        axes + (1 - np.cos(angles)) / angles**2 * once + (angles - np.sin(angles)) / angles**3 * np.cross(vectors, once)
    )
