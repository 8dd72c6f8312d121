"""From a subject and its background to the world: the vertical first, and then the contacts and the travel."""

from dataclasses import replace

import numpy as np
from jaxtyping import Float
from scipy.ndimage import gaussian_filter1d

from fourd_core.geometry.camera import Camera, CameraPath
from fourd_core.geometry.mesh import Points, normalise
from fourd_core.geometry.rotations import UP
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.skeleton.contacts import Contacts, frame_rate
from fourd_core.skeleton.vertical import MAX_TILT, direction_costs, posture_costs
from fourd_core.trajectory.background import Background
from fourd_core.trajectory.camera_motion import camera_moves
from fourd_core.trajectory.discontinuities import find_jump_cuts, joining_offsets, without_holds
from fourd_core.trajectory.footing import follow_feet, stand_on_floor, steady_distances
from fourd_core.trajectory.ground import Ground, Supports, contact_costs, find_ground, line_costs
from fourd_core.trajectory.placement import size_drift
from fourd_core.trajectory.travel import Observations, solve_travel
from fourd_core.trajectory.world import Subject, World

PARALLAX_SIGMAS = 2.0, 3.0
"""Degrees, of the normal of the ground that a travelling camera sees: across the line of sight, and along it."""
GAIT_WEIGHT = 0.5
"""The lowest point of a subject with legs rises and falls with its gait, and its posture is the better guide."""
HEIGHT_SECONDS = 0.3
SIZE_GAIN = 0.4
"""This share of a body's quick changes of size is due to its distance, and the rest to its pose."""
MAX_LOG_SIZE = 0.06
"""A larger quick change of size is a flaw of the mask or the mesh."""
STATURE = 1.025
"""A person's height over that of the joints in the rest pose, which holds for one who crouches or raises an arm."""


def solve_world(subject: Subject, camera: Camera, background: Background) -> World:
    subject, zoom_factors = _without_zoom(subject, background.log_zoom)
    ground = _find_up(subject, background)
    rotations, cameras = ground.rotation @ background.rotations, background.positions @ ground.rotation.T
    log_sizes = subject.log_sizes.clip(-MAX_LOG_SIZE, MAX_LOG_SIZE)
    distances = np.exp(-SIZE_GAIN * log_sizes)[:, None] if subject.body else 1.0
    origins = np.matvec(rotations, subject.positions * distances) + cameras
    heights = (np.matvec(subject.supports, rotations[:, 1]) + origins[:, 1:2])[subject.whole]
    height, body = _standing_height(subject, np.ptp(heights, axis=1)), subject.body
    centres, length = origins + np.matvec(rotations, subject.centres), body.leg_length if body else height / 2
    if not body and not cameras.any():
        factors = steady_distances(centres, _size(subject.supports))
        origins, centres = np.array([origins, centres]) + centres * (factors[:, None] - 1)
    clock = without_holds(subject.times, centres)
    cuts = background.cuts | find_jump_cuts(centres, cameras, clock, length * np.where(subject.whole, 1, 3))
    origins, cameras, centres = np.array([origins, cameras, centres]) + joining_offsets(centres, clock, cuts)
    seen = Observations(
        times=clock,
        centres=centres,
        cameras=cameras,
        free=np.append(False, ~background.tracked[1:]) & bool(camera_moves(background)),
        cuts=cuts,
        floor=float(np.quantile(heights.min(axis=1), 0.25 if ground.fitted else 0.05)),
        length=length,
    )
    if body:
        follow = stand_on_floor if body.legs_assumed else follow_feet
        seen, travel, contacts = follow(seen, body.transformed(rotations, origins))
        origins = origins + travel.centres - seen.centres
        body = body.transformed(rotations, origins)
    else:
        travel, contacts = solve_travel(seen), Contacts.none(len(origins))
        origins = origins + travel.camera_offsets
    moves = seen.free.any() or cameras.any() or seen.cuts.any()
    path = CameraPath(camera, subject.times, rotations, cameras + travel.camera_offsets[: None if moves else 1])
    from_feet = bool(contacts.down.any() and seen.free.mean() > 0.5)
    return World(
        subject.positions,
        origins,
        travel.centres,
        path,
        ground,
        body,
        contacts,
        from_feet,
        height,
        clock,
        cuts,
        zoom_factors,
    )


def _without_zoom(subject: Subject, log_zoom: Float[np.ndarray, " frame"]) -> tuple[Subject, Points]:
    """Placement took the slow part of a zoom for the subject's approach, and left the rest in its meshes' size."""
    if not log_zoom.any():
        return subject, np.ones((len(log_zoom), 3))
    quick = log_zoom - size_drift(subject.times, log_zoom[:, None])
    quick -= np.median(quick)
    factors = np.exp(np.column_stack([-quick, -quick, log_zoom - quick]))
    log_sizes = subject.log_sizes - quick * subject.whole
    return replace(subject, positions=subject.positions * factors, log_sizes=log_sizes), factors


def _standing_height(subject: Subject, extents: Float[np.ndarray, " whole"]) -> float:
    """`extents` are the meshes' own heights, which are smoothed so that their noise does not raise the quantile."""
    if subject.body and subject.body.plan == HUMAN:
        return STATURE * float(np.ptp(subject.body.rest[:, 1]))
    return float(np.quantile(gaussian_filter1d(extents, HEIGHT_SECONDS * frame_rate(subject.times)), 0.9))


def _size(supports: Supports) -> float:
    return float(np.median(np.ptp(supports, axis=1).max(axis=1)))


def _find_up(subject: Subject, background: Background) -> Ground:
    rotations, cameras = background.rotations, background.positions
    origins = np.matvec(rotations, subject.positions) + cameras
    sight = (origins - cameras)[len(origins) // 2]
    supports = (subject.supports @ rotations.mT + origins[:, None])[subject.whole]
    if subject.body and subject.body.legs_assumed:
        body = subject.body.transformed(rotations, origins)
        up = normalise(
            (body.centres - body.positions[:, HUMAN.indices("LeftFoot", "RightFoot")].mean(axis=1)).mean(axis=0)
        )
        return Ground(up if up[1] > np.cos(np.radians(MAX_TILT)) else UP, False)
    evidence = [line_costs(background.lines)]
    evidence += [direction_costs(up, sight, *PARALLAX_SIGMAS) for up in background.ground_normals]
    if subject.body:
        body = subject.body.transformed(rotations, origins - cameras)
        evidence.append(posture_costs(body.plan, body.rest, body.positions, body.trust))
    if background.tracked[1:].all() or not camera_moves(background):
        evidence.append(
            contact_costs(supports, cameras[subject.whole], _size(supports)) * (GAIT_WEIGHT if subject.body else 1)
        )
    return find_ground(evidence)
