"""The lens's zoom, from corners of the background."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from jaxtyping import Float
from scipy.spatial.distance import pdist

from fourd_core.geometry.camera import Camera
from fourd_core.geometry.mesh import normalise
from fourd_core.trajectory.corner_tracks import MIN_CORNERS, Corners

ZOOM_FRAMES = 6
"""Whether the lens zooms is judged over this many frames, since from one to the next the noise hides it."""
MAX_SCATTER = 0.1
"""Of the magnifications of single pairs of corners, as a share of the zoom."""


def zoomed(camera: Camera, log_zoom: float) -> Camera:
    return replace(camera, focal=camera.focal * float(np.exp(log_zoom)))


def measure_zoom(corners: list[Corners], camera: Camera) -> Float[np.ndarray, " frame"]:
    """The log of each frame's focal length over that of the first, whose lens is `camera`."""
    log_zoom = np.zeros(len(corners))
    for first, last in pairwise(sorted({*range(0, len(corners), ZOOM_FRAMES), len(corners) - 1})):
        lens = zoomed(camera, log_zoom[first])
        step, scatter = _magnification(corners[first], corners[last], lens)
        if scatter < MAX_SCATTER * abs(step):
            between = corners[first + 1 : last]
            log_zoom[first + 1 : last] += [_magnification(corners[first], each, lens)[0] for each in between]
            log_zoom[last:] += step
    return log_zoom


def _magnification(before: Corners, after: Corners, camera: Camera) -> tuple[float, float]:
    """The log zoom that keeps the angles between corners as they were, and the median error that it leaves.

    Turning the camera changes no angle, and moving it changes those of near corners more than those of far ones.
    """
    _, old, new = np.intersect1d(before.ids, after.ids, return_indices=True)
    if len(old) < MIN_CORNERS:
        return 0.0, 0.0
    angles, step = pdist(normalise(camera.rays(before.pixels[old]))), 0.0
    wide = angles >= np.median(angles)
    for _ in range(3):
        errors = np.log(pdist(normalise(zoomed(camera, step).rays(after.pixels[new])))[wide] / angles[wide])
        step += float(np.median(errors))
    return step, float(np.median(np.abs(errors - np.median(errors))))
