"""The typical error of each measurement, from what this clip shows.

Its parts are taken to be independent. Their sizes were chosen on the validation clips of `benchmarks.locomotion`.
"""

import numpy as np

from fourd_core.geometry.mesh import normalise
from fourd_core.skeleton.contacts import frame_rate
from fourd_core.trajectory.angles import angle_errors
from fourd_core.trajectory.world import World

SCALE_ERROR, SIZE_ERROR, FEET_ERROR = 0.025, 0.15, 0.1
"""As shares: of every length, for a skeleton with a confidence of 1; of travel in depth that only the subject's size
shows; and of travel that only the feet show."""
DEPTH_ERROR, ASSUMED_GROUND_ERROR = 0.07, 0.06
"""Of travel in depth on planted feet, and what a ground that was not found adds to it."""
LENS_ERRORS = {"given": 0.0, "metadata": 0.08, "fitted": 0.2, "assumed": 0.35}
"""Of the focal length, by its source. Travel in depth scales with it."""
UNTRACKED_ERROR = 1.0
"""Where the camera moves and nothing says how."""
SWAY = 0.025
"""In the subject's heights: motion that is missed or made up in one second. It grows with the root of the time."""
PEAK_ERROR, PEAK_SECONDS = 0.06, 1.2
"""Of the top speed: as a share, and a further share that is the time between frames over the second."""
PERIOD_ERROR = 0.02
"""Of one stride's time."""
GENERIC_CONFIDENCE = 0.45
"""What stands for the joints' where there are none."""
MAX_PER_CENT = 999.0


def typical_errors(world: World, fov_source: str, untracked: bool) -> dict[str, float]:
    """For each measurement that was made, in per cent, and for the knees in degrees. The height is taken as right."""
    measured, body, errors = world.measurements, world.body, {}
    if measured.distance is not None and measured.top_speed is not None:
        seconds, confidence = float(np.ptp(world.clock)), _confidence(world)
        share = np.hypot(_proportional_error(world, fov_source, confidence), UNTRACKED_ERROR * untracked)
        sway = SWAY * world.height / confidence**2
        errors["distance"] = errors["mean_speed"] = np.hypot(share, sway * seconds**0.5 / (measured.distance + 1e-9))
        sampling = 1 / frame_rate(world.clock) / PEAK_SECONDS
        errors["top_speed"] = np.linalg.norm([share, PEAK_ERROR, sampling, sway / (measured.top_speed + 1e-9)])
        if measured.stride_length and measured.cadence and body:
            strides = seconds * measured.cadence / 60 / body.feet_in_view.shape[1]
            errors["cadence"] = PERIOD_ERROR / confidence / strides**0.5
            errors["stride_length"] = np.hypot(share, errors["cadence"])
        errors = {name: min(100 * error, MAX_PER_CENT) for name, error in errors.items()}
    if body:
        knees = np.hstack([each for name, each in angle_errors(body, world.rays).items() if name.endswith("knee")])
        errors |= {"knee": np.nanmean(knees)} if np.isfinite(knees).any() else {}
    return {name: round(float(error), 1) for name, error in errors.items()}


def _confidence(world: World) -> float:
    if not (body := world.body):
        return GENERIC_CONFIDENCE
    limbs = body.plan.indices(*body.plan.limb_joints)
    return max(float((body.confidences * body.in_view)[:, limbs].mean()), GENERIC_CONFIDENCE)


def _proportional_error(world: World, fov_source: str, confidence: float) -> float:
    """The part that grows with the distance. Only travel along the line of sight depends on the lens and the ground."""
    steps = np.diff(world.centres, axis=0)
    lengths = np.linalg.norm(steps, axis=1) + 1e-12
    in_depth = np.average(np.vecdot(normalise(steps), normalise(world.rays[1:])) ** 2, weights=lengths)
    supported = world.contacts.supported.mean()
    depth = [np.interp(supported, (0, 1), (SIZE_ERROR, DEPTH_ERROR)) / confidence, LENS_ERRORS[fov_source]]
    depth.append(ASSUMED_GROUND_ERROR * (not world.ground.fitted))
    return float(
        np.linalg.norm([SCALE_ERROR / confidence, in_depth**0.5 * np.linalg.norm(depth), FEET_ERROR * world.from_feet])
    )
