"""A person's joints as a point-cloud video: a body is laid on them, facing the viewer.

Each bone carries its own part of the surface, and stretches to reach its joints. So the joints stay where they were
seen in the picture, however wrong their depths are.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from jaxtyping import Float, Int
from scipy.ndimage import gaussian_filter1d

from fourd_core.actions.model.preprocessing import PointFrames
from fourd_core.geometry.farthest_points import farthest_points
from fourd_core.geometry.mesh import Points, normalise
from fourd_core.geometry.rotations import UP, about_y, from_rotation_vectors, heading
from fourd_core.skeleton.asset import JointPositions
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.synthetic.motion.posing import ARMS, FEET, THIGHS
from fourd_core.synthetic.sensors.kinect import BodySurface

HIPS, SPINE, CHEST, NECK = HUMAN.indices("Hips", "Spine", "Spine2", "Neck")
ON_CHEST = HUMAN.subtrees[:, HUMAN.joints.index("Spine1")].astype(int)
BONE_ENDS = np.array([[*np.flatnonzero(HUMAN.parents == joint), joint][0] for joint in range(len(HUMAN.joints))])
BONE_STARTS = HUMAN.parents[BONE_ENDS]
"""The bone that each joint turns. The last joint of a chain has the bone before it."""
MAX_PITCH = np.radians(35)
HEADING_SECONDS, TRAVEL_SECONDS = 1.5, 0.4
"""The smoothing of the way that the person faces, and of their path over the floor."""
TRAVEL_SHARE = 0.25
"""Of that path, which is kept. With all of it, a runner's tubes would have no points in the next frame."""
SLOPE_METRES = 0.5
ORDERS, SPARE_POINTS = 8, 2.5


def facing_forwards(positions: JointPositions, fps: float) -> JointPositions:
    """Joints in the camera's axes, levelled, and turned to face +Z. They keep their rise and some of their travel."""
    positions = positions @ _levelling(positions).T
    hips = positions[:, HIPS]
    path = gaussian_filter1d(hips * (1, 0, 1), TRAVEL_SECONDS * fps, axis=0, mode="nearest")
    sway = (hips - path) * (1, 1, 0)  # A quick change of distance is an error.
    sway[:, 1] -= _rise_along(path - path.mean(axis=0), hips[:, 1])
    lefts = (positions[:, ARMS] + positions[:, THIGHS]).mT @ (1, -1)
    turns = about_y(-heading(gaussian_filter1d(lefts, HEADING_SECONDS * fps, axis=0)))
    travel = TRAVEL_SHARE * np.matvec(turns, np.diff(path, axis=0, prepend=path[:1])).cumsum(axis=0)
    return (positions + (sway - hips)[:, None]) @ turns.mT + travel[:, None]


def interpolate(positions: JointPositions, frames: Float[np.ndarray, " frame"]) -> JointPositions:
    """At fractional frame numbers. The first and the last frame are held."""
    frames = frames.clip(0, len(positions) - 1)
    first, shares = frames.astype(int), frames[:, None, None] % 1
    return positions[first] * (1 - shares) + positions[np.ceil(frames).astype(int)] * shares


def _rise_along(path: Points, heights: Float[np.ndarray, " frame"]) -> Float[np.ndarray, " frame"]:
    """What the slope of a floor that was not quite levelled adds. By ridge regression, so a short path has none."""
    return path @ np.linalg.solve(path.T @ path + len(path) * SLOPE_METRES**2 * np.eye(3), path.T @ heights)


def _levelling(positions: JointPositions) -> Float[np.ndarray, "3 3"]:
    """Undoes the camera's pitch, judged by the person's taller poses. Someone who lies down shows nothing of it."""
    axes = positions[:, NECK] - positions[:, FEET].mean(axis=1)
    _, up, towards = normalise(axes[axes[:, 1] >= np.quantile(axes[:, 1], 0.7)].mean(axis=0))
    return from_rotation_vectors(np.array([-np.arctan2(towards, up) * (up > np.cos(MAX_PITCH)), 0, 0]))


@dataclass(frozen=True)
class PosableBody:
    surface: BodySurface

    def bone_maps(self, positions: JointPositions) -> Float[np.ndarray, "frame joint 3 3"]:
        """Each joint's rotation from the T-pose, with the stretch along its bone. Limbs are round, so need no twist."""
        lefts = np.stack([positions[:, pair].mT @ (1, -1) for pair in (THIGHS, ARMS)], axis=1)
        ups = normalise(positions[:, [CHEST, NECK]] - positions[:, [HIPS, SPINE]])
        forwards = normalise(np.cross(lefts, ups))
        trunk = np.stack([np.cross(ups, forwards), ups, forwards], axis=-1)[:, ON_CHEST]
        rest, bones = (x[..., BONE_ENDS, :] - x[..., BONE_STARTS, :] for x in (self.surface.joints, positions))
        start, end = np.matvec(trunk, normalise(rest)), normalise(bones)
        # A reflection through each of these two planes gives the shortest arc from `start` to `end`.
        for normal in (start, normalise(start + end + 1e-4 * UP)):
            trunk = trunk - 2 * normal[..., None] * np.vecmat(normal, trunk)[..., None, :]
        stretch = bones - np.matvec(trunk, rest)
        return trunk + stretch[..., None] * (rest / np.vecdot(rest, rest)[:, None])[:, None]

    def scan(self, positions: JointPositions, count: int, rng: np.random.Generator, girth: float = 0.0) -> PointFrames:
        """`count` evenly spread points of the surface that faces +Z. Unlike a camera's, they include hidden ones."""
        maps, surface = self.bone_maps(positions).astype(np.float32), self.surface
        shifts = (positions - np.matvec(maps, surface.joints)).astype(np.float32)
        points, frames = (surface.points + girth * surface.normals).astype(np.float32), []
        for linear, shift, order in zip(maps, shifts, rng.integers(ORDERS, size=len(maps)), strict=True):
            near = self._orders[order, : int(SPARE_POINTS * count)]
            towards = linear[:, 2].take(surface.influences[near, 0], axis=0)
            kept = np.resize(near[np.einsum("pd,pd->p", towards, surface.normals.take(near, axis=0)) > 0.05], count)
            kept = rng.permutation(kept)
            joints = surface.influences[kept, 0]
            turned = np.einsum("pij,pj->pi", linear.take(joints, axis=0), points.take(kept, axis=0))
            frames.append(turned + shift.take(joints, axis=0))
        return np.array(frames)

    @cached_property
    def _orders(self) -> Int[np.ndarray, "order point"]:
        """Farthest-point orders of the surface, so that the first few points of each are evenly spread."""
        points = self.surface.points
        starts = np.random.default_rng(0).permuted(np.tile(np.arange(len(points)), (ORDERS, 1)), axis=1)
        picks = farthest_points(torch.from_numpy(points[starts]).float(), len(points) // 2).numpy()
        return np.take_along_axis(starts, picks, axis=1)
