"""Meshes with the truth that the joint network learns from, and the bodies that are posed to give them."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from jaxtyping import Float

from fourd_core.geometry.mesh import Matrix, Mesh, Points, Vector, normalise
from fourd_core.geometry.rotations import affine, to_matrices
from fourd_core.skeleton.body_plans import (
    FACING_JOINTS,
    HUMAN,
    JOINTS,
    LANDMARK_TWINS,
    LANDMARKS,
    TWINS,
    BodyPlan,
)
from fourd_core.skeleton.character import Skin, linear_blend_skinning
from fourd_core.skeleton.hierarchy import forward_kinematics, parent_offsets
from fourd_core.skeleton.skinning import strongest_influences


def _unknown(*shape: int) -> Any:
    return field(default_factory=partial(np.full, shape, np.nan))


@dataclass(frozen=True)
class LabelledMesh:
    """Its labels have a row for each of `JOINTS`, `LANDMARKS` or `FACING_JOINTS`, which is NaN where unknown."""

    mesh: Mesh
    joints: Float[np.ndarray, "joint 3"] = _unknown(len(JOINTS), 3)
    landmarks: Float[np.ndarray, "landmark 3"] = _unknown(len(LANDMARKS), 3)
    facings: Float[np.ndarray, "facing 3"] = _unknown(len(FACING_JOINTS), 3)
    """Unit vectors."""
    contacts: Float[np.ndarray, " joint"] = _unknown(len(JOINTS))
    """1 where a joint rests on the floor, and else 0."""

    @classmethod
    def of(cls, mesh: Mesh, plan: BodyPlan, joints: Points) -> "LabelledMesh":
        labelled = cls(mesh)
        labelled.joints[plan.rows] = joints
        return labelled

    def transformed(self, linear: Matrix | float = 1.0, translation: Vector | float = 0.0) -> "LabelledMesh":
        """As `Mesh.transformed`. In a mirror image the left joints become the right ones."""
        matrix, sided = linear if isinstance(linear, np.ndarray) else np.eye(3) * linear, self
        if np.linalg.det(matrix) < 0:
            sided = replace(
                self, joints=self.joints[TWINS], landmarks=self.landmarks[LANDMARK_TWINS], contacts=self.contacts[TWINS]
            )
        return LabelledMesh(
            self.mesh.transformed(matrix, translation),
            sided.joints @ matrix.T + translation,
            sided.landmarks @ matrix.T + translation,
            normalise(self.facings @ matrix.T),
            sided.contacts,
        )


@dataclass(frozen=True)
class LabelledBody:
    """A mesh on a body plan's joints, at rest, where every joint's rotation is the identity."""

    mesh: Mesh
    joints: Points
    weights: Float[np.ndarray, "vertex joint"]
    face: Points | None = None
    """The plan's `FACE_LANDMARKS`."""
    plan: BodyPlan = HUMAN

    def play(
        self, rotations: Float[np.ndarray, "frame joint 4"], bone_scales: np.ndarray | float = 1.0
    ) -> list[LabelledMesh]:
        """On the spot. `bone_scales` multiply each joint's offset from its parent."""
        parents, skin = self.plan.parents, Skin.at_rest(self.joints, *strongest_influences(self.weights))
        worlds = forward_kinematics(
            parents, affine(to_matrices(rotations), parent_offsets(parents, self.joints) * bone_scales)
        )
        return [self._labelled(linear_blend_skinning(self.mesh, skin, w), w[:, :3, :3], w[:, :3, 3]) for w in worlds]

    def _labelled(self, mesh: Mesh, rotations: Float[np.ndarray, "joint 3 3"], positions: Points) -> LabelledMesh:
        labelled = LabelledMesh.of(mesh, self.plan, positions)
        if self.face is not None:
            head = [name.lower() for name in self.plan.joints].index("head")
            face = (self.face - self.joints[head]) @ rotations[head].T + positions[head]
            labelled.landmarks[self.plan.landmark_rows] = face
        if self.plan is HUMAN:
            labelled.facings[:] = rotations[HUMAN.indices(*FACING_JOINTS), :, 2]
        return labelled
