"""What gravity says of a pose, whatever the camera does: its contacts are level, it is balanced over them, and a
person who stands is upright. Each term is robust, so that what the picture clearly shows overrules it."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float
from scipy.special import softmax

from fourd_core.geometry.mesh import Vector, normalise
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.skeleton.contacts import leg_length, legs_of
from fourd_core.skeleton.kinematics import ROOT_PARAMETERS, FramePose
from fourd_core.skeleton.pose_solver import NormalEquations, robust_weights
from fourd_core.skeleton.supports import clearances, mass_shares
from fourd_core.skeleton.vertical import tangents

LEVEL_SIGMA, BALANCE_SIGMA = 0.04, 0.05
"""In leg lengths: of a contact's height, and of the centre of mass from over a single contact."""
SPREAD_SHARE = 0.5
"""Over several contacts, that centre may also stray by this share of their standard deviation."""
CONTACT_SIGMA = 0.07
"""In leg lengths: of a contact's seeming height above the lowest, before the fit."""
STRAIGHT_KNEE, KNEE_SIGMA, BENT_KNEE = 0.08, 0.18, 0.35
"""In radians. A knee that bears weight is drawn straight, unless it seems to be bent by more than about the last."""
TRUNK_SIGMA, HEAD_SIGMA = 0.06, 0.2
"""In radians: of the trunk's lean and the head's pitch."""
HIPS, NECK, HEAD = HUMAN.indices("Hips", "Neck", "Head")


@dataclass(frozen=True)
class GravityTerm:
    trust: Float[np.ndarray, "frame joint"]
    """From 0 to 1: how far each joint may count as a contact."""
    up: Vector

    def __getitem__(self, frames: slice | np.ndarray) -> "GravityTerm":
        return replace(self, trust=self.trust[frames])

    def __call__(self, equations: NormalEquations, pose: FramePose) -> None:
        plan, rest = pose.skeleton.prior.plan, pose.skeleton.joints
        length, resting = leg_length(plan, rest), clearances(plan, rest)
        supports = np.flatnonzero(np.isfinite(resting))
        points, moving = pose.positions[:, supports] / length, pose.joint_jacobians[:, supports] / length
        heights, trust = points @ self.up - resting[supports] / length, self.trust[:, supports] + 1e-9
        floors = np.vecdot(softmax(np.log(trust) - 2 * heights / CONTACT_SIGMA, axis=1), heights)[:, None]
        touching = trust * np.exp(-(((heights - floors).clip(0) / CONTACT_SIGMA) ** 2) / 2)
        shares = touching / touching.sum(axis=1, keepdims=True)
        base, base_moving = np.vecmat(shares, points), np.einsum("fs,fsdp->fdp", shares.astype(np.float32), moving)

        spread, rows = self._levelled(points - base[:, None], moving - base_moving[:, None])
        errors = (np.vecdot(shares, heights)[:, None] - heights)[..., None]
        weights = np.sqrt(touching)[..., None] * robust_weights(errors / LEVEL_SIGMA) / LEVEL_SIGMA
        equations.add_to_all(rows[:, :, 2:], errors, weights)

        masses = (mass_shares(plan) / length).astype(np.float32)
        lever, rows = self._levelled(
            masses @ pose.positions - base, np.einsum("j,fjdp->fdp", masses, pose.joint_jacobians) - base_moving
        )
        spread = SPREAD_SHARE * np.sqrt(shares)[..., None] * spread[..., :2]
        whitening = np.linalg.inv(np.linalg.cholesky(spread.mT @ spread + BALANCE_SIGMA**2 * np.eye(2)))
        errors, borne = -np.matvec(whitening, lever[:, :2]), touching.max(axis=1, keepdims=True)
        equations.add_to_all(whitening @ rows[:, :2], errors, np.sqrt(borne) * robust_weights(errors))
        if plan is HUMAN:
            down = [touching[:, supports.searchsorted(leg.sole)].max(axis=1) for leg in legs_of(plan)]
            _add_straight_knees(equations, pose, np.column_stack(down))
            self._add_upright(equations, pose)

    def _levelled(self, vectors: np.ndarray, jacobians: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """In the axes of `tangents` and then `up`."""
        axes = np.vstack([tangents(self.up), self.up]).astype(np.float32)
        return vectors @ axes.T, axes @ jacobians

    def _add_upright(self, equations: NormalEquations, pose: FramePose) -> None:
        """A trunk that is nearly as at rest is drawn to that, and the head on it is drawn level."""
        at_rest = pose.skeleton.joints[NECK] - pose.skeleton.joints[HIPS]
        trunk = pose.positions[:, NECK] - pose.positions[:, HIPS] - at_rest[2] * pose.rotations[:, HIPS, :, 2]
        moving = pose.joint_jacobians[:, NECK] - pose.joint_jacobians[:, HIPS]
        trunk, rows = self._levelled(trunk / at_rest[1], moving / at_rest[1])
        errors, erect = -trunk[:, :2], normalise(trunk)[:, 2:].clip(0) ** 8
        equations.add_to_all(rows[:, :2], errors, erect * robust_weights(errors / TRUNK_SIGMA) ** 2 / TRUNK_SIGMA)

        gaze = pose.rotations[:, HEAD, None, :, 2]
        gaze, rows = self._levelled(gaze, pose.turning([HEAD], gaze))
        errors = -gaze[..., 2]
        equations.add_to_all(rows[:, :, 2], errors, erect * robust_weights(errors / HEAD_SIGMA) / HEAD_SIGMA)


def _add_straight_knees(equations: NormalEquations, pose: FramePose, down: Float[np.ndarray, "frame leg"]) -> None:
    hips, knees = np.transpose([(leg.hip, leg.knee) for leg in legs_of(HUMAN)])
    bends = pose.rotations[:, hips].mT @ pose.rotations[:, knees]
    flexions = np.arctan2(bends[..., 2, 1], bends[..., 1, 1])
    columns = ROOT_PARAMETERS + pose.skeleton.prior.degrees_of_freedom[0].searchsorted(knees)
    weights = np.sqrt(down) * np.exp(-((flexions / BENT_KNEE) ** 4) / 2) / KNEE_SIGMA
    equations.add_to_all(np.eye(equations.size)[columns], STRAIGHT_KNEE - flexions, weights)
