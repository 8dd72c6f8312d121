"""The animated asset: one textured mesh on one skeleton."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float, Int
from scipy.spatial.transform import Rotation

from fourd_core.geometry.mesh import Matrix, Mesh, Points
from fourd_core.geometry.rotations import Transforms, affine, to_matrices, to_quaternions
from fourd_core.skeleton.body_plans import BodyPlan
from fourd_core.skeleton.character import NodeHierarchy, Skin, linear_blend_skinning
from fourd_core.skeleton.hierarchy import Parents, forward_kinematics, parent_offsets

JointRotations = Float[np.ndarray, "frame joint 3 3"]
JointPositions = Float[np.ndarray, "frame joint 3"]


@dataclass(frozen=True)
class JointAnimation:
    """Every joint's pose in its parent's frame."""

    times: Float[np.ndarray, " frame"]
    rotations: Float[np.ndarray, "frame joint 4"]
    """Quaternions, x y z w."""
    translations: Float[np.ndarray, "frame joint 3"]

    @classmethod
    def at_rest(cls, parents: Parents, joints: Points) -> "JointAnimation":
        """One frame, in which no joint is rotated."""
        nodes = NodeHierarchy.at_rest(parents, joints)
        return cls(np.zeros(1), nodes.rotation[None], nodes.translation[None])

    @classmethod
    def from_transforms(cls, times: Float[np.ndarray, " frame"], local: Transforms) -> "JointAnimation":
        return cls(times, to_quaternions(local[..., :3, :3]).astype(np.float32), local[..., :3, 3].astype(np.float32))

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, frames: slice) -> "JointAnimation":
        return JointAnimation(self.times[frames], self.rotations[frames], self.translations[frames])

    def in_world(self, parents: Parents) -> tuple[JointRotations, JointPositions]:
        world = forward_kinematics(parents, affine(to_matrices(self.rotations), self.translations))
        return world[..., :3, :3], world[..., :3, 3]

    def with_root_motion(self, offsets: Points, rotation: Matrix | None = None) -> "JointAnimation":
        """With the root rotated about the origin, by one matrix or each frame's, and then translated."""
        rotations, translations = self.rotations.copy(), self.translations.copy()
        if rotation is not None:
            rotations[:, 0] = (Rotation.from_matrix(rotation) * Rotation.from_quat(rotations[:, 0])).as_quat()
            translations[:, 0] = np.matvec(rotation, translations[:, 0])
        translations[:, 0] += offsets
        return JointAnimation(self.times, rotations, translations)


@dataclass(frozen=True)
class RiggedAsset:
    mesh: Mesh
    """At rest, closed, with one texture."""
    parents: Int[np.ndarray, " joint"]
    """Each comes before its children. The root is first, and its parent is -1."""
    joints: Float[np.ndarray, "joint 3"]
    """In the rest pose, in which every joint's rotation is the identity."""
    influences: Int[np.ndarray, "vertex 4"]
    weights: Float[np.ndarray, "vertex 4"]
    motion: JointAnimation
    plan: BodyPlan | None = None
    """That of a named rig, whose joints are the plan's, in its order. Its rest pose is symmetric about x = 0, faces +Z
    and stands on y = 0, and only its root translates. A generic rig has none."""

    @property
    def names(self) -> list[str]:
        if self.plan:
            return list(self.plan.joints)
        kinds = ["bone" if joint in self.parents else "tip" for joint in range(len(self.parents))]
        return ["root", *(f"{kind}_{joint:02d}" for joint, kind in enumerate(kinds) if joint)]

    @property
    def offsets(self) -> Float[np.ndarray, "joint 3"]:
        return parent_offsets(self.parents, self.joints)

    @property
    def skin(self) -> Skin:
        return Skin.at_rest(self.joints, self.influences, self.weights)

    def pose(self, frame: int) -> Mesh:
        local = affine(to_matrices(self.motion.rotations[frame]), self.motion.translations[frame])
        return linear_blend_skinning(self.mesh, self.skin, forward_kinematics(self.parents, local))

    def poses(self) -> Iterator[Mesh]:
        return map(self.pose, range(len(self.motion)))

    def scaled(self, factor: float) -> "RiggedAsset":
        motion = replace(self.motion, translations=self.motion.translations * factor)
        return replace(self, mesh=self.mesh.transformed(factor), joints=self.joints * factor, motion=motion)
