"""What ties each frame's pose to the network's joints: closely across the picture, and loosely in depth."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from fourd_core.geometry.camera import look_rotation
from fourd_core.geometry.mesh import Points
from fourd_core.skeleton.asset import JointPositions
from fourd_core.skeleton.body_plans import FACING_JOINTS, HUMAN
from fourd_core.skeleton.face_terms import add_facings, add_landmarks
from fourd_core.skeleton.kinematics import FramePose
from fourd_core.skeleton.pose_solver import NormalEquations, robust_weights
from fourd_core.skeleton.tracks import JointTracks

JOINT_SIGMAS = np.array([0.03, 0.03, 0.09])
"""A confident joint's error across the picture, up it and in depth. The subject is 2 units long."""
MIN_CONFIDENCE = 0.04
ASSUMED_CONFIDENCE = 0.3
"""The weight of a joint that is out of view, and is assumed to stand or to move smoothly."""


@dataclass(frozen=True)
class JointTerm:
    """By the joints' confidence. A person's pose is also tied to its facings and its face."""

    positions: JointPositions
    confidences: Float[np.ndarray, "frame joint"]
    facings: Float[np.ndarray, "frame facing 3"]
    landmarks: Float[np.ndarray, "frame landmark 3"]
    axes: Float[np.ndarray, "frame 3 3"]
    """As rows: right, up and towards the camera."""

    @classmethod
    def of(cls, tracks: JointTracks, rays: Points) -> "JointTerm":
        """`rays` point from the camera to the subject."""
        axes = np.array([look_rotation(ray).T for ray in rays])
        confidences = np.where(tracks.assumed, ASSUMED_CONFIDENCE, tracks.confidences) + MIN_CONFIDENCE
        return cls(tracks.positions, confidences, tracks.facings, tracks.landmarks, axes)

    def __getitem__(self, frames: slice | np.ndarray) -> "JointTerm":
        return JointTerm(*(array[frames] for array in vars(self).values()))

    def __call__(self, equations: NormalEquations, pose: FramePose) -> None:
        errors = (self.positions - pose.positions) @ self.axes.mT
        jacobians = self.axes[:, None].astype(np.float32) @ pose.joint_jacobians
        weights = np.sqrt(self.confidences)[..., None] / JOINT_SIGMAS
        equations.add_to_all(jacobians, errors, weights * robust_weights(weights * errors))
        if pose.skeleton.prior.plan is HUMAN:
            add_facings(equations, pose, self.facings)
            # The landmarks are as sure as the way that the head faces.
            sureness = (self.facings[:, FACING_JOINTS.index("Head")] ** 2).sum(axis=1)
            add_landmarks(equations, pose, self.landmarks, sureness, self.axes)
