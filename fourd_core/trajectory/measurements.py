"""Distance, speed, stride, cadence and joint angles."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from scipy.interpolate import interp1d
from scipy.ndimage import gaussian_filter1d

from fourd_core.geometry.mesh import Points, normalise
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.skeleton.contacts import Times, frame_rate
from fourd_core.trajectory.body_motion import BodyMotion

Series = Float[np.ndarray, " frame"]

SMOOTHING_SECONDS = 0.07
STRIDE_SECONDS = 0.25, 3.0
MAX_STRIDE_MISMATCH = 0.55
"""The feet's mean squared difference from themselves a stride later, over that at shorter lags."""
MIN_STRIDE = 0.4
"""In leg lengths."""
HINGES = {
    "human": {"knee": "UpLeg Leg Foot", "elbow": "Arm ForeArm Hand"},
    "quadruped": {
        "front_knee": "shoulder front_knee front_foot",
        "hind_knee": "hip hind_knee hock",
        "hock": "hind_knee hock hind_foot",
    },
}
SWINGS = {
    "human": {"hip": "UpLeg Leg", "shoulder": "Arm ForeArm"},
    "quadruped": {"shoulder": "shoulder front_knee", "hip": "hip hind_knee"},
}
TYPICAL_ERRORS = {
    "picture": {"distance": 7, "mean_speed": 7, "top_speed": 12, "stride_length": 3, "cadence": 1, "knee": 8},
    "feet": {"distance": 12, "mean_speed": 12, "top_speed": 11, "stride_length": 13, "cadence": 1, "knee": 8},
}
"""By the travel's source, from the first and last rows of `python -m benchmarks.locomotion`."""


@dataclass(frozen=True)
class Measurements:
    distance: float
    mean_speed: float
    top_speed: float
    stride_length: float | None = None
    """The travel from one footfall to the next of the same foot."""
    cadence: float | None = None
    """Footfalls a minute, of all the feet."""


def measure(centres: Points, times: Times, body: BodyMotion | None = None) -> Measurements:
    speed = speeds(centres, times)
    distance, gait = float(np.trapezoid(speed, times)), body and _stride_and_cadence(body, times)
    return Measurements(distance, distance / float(np.ptp(times) or 1), float(speed.max()), *gait or ())


def speeds(points: Points, times: Times) -> Series:
    if len(times) < 2:
        return np.zeros(len(times))
    velocities = gaussian_filter1d(np.gradient(points, times, axis=0), SMOOTHING_SECONDS * frame_rate(times), axis=0)
    return np.linalg.norm(velocities, axis=1)


def _stride_and_cadence(body: BodyMotion, times: Times) -> tuple[float, float] | None:
    """From the period of the feet's fore-and-aft swing, as the YIN pitch detector finds it. None if there is none.

    That needs no foot to be caught landing, and averages over the whole clip.
    """
    duration, step = float(np.ptp(times)), 0.01
    lags = np.arange(1, int(min(STRIDE_SECONDS[1], 0.85 * duration) / step))
    if len(lags) * step < STRIDE_SECONDS[0] or body.feet_in_view.mean() < 0.5:
        return None
    ticks = np.arange(times[0], times[-1], step)
    swings = interp1d(times, np.matvec(body.soles - body.centres[:, None], body.forwards(times)), axis=0)(ticks)
    differences = np.array([np.mean((swings[lag:] - swings[:-lag]) ** 2) for lag in lags])
    mismatches = differences / (np.cumsum(differences) / lags + 1e-12)
    minima = np.flatnonzero(np.diff(np.sign(np.diff(differences))) == 2) + 1
    dips = [dip for dip in minima if lags[dip] * step >= STRIDE_SECONDS[0]]
    limit = min(MAX_STRIDE_MISMATCH, 0.15 + mismatches[dips].min(initial=1))
    if not (lag := next((int(lags[dip]) for dip in dips if mismatches[dip] < limit), 0)):
        return None
    centres = interp1d(times, body.centres[:, ::2], axis=0)(ticks)
    stride = float(np.median(np.linalg.norm(centres[lag:] - centres[:-lag], axis=1)))
    return (stride, 60 * swings.shape[1] / (lag * step)) if stride > MIN_STRIDE * body.leg_length else None


def joint_angles(body: BodyMotion) -> dict[str, Series]:
    """In degrees, by column name. A hinge is 0 when straight. A hip or shoulder is 0 when its limb points down the
    trunk's own vertical and positive forwards, and an ankle is 0 as at rest and positive with the toes raised."""
    plan, human = body.plan, body.plan == HUMAN
    angles: dict[str, Series] = {}

    def bones(side: str, chain: str, positions: np.ndarray = body.positions) -> np.ndarray:
        joints = plan.indices(*((side.title() if human else f"{side}_") + joint for joint in chain.split()))
        return normalise(np.diff(positions[..., joints, :], axis=-2))

    def bend(pair: np.ndarray) -> Series:
        return np.degrees(np.arccos(np.vecdot(pair[..., 0, :], pair[..., 1, :]).clip(-1, 1)))

    ends = (*plan.hips, *(("Neck", "Hips") if human else ("withers", "pelvis")))
    left, right, front, back = body.positions[:, plan.indices(*ends)].swapaxes(0, 1)
    trunk = normalise(front - back)
    normal = normalise(np.cross(left - right, trunk))
    forwards, down = (normal, -trunk) if human else (trunk, normal)
    for side in ("left", "right"):
        angles |= {f"{side}_{name}": bend(bones(side, chain)) for name, chain in HINGES[plan.name].items()}
        for name, chain in SWINGS[plan.name].items():
            limb = bones(side, chain)[:, 0]
            angles[f"{side}_{name}"] = np.degrees(np.arctan2(np.vecdot(limb, forwards), np.vecdot(limb, down)))
        if human:
            now, at_rest = (bend(bones(side, "Leg Foot ToeBase", pose)) for pose in (body.positions, body.rest))
            angles[f"{side}_ankle"] = now - at_rest
    return {
        name: angles[name] for pair in zip(*np.reshape(list(angles), (2, -1)).tolist(), strict=True) for name in pair
    }
