"""Named joints through a clip, before any skeleton is fitted to them."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from fourd_core.skeleton.body_plans import BodyPlan


@dataclass(frozen=True)
class JointTracks:
    """One body plan's joints in every frame of a clip."""

    plan: BodyPlan
    positions: Float[np.ndarray, "frame joint 3"]
    """In the subject frame."""
    pixels: Float[np.ndarray, "frame joint 2"]
    confidences: Float[np.ndarray, "frame joint"]
