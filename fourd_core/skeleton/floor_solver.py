"""Whole-body inverse kinematics against the floor, on a skinned surface."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from fourd_core.geometry.mesh import Points
from fourd_core.geometry.rotations import (
    UP,
    Transforms,
    about_y,
    from_rotation_vectors,
    heading,
    slerp,
    to_matrices,
    to_quaternions,
    to_rotation_vectors,
)
from fourd_core.skeleton.asset import JointPositions, RiggedAsset
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.skeleton.contact_detection import MIN_JUMP
from fourd_core.skeleton.contacts import HANDS, KNUCKLES, leg_length, legs_of
from fourd_core.skeleton.hierarchy import forward_kinematics
from fourd_core.skeleton.kinematics import ROOT_PARAMETERS, FramePose, Jacobian, NamedSkeleton
from fourd_core.skeleton.pose_solver import Errors
from fourd_core.skeleton.priors import PRIORS
from fourd_core.skeleton.supports import parts_of
from fourd_core.skeleton.underside import Underside

MAX_ITERATIONS, MIN_STEP = 50, 0.002
ROOT_SIGMAS = np.array([0.1, 0.3, 0.1, 0.15, 0.05, 0.15])
"""In leg lengths and radians: how freely the root changes. The joints have their priors' sigmas."""
FLOOR_SIGMA, TOUCH_SIGMA, RESTING_SIGMA, SLIDE_SIGMA, MEETING_SIGMA = 0.003, 0.003, 0.02, 0.006, 0.01
"""In leg lengths."""
DAMPING = 5.0
"""Levenberg-Marquardt's, for each standard deviation of error that is left."""


@dataclass(frozen=True)
class Goals:
    weights: Float[np.ndarray, "frame part"]
    """1 while a part is down. For all but the feet, which are planted already, it fades before and after."""
    places: Float[np.ndarray, "frame part 3"]
    """Across the floor, that of each part's first joint; and the height of its underside."""
    meeting: Float[np.ndarray, " frame"]
    hands_apart: Points
    """From 0 to 1, how firmly the hands are held together; and where the left knuckles should be from the right."""


