"""Placing raw meshes in the subject frame: one scale for the clip, and each frame centred on its bounding box."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float
from scipy.ndimage import median_filter

from fourd_core.geometry.mesh import Mesh, subject_scale
from fourd_core.trajectory.discontinuities import find_jumps

SMOOTHING_SECONDS = 0.8
"""Changes of size quicker than this are attributed to the pose, not to the distance."""
RIDGE = np.diag([0, 0.1, 0.5])
"""Regularises the local regression, so that it does not overfit a few frames."""
SIZE_NOISE = 0.06
"""A drift in log size well under this is more likely the model's error than a subject coming closer."""
MIN_SIZE_JUMP = 0.15
"""A sudden and lasting change of log size by this much is a cut."""
OUTLIER_THRESHOLD = 0.25
"""A frame whose log size strays this far from its neighbours' has a mask that slipped, or a subject half hidden."""
OVERSIZE_THRESHOLD = 0.5
"""One that is this much larger has a mask that took in the background, and does not set the clip's scale."""

Series = Float[np.ndarray, " frame"]
Measures = Float[np.ndarray, "frame measure"]


@dataclass(frozen=True)
class Placement:
    scale: float
    centre: Float[np.ndarray, "3"]
    """The centre of the raw mesh's bounding box, in the camera frame."""

    def apply(self, raw: Mesh) -> Mesh:
        return raw.transformed(self.scale, -self.scale * self.centre)


def compute_placements(
    times: Series,
    lengths: Measures,
    bounds: Float[np.ndarray, "frame 2 3"],
    untruncated: Bool[np.ndarray, " frame"],
    log_scale: Series,
) -> list[Placement]:
    """Placements for raw meshes that each lie at a distance of 1.

    The subject's true size is constant, so apparent growth means that it is coming closer, and is scaled out. `lengths`
    are several measures of its size; pose and view bias each differently, so their median is used. They are meaningless
    where the image truncates the subject. There `log_scale`, the tracked change in log size since the first frame,
    carries the size over from the `untruncated` frames on either side.
    """
    centres = bounds.mean(axis=1)
    depths = -centres[:, 2] / np.linalg.norm(centres, axis=1)
    offsets = np.log(lengths / depths[:, None]) - log_scale[:, None]
    trusted = untruncated.copy()
    trusted[untruncated] = np.abs(_deviations(offsets[untruncated])) < OUTLIER_THRESHOLD
    distances = np.exp(-size_drift(times, _interpolate_gaps(times, offsets, trusted) + log_scale[:, None])) / depths
    oversized = ~trusted & (_deviations(offsets) > OVERSIZE_THRESHOLD)
    scales = distances * subject_scale((bounds * distances[:, None, None])[~oversized])
    scales[oversized] = np.minimum(scales[oversized], [subject_scale(box[None]) for box in bounds[oversized]])
    return [Placement(float(scale), centre) for scale, centre in zip(scales, centres, strict=True)]


def size_drift(times: Series, log_sizes: Measures) -> Series:
    """The slow part of the change in log size, which is put down to distance. It is not smoothed across a cut."""
    cuts = np.flatnonzero(find_jumps(np.abs(np.median(np.diff(log_sizes, axis=0), axis=1)), times, MIN_SIZE_JUMP))
    trends = np.vstack(list(map(_local_regression, np.split(times, cuts), np.split(log_sizes, cuts))))
    drift = np.median(trends - trends.mean(axis=0), axis=1)
    return drift * np.ptp(drift) ** 4 / (np.ptp(drift) ** 4 + SIZE_NOISE**4)


def _deviations(values: Measures) -> Series:
    """How far each frame lies above the running median of its neighbours, as the median over the measures."""
    return np.median(values - median_filter(values, (7, 1), mode="mirror"), axis=1)


def _interpolate_gaps(times: Series, values: Measures, trusted: Bool[np.ndarray, " frame"]) -> Measures:
    """`values` in the trusted frames, interpolated linearly over the others."""
    if not trusted.any():
        return np.zeros_like(values)
    return np.column_stack([np.interp(times, times[trusted], column) for column in values[trusted].T])


def _local_regression(times: Series, values: Measures) -> Measures:
    """Local quadratic regression, which unlike a moving average flattens neither the extrema nor the clip's ends."""
    trends = np.empty_like(values)
    for index, time in enumerate(times):
        window = slice(*np.searchsorted(times, [time - 4 * SMOOTHING_SECONDS, time + 4 * SMOOTHING_SECONDS]))
        powers = np.vander((times[window] - time) / SMOOTHING_SECONDS, 3, increasing=True)
        weighted = powers.T * np.exp(-powers[:, 2] / 2)
        trends[index] = np.linalg.solve(weighted @ powers + RIDGE, weighted @ values[window])[0]
    return trends
