"""The coordinates in which the network predicts joints.

x and y run from -1 to 1 across the crop, rightwards and downwards. z is in half-widths of the crop, towards the camera,
and is 0 at the depth of the surface's centroid. So joints can be placed in any backbone's mesh.
"""

import numpy as np

from fourd_core.geometry.mesh import Points

FLIP_Y = np.array([1, -1])


def to_crop_coordinates(points: Points, centroid_depth: float, tan_half_fov: float) -> Points:
    """From the frame of the crop's camera."""
    depths = np.maximum(-points[:, 2:], 1e-3 * centroid_depth)  # A joint that is out of view may be behind the camera.
    return np.hstack([FLIP_Y * points[:, :2] / depths, 1 - depths / centroid_depth]) / tan_half_fov


def from_crop_coordinates(points: Points, centroid_depth: float, tan_half_fov: float) -> Points:
    """To the frame of the crop's camera."""
    depths = centroid_depth * np.maximum(1 - points[:, 2:] * tan_half_fov, 0.05)
    return np.hstack([FLIP_Y * points[:, :2] * tan_half_fov * depths, -depths])
