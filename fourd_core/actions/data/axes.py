"""Arrays of points, and their conversion to the camera frame's axes."""

import numpy as np

from fourd_core.settings import Axes

POINT_WIDTHS = (3, 4, 6, 7, 9, 10)
"""A position, which an intensity, colours and normals may follow."""
AXIS_CONVERSIONS = {
    "y-up": ([0, 1, 2], (1, 1, 1)),
    "y-down": ([0, 1, 2], (1, -1, -1)),
    "z-up": ([0, 2, 1], (1, 1, -1)),
}
"""The columns that become x, y and z, and their signs."""


def is_point_list(array: np.ndarray) -> bool:
    return array.ndim == 2 and array.shape[1] in POINT_WIDTHS


def convert_axes(points: np.ndarray, axes: Axes, rotate: int = 0) -> np.ndarray:
    """The positions in the camera frame's axes, turned `rotate` degrees clockwise about the line of sight."""
    columns, signs = AXIS_CONVERSIONS[axes]
    points = points[..., columns] * signs
    for _ in range(rotate // 90):
        points = points[..., [1, 0, 2]] * (1, -1, 1)
    return points
