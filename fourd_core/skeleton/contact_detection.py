"""Finding when a body's feet, hands, knees and seat are on the ground, at any frame rate."""

import numpy as np
from jaxtyping import Bool, Float
from scipy.ndimage import gaussian_filter1d

from fourd_core.geometry.mesh import Points, normalise
from fourd_core.skeleton.asset import JointPositions
from fourd_core.skeleton.body_plans import HUMAN, BodyPlan
from fourd_core.skeleton.contacts import HANDS, Contacts, Times, frame_rate, hands_apart, leg_length, legs_of, true_runs
from fourd_core.skeleton.supports import SURE_JOINT, part_heights, part_positions, parts_of

STILL_SPEED, STILL_SHARE = 0.3, 0.45
"""A planted part may seem to move at this many leg lengths a second, plus this share of the body's speed."""
MAX_HEIGHT = 0.3
"""In leg lengths: how far above the ground a planted part may seem to be."""
DEPTH_WEIGHT = 0.25
"""Motion along the line of sight counts for this much, since it is mostly noise."""
MAX_DRIFT = 0.35
"""In leg lengths. A part that creeps further than this is planted again."""
MIN_STANCE_SECONDS, MIN_SWING_SECONDS, NOISE_SECONDS = 0.06, 0.15, 0.03
MIN_REST_SECONDS = 0.3
"""The shortest contact of a part other than a foot."""
MIN_STILL_RATE = 8.5
"""At fewer frames a second, a whole stance may fall between two frames."""
PRONE_SINE = 0.7
"""A person who faces this far down is prone."""
MIN_JUMP, MAX_FLIGHT_SECONDS = 0.04, 1.0
"""A body that rises by fewer leg lengths than the first, or hovers for longer than the second, is on the ground."""

Metrics = Float[np.ndarray, "frame 3 3"]


def find_contacts(
    plan: BodyPlan,
    rest: Points,
    positions: JointPositions,
    times: Times,
    rays: Points | None = None,
    confidences: Float[np.ndarray, "frame joint"] | None = None,
) -> Contacts:
    """The parts that are low and still, for `positions` that travel over the ground at y = 0.

    `rays` point from the camera to the subject, where the positions are estimates from a video. A joint that is out of
    view has a confidence of 0.
    """
    length, parts, feet = leg_length(plan, rest), parts_of(plan), len(legs_of(plan))
    heights, points = part_heights(plan, rest, positions) / length, part_positions(plan, positions) / length
    confidences = np.ones(positions.shape[:2]) if confidences is None else confidences
    seen = np.column_stack([confidences[:, part.joints].any(axis=1) for part in parts])
    gaps = (heights - heights.min(axis=1, keepdims=True)) / [part.tolerance for part in parts]
    lowness = np.hypot(gaps, heights.clip(0) / MAX_HEIGHT)
    hands = hands_apart(rest, positions) if plan is HUMAN else None
    if len(times) < 2:
        return Contacts((lowness < 1) & seen, np.zeros(lowness.shape, bool), hands)
    sight = np.zeros((len(times), 3)) if rays is None else normalise(rays)
    metrics = np.eye(3) - (1 - DEPTH_WEIGHT) * sight[:, :, None] * sight[:, None]

    def speeds(points: JointPositions, seconds: float) -> Float[np.ndarray, "interval point"]:
        velocities = np.diff(points, axis=0) / np.diff(times)[:, None, None]
        return np.linalg.norm(gaussian_filter1d(velocities, seconds * frame_rate(times), axis=0) @ metrics[1:], axis=2)

    limits = STILL_SPEED + STILL_SHARE * speeds(positions[:, :1] * (1, 0, 1) / length, 0.2)
    still = np.hypot(speeds(points, NOISE_SECONDS) / limits, (lowness[1:] + lowness[:-1]) / 2) < 1.1
    still = _with_a_persons_habits(still, positions, confidences) if plan is HUMAN else still
    for part, intervals in enumerate(still.T):
        _tidy(intervals, points[:, part], metrics, times, MIN_STANCE_SECONDS if part < feet else MIN_REST_SECONDS)
    stays = np.pad(still, ((1, 0), (0, 0)))
    down = stays | np.pad(still, ((0, 1), (0, 0)))
    return Contacts((down | _passing(down, heights[:, :feet], times)) & seen, ~stays, hands)


def _with_a_persons_habits(
    still: Bool[np.ndarray, "interval part"], positions: JointPositions, confidences: Float[np.ndarray, "frame joint"]
) -> Bool[np.ndarray, "interval part"]:
    """Someone who faces the floor does not sit on it. Their further hand is often hidden, and is then guessed too
    high, so it is taken to be down with the other."""
    joints, still = [part.joints[0] for part in parts_of(HUMAN)], still.copy()
    left, right, neck = positions[1:, HUMAN.indices(*HUMAN.hips, "Neck")].swapaxes(0, 1)
    prone = normalise(np.cross(left - right, neck - left))[:, 1:2] < -PRONE_SINE
    hands, seat = ([joints.index(joint) for joint in pair] for pair in (HANDS, HUMAN.indices(*HUMAN.hips)))
    still[:, seat] &= ~prone
    still[:, hands] |= still[:, hands[::-1]] & prone & (confidences[:, HANDS].mean(axis=0) < SURE_JOINT)
    return still


def _tidy(still: Bool[np.ndarray, " interval"], points: Points, metrics: Metrics, times: Times, least: float) -> None:
    """In place: close gaps too short for a step, split a stance in which the part creeps, and drop brief ones."""
    for gap in true_runs(~still):
        if gap.start and gap.stop < len(still) and times[gap.stop] - times[gap.start] < MIN_SWING_SECONDS:
            still[gap] = True
    for stance in true_runs(still):
        first = stance.start
        for frame in range(stance.start + 1, stance.stop + 1):
            if frame > first and np.linalg.norm(metrics[frame] @ (points[frame] - points[first])) > MAX_DRIFT:
                first = min(int(times.searchsorted(times[frame - 1] + MIN_SWING_SECONDS)), len(times) - 1)
                still[frame - 1 : first] = False
    for stance in true_runs(still):
        if times[stance.stop] - times[stance.start] < min(least, np.ptp(times)):
            still[stance] = False


def _passing(
    down: Bool[np.ndarray, "frame part"], heights: Float[np.ndarray, "frame foot"], times: Times
) -> Bool[np.ndarray, "frame part"]:
    """Feet that bear the body without being still from one frame to the next, as when the frames are far apart."""
    lowest, passing = heights.min(axis=1, keepdims=True), np.zeros_like(down)
    for gap in true_runs(down.sum(axis=1) == 0):
        seconds, sparse = np.ptp(times[gap]), frame_rate(times) < MIN_STILL_RATE
        hovers = seconds > MAX_FLIGHT_SECONDS and np.ptp(lowest[gap]) < MAX_HEIGHT
        if hovers or sparse or (seconds > MIN_REST_SECONDS and lowest[gap].max() < MIN_JUMP):
            touching = lowest[gap] < (MAX_HEIGHT if hovers else MIN_JUMP)
            passing[gap, : heights.shape[1]] = touching & (heights[gap] - lowest[gap] < MIN_JUMP)
    return passing
