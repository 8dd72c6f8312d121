"""Image-space terms for tracking: the mask's silhouette, and optical flow."""

from functools import cached_property

import cv2
import numpy as np
from scipy.spatial import KDTree

from fourd_core.rigging.generic.deformation_graph import DeformationGraph, NodeTransforms, Residual, SkinnedPoints
from fourd_core.rigging.observation import (
    VISIBILITY_TOLERANCE,
    Observation,
    PixelCoordinates,
    contour_pixels,
    sample_nearest,
)

SILHOUETTE_WEIGHT = 2.0
OUTSIDE_WEIGHT = 3.0
"""The total weight of vertices outside the mask, relative to that of contour pixels that the mesh does not cover."""
CAUCHY_SCALE = 0.05
"""Silhouette errors larger than this are down-weighted. The subject is 2 units long."""
FORWARD_BACKWARD_TOLERANCE = 1.5
"""The forward-backward flow error, in pixels, at which a point's weight is halved."""
HALF_CONTRAST = 3.0
"""In grey levels a pixel."""


class SilhouetteTerm:
    def __init__(self, observation: Observation) -> None:
        self.observation, contour = observation, contour_pixels(observation.crop_mask)[::2]
        self.contour = contour[observation.in_image(observation.unproject(contour, np.ones(len(contour))), inset=0.004)]
        background = (~observation.crop_mask).view(np.uint8)
        _, labels = cv2.distanceTransformWithLabels(background, cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)
        self.nearest = labels - 1
        self.inside = np.argwhere(observation.crop_mask)[:, ::-1] + 0.5

    def residual(self, deformation: DeformationGraph, pose: NodeTransforms) -> Residual:
        """Moves vertices outside the mask into it, and the nearest vertex out to each uncovered contour pixel."""
        observation, mesh = self.observation, deformation.mesh(pose)
        projected = observation.project(mesh.vertices)
        outside = np.flatnonzero(
            ~sample_nearest(observation.crop_mask, projected) & observation.in_image(mesh.vertices)
        )
        uncovered = self.contour[np.isinf(sample_nearest(observation.depths(mesh), self.contour))]
        vertices = np.concatenate([outside, KDTree(projected[:, :2], balanced_tree=False).query(uncovered)[1]])
        targets = observation.unproject(
            np.concatenate([self.inside[sample_nearest(self.nearest, projected[outside])], uncovered]),
            projected[vertices, 2],
        )
        errors = targets - mesh.vertices[vertices]
        squares = (errors**2).sum(axis=1) + 1e-12
        base_weights = np.repeat(
            [OUTSIDE_WEIGHT / len(projected), 1 / max(len(self.contour), 1)], [len(outside), len(uncovered)]
        )
        weights = SILHOUETTE_WEIGHT * base_weights / (1 + squares / CAUCHY_SCALE**2) / squares
        return Residual(
            deformation.skin[vertices], targets, weights[:, None, None] * errors[:, :, None] * errors[:, None]
        )


class OpticalFlowTerm:
    def __init__(self, previous: Observation, observation: Observation) -> None:
        self.previous, self.observation = previous, observation
        estimator = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
        greys = _grey(previous), _grey(observation)
        self.forward, self.backward = estimator.calc(*greys, None), estimator.calc(*greys[::-1], None)

    @cached_property
    def contrast(self) -> np.ndarray:
        """From 0 to 1 for each pixel of the previous crop, away from its outline. On a plain surface the flow is only
        interpolated, and misses a turn."""
        inside = cv2.erode(self.previous.crop_mask.view(np.uint8), None, iterations=2)
        squares = np.square(np.gradient(_grey(self.previous).astype(np.float32))).sum(axis=0) * inside
        squares = cv2.GaussianBlur(squares, (0, 0), 2)
        return squares / (squares + HALF_CONTRAST**2)

    def follow(self, start: PixelCoordinates) -> tuple[PixelCoordinates, np.ndarray]:
        """Where pixels of the previous crop go, and the confidence in each."""
        end = start + sample_nearest(self.forward, start)
        round_trip_error = np.linalg.norm(end + sample_nearest(self.backward, end) - start, axis=1)
        on_subject = sample_nearest(self.observation.crop_mask, end)
        return end, on_subject / (1 + (round_trip_error / FORWARD_BACKWARD_TOLERANCE) ** 2)

    def residual(self, deformation: DeformationGraph, skinned: SkinnedPoints, pose: NodeTransforms) -> Residual:
        """Moves the points that were visible in the previous frame, at `pose`, along the optical flow."""
        previous, observation, points = self.previous, self.observation, skinned.deform(pose)
        projected = previous.project(points)
        depths = previous.depths(deformation.mesh(pose))
        unoccluded = projected[:, 2] < sample_nearest(depths, projected) + VISIBILITY_TOLERANCE
        visible = np.flatnonzero(unoccluded & sample_nearest(previous.crop_mask, projected))
        end, confidence = self.follow(projected[visible, :2])
        confidence = confidence / len(points)
        targets = observation.unproject(end, observation.project(points[visible])[:, 2])
        return Residual(skinned[visible], targets, confidence[:, None, None] * observation.depth_scaling(0.02))


def _grey(observation: Observation) -> np.ndarray:
    """Grey on a black background, with the subject's black level raised so that a dark subject keeps its outline."""
    grey = cv2.cvtColor(observation.crop.image, cv2.COLOR_RGB2GRAY)
    return ((64 + 0.75 * grey) * (observation.crop.alpha / 255)).astype(np.uint8)
