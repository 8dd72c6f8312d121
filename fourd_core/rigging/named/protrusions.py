"""Thin parts that a fitted body still lacks, such as horns, ears or the end of a tail.

They move too much between frames to win a vote voxel by voxel. So each is taken whole from one frame's mesh, and is
kept if the other frames' masks have something there too.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from scipy.ndimage import find_objects, label

from fourd_core.geometry.mesh import Mesh, Points
from fourd_core.geometry.neighbours import nearest
from fourd_core.geometry.voxels import VoxelGrid
from fourd_core.render.voxelise import voxelise
from fourd_core.rigging.named.body import Body
from fourd_core.rigging.named.fusion import BARE, HAND_REACH
from fourd_core.rigging.observation import Observation, sample_nearest
from fourd_core.rigging.template import decimate
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.skeleton.kinematics import FramePose

PART_FACES = 600
SPACING, CLEARANCE, MIN_LENGTH = 0.014, 0.012, 0.06
"""The voxels' size; how far outside the body's silhouette a part begins; and how far out it must reach."""
OVERLAP = 0.03
"""How far a part is moved into the body, so that the two join. The subject is 2 units long."""
TOLERANCE, AGREEMENT = 0.05, 0.6
"""In the median frame, this share of a part must be that near to some of the mask that the body does not cover."""


@dataclass(frozen=True)
class _View:
    body: Body
    pose: FramePose
    observation: Observation

    @cached_property
    def outside(self) -> np.ndarray:
        """Each of the crop's pixels' distance from the body's silhouette."""
        return self._distances(np.isfinite(self.observation.depths(self.body.posed(self.pose))))

    @cached_property
    def uncovered(self) -> np.ndarray:
        return self.observation.crop_mask & (self.outside > CLEARANCE)

    def agreement(self, part: Body) -> float:
        pixels = self.observation.project(part.posed(self.pose).vertices)
        return float((sample_nearest(self._distances(self.uncovered), pixels) < TOLERANCE).mean())

    def _distances(self, region: np.ndarray) -> np.ndarray:
        pixel_size = np.linalg.norm(self.observation.origin) / self.observation.crop_camera.focal
        return cv2.distanceTransform((~region).view(np.uint8), cv2.DIST_L2, 3).clip(max=1e4) * pixel_size


def find_protrusions(body: Body, frames: Sequence[tuple[FramePose, Observation]]) -> list[Body]:
    """Each overlaps its mesh, for `remesh` to join."""
    views = [_View(body, *frame) for frame in frames]
    typical = sorted(views, key=lambda view: view.uncovered.sum())[len(views) // 2]
    return [part for part in _candidates(typical) if np.median([view.agreement(part) for view in views]) > AGREEMENT]


def _candidates(view: _View) -> Iterator[Body]:
    """The connected pieces of the frame's mesh that lie outside the body's silhouette."""
    grid = VoxelGrid.around(view.observation.mesh.bounds, SPACING, 2 * SPACING)
    occupied, outside = voxelise(view.observation.mesh, grid), np.zeros(grid.shape, np.float32)
    outside[occupied] = sample_nearest(view.outside, view.observation.project(grid.centres(np.argwhere(occupied))))
    pieces, _ = label(outside > CLEARANCE)
    for number, box in enumerate(find_objects(pieces), 1):
        own, corner = pieces[box] == number, np.array([side.start for side in box])
        if (outside[box] * own).max() > MIN_LENGTH and own.sum() > 20:
            small = VoxelGrid(grid.centres(corner - 2), SPACING, tuple(np.add(own.shape, 4)))
            base = grid.centres(corner + np.argwhere(own & (outside[box] < outside[box][own].min() + SPACING)))
            yield from _attached(view, decimate(small.surface(np.pad(own, 2), 0.4), PART_FACES), base)


def _attached(view: _View, piece: Mesh, base: Points) -> Iterator[Body]:
    """At rest, and rigid with the vertex that its `base` is next to in the picture; nothing if that is on a limb,
    or if it is near a hand."""
    body, axes = view.body, view.observation.crop.rotation * (1, 1, 0.25)
    posed = body.posed(view.pose)
    vertices, distances = nearest(base @ axes, posed.vertices @ axes)
    vertex = vertices[point := distances.argmin()]
    plan = body.skeleton.prior.plan
    hands = view.pose.positions[HUMAN.indices("LeftHand_End", "RightHand_End")] if plan is HUMAN else np.empty((0, 3))
    held = (np.linalg.norm((hands - base[point]) @ axes, axis=1) < HAND_REACH).any()
    if body.share(*BARE[plan.name])[vertex] < 0.5 and not held:
        linear = np.linalg.inv(body.linear_parts(view.pose, vertices[[point]])[0])
        anchor = body.mesh.vertices[vertex] - OVERLAP * body.normals[vertex]
        mesh = piece.transformed(linear, anchor - linear @ base[point])
        yield Body(body.skeleton, mesh, body.weights[[vertex] * len(mesh.vertices)])
