"""One frame's mesh and mask, and the square region of interest (ROI) in which they are compared."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from jaxtyping import Float

from fourd_core.geometry.camera import Camera, look_rotation
from fourd_core.geometry.crop import Mask
from fourd_core.geometry.mesh import Matrix, Mesh, Vector, normalise
from fourd_core.render.silhouette import SilhouetteMesh, render_silhouettes

MAX_MASK_SIDE = 256
"""Pixels across the mask's box, at most."""
MARGIN = 1.25
INITIAL_DISTANCE = 5.0
"""In subject sizes: the distance from which the mesh is rendered for the initial guess."""

Box = Float[np.ndarray, "2 2"]
"""The top left and bottom right corners, as x and y in pixels."""
FrameReader = Callable[[int], tuple[Mesh, Mask]]
"""Reads a frame's mesh, in the camera's axes and centred on its box, and its mask, which is not empty."""


@dataclass(frozen=True)
class SilhouetteTarget:
    silhouette_mesh: SilhouetteMesh
    size: float
    """The diagonal of the mesh's box."""
    centroid: Vector
    """The centroid of its surface, which moves more smoothly than its box does."""
    box: Box
    coverage: Float[np.ndarray, "row column"]
    """The mask inside `box`."""

    @classmethod
    def of(cls, mesh: Mesh, mask: Mask) -> "SilhouetteTarget":
        left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
        part = mask[top : top + height, left : left + width]
        size = (min(width, MAX_MASK_SIDE), min(height, MAX_MASK_SIDE))
        coverage = cv2.resize(part.astype(np.float32), size, interpolation=cv2.INTER_AREA)
        box = np.array([[left, top], [left + width, top + height]], float)
        return cls(
            SilhouetteMesh.of(mesh), float(np.linalg.norm(np.ptp(mesh.bounds, axis=0))), mesh.centroid(), box, coverage
        )

    def initial_position(self, camera: Camera) -> Vector:
        """The position at which the silhouette has the mask's area and centroid, taking its shape as constant."""
        area, centroid = _moments(self.coverage, self.box)
        ray, side = camera.rays(centroid[None])[0], 64
        rotation, distance, tan_half_fov = look_rotation(ray), INITIAL_DISTANCE * self.size, 0.6 / INITIAL_DISTANCE
        projection = Camera(side, side, side / 2 / tan_half_fov).matrix @ np.column_stack(
            [rotation.T, (0, 0, -distance)]
        )
        rendered = render_silhouettes([self.silhouette_mesh], torch.tensor(projection[None]), side)[0].numpy()
        mesh_area, (x, y) = _moments(rendered + 1e-9, np.array([[-1, -1], [1, 1]]) * tan_half_fov * distance)
        solid_angle = area / camera.focal**2 / np.linalg.norm(ray) ** 3
        return normalise(ray) * np.sqrt(mesh_area / solid_angle) - rotation @ (x, -y, 0)

    def roi(self, projection: Float[np.ndarray, "3 4"]) -> Box:
        """A square that contains both the mask and the projected mesh, however far apart they are."""
        projected = self.silhouette_mesh.points[:: len(self.silhouette_mesh.points) // 500 + 1] @ projection.T
        corners = np.vstack([self.box, projected[:, :2] / projected[:, 2:].clip(self.size / 10)])
        centre = (corners.min(axis=0) + corners.max(axis=0)) / 2
        return centre + np.array([[-1], [1]]) * np.ptp(corners, axis=0).max() / 2 * MARGIN


def roi_matrix(roi: Box, side: int) -> Matrix:
    """Maps the image's pixel coordinates to those of an ROI that is `side` pixels across."""
    scale = side / (roi[1, 0] - roi[0, 0])
    return np.array([[scale, 0, -scale * roi[0, 0]], [0, scale, -scale * roi[0, 1]], [0, 0, 1]])


def resample_to_roi(coverage: np.ndarray, box: Box, roi: Box, side: int) -> Float[np.ndarray, "side side"]:
    """`coverage`, which fills `box`, resampled by exact area averaging to the ROI's pixels."""

    def area_weights(axis: int) -> np.ndarray:
        old = np.linspace(box[0, axis], box[1, axis], coverage.shape[1 - axis] + 1)
        new = np.linspace(roi[0, axis], roi[1, axis], side + 1)[:, None]
        return np.diff(old.clip(new[:-1], new[1:])) / np.diff(new, axis=0)

    return (area_weights(1) @ coverage @ area_weights(0).T).astype(np.float32)


def _moments(coverage: np.ndarray, box: Box) -> tuple[float, Float[np.ndarray, "2"]]:
    """Area and centroid."""
    centroid = [
        np.average(np.arange(len(sums)) + 0.5, weights=sums) / len(sums) for sums in (coverage.sum(0), coverage.sum(1))
    ]
    return float(coverage.mean() * np.prod(box[1] - box[0])), box[0] + centroid * (box[1] - box[0])
