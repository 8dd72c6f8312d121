"""What turns a person's head, chest and hips, which their joints hardly show: facings, and the face's landmarks."""

import numpy as np
from jaxtyping import Float

from fourd_core.geometry.mesh import Matrix, Points, normalise
from fourd_core.skeleton.body_plans import FACING_JOINTS, HUMAN
from fourd_core.skeleton.kinematics import FramePose, Jacobian
from fourd_core.skeleton.pose_solver import Errors

FACING_SIGMA = 0.1
"""In radians, at best."""
FACE = np.array([[0, 0.28, 0.63], [0.15, 0.44, 0.48], [-0.15, 0.44, 0.48], [0.34, 0.35, 0.11], [-0.34, 0.35, 0.11]])
"""The training people's median `FACE_LANDMARKS` from the head's joint, in lengths of the head's bone."""
LANDMARK_SIGMAS = np.array([0.02, 0.02, 0.08])
"""Across the picture, up it and in depth. The subject is 2 units long."""
CAUCHY_SCALE = 2.5
"""In standard deviations."""
HEAD, TOP = HUMAN.indices("Head", "HeadTop_End")


def facing_rows(pose: FramePose, facings: Float[np.ndarray, "facing 3"]) -> tuple[Jacobian, Errors]:
    """A facing is a mean of unit vectors, so the shorter it is, the wider their spread."""
    joints, lengths = HUMAN.indices(*FACING_JOINTS), np.linalg.norm(facings, axis=1, keepdims=True).clip(max=1)
    forwards = pose.rotations[joints, :, 2]
    errors, weights = normalise(facings) - forwards, lengths / np.sqrt(FACING_SIGMA**2 + 0.3 * (1 - lengths))
    weights = weights * _robust(weights * errors)
    turning = np.cross(pose.twists[:, :3], (weights * forwards)[:, None]) * pose.skeleton.moved_by[joints][..., None]
    return turning.swapaxes(1, 2).reshape(facings.size, -1), (weights * errors).ravel()


def landmark_rows(pose: FramePose, landmarks: Points, weight: float, axes: Matrix) -> tuple[Jacobian, Errors]:
    """`axes` are the camera's, as rows. Faces sit higher or lower on their heads, so an offset along it is free."""
    rotation, length = pose.rotations[HEAD], np.linalg.norm(pose.skeleton.offsets[TOP])
    points, whitening = pose.positions[HEAD] + length * FACE @ rotation.T, axes / LANDMARK_SIGMAS[:, None]
    along = normalise(np.tile(whitening @ rotation[:, 1], len(FACE)))
    projection = np.eye(FACE.size) - np.outer(along, along)
    errors = projection @ ((landmarks - points) @ whitening.T).ravel()
    on_head = np.eye(len(HUMAN.joints), dtype=np.float32)[[HEAD] * FACE.size]
    jacobian = projection @ pose.jacobian(points.repeat(3, axis=0), on_head, np.tile(whitening, (len(FACE), 1)))
    weights = weight * _robust(errors.reshape(-1, 3)).repeat(3)
    return weights[:, None] * jacobian, weights * errors


def _robust(errors: Points) -> Float[np.ndarray, "point 1"]:
    """The root of Cauchy's weight."""
    return (1 + (errors**2).sum(axis=1, keepdims=True) / CAUCHY_SCALE**2) ** -0.5
