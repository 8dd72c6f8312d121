"""The subject and the camera in the world, whose ground is y = 0 and whose origin is below the first camera."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Bool, Float
from scipy.integrate import cumulative_trapezoid
from scipy.ndimage import gaussian_filter1d

from fourd_core.geometry.camera import Camera, CameraPath
from fourd_core.geometry.mesh import Points, normalise
from fourd_core.geometry.rotations import UP
from fourd_core.skeleton.asset import RiggedAsset
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.skeleton.contacts import Contacts, Times, find_contacts, frame_rate, sole_heights
from fourd_core.skeleton.foot_planting import plant_feet
from fourd_core.trajectory.background import Background
from fourd_core.trajectory.body_motion import BodyMotion
from fourd_core.trajectory.camera_motion import camera_moves
from fourd_core.trajectory.discontinuities import Cuts, find_jump_cuts, joining_offsets, without_holds
from fourd_core.trajectory.ground import (
    MAX_TILT,
    Ground,
    Supports,
    contact_costs,
    direction_costs,
    find_ground,
    line_costs,
)
from fourd_core.trajectory.measurements import Measurements, measure, speeds
from fourd_core.trajectory.placement import size_drift
from fourd_core.trajectory.travel import Observations, Travel, solve_travel

PARALLAX_SIGMAS = 2.0, 3.0
"""Degrees, of the normal of the ground that a travelling camera sees: across the line of sight, and along it."""
MIN_WALKING_SPEED, MIN_WALKED, MAX_SEEN_SHARE = 0.12, 0.3, 0.4
"""The feet decide the travel if they walk this fast and this far, in leg lengths, and the picture shows under
that share of it."""
GAIT_WEIGHT = 0.5
"""The lowest point of a subject with legs rises and falls with its gait, and its posture is the better guide."""
CONTACT_PASSES = 2
HEIGHT_SECONDS = 0.3
SIZE_GAIN = 0.7
"""This share of a body's quick changes of size is due to its distance, and the rest to its pose."""
MAX_LOG_SIZE = 0.06
"""A larger quick change of size is a flaw of the mask or the mesh."""
STATURE = 1.025
"""A person's height over that of the joints in the rest pose, which holds for one who crouches or raises an arm."""


@dataclass(frozen=True)
class Subject:
    """In the subject frame, apart from `positions`, which are its origin in the camera frame."""

    times: Times
    positions: Points
    supports: Supports
    centres: Points
    """The body's, or else the centroids of the meshes' volumes."""
    whole: Bool[np.ndarray, " frame"]
    """The frames that show all of it, or those that show any if there are none."""
    body: BodyMotion | None
    log_sizes: Float[np.ndarray, " frame"]
    """How far each whole mesh is above the median size. Placement took out only the slow changes."""


@dataclass(frozen=True)
class World:
    """Lengths are in the unit of `meshes/` times `scale`."""

    positions: Points
    """The subject frame's origin in the camera frame, as the silhouettes have it."""
    origins: Points
    """The same in the world, after the feet have corrected it."""
    centres: Points
    camera: CameraPath
    """The subject frame has this camera's axes."""
    ground: Ground
    body: BodyMotion | None
    contacts: Contacts
    from_feet: bool
    """Whether the feet alone gave most of the travel."""
    height: float
    """The subject's, when it stands tall."""
    clock: Times
    """The camera's times less those for which a frame is held. Speeds are measured by it."""
    cuts: Cuts
    zoom_factors: Points
    """What `positions` were multiplied by to take a zoom out of them."""
    scale: float = 1.0

    @property
    def speeds(self) -> Float[np.ndarray, " frame"]:
        return speeds(self.centres, self.clock)

    @property
    def measurements(self) -> Measurements:
        return measure(self.centres, self.clock, self.body, self.cuts)

    def scaled(self, factor: float) -> "World":
        lengths = {
            name: getattr(self, name) * factor for name in ("positions", "origins", "centres", "height", "scale")
        }
        body = self.body and replace(self.body, rest=self.body.rest * factor, positions=self.body.positions * factor)
        return replace(
            self, **lengths, body=body, camera=replace(self.camera, positions=self.camera.positions * factor)
        )

    def place(self, asset: RiggedAsset) -> RiggedAsset:
        """With the path as its root's motion, and with a named rig's feet planted."""
        asset = asset.scaled(self.scale)
        motion = asset.motion.with_root_motion(self.origins, self.camera.rotations)
        if asset.plan:
            motion = plant_feet(asset.plan, asset.joints, motion, self.contacts)
        return replace(asset, motion=motion)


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
        follow = _stand_on_floor if body.legs_assumed else _follow_feet
        seen, travel, contacts = follow(seen, body.transformed(rotations, origins))
        origins = origins + travel.centres - seen.centres
        body = body.transformed(rotations, origins)
    else:
        travel, contacts = solve_travel(seen), np.zeros((len(origins), 0), bool)
        origins = origins + travel.camera_offsets
    moves = seen.free.any() or cameras.any() or seen.cuts.any()
    path = CameraPath(camera, subject.times, rotations, cameras + travel.camera_offsets[: None if moves else 1])
    from_feet = bool(contacts.any() and seen.free.mean() > 0.5)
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


def _follow_feet(seen: Observations, body: BodyMotion) -> tuple[Observations, Travel, Contacts]:
    """Contacts and travel each depend on the other, so they are found in turn."""
    seen, centres = _first_guess(seen, body)
    for _ in range(CONTACT_PASSES):
        positions = body.positions + (centres - seen.centres)[:, None]
        contacts = find_contacts(body.plan, body.rest, positions, seen.times, seen.centres - seen.cameras)
        contacts &= body.feet_in_view
        centres = (travel := solve_travel(seen, body, contacts)).centres
    return seen, travel, contacts


def _stand_on_floor(seen: Observations, body: BodyMotion) -> tuple[Observations, Travel, Contacts]:
    """Legs that are never seen say nothing of the travel. They are kept on the ground, with no contact claimed."""
    heights = sole_heights(body.plan, body.rest, body.positions).min(axis=1)
    seen = replace(seen, floor=float(np.median(heights)))
    travel = solve_travel(seen)
    travel.centres[:, 1] = seen.centres[:, 1] - heights
    return seen, travel, np.zeros_like(body.feet_in_view)


def _standing_height(subject: Subject, extents: Float[np.ndarray, " whole"]) -> float:
    """`extents` are the meshes' own heights, which are smoothed so that their noise does not raise the quantile."""
    if subject.body and subject.body.plan == HUMAN:
        return STATURE * float(np.ptp(subject.body.rest[:, 1]))
    return float(np.quantile(gaussian_filter1d(extents, HEIGHT_SECONDS * frame_rate(subject.times)), 0.9))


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
        evidence.append(subject.body.transformed(rotations, origins).posture_costs(sight))
    if background.tracked[1:].all() or not camera_moves(background):
        size = float(np.median(np.ptp(supports, axis=1).max(axis=1)))
        evidence.append(contact_costs(supports, cameras[subject.whole], size) * (GAIT_WEIGHT if subject.body else 1))
    return find_ground(evidence)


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
