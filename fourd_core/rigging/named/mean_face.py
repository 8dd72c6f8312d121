"""The training people's median face, as a cylindrical scan: a radius and a colour at each height and azimuth.

Lengths are in metres of an adult's head. The origin is between the ears, level with the tip of the nose.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import cv2
import numpy as np
from jaxtyping import Float
from scipy.ndimage import map_coordinates

from fourd_core.formats.weights import read_weights
from fourd_core.geometry.mesh import Points, normalise
from fourd_core.runtime.hub import shipped

MEAN_BODY_FILE, KIND = "mean-body.safetensors", "mean body"
SIDE, MAX_HEIGHT, MAX_AZIMUTH = 128, 0.128, np.radians(128)
"""Rows run downwards and columns from the face's right to its left, between these and their negatives."""
NOSE = np.array([0, 0, 0.115])

Cells = Float[np.ndarray, "point 2"]


@dataclass(frozen=True)
class MeanFace:
    radii: Float[np.ndarray, "row column"]
    tints: Float[np.ndarray, "row column 3"]
    """Colours as multiples of the skin's."""

    @cached_property
    def points(self) -> Float[np.ndarray, "row column 3"]:
        heights, azimuths = scan_coordinates()
        return np.dstack([self.radii * np.sin(azimuths), heights, self.radii * np.cos(azimuths)])

    @cached_property
    def normals(self) -> Float[np.ndarray, "row column 3"]:
        return normalise(np.cross(*np.gradient(cv2.GaussianBlur(self.points, (0, 0), 3), axis=(0, 1))))


@cache
def mean_face() -> MeanFace:
    tensors = read_weights(shipped("weights") / MEAN_BODY_FILE, KIND).tensors
    return MeanFace(tensors["face_radii"].numpy(), tensors["face_tints"].numpy())


def scan_coordinates() -> tuple[np.ndarray, np.ndarray]:
    """Each cell's height and azimuth."""
    rows, columns = (np.indices((SIDE, SIDE), np.float32) + 0.5) / SIDE * 2 - 1
    return -MAX_HEIGHT * rows, np.float32(MAX_AZIMUTH) * columns


def scan_cells(points: Points) -> Cells:
    """The column and row that each point lies over. The first cell spans 0 to 1."""
    x, y, z = points.T
    return SIDE / 2 * (1 + np.column_stack([np.arctan2(x, z) / MAX_AZIMUTH, -y / MAX_HEIGHT]))


def outside_face(points: Points) -> Float[np.ndarray, " point"]:
    """How much further each is from the axis than the mean face is."""
    radii = map_coordinates(mean_face().radii, scan_cells(points).T[::-1] - 0.5, order=1, mode="nearest")
    return np.hypot(points[:, 0], points[:, 2]) - radii


def cheeks() -> np.ndarray:
    """The cells that are skin on nearly everyone."""
    heights, azimuths = scan_coordinates()
    return (np.abs(heights - 0.003) < 0.015) & (np.abs(azimuths) < np.radians(38))
