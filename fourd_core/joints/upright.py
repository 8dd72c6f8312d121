"""The roll that stands a person's crop upright. The network knows a body far better with its head at the top."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float

from fourd_core.joints.estimator import JointEstimate
from fourd_core.skeleton.body_plans import HUMAN, PLAN_NAMES

KEY_SECONDS, COARSE_KEY_SECONDS = 0.2, 0.7
"""The roll is measured this often, and interpolated between."""
LEANS = np.radians([55, 65])
"""A trunk that leans less than the first is left as it is, and one that leans more than the second is stood up.
Someone who only bends still has their legs under them, and is read better as they are."""
TRUNK_LENGTHS = (0.12, 0.25)
"""The same for its length in the picture, in half-widths of the crop. One that points at the camera has no lean."""
SURE, MIN_PERSON = 0.45, 0.2
"""A reading that is less sure than the first is tried at the other quarter turns, unless it is hardly a person."""
MIN_CLIP_PERSON = 0.8
"""Over the clip. A horse with a rider is half a person to the network, and stays level."""
MIN_GAIN = 0.02
"""Another quarter turn must be this much surer."""
NECK, HIPS = HUMAN.indices("Neck", "Hips")

Reader = Callable[[int, float], JointEstimate]
"""Reads a frame, by its position among the times, through a crop with that roll."""


def upright_rolls(
    read: Reader, times: Float[np.ndarray, " frame"], coarse: bool = False
) -> Float[np.ndarray, " frame"]:
    """In radians, clockwise in the picture from its own up to the crop's. All 0 unless the subject is a person."""
    interval = COARSE_KEY_SECONDS if coarse else KEY_SECONDS
    keys = np.union1d(np.unique(times // interval, return_index=True)[1], len(times) - 1).tolist()
    level = {key: read(key, 0.0) for key in dict.fromkeys((keys[0], keys[len(keys) // 2], keys[-1]))}
    if max(map(_person_probability, level.values())) < MIN_PERSON:
        return np.zeros(len(times))
    rolls, people = [0.0], []
    for key in keys:
        roll = rolls[-1]
        estimate = level[key] if key in level and not roll else read(key, roll)
        if _sureness(estimate) < SURE and _person_probability(estimate) > MIN_PERSON:
            others = [(read(key, other), other) for other in roll + np.pi / 2 * np.array([1, -1, 2])]
            surest = max(others, key=lambda other: _sureness(other[0]))
            estimate, roll = surest if _sureness(surest[0]) > _sureness(estimate) + MIN_GAIN else (estimate, roll)
        rolls.append(_stood_upright(estimate, roll))
        people.append(_person_probability(estimate))
    return np.interp(times, times[keys], np.unwrap(rolls[1:])) * (np.mean(people) > MIN_CLIP_PERSON)


def _stood_upright(estimate: JointEstimate, roll: float) -> float:
    """`roll` is that of the crop that gave the estimate. The result is within half a turn of 0."""
    right, down = (estimate.joints[NECK] - estimate.joints[HIPS])[:2]
    trust = np.interp(np.hypot(right, down), TRUNK_LENGTHS, (0, 1)) * (estimate.in_view[[NECK, HIPS]].min() > 0.5)
    lean = np.angle(np.exp(1j * (roll + trust * np.arctan2(right, -down))))
    return float(lean * np.interp(abs(lean), LEANS, (0, 1)))


def _person_probability(estimate: JointEstimate) -> float:
    return float(estimate.plan_probabilities[PLAN_NAMES.index(HUMAN.name)])


def _sureness(estimate: JointEstimate) -> float:
    return _person_probability(estimate) * estimate.mean_confidence(HUMAN)
