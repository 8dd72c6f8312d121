"""Where a clip's timestamps do not describe its motion: at a frame that is held, and at a cut."""

import numpy as np
from jaxtyping import Bool, Float
from scipy.ndimage import maximum_filter, median_filter

from fourd_core.geometry.mesh import Points, normalise
from fourd_core.skeleton.contacts import Times

Cuts = Bool[np.ndarray, " frame"]
"""The frames that do not follow on from the one before."""
Intervals = Float[np.ndarray, " interval"]

NEIGHBOURS = np.array([1, 1, 1, 0, 1, 1, 1])
JUMP_RATIO = 3.0
"""A jump is this many times as fast as each of its neighbours. A mask that slips and comes back is none."""
MIN_JUMP, MIN_DEPTH_JUMP = 0.35, 0.12
"""Across the line of sight, in leg lengths; and along it, as a share of the distance."""
GAP_RATIO, MIN_HOLD_SECONDS = 2.5, 0.2


def find_gaps(times: Times) -> Bool[np.ndarray, " interval"]:
    """The intervals that are far longer than those round them."""
    intervals = np.diff(times)
    return intervals > GAP_RATIO * median_filter(intervals, len(NEIGHBOURS), mode="mirror")


def without_holds(times: Times, centres: Points) -> Times:
    """The times with each gap cut down to what the subject needs to cross it, if that is under half of it.

    A held frame is so taken out, while dropped frames, during which the subject went on, keep their time.
    """
    intervals, steps = np.diff(times), np.linalg.norm(np.diff(centres, axis=0), axis=1)
    usual, speeds = (median_filter(each, len(NEIGHBOURS), mode="mirror") for each in (intervals, steps / intervals))
    needed = np.maximum(steps / (speeds + 1e-9), usual)
    held = find_gaps(times) & (intervals - needed > np.maximum(needed, MIN_HOLD_SECONDS))
    return times - np.append(0, np.cumsum((intervals - needed) * held))


def find_jumps(steps: Intervals, times: Times, minimum: Intervals | float) -> Cuts:
    """Where one step is far faster than the three on each side of it, and at least `minimum` longer."""
    if len(steps) < 3:
        return np.zeros(len(times), bool)
    usual = np.diff(times) * maximum_filter(steps / np.diff(times), footprint=NEIGHBOURS, mode="constant")
    return np.append(False, (steps > JUMP_RATIO * usual) & (steps - usual > minimum))


def find_jump_cuts(centres: Points, cameras: Points, times: Times, lengths: Float[np.ndarray, " frame"]) -> Cuts:
    """Cuts that leave the background as it was. `lengths` is a leg's, or more where the centre is less sure."""
    steps, rays = np.diff(centres, axis=0), (centres - cameras)[1:]
    across = np.linalg.norm(np.cross(steps, normalise(rays)), axis=1)
    along = np.abs(np.diff(np.log(np.linalg.norm(centres - cameras, axis=1))))
    sideways = find_jumps(across, times, MIN_JUMP * np.maximum(lengths[1:], lengths[:-1]))
    return sideways | find_jumps(along, times, MIN_DEPTH_JUMP)


def joining_offsets(centres: Points, times: Times, cuts: Cuts) -> Points:
    """The horizontal shift of each shot that makes the subject go on from the one before at the pace that it had."""
    intervals, steps = np.diff(times)[:, None], np.diff(centres, axis=0)
    usual = intervals * median_filter(steps / intervals, (len(NEIGHBOURS), 1), mode="mirror")
    return np.vstack([np.zeros(3), np.cumsum((usual - steps) * cuts[1:, None] * (1, 0, 1), axis=0)])
