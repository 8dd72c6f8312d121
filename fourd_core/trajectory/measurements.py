"""Distance, speed, stride and cadence."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float
from scipy.interpolate import interp1d
from scipy.ndimage import gaussian_filter1d

from fourd_core.geometry.mesh import Points
from fourd_core.skeleton.contacts import Times, frame_rate
from fourd_core.trajectory.body_motion import BodyMotion
from fourd_core.trajectory.discontinuities import Cuts, find_gaps

Series = Float[np.ndarray, " frame"]

SMOOTHING_SECONDS = 0.07
STRIDE_SECONDS = 0.25, 3.0
WALKING_STRIDE_SECONDS = 1.4
"""About what a clip needs to show a walk repeat."""
MAX_STRIDE_MISMATCH = 0.55
"""The feet's mean squared difference from themselves a stride later, over that at shorter lags."""
MIN_STRIDE = 0.4
"""In leg lengths."""


@dataclass(frozen=True)
class Measurements:
    distance: float | None = None
    """The length of the path of the body's centre."""
    mean_speed: float | None = None
    top_speed: float | None = None
    """These three are None for a single frame, and for a person whose legs are never seen."""
    stride_length: float | None = None
    """The travel from one footfall to the next of the same foot."""
    cadence: float | None = None
    """Footfalls a minute, of all the feet. These two need a person or a quadruped that takes more than one stride."""
    no_stride_reason: str = ""
    """Why they are None, in one sentence; empty where there is a stride."""


def measure(centres: Points, times: Times, body: BodyMotion | None = None, cuts: Cuts | None = None) -> Measurements:
    if len(times) < 2:
        return Measurements(no_stride_reason="One frame shows no motion, so there is no distance, speed or stride.")
    if body and body.legs_assumed:
        return Measurements(no_stride_reason="The legs are never seen, so there is no distance, speed or stride.")
    speed, chords = speeds(centres, times), np.linalg.norm(np.diff(centres, axis=0), axis=1)
    # The speed at its ends says little of a gap, so the subject is taken to cross it in a straight line.
    distance = float(np.where(find_gaps(times), chords, np.diff(times) * (speed[1:] + speed[:-1]) / 2).sum())
    travel = Measurements(distance, distance / float(np.ptp(times)), float(speed.max()))
    gait = _stride_and_cadence(body, times, cuts) if body else "it is measured only for a person or a quadruped"
    if isinstance(gait, str):
        return replace(travel, no_stride_reason=f"There is no stride, since {gait}.")
    return replace(travel, stride_length=gait[0], cadence=gait[1])


def speeds(points: Points, times: Times) -> Series:
    if len(times) < 2:
        return np.zeros(len(times))
    velocities = gaussian_filter1d(np.gradient(points, times, axis=0), SMOOTHING_SECONDS * frame_rate(times), axis=0)
    return np.linalg.norm(velocities, axis=1)


def _stride_and_cadence(body: BodyMotion, times: Times, cuts: Cuts | None) -> tuple[float, float] | str:
    """From the period of the feet's fore-and-aft swing, as the YIN pitch detector finds it; or why there is none.

    That needs no foot to be caught landing, and averages over the whole clip. No two shots are compared.
    """
    step = 0.01
    ticks = np.arange(times[0], times[-1], step)
    shots = times[cuts].searchsorted(ticks) if cuts is not None else np.zeros(len(ticks), int)
    duration = float(np.ptp(times)) * np.bincount(shots).max() / len(ticks)
    lags = np.arange(1, int(min(STRIDE_SECONDS[1], 0.85 * duration) / step))
    too_short = f"{duration:.1f} s of unbroken video is too short to show the steps repeat"
    if body.feet_in_view.mean() < 0.5:
        return "the feet are out of the picture for most of the clip"
    if len(lags) * step < STRIDE_SECONDS[0]:
        return too_short

    def changes(values: np.ndarray, lag: int) -> np.ndarray:
        return (values[lag:] - values[:-lag])[shots[lag:] == shots[:-lag]]

    swings = interp1d(times, np.matvec(body.soles - body.centres[:, None], body.forwards(times)), axis=0)(ticks)
    differences = np.array([np.mean(changes(swings, lag) ** 2) for lag in lags.tolist()])
    mismatches = differences / (np.cumsum(differences) / lags + 1e-12)
    minima = np.flatnonzero(np.diff(np.sign(np.diff(differences))) == 2) + 1
    dips = [dip for dip in minima if lags[dip] * step >= STRIDE_SECONDS[0]]
    limit = min(MAX_STRIDE_MISMATCH, 0.15 + mismatches[dips].min(initial=1))
    if not (lag := next((int(lags[dip]) for dip in dips if mismatches[dip] < limit), 0)):
        return too_short if duration < WALKING_STRIDE_SECONDS else "the steps do not repeat evenly"
    centres = interp1d(times, body.centres[:, ::2], axis=0)(ticks)
    if (stride := float(np.median(np.linalg.norm(changes(centres, lag), axis=1)))) <= MIN_STRIDE * body.leg_length:
        return "the subject steps on the spot"
    return stride, 60 * swings.shape[1] / (lag * step)