class FloorSolver:
    """Gauss-Newton for each frame on its own. A joint that carries no vertex may not exist, so it stays as it is."""

    def __init__(self, asset: RiggedAsset) -> None:
        assert asset.plan is not None
        self.plan, self.parts, self.feet = asset.plan, parts_of(asset.plan), len(legs_of(asset.plan))
        self.skeleton, self.underside = NamedSkeleton(PRIORS[asset.plan.name], asset.joints), Underside(asset)
        self.columns = np.array([self.underside.columns(part) for part in self.parts])
        self.firsts, self.length = [part.joints[0] for part in self.parts], leg_length(asset.plan, asset.joints)
        self.carries, prior = self.underside.weights.max(axis=0) > 0, self.skeleton.prior
        root = ROOT_SIGMAS * np.repeat([self.length, 1], 3)
        self.sigmas = np.append(root, prior.sigmas * self.carries[prior.degrees_of_freedom[0]])
        self.hands = [self.firsts.index(hand) for hand in HANDS if self.carries[hand]] if self.plan is HUMAN else []
        self.bearing = np.isin(np.arange(len(self.parts)), [*range(self.feet), *self.hands])
        """The feet and the hands, which are held firmly and do not slide."""

    def places(self, local: Transforms, weights: np.ndarray) -> JointPositions:
        pose = self._posed(local, weights)[0]
        places = pose.positions[:, self.firsts]
        places[..., 1] = self._undersides(self.underside.lowest(pose)[0][..., 1])[0]
        return places

    def solve(self, local: Transforms, goals: Goals) -> Transforms:
        prior, (joints, axes) = self.skeleton.prior, self.skeleton.prior.degrees_of_freedom
        room = prior.limits[:, None] - to_rotation_vectors(local[..., :3, :3])[:, joints, axes]
        low, high = (
            np.pad(bound, ((0, 0), (ROOT_PARAMETERS, 0)), constant_values=free)
            for bound, free in ((room[0].clip(max=0), -np.inf), (room[1].clip(0), np.inf))
        )
        changes, moved = np.zeros(low.shape), local
        for _ in range(MAX_ITERATIONS):
            jacobians, errors = self._rows(self._posed(moved, goals.weights)[0], goals)
            gradient = np.vecmat(errors, jacobians) * self.sigmas - changes / self.sigmas.clip(1e-9)
            free = np.where(gradient > 0, changes < high, changes > low)
            scaled, damping = jacobians * (self.sigmas * free)[:, None], DAMPING * (1 + np.abs(errors).sum(axis=1))
            normal = scaled.mT @ scaled + (1 + damping[:, None, None]) * np.eye(len(self.sigmas))
            steps = np.linalg.solve(normal, (gradient * free)[..., None])[..., 0] * self.sigmas
            changes = (changes + steps).clip(low, high)
            vectors, moved = np.zeros((*local.shape[:2], 3)), local.copy()
            vectors[:, 0], vectors[:, joints, axes] = changes[:, 3:ROOT_PARAMETERS], changes[:, ROOT_PARAMETERS:]
            moved[..., :3, :3] = from_rotation_vectors(vectors) @ local[..., :3, :3]
            moved[:, 0, :3, 3] += changes[:, :3]
            if np.abs(steps[:, 3:]).max() < MIN_STEP:
                break
        pose, moved = self._posed(moved, goals.weights)
        lowest = self.underside.lowest(pose)[0][..., 1].min(axis=1)
        # Only a clear jump leaves the floor.
        airborne = np.minimum(lowest, 2 * (lowest - MIN_JUMP * self.length)).clip(0) * (goals.weights.max(axis=1) < 1)
        moved[:, 0, 1, 3] += airborne - lowest
        return moved

    def _posed(self, local: Transforms, weights: np.ndarray) -> tuple[FramePose, Transforms]:
        """With any hand that is down laid flat, its fingers pointing the way that the chest faces or the head lies."""
        parents, local = self.plan.parents, local.copy()
        world = forward_kinematics(parents, local)
        for part in (part for part in self.hands if weights[:, part].any()):
            hand, chest = self.firsts[part], world[:, HUMAN.joints.index("Spine2"), :3]
            flat = about_y(heading(np.sign(self.skeleton.joints[hand, 0]) * (chest[..., 1] + chest[..., 2])))
            own, flat = map(to_quaternions, (local[:, hand, :3, :3], world[:, parents[hand], :3, :3].mT @ flat))
            local[:, hand, :3, :3] = to_matrices(slerp(own, flat, weights[:, part]))
        return self.skeleton.posed_at(local), local

    def _undersides(self, heights: Float[np.ndarray, "frame column"]) -> tuple[np.ndarray, np.ndarray]:
        """Each part's lowest height, and its column. A part with no surface has 0."""
        own = np.where(self.columns, heights[:, None], np.inf)
        return np.nan_to_num(own.min(axis=2), posinf=0), own.argmin(axis=2)

    def _rows(self, pose: FramePose, goals: Goals) -> tuple[Jacobian, Errors]:
        points, skin = self.underside.lowest(pose)
        heights = points[..., 1].copy()
        for part in self.hands:  # One that is flat on the floor moves with its wrist, and does not turn.
            own, wrist = self.columns[part], pose.positions[:, self.firsts[part], None]
            points[:, own] += goals.weights[:, part, None, None] * (wrist - points[:, own])
        rising = pose.jacobian(points, skin, np.broadcast_to(UP, points.shape))
        undersides, columns = self._undersides(heights)
        touching = goals.weights * self.columns.any(axis=1) / np.where(self.bearing, TOUCH_SIGMA, RESTING_SIGMA)
        apart = (goals.places - pose.positions[:, self.firsts])[..., ::2]
        rows = [
            # A point above the floor has no error, and a weight that keeps a step from taking it far through.
            (rising, -heights.clip(max=0), 1 / (FLOOR_SIGMA + 4 * heights.clip(0) / self.length)),
            (np.take_along_axis(rising, columns[..., None], axis=1), goals.places[..., 1] - undersides, touching),
            (pose.joint_jacobians[:, self.firsts, ::2], apart, (goals.weights * self.bearing / SLIDE_SIGMA)[..., None]),
        ]
        if (meeting := goals.meeting * (1 - goals.weights[:, self.hands]).prod(axis=1)).any():
            now, moving = (np.subtract(*x[:, KNUCKLES].swapaxes(0, 1)) for x in (pose.positions, pose.joint_jacobians))
            rows.append((moving, goals.hands_apart - now, meeting[:, None] / MEETING_SIGMA))
        count = len(heights)
        jacobians = [(rows * weights[..., None]).reshape(count, -1, len(self.sigmas)) for rows, _, weights in rows]
        errors = [(errors * weights).reshape(count, -1) for _, errors, weights in rows]
        return np.hstack(jacobians) / self.length, np.hstack(errors) / self.length
