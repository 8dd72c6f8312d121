"""A named skeleton's poses, and the derivatives of points that are skinned to it.

A pose's parameters are the root's translation, a rotation of the root in the world's axes, and the degrees of freedom.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from fourd_core.geometry.mesh import Points
from fourd_core.geometry.rotations import Transforms, affine, from_rotation_vectors
from fourd_core.skeleton.asset import JointAnimation, JointPositions
from fourd_core.skeleton.hierarchy import forward_kinematics, parent_offsets
from fourd_core.skeleton.priors import SkeletonPrior
from fourd_core.skeleton.skinning import JointTransforms, SkinWeights

ROOT_PARAMETERS = 6

Jacobian = Float[np.ndarray, "*frame row parameter"]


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
        rotations = from_rotation_vectors(step[:, 3:ROOT_PARAMETERS]) @ self.root_rotations
        return PoseSequence(self.translations + step[:, :3], rotations, self.angles + step[:, ROOT_PARAMETERS:])

    def parameters(self) -> Float[np.ndarray, "frame parameter"]:
        """The root's rotation is the sum of its changes since the first frame, so that it never wraps round."""
        rotations = Rotation.from_matrix(self.root_rotations)
        changes = (rotations * rotations[np.arange(-1, len(self) - 1).clip(0)].inv()).as_rotvec()
        return np.hstack([self.translations, changes.cumsum(axis=0), self.angles])


@dataclass(frozen=True)
class FramePose:
    """One frame's pose in the world, or those of several frames."""

    skeleton: "NamedSkeleton"
    rotations: Float[np.ndarray, "*frame joint 3 3"]
    positions: Float[np.ndarray, "*frame joint 3"]
    twists: Float[np.ndarray, "*frame parameter 6"]
    """Each parameter's angular velocity, and the velocity that it gives the point at the origin."""

    def __getitem__(self, frame: int) -> "FramePose":
        return FramePose(self.skeleton, self.rotations[frame], self.positions[frame], self.twists[frame])

    @cached_property
    def transforms(self) -> JointTransforms:
        return affine(self.rotations, self.positions - np.matvec(self.rotations, self.skeleton.joints))

    def jacobian(self, points: Points, weights: SkinWeights, directions: Points) -> Jacobian:
        """How fast each posed point moves along its direction. It is exact for a point on one joint."""
        lines = np.concatenate([np.cross(points, directions), directions], axis=-1).astype(np.float32)
        return (lines @ self.twists.mT) * (weights @ self.skeleton.moved_by)

    @cached_property
    def joint_jacobians(self) -> Float[np.ndarray, "*frame joint 3 parameter"]:
        """Of the joints' positions."""
        angular, linear = np.split(self.twists.mT[..., None, :, :], 2, axis=-2)
        crossing = np.cross(self.positions[..., None, :].astype(np.float32), np.eye(3, dtype=np.float32))
        return (crossing @ angular + linear) * self.skeleton.moved_by[:, None]

    def turning(self, joints: list[int], vectors: Points) -> Float[np.ndarray, "*frame joint 3 parameter"]:
        """The Jacobians of vectors that turn with those joints."""
        crossing = np.cross(vectors[..., None, :], np.eye(3)).astype(np.float32)
        return crossing @ self.twists.mT[..., None, :3, :] * self.skeleton.moved_by[joints, None]


@dataclass(frozen=True)
class NamedSkeleton:
    prior: SkeletonPrior
    joints: Points
    """At rest, where every rotation is the identity."""

    @cached_property
    def offsets(self) -> Points:
        """From each joint's parent; zero for the root."""
        return parent_offsets(self.prior.plan.parents, self.joints - self.joints[0])

    @cached_property
    def parameter_joints(self) -> np.ndarray:
        return np.concatenate([np.zeros(ROOT_PARAMETERS, int), self.prior.degrees_of_freedom[0]])

    @cached_property
    def moved_by(self) -> Float[np.ndarray, "joint parameter"]:
        return self.prior.plan.subtrees[:, self.parameter_joints]

    def rest_poses(self, count: int) -> PoseSequence:
        angles = np.zeros((count, len(self.prior.means)))
        return PoseSequence(np.tile(self.joints[0], (count, 1)), np.tile(np.eye(3), (count, 1, 1)), angles)

    def frame_poses(self, poses: PoseSequence) -> list[FramePose]:
        posed = self.posed(poses)
        return [posed[frame] for frame in range(len(poses))]

    def posed(self, poses: PoseSequence) -> FramePose:
        """All the frames at once."""
        joints, axes = self.prior.degrees_of_freedom
        local_axes = _left_jacobian_columns(self._rotation_vectors(poses)[:, joints], np.eye(3)[axes])
        return self.posed_at(self._local(poses), local_axes)

    def posed_at(self, local: Transforms, local_axes: np.ndarray | None = None) -> FramePose:
        """Each degree of freedom turns its joint about one of `local_axes`, or else about its parent's own axis."""
        parents, (joints, axes) = self.prior.plan.parents, self.prior.degrees_of_freedom
        world, local_axes = forward_kinematics(parents, local), np.eye(3)[axes] if local_axes is None else local_axes
        rotations, positions = world[..., :3, :3], world[..., :3, 3]
        root_axes = np.tile(np.eye(6, 3, -3), (len(local), 1, 1))
        angular = np.hstack([root_axes, np.matvec(rotations[:, parents[joints]], local_axes)])
        linear = np.cross(positions[:, self.parameter_joints], angular) + np.eye(angular.shape[1], 3)
        return FramePose(self, rotations, positions, np.dstack([angular, linear]).astype(np.float32))

    def animation(self, times: Float[np.ndarray, " frame"], poses: PoseSequence) -> JointAnimation:
        return JointAnimation.from_transforms(times, self._local(poses))

    def _rotation_vectors(self, poses: PoseSequence) -> JointPositions:
        vectors = np.zeros((len(poses), *self.joints.shape))
        vectors[(slice(None), *self.prior.degrees_of_freedom)] = poses.angles
        return vectors

    def _local(self, poses: PoseSequence) -> Transforms:
        local = affine(from_rotation_vectors(self._rotation_vectors(poses)), self.offsets)
        local[:, 0] = affine(poses.root_rotations, poses.translations)
        return local


def _left_jacobian_columns(vectors: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """The angular velocity that comes of changing each rotation vector along an axis: SO(3)'s left Jacobian."""
    angles, once = np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-4), np.cross(vectors, axes)
    return (
        axes + (1 - np.cos(angles)) / angles**2 * once + (angles - np.sin(angles)) / angles**3 * np.cross(vectors, once)
    )
