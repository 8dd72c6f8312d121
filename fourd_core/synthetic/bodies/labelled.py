"""A posed mesh with its true joints."""

from dataclasses import dataclass, field

import numpy as np
from jaxtyping import Float

from fourd_core.geometry.mesh import Matrix, Mesh, Points, Vector
from fourd_core.skeleton.body_plans import JOINTS, TWINS, BodyPlan


@dataclass(frozen=True)
class LabelledMesh:
    mesh: Mesh
    joints: Float[np.ndarray, "joint 3"] = field(default_factory=lambda: np.full((len(JOINTS), 3), np.nan))
    """A row for each of `JOINTS`; NaN for those that it lacks or that are not known."""

    @classmethod
    def of(cls, mesh: Mesh, plan: BodyPlan, joints: Points) -> "LabelledMesh":
        labelled = cls(mesh)
        labelled.joints[plan.rows] = joints
        return labelled

    def transformed(self, linear: Matrix | float = 1.0, translation: Vector | float = 0.0) -> "LabelledMesh":
        """As `Mesh.transformed`. In a mirror image the left joints become the right ones."""
        matrix = linear if isinstance(linear, np.ndarray) else np.eye(3) * linear
        joints = self.joints if np.linalg.det(matrix) >= 0 else self.joints[TWINS]
        return LabelledMesh(self.mesh.transformed(matrix, translation), joints @ matrix.T + translation)
