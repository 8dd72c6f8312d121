"""The camera's motion, from the background.

Each span of frames is explained by a rotation alone if it can be. Otherwise it gets a bundle adjustment, whose scale is
set by the ground round the subject's feet, since the subject's distance is known. Where no ground shows that the camera
travels, a background that grows evenly is a zoom.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from fourd_core.geometry.camera import Camera
from fourd_core.geometry.crop import Image, Mask
from fourd_core.geometry.mesh import Points, Vector, normalise
from fourd_core.skeleton.vertical import MAX_TILT
from fourd_core.trajectory.background import Background
from fourd_core.trajectory.bundle_adjustment import Reconstruction, Tracks, bundle_adjust, fit_rotations
from fourd_core.trajectory.corner_tracks import MIN_CORNERS, SIDE, Corners, track_corners
from fourd_core.trajectory.ground import Supports
from fourd_core.trajectory.zoom import measure_zoom, zoomed

SPAN_FRAMES = 24
TRACKING_NOISE = 0.5
"""In pixels of the tracker's picture."""
MAX_ROTATION_ERROR, MIN_PARALLAX_GAIN = 2.0, 2.0
"""A camera translates if a rotation leaves an error of this many times the noise, and translating divides that by the
second."""
MOTION_THRESHOLD = 0.005
"""As a fraction of the picture's longer side. A camera whose view shifts by less is still."""
MIN_ZOOM = 0.02
MIN_BASELINE = 0.1
"""The camera's travel over the subject's distance, from which the ground's parallax gives its normal."""


def track_camera(frames: Iterable[tuple[Image, Mask]], camera: Camera, supports: Supports) -> Background:
    """`supports` are the subject's, in each frame's camera frame under the first lens. The result has no `lines`."""
    background, normals = Background.unknown(len(supports)), []
    rotations, positions = background.rotations, background.positions
    for first, corners in _spans(track_corners(frames), len(supports)):
        span, later = slice(first, first + len(corners)), slice(first + 1, first + len(corners))
        lens, steps = zoomed(camera, background.log_zoom[first]), np.zeros(len(corners))
        tracks, feet = _tracks(corners, lens, steps), supports[span] * (1, 1, lens.focal / camera.focal)
        fit, normal, known = _fit_span(tracks, feet)
        if not (known and fit.inverse_distances.any()) and (steps := measure_zoom(corners, lens)).any():
            fit, normal, known = _fit_span(tracks := _tracks(corners, lens, steps), feet)
        rotations[span] = rotations[first] @ fit.rotations
        positions[span] = positions[first] + fit.positions @ rotations[first].T
        background.tracked[later] = known & ((tracks.seen[1:] & tracks.seen[:-1]).sum(axis=1) >= MIN_CORNERS)
        background.parallax[later] = fit.inverse_distances.any()
        background.cuts[later] = [each.cut for each in corners[1:]]
        background.log_zoom[span] = background.log_zoom[first] + steps
        normals += [] if normal is None else [rotations[first] @ normal]
    turn = Rotation.from_matrix(rotations).magnitude().max() * camera.focal / max(camera.width, camera.height)
    if turn < MOTION_THRESHOLD and not background.parallax.any():
        rotations[:] = np.eye(3)
    if np.ptp(background.log_zoom) < MIN_ZOOM:
        background.log_zoom[:] = 0
    return replace(background, ground_normals=np.reshape(normals, (-1, 3)))


def camera_moves(background: Background) -> bool | None:
    """None where the background is too plain to tell."""
    turns = (background.rotations != np.eye(3)).any()
    if turns or background.parallax.any() or background.log_zoom.any():
        return True
    return False if background.tracked.any() else None


