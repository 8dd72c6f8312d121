"""What turns a person's head, chest and hips, which their joints hardly show: facings, and the face's landmarks."""

import numpy as np
from jaxtyping import Float

from fourd_core.geometry.mesh import normalise
from fourd_core.skeleton.body_plans import FACING_JOINTS, HUMAN
from fourd_core.skeleton.kinematics import FramePose
from fourd_core.skeleton.pose_solver import NormalEquations, robust_weights

FACING_SIGMA = 0.1
"""In radians, at best."""
FACE = np.array([[0, 0.28, 0.63], [0.15, 0.44, 0.48], [-0.15, 0.44, 0.48], [0.34, 0.35, 0.11], [-0.34, 0.35, 0.11]])
"""The training people's median `FACE_LANDMARKS` from the head's joint, in lengths of the head's bone."""
LANDMARK_SIGMAS = np.array([0.02, 0.02, 0.08])
"""Across the picture, up it and in depth. The subject is 2 units long."""
HEAD, TOP = HUMAN.indices("Head", "HeadTop_End")


def add_facings(equations: NormalEquations, pose: FramePose, facings: Float[np.ndarray, "frame facing 3"]) -> None:
    """A facing is a mean of unit vectors, so the shorter it is, the wider their spread."""
    joints, lengths = HUMAN.indices(*FACING_JOINTS), np.linalg.norm(facings, axis=2, keepdims=True).clip(max=1)
    forwards = pose.rotations[:, joints][..., 2]
    errors, weights = normalise(facings) - forwards, lengths / np.sqrt(FACING_SIGMA**2 + 0.3 * (1 - lengths))
    equations.add_to_all(pose.turning(joints, forwards), errors, weights * robust_weights(weights * errors))


def add_landmarks(
    equations: NormalEquations,
    pose: FramePose,
    landmarks: Float[np.ndarray, "frame landmark 3"],
    weights: Float[np.ndarray, " frame"],
    axes: Float[np.ndarray, "frame 3 3"],
) -> None:
    """`axes` are the camera's, as rows. Faces sit higher or lower on their heads, so an offset along it is free."""
    rotations, whitening = pose.rotations[:, HEAD], axes / LANDMARK_SIGMAS[:, None]
    offsets = np.linalg.norm(pose.skeleton.offsets[TOP]) * FACE @ rotations.mT
    along = normalise(np.tile(np.matvec(whitening, rotations[..., 1]), len(FACE)))
    projection = np.eye(FACE.size) - along[:, :, None] * along[:, None]
    apart = (landmarks - pose.positions[:, HEAD, None] - offsets) @ whitening.mT
    errors = np.matvec(projection, apart.reshape(len(apart), -1)).reshape(apart.shape)
    moving = whitening[:, None] @ (pose.joint_jacobians[:, HEAD, None] + pose.turning([HEAD] * len(FACE), offsets))
    jacobians = (projection @ moving.reshape(len(apart), FACE.size, -1)).reshape(moving.shape).astype(np.float32)
    equations.add_to_all(jacobians, errors, weights[:, None, None] * robust_weights(errors))
