"""How a subject's travel follows from what holds it up: its feet, legs that are assumed, or a base that stays put."""

from dataclasses import replace

import numpy as np
from jaxtyping import Float
from scipy.integrate import cumulative_trapezoid

from fourd_core.geometry.mesh import Points
from fourd_core.skeleton.contact_detection import find_contacts
from fourd_core.skeleton.contacts import Contacts, hands_apart, sole_heights
from fourd_core.skeleton.supports import parts_of
from fourd_core.trajectory.body_motion import BodyMotion
from fourd_core.trajectory.travel import Observations, Travel, solve_travel

MIN_WALKING_SPEED, MIN_WALKED, MAX_SEEN_SHARE = 0.12, 0.3, 0.4
"""The feet decide the travel if they walk this fast and this far, in leg lengths, and the picture shows under
that share of it."""
CONTACT_PASSES = 2
MAX_SHIFT, MAX_APPROACH = 0.5, 0.25
"""A subject with no legs stays put if it crosses the picture by under the first share of its size, and its distance
seems to change by under the second share."""


def follow_feet(seen: Observations, body: BodyMotion) -> tuple[Observations, Travel, Contacts]:
    """Contacts and travel each depend on the other, so they are found in turn."""
    seen, centres = _first_guess(seen, body)
    confidences = (body.confidences + 1e-3) * body.in_view
    for _ in range(CONTACT_PASSES):
        positions = body.positions + (centres - seen.centres)[:, None]
        contacts = find_contacts(body.plan, body.rest, positions, seen.times, seen.centres - seen.cameras, confidences)
        centres = (travel := solve_travel(seen, body, contacts)).centres
    return seen, travel, contacts


def stand_on_floor(seen: Observations, body: BodyMotion) -> tuple[Observations, Travel, Contacts]:
    """Legs that are never seen say nothing of the travel. They are kept on the ground, with no contact claimed."""
    heights = sole_heights(body.plan, body.rest, body.positions).min(axis=1)
    seen = replace(seen, floor=float(np.median(heights)))
    travel = solve_travel(seen)
    travel.centres[:, 1] = seen.centres[:, 1] - heights
    none = Contacts.none(len(heights), len(parts_of(body.plan)))
    return seen, travel, replace(none, hands_apart=hands_apart(body.rest, body.positions))


def steady_distances(rays: Points, size: float) -> Float[np.ndarray, " frame"]:
    """Factors for the `rays` to a subject, which hold it at one distance if it stays put, and are 1 if it travels.

    With no skeleton to measure, a change of pose looks like one of distance.
    """
    distances = np.linalg.norm(rays, axis=1)
    factors = np.median(distances) / distances
    *shift, approach = np.ptp(
        np.quantile(np.column_stack([rays * factors[:, None], np.log(factors)]), [0.05, 0.95], axis=0), axis=0
    )
    return factors if np.linalg.norm(shift) < MAX_SHIFT * size and approach < MAX_APPROACH else np.ones_like(factors)


def _first_guess(seen: Observations, body: BodyMotion) -> tuple[Observations, Points]:
    """The centres, with the feet's travel wherever the camera's is not known.

    That is everywhere if the feet walk and the subject stays put: it is followed unseen, or is on a treadmill.
    """
    if len(seen.times) < 2:
        return seen, seen.centres - (0, seen.floor, 0)
    walking, shown = body.stance_velocities(seen.times), np.gradient(seen.centres, seen.times, axis=0) * (1, 0, 1)
    walked, travelled = (np.vecdot(each, body.forwards(seen.times)).mean() for each in (walking, shown))
    walks = walked / seen.length > max(MIN_WALKING_SPEED, MIN_WALKED / np.ptp(seen.times))
    if walks and travelled < MAX_SEEN_SHARE * walked:
        seen = replace(seen, free=np.ones_like(seen.free))
    unseen = cumulative_trapezoid((walking - shown) * seen.free[:, None], seen.times, axis=0, initial=0)
    return seen, seen.centres + unseen - (0, seen.floor, 0)
