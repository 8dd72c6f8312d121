"""Cleaning masks by their connected components."""

import cv2
import numpy as np

from fourd_core.geometry.crop import Mask

MIN_COMPONENT_SHARE = 0.015
"""Components smaller than this fraction of the largest are dropped."""
MAX_HOLE_SHARE = 0.002
"""Holes smaller than this share of the subject are filled."""


def connected_components(mask: Mask) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's component label, 0 for the background, and every component's area."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    return labels, np.append(0, stats[1:, cv2.CC_STAT_AREA])


def label_objects(mask: Mask) -> np.ndarray:
    """A label for each object and a margin round it. Components that lie close together are one object."""
    side = 2 * (int(0.06 * np.sqrt(np.count_nonzero(mask))) + 1) + 1
    return connected_components(cv2.dilate(mask.astype(np.uint8), np.ones((side, side), np.uint8)) > 0)[0]


def clean_mask(mask: Mask) -> Mask:
    labels, areas = connected_components(mask)
    mask = (areas > MIN_COMPONENT_SHARE * areas.max())[labels]
    labels, areas = connected_components(~mask)
    return mask | (areas < MAX_HOLE_SHARE * np.count_nonzero(mask))[labels]


def with_margin(part: Mask) -> Mask:
    """Grown by a few pixels, so that cutting it out leaves no rim."""
    return cv2.dilate(part.astype(np.uint8), np.ones((3, 3), np.uint8), iterations=max(part.shape) // 256 + 1) > 0


def deepest_point(mask: Mask) -> tuple[int, int]:
    """The x and y farthest inside the mask."""
    distances = cv2.distanceTransform(np.pad(mask, 1).astype(np.uint8), cv2.DIST_L2, 5)[1:-1, 1:-1]
    row, column = np.unravel_index(distances.argmax(), mask.shape)
    return int(column), int(row)
