"""The body's travel: one sparse least-squares problem over its centre, the camera and the footprints, in level axes.

The picture fixes the centre's direction from the camera, and its apparent size fixes the distance loosely. A part
that is down ties the centre to the ground, and to one footprint for its stance. Gravity carries it through a jump.
"""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool
from scipy import sparse

from fourd_core.geometry.mesh import Points
from fourd_core.geometry.rotations import UP
from fourd_core.skeleton.contacts import Contacts, Times, frame_rate
from fourd_core.skeleton.supports import mass_shares, part_heights, part_positions
from fourd_core.trajectory.body_motion import BodyMotion
from fourd_core.trajectory.least_squares import Term, solve_points, whitening_about

CENTRE_SIGMA = 0.008
FOOT_SIGMAS = 0.05, 0.1
GROUND_SIGMA = 0.06
"""In leg lengths: the centre across the line of sight, a contact across it and along it, and a contact's height."""
DISTANCE_SIGMA, APPROACH_SIGMA = 0.02, 0.15
"""Of the distance that the subject's size gives, as a share of it, and of that distance's change in a second."""
ACCELERATION_SIGMAS = np.array([2.5, 8.0, 2.5])
"""In leg lengths a second squared, for the body and for a camera that is not tracked."""
FREE_CAMERA_SPEEDS = np.array([100.0, 0.5, 100.0])
"""In leg lengths a second."""
CAMERA_DRIFT = 0.05
"""Of a tracked camera's position, as a share of its travel in a second."""
SIZE_SECONDS, JOINT_SECONDS = 1.0, 0.15
"""How long an error of size, and of a joint, lasts. Frames within that count as one measurement."""
GRAVITY = 11.4
FLIGHT_SIGMAS = {"human": np.array([1.5, 4.0, 1.5]), "quadruped": np.array([1.5, np.inf, 1.5])}
"""In leg lengths a second squared: g for an adult, and a flying body's error. An animal's size is unknown."""


@dataclass(frozen=True)
class Observations:
    """In level axes."""

    times: Times
    centres: Points
    cameras: Points
    """As the background gave them. The centres were seen from these positions."""
    free: Bool[np.ndarray, " frame"]
    """Where the camera's step from the frame before is left for the feet to decide."""
    cuts: Bool[np.ndarray, " frame"]
    floor: float
    """A first guess at the ground's height."""
    length: float
    """A leg's."""


@dataclass(frozen=True)
class Travel:
    centres: Points
    camera_offsets: Points
    """Added to the observed cameras, these put them in the world, whose ground is y = 0."""


def solve_travel(seen: Observations, body: BodyMotion | None = None, contacts: Contacts | None = None) -> Travel:
    count, rate, rays = len(seen.times), frame_rate(seen.times), seen.centres - seen.cameras
    contacts = contacts or Contacts.none(count)
    prints = [(part, at) for part in range(contacts.down.shape[1]) for at in contacts.stances(part)]
    unknowns = sparse.eye_array(2 * count + len(prints), format="csr")
    centres, offsets, footprints = unknowns[:count], unknowns[count : 2 * count], unknowns[2 * count :]
    per_size, per_joint = (np.sqrt(max(rate * seconds, 1)) for seconds in (SIZE_SECONDS, JOINT_SECONDS))
    along = DISTANCE_SIGMA * np.linalg.norm(rays, axis=1) * per_size
    terms = [
        Term(centres - offsets, whitening_about(rays, CENTRE_SIGMA * seen.length * per_joint, along), seen.centres),
        Term(offsets[:1], np.diag([1e3, 0.1, 1e3]) / seen.length, np.array([[0, -seen.floor, 0]])),
        *_motion_terms(seen, centres, offsets, per_joint, bool(prints)),
    ]
    if body and prints:
        frames = np.concatenate([np.arange(at.start, at.stop) for _, at in prints])
        owners = np.repeat(np.arange(len(prints)), [at.stop - at.start for _, at in prints])
        parts = np.array([part for part, _ in prints])[owners]
        across, depth = np.multiply(FOOT_SIGMAS, seen.length * per_joint)
        points = part_positions(body.plan, body.positions)[frames, parts]
        whitening = whitening_about(points - seen.cameras[frames], across, np.full(len(frames), depth))
        terms.append(Term(footprints[owners] - centres[frames], whitening, points - seen.centres[frames], robust=True))
        heights = seen.centres[frames, 1] - part_heights(body.plan, body.rest, body.positions)[frames, parts]
        level = np.diag([0, 1 / (GROUND_SIGMA * seen.length * per_joint), 0])
        terms.append(Term(centres[frames], level, np.outer(heights, UP), robust=True))
        terms += [_flight_term(seen, body, contacts, centres, per_joint)] if count > 2 else []
    solution = solve_points(terms)
    return Travel(solution[:count], solution[count : 2 * count])


def _differences(times: Times) -> tuple[sparse.sparray, sparse.sparray]:
    """The matrices that give velocities and accelerations."""
    intervals, count = np.diff(times), len(times)
    velocity = sparse.diags_array([-1 / intervals, 1 / intervals], offsets=[0, 1], shape=(count - 1, count)).tocsr()
    return velocity, (velocity[1:] - velocity[:-1]).multiply(2 / (intervals[1:] + intervals[:-1])[:, None]).tocsr()


def _flight_term(
    seen: Observations, body: BodyMotion, contacts: Contacts, centres: sparse.sparray, per_joint: float
) -> Term:
    """While nothing is down, only gravity acts on the centre of mass."""
    acceleration, masses = _differences(seen.times)[1], mass_shares(body.plan) @ body.positions - seen.centres
    flying = ~contacts.supported & (body.feet_in_view.min(axis=1) > 0)
    flying = (flying[:-2] & flying[1:-1] & flying[2:])[:, None, None]
    whitening = np.diag(1 / (FLIGHT_SIGMAS[body.plan.name] * seen.length * per_joint)) * flying
    return Term(acceleration @ centres, whitening, -GRAVITY * seen.length * UP - acceleration @ masses, robust=True)


def _motion_terms(
    seen: Observations, centres: sparse.sparray, offsets: sparse.sparray, per_joint: float, has_feet: bool
) -> list[Term]:
    if (count := len(seen.times)) < 2:
        return []
    velocity, acceleration = _differences(seen.times)
    free, cuts, per_second = seen.free[1:] * has_feet, seen.cuts[1:], np.sqrt(frame_rate(seen.times))
    drift = CAMERA_DRIFT * np.linalg.norm(velocity @ seen.cameras, axis=1, keepdims=True) + 1e-3 * seen.length
    speeds = np.where(free[:, None], FREE_CAMERA_SPEEDS * seen.length, drift) * per_second
    speeds[cuts] = 1e4 * seen.length
    rays = (seen.centres - seen.cameras)[1:]
    approach = (
        whitening_about(rays, np.inf, APPROACH_SIGMA * np.linalg.norm(rays, axis=1) * per_joint) * ~cuts[:, None, None]
    )
    terms = [
        Term(velocity @ offsets, np.eye(3) / speeds[:, None]),
        Term(velocity @ (centres - offsets), approach, velocity @ seen.centres, robust=True),
    ]
    if count > 2:
        whitening = np.diag(1 / (ACCELERATION_SIGMAS * seen.length * per_joint))
        held = (free[1:] & free[:-1] & ~cuts[1:] & ~cuts[:-1])[:, None, None]
        terms += [Term(acceleration @ centres, whitening), Term(acceleration @ offsets, whitening * held / 3)]
    return terms
