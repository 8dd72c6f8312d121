"""The animated asset: one textured mesh on one skeleton."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float, Int
from scipy.spatial.transform import Rotation

from fourd_core.geometry.mesh import Matrix, Mesh, Points
from fourd_core.skeleton.body_plans import BodyPlan
from fourd_core.skeleton.character import NodeHierarchy, Skin, linear_blend_skinning

JointRotations = Float[np.ndarray, "frame joint 3 3"]
JointPositions = Float[np.ndarray, "frame joint 3"]


def forward_kinematics(
    parents: Int[np.ndarray, " joint"], rotations: JointRotations, translations: JointPositions
) -> tuple[JointRotations, JointPositions]:
    """From each joint's pose in its parent's frame to its pose in the world."""
    rotations, positions = rotations.astype(float), translations.astype(float)
    for joint, parent in enumerate(parents):
        if parent >= 0:
            positions[:, joint] = positions[:, parent] + np.matvec(rotations[:, parent], positions[:, joint])
            rotations[:, joint] = rotations[:, parent] @ rotations[:, joint]
    return rotations, positions


@dataclass(frozen=True)
class JointAnimation:
    """Every joint's pose in its parent's frame."""

    times: Float[np.ndarray, " frame"]
    rotations: Float[np.ndarray, "frame joint 4"]
    """Quaternions, x y z w."""
    translations: Float[np.ndarray, "frame joint 3"]

    def __len__(self) -> int:
        return len(self.times)

    def in_world(self, parents: Int[np.ndarray, " joint"]) -> tuple[JointRotations, JointPositions]:
        matrices = Rotation.from_quat(self.rotations.reshape(-1, 4)).as_matrix()
        return forward_kinematics(parents, matrices.reshape(len(self), -1, 3, 3), self.translations)

    def with_root_motion(self, offsets: Points, rotation: Matrix | None = None) -> "JointAnimation":
        """With the root rotated about the origin, by one matrix or each frame's, and then translated."""
        rotations, translations = self.rotations.copy(), self.translations.copy()
        if rotation is not None:
            rotations[:, 0] = (Rotation.from_matrix(rotation) * Rotation.from_quat(rotations[:, 0])).as_quat()
            translations[:, 0] = np.matvec(rotation, translations[:, 0])
        translations[:, 0] += offsets
        return JointAnimation(self.times, rotations, translations)

    def continuous_quaternions(self) -> Float[np.ndarray, "frame joint 4"]:
        """The rotations, with signs chosen so that consecutive ones lie in one hemisphere and interpolate the short
        way."""
        agree = np.einsum("fjq,fjq->fj", self.rotations[1:], self.rotations[:-1]) >= 0
        signs = np.cumprod(np.vstack([np.ones((1, agree.shape[1])), 2.0 * agree - 1]), axis=0)
        return self.rotations * signs[..., None]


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
        """From each joint's parent, at rest."""
        return self.joints - self.joints[self.parents] * (self.parents >= 0)[:, None]

    @property
    def skin(self) -> Skin:
        binds = np.tile(np.eye(4), (len(self.joints), 1, 1))
        binds[:, :3, 3] = -self.joints
        return Skin(np.arange(len(binds)), binds, self.influences, self.weights)

    def pose(self, frame: int) -> Mesh:
        rotations, translations = self.motion.rotations[frame], self.motion.translations[frame]
        nodes = NodeHierarchy(tuple(self.parents), translations, rotations, np.ones_like(translations))
        return linear_blend_skinning(self.mesh, self.skin, nodes.world_transforms())

    def poses(self) -> Iterator[Mesh]:
        return map(self.pose, range(len(self.motion)))

    def scaled(self, factor: float) -> "RiggedAsset":
        motion = replace(self.motion, translations=self.motion.translations * factor)
        return replace(self, mesh=self.mesh.transformed(factor), joints=self.joints * factor, motion=motion)
