"""How well the asset, seen from the camera, matches a frame."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Bool, Float

from fourd_core.geometry.crop import Mask, mask_iou
from fourd_core.geometry.mesh import Mesh
from fourd_core.render.raster import rasterise
from fourd_core.render.shading import albedo
from fourd_core.rigging.observation import Observation, contour_pixels
from fourd_core.skeleton.body_plans import BodyPlan

LOST_IOU = 0.82
LOST_SIMILARITY = 0.6
LOST_POSE_IOU, LOST_CONFIDENCE = 0.6, 0.25
LOST_DISTANCES = {"human": 0.125, "quadruped": 0.2}
"""The network's own error is about twice as large for an animal."""
BOUNDARY_TOLERANCE = 0.025
"""As a share of the mask's longer side."""
COLOR_TOLERANCE = 0.08
"""Colour differences under this are attributed to lighting."""


@dataclass(frozen=True)
class FrameQuality:
    iou: float
    psnr: float
    """Of the unlit texture against the image, over the mask. Pixels that the asset does not cover count as mid grey."""
    similarity: float
    """1 minus the colour error over the colour variance, where both show the subject: about 0 for unrelated colours."""
    boundary_recall: float
    """The share of the mask's outline that the asset comes near. Unlike IoU, it shows a missing tail or ear."""


def frame_quality(mesh: Mesh, observation: Observation) -> FrameQuality:
    placed = mesh.transformed(translation=observation.origin)
    fragments, inside = rasterise(placed, observation.camera), observation.mask.ravel()
    covered, pixels = np.zeros_like(inside), np.flatnonzero(inside)
    covered[fragments.pixels] = True
    observed, both = observation.image.reshape(-1, 3).take(pixels, axis=0) / np.float32(255), covered[pixels]
    rendered = np.full_like(observed, 0.5)
    rendered[both] = albedo(placed, fragments)[inside[fragments.pixels]]
    errors = np.einsum("pc,pc->p", rendered - observed, rendered - observed) / 3
    variance = sum(channel.var() for colors in (rendered, observed) for channel in colors.T) / 3 + COLOR_TOLERANCE**2
    similarity = 1 - errors[both].mean() / variance if both.any() else 0.0
    psnr, recall = -10 * np.log10(errors.mean() + 1e-6), _boundary_recall(covered, observation.mask)
    return FrameQuality(mask_iou(covered, inside), float(psnr), float(similarity), recall)


def _boundary_recall(covered: Bool[np.ndarray, " pixel"], mask: Mask) -> float:
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    box = np.s_[top : top + height, left : left + width]
    distances = cv2.distanceTransform((~covered.reshape(mask.shape)[box]).view(np.uint8), cv2.DIST_L2, 3)
    columns, rows = contour_pixels(np.pad(mask[box], 1)).astype(int).T - 1
    return float((distances[rows, columns] < BOUNDARY_TOLERANCE * max(width, height)).mean())


def tracking_lost(qualities: Sequence[FrameQuality]) -> Bool[np.ndarray, " frame"]:
    """A subject that has turned round may still fill its outline, but then its colours are wrong."""
    return np.array([quality.iou < LOST_IOU or quality.similarity < LOST_SIMILARITY for quality in qualities])


def pose_lost(
    plan: BodyPlan,
    qualities: Sequence[FrameQuality],
    confidences: Float[np.ndarray, " frame"],
    errors: Float[np.ndarray, " frame"],
) -> Bool[np.ndarray, " frame"]:
    """For a named rig, given the network's confidence in the limbs' joints, and the rig's distance from them in 3D.

    That distance is weighted by confidence: a rig that overrules the guess at a hidden foot is not lost.
    """
    ious = np.array([quality.iou for quality in qualities])
    return (ious < LOST_POSE_IOU) | (confidences < LOST_CONFIDENCE) | (errors > LOST_DISTANCES[plan.name])
