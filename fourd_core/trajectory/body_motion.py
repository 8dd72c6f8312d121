"""A person's or a quadruped's fitted joints, and what its legs say of its travel."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Bool, Float
from scipy.ndimage import gaussian_filter1d

from fourd_core.geometry.mesh import Points, normalise
from fourd_core.geometry.rotations import UP
from fourd_core.skeleton.asset import JointPositions
from fourd_core.skeleton.body_plans import HUMAN, BodyPlan
from fourd_core.skeleton.contacts import Times, frame_rate, leg_length, legs_of, sole_heights, soles
from fourd_core.skeleton.tracks import framing_of

STANCE_CLEARANCE = 0.06
"""In leg lengths. A foot this far above the lowest is 1/e as likely to bear the weight."""
STANCE_SECONDS = 0.3
WALKING_SPEEDS = np.append(0, np.geomspace(0.1, 12, 30))
"""In leg lengths a second."""


@dataclass(frozen=True)
class BodyMotion:
    plan: BodyPlan
    rest: Points
    positions: JointPositions
    in_view: Bool[np.ndarray, "frame joint"]
    confidences: Float[np.ndarray, "frame joint"]
    """The network's, in its own joints."""
    trust: Float[np.ndarray, "frame joint"]
    """From 0 to 1: how far each joint may count as a contact."""

    @property
    def feet_in_view(self) -> Bool[np.ndarray, "frame leg"]:
        return np.column_stack([self.in_view[:, leg.sole].any(axis=1) for leg in legs_of(self.plan)])

    @property
    def legs_assumed(self) -> bool:
        """Whether it is a person whose legs are never seen, and so stand."""
        return framing_of(self.plan, self.in_view) != "whole"

    def transformed(self, linear: Float[np.ndarray, "frame 3 3"], translations: Points) -> "BodyMotion":
        return replace(self, positions=self.positions @ linear.mT + translations[:, None])

    @property
    def leg_length(self) -> float:
        return leg_length(self.plan, self.rest)

    @property
    def centres(self) -> Points:
        """The middle of a person's hips, or of a quadruped's hips and shoulders."""
        return self._hips.mean(axis=1)

    @property
    def soles(self) -> Float[np.ndarray, "frame leg 3"]:
        return soles(self.plan, self.positions)

    @property
    def _hips(self) -> Float[np.ndarray, "frame leg 3"]:
        return self.positions[:, [leg.hip for leg in legs_of(self.plan)]]

    def forwards(self, times: Times) -> Points:
        """In level axes, the horizontal direction in which it faces, averaged over a stride."""
        hips = self._hips
        left, along = hips[:, 0] - hips[:, 1], hips[:, :2].sum(axis=1) - hips[:, 2:].sum(axis=1)
        facing = np.cross(left, UP) if self.plan == HUMAN else along
        return normalise(gaussian_filter1d(facing * (1, 0, 1), STANCE_SECONDS * frame_rate(times), axis=0))

    def stance_velocities(self, times: Times) -> Points:
        """In level axes, the horizontal velocity of its centre over the feet that bear it, whatever the camera does.

        Low feet are likelier to be planted, and those that are share one velocity, which changes slowly.
        """
        if len(times) < 2:
            return np.zeros((1, 3))
        heights = sole_heights(self.plan, self.rest, self.positions) / self.leg_length
        likelihoods = np.exp((heights.min(axis=1, keepdims=True) - heights) / STANCE_CLEARANCE) * self.feet_in_view
        velocities = np.gradient(self.centres[:, None] - self.soles, times, axis=0) * (1, 0, 1)
        frames, forwards = STANCE_SECONDS * frame_rate(times), self.forwards(times)

        def weights(shared: Points) -> Float[np.ndarray, "frame leg"]:
            tolerances = 0.15 * self.leg_length + 0.3 * np.linalg.norm(shared, axis=1, keepdims=True)
            return likelihoods / (1 + ((velocities - shared[:, None]) ** 2).sum(axis=2) / tolerances**2)

        # The likeliest forward speed starts the mean shift, which from rest would settle between stance and swing.
        candidates = WALKING_SPEEDS * self.leg_length
        votes = gaussian_filter1d([weights(speed * forwards).sum(axis=1) for speed in candidates], 2 * frames)
        shared = candidates[votes.argmax(axis=0), None] * forwards
        for _ in range(4):
            each = weights(shared)
            total = gaussian_filter1d(each.sum(axis=1), frames)[:, None]
            shared = gaussian_filter1d(np.vecmat(each, velocities), frames, axis=0) / (total + 1e-6)
        return shared
