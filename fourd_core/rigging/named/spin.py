"""How fast the trunk turns about the picture's vertical, by optical flow. The joints alone cannot tell which way."""

from dataclasses import replace

import numpy as np
from jaxtyping import Float
from scipy.ndimage import median_filter

from fourd_core.geometry.mesh import Points
from fourd_core.rigging.image_terms import OpticalFlowTerm
from fourd_core.rigging.observation import Observation, ObservedClip
from fourd_core.runtime.threads import thread_map
from fourd_core.skeleton.priors import PRIORS
from fourd_core.skeleton.side_swaps import SPIN_NOISE, trunk_headings
from fourd_core.skeleton.tracks import JointTracks

SIDE = 160
TRUNK_RADIUS = 0.25
"""Pixels this near a joint of the trunk are used. The subject is 2 units long."""
MIN_PIXELS = 30


def measure_spins(clip: ObservedClip, tracks: JointTracks) -> Float[np.ndarray, " step"]:
    """In radians from each frame to the next, anticlockwise from above; 0 where either has no subject.

    It is also left at 0 where the joints hardly turn either way, since it would change nothing there.
    """
    frames, trunk = clip.meshed_frames, tracks.plan.indices(*PRIORS[tracks.plan.name].trunk)
    headings, spins = trunk_headings(tracks.plan, tracks.positions), np.zeros(len(clip.times) - 1)
    turning = median_filter(np.abs(np.diff(np.unwrap(headings))), 5) > 2 * SPIN_NOISE
    starts = np.flatnonzero((np.diff(frames) == 1) & turning[frames[:-1]])

    def spin(position: int) -> float:
        first, second = (replace(clip.observations(i), side=SIDE) for i in (position, position + 1))
        return _spin(first, second, tracks.positions[frames[position], trunk])

    spins[frames[starts]] = list(thread_map(spin, starts.tolist()))
    return median_filter(spins, 5, mode="constant")


def _spin(first: Observation, second: Observation, trunk: Points) -> float:
    """What is nearer the camera moves further sideways. The slope of that is fitted beside an affine flow."""
    depths = first.depths(first.mesh)
    rows, columns = np.nonzero(np.isfinite(depths) & first.crop_mask)
    pixels, depth = np.column_stack([columns, rows]) + 0.5, depths[rows, columns]
    centres = first.project(trunk)
    size = centres[:, 2].mean() / first.crop_camera.focal
    near = np.linalg.norm(pixels[:, None] - centres[:, :2], axis=-1).min(axis=1) * size < TRUNK_RADIUS
    if near.sum() < MIN_PIXELS:
        return 0.0
    ends, confidences = OpticalFlowTerm(first, second).follow(pixels[near])
    design = np.column_stack([-depth[near], pixels[near], np.ones(near.sum())]) * confidences[:, None]
    return float(np.linalg.lstsq(design, (ends - pixels[near])[:, 0] * size * confidences)[0][0])
