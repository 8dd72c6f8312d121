"""Raw meshes into the subject frame: one size for the clip, each frame centred on its box."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from fourd_core.geometry.mesh import Mesh, subject_scale

STEADY_SECONDS = 1.0
"""Changes of size quicker than this are taken for the pose, not the distance."""
SIZE_DOUBT = 0.1
"""A drift in log size well under this is more likely the model's error than a subject coming closer."""


@dataclass(frozen=True)
class Placement:
    scale: float
    centre: Float[np.ndarray, "3"]
    """The middle of the raw mesh's box, in the camera frame."""

    def apply(self, raw: Mesh) -> Mesh:
        return raw.transformed(self.scale, -self.scale * self.centre)


def place(
    times: Float[np.ndarray, " frame"], sizes: Float[np.ndarray, " frame"], bounds: Float[np.ndarray, "frame 2 3"]
) -> list[Placement]:
    """Placements for raw meshes that each lie at a distance of 1, given the subject's predicted size in each.

    The subject's true size does not change, so one that seems to grow is coming closer, and is scaled back.
    """
    drift = _trend(times, np.log(sizes))
    drift -= drift.mean()
    distances = np.exp(-drift * np.ptp(drift) ** 4 / (np.ptp(drift) ** 4 + SIZE_DOUBT**4))
    scales = distances * subject_scale(bounds * distances[:, None, None])
    return [Placement(float(scale), box.mean(axis=0)) for scale, box in zip(scales, bounds, strict=True)]


def _trend(times: Float[np.ndarray, " frame"], values: Float[np.ndarray, " frame"]) -> Float[np.ndarray, " frame"]:
    """A line fitted round each moment, which unlike an average does not flatten at the clip's ends."""
    trend = np.empty_like(values)
    for index, time in enumerate(times):
        near = slice(*np.searchsorted(times, [time - 3 * STEADY_SECONDS, time + 3 * STEADY_SECONDS]))
        offsets = (times[near] - time) / STEADY_SECONDS
        weights = np.exp(-(offsets**2) / 4)
        trend[index] = np.linalg.lstsq(np.column_stack([weights, weights * offsets]), weights * values[near])[0][0]
    return trend