def _spans(corners: Iterator[Corners], count: int) -> Iterator[tuple[int, list[Corners]]]:
    """Of about equal length, each with its first frame's index. Each starts with the last frame of the one before."""
    ends = set(np.linspace(0, count - 1, -(-(count - 1) // SPAN_FRAMES) + 1).round().astype(int).tolist())
    span: list[Corners] = []
    for index, current in enumerate(corners):
        if current.cut and len(span) > 1:
            yield index - len(span), span
            span = span[-1:]
        span.append(current)
        if (index in ends or current.cut) and len(span) > 1:
            yield index + 1 - len(span), span
            span = span[-1:]


def _tracks(corners: list[Corners], camera: Camera, log_zoom: Float[np.ndarray, " frame"]) -> Tracks:
    ids = np.unique(np.concatenate([each.ids for each in corners]))
    rays = np.zeros((len(corners), len(ids), 3))
    for row, each, zoom in zip(rays, corners, log_zoom, strict=True):
        row[ids.searchsorted(each.ids)] = normalise(zoomed(camera, zoom).rays(each.pixels))
    noise = TRACKING_NOISE * max(camera.width, camera.height) / SIDE / camera.focal
    return Tracks(rays[:, rays.any(axis=2).sum(axis=0) >= min(3, len(corners))], noise)


def _fit_span(tracks: Tracks, supports: Supports) -> tuple[Reconstruction, Vector | None, bool]:
    """The poses, the ground's normal if they show it, and whether the positions are known."""
    turning = fit_rotations(tracks)
    if tracks.rays.shape[1] < MIN_CORNERS or turning.error(tracks) < MAX_ROTATION_ERROR:
        return turning, None, True
    feet = supports[np.arange(len(supports)), (supports[..., 1] / -supports[..., 2]).argmin(axis=1)]
    first = tracks.seen.argmax(axis=0)
    below_feet = normalise(feet)[first, 1] - tracks.rays[first, np.arange(len(first)), 1]
    fit = bundle_adjust(tracks, turning, (1 + 3 * below_feet).clip(0.1))
    if not MIN_PARALLAX_GAIN * fit.error(tracks) < turning.error(tracks):
        return turning, None, True
    plane = _ground_plane(tracks, fit, feet, float(np.median(np.ptp(supports, axis=1).max(axis=1))))
    if plane is None:
        return replace(fit, positions=turning.positions), None, False
    up = -normalise(plane)
    camera_heights = 1 / np.linalg.norm(plane) + fit.positions @ up
    above_subject = -np.matvec(supports, up @ fit.rotations).min(axis=1)
    # The upper quantile leaves out frames in which the subject is in the air.
    positions = fit.positions * np.quantile(above_subject / camera_heights, 0.65)
    baseline = np.linalg.norm(np.ptp(positions, axis=0)) / np.linalg.norm(feet, axis=1).mean()
    return replace(fit, positions=positions), up if baseline > MIN_BASELINE else None, True


def _ground_plane(tracks: Tracks, fit: Reconstruction, feet: Points, size: float) -> Vector | None:
    """The q for which q · p = 1 at the corners beside and in front of the `feet`; None if those are not on a floor."""
    offsets = (tracks.rays - normalise(feet)[:, None]) * np.linalg.norm(feet, axis=1)[:, None, None] / size
    near = tracks.seen & (np.abs(offsets[..., 0]) < 1.2) & (offsets[..., 1] < 0.12) & (offsets[..., 1] > -0.6)
    chosen = near.any(axis=0) & (fit.inverse_distances > 0)
    if chosen.sum() < MIN_CORNERS:
        return None
    directions = fit.directions[chosen]
    inverses = fit.inverse_distances[chosen]
    counts = tracks.seen.sum(axis=0)[chosen]
    weights = counts.astype(float)
    for _ in range(12):
        plane = np.linalg.lstsq(directions * weights[:, None], inverses * weights)[0]
        misses = np.abs(directions @ plane - inverses)
        weights = counts / (1 + (misses / (2 * np.median(misses) + 1e-9)) ** 2)
    return plane if -normalise(plane)[1] > np.cos(np.radians(MAX_TILT)) else None
