"""Named joints through a clip, before any skeleton is fitted to them."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from jaxtyping import Bool, Float

from fourd_core.skeleton.body_plans import HUMAN, BodyPlan
from fourd_core.skeleton.priors import PRIORS

Framing = Literal["whole", "upper body", "head"]

MIN_SEEN_SHARE = 0.08
"""A joint that is in view in fewer of the frames than this counts as never seen."""
MIN_LEG_SHARE = 0.2
"""The same from the knee down. When someone bends at the picture's edge, an arm is briefly taken for a leg."""
MAX_ZOOM = 1.8
DOUBTFUL_PLAN, PLAIN_PLAN = 0.65, 0.9
"""Probabilities of a body plan: under the first it is in doubt, and over the second it is plain."""


@dataclass(frozen=True)
class JointTracks:
    """One body plan's joints in every frame of a clip."""

    plan: BodyPlan
    positions: Float[np.ndarray, "frame joint 3"]
    """In the subject frame."""
    pixels: Float[np.ndarray, "frame joint 2"]
    confidences: Float[np.ndarray, "frame joint"]
    in_view: Bool[np.ndarray, "frame joint"]
    """False outside the picture, and behind a desk or the like. The subject's own body does not hide a joint."""
    assumed: Bool[np.ndarray, "frame joint"]
    """Where a position is not the network's, but is bridged over time or taken from a standing pose."""
    facings: Float[np.ndarray, "frame facing 3"]
    """The forward direction at each of a person's `FACING_JOINTS`. It is short where it is in doubt."""
    landmarks: Float[np.ndarray, "frame landmark 3"]
    """The plan's `FACE_LANDMARKS`."""
    contacts: Float[np.ndarray, "frame joint"]
    """The probability of resting on the floor. The network knows it only for a person's feet, and a quadruped has 1."""
    plan_probabilities: Float[np.ndarray, " frame"]
    """That the subject has this body plan at all."""

    def __getitem__(self, frames: np.ndarray) -> "JointTracks":
        return replace(self, **{name: array[frames] for name, array in vars(self).items() if name != "plan"})

    def transformed(self, scales: np.ndarray | float, translations: np.ndarray | float = 0.0) -> "JointTracks":
        """Scaled and then moved, alike in all frames or by each frame's own amount."""
        scales, shifts = np.reshape(scales, (-1, 1, 1)), np.atleast_2d(translations)[:, None]
        return replace(self, positions=self.positions * scales + shifts, landmarks=self.landmarks * scales + shifts)

    @property
    def plan_in_doubt(self) -> bool:
        return bool(self.plan_probabilities.mean() < DOUBTFUL_PLAN)

    def limb_means(
        self, values: Float[np.ndarray, "frame joint"], weights: Float[np.ndarray, "frame joint"] | float = 1.0
    ) -> Float[np.ndarray, " frame"]:
        """Over the limbs' main joints that are in view; or, where none is, over the other joints that are."""
        in_limb = np.isin(self.plan.joints, self.plan.limb_joints)
        return np.average(values, axis=1, weights=weights * self.in_view * (in_limb + 1e-4) + 1e-9)

    @property
    def mean_confidences(self) -> Float[np.ndarray, " frame"]:
        return self.limb_means(self.full_length_confidences)

    @property
    def full_length_confidences(self) -> Float[np.ndarray, "frame joint"]:
        """As if the subject stood at full length.

        A confidence is of being within a share of the crop, which asks far more of a subject that is folded or close.
        """
        prior, seen = PRIORS[self.plan.name].joints, np.where(self.in_view[..., None], self.positions, np.nan)
        usual, lengths = (
            np.linalg.norm(np.diff(x[..., self.plan.bones, :], axis=-2), axis=-1) for x in (prior, self.positions)
        )
        full_length = np.ptp(prior, axis=0).max() * lengths.sum(axis=(1, 2)) / usual.sum()
        extents = np.fmax.reduce(np.fmax.reduce(seen, axis=1)[:, :2] - np.fmin.reduce(seen, axis=1)[:, :2], axis=1)
        zooms = np.fmin(full_length / (extents + 1e-9), MAX_ZOOM).clip(1)
        return 1 - (1 - self.confidences) ** (zooms[:, None] ** 2)

    @property
    def ever_seen(self) -> Bool[np.ndarray, " joint"]:
        return _ever_seen(self.plan, self.in_view)

    @property
    def framing(self) -> Framing:
        return framing_of(self.plan, self.in_view)


def framing_of(plan: BodyPlan, in_view: Bool[np.ndarray, "frame joint"]) -> Framing:
    """A person is whole if a knee is seen, and is only a head if neither the chest nor a shoulder is."""
    seen = set(np.compress(_ever_seen(plan, in_view), plan.joints))
    if plan != HUMAN or seen & {"LeftLeg", "RightLeg"} or "Head" not in seen:
        return "whole"
    return "upper body" if seen & {"Spine2", "LeftArm", "RightArm"} else "head"


def _ever_seen(plan: BodyPlan, in_view: Bool[np.ndarray, "frame joint"]) -> Bool[np.ndarray, " joint"]:
    shares = np.full(len(plan.joints), MIN_SEEN_SHARE)
    if plan is HUMAN:
        shares[HUMAN.indices(*HUMAN.subtree("LeftLeg"), *HUMAN.subtree("RightLeg"))] = MIN_LEG_SHARE
    return in_view.mean(axis=0) >= shares
