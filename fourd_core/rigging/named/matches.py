"""What ties a posed body to one frame: the frame's own mesh, and its silhouette."""

from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Float, Int

from fourd_core.geometry.mesh import Points, normalise
from fourd_core.geometry.neighbours import nearest
from fourd_core.rigging.observation import Observation, contour_pixels, sample_nearest

MESH_POINTS, BODY_POINTS, CONTOUR_POINTS = 900, 700, 300
NORMAL_WEIGHT, DEPTH_WEIGHT = 0.07, 0.6
"""The scales of normals and of depth when nearest neighbours are found. The subject is 2 units long."""
CONTOUR_WEIGHT, OUTSIDE_WEIGHT = 4e5, 2e6
"""Each term's information, which is shared among its points."""
NEAR_SIDE, FAR_SIDE = 0.3, 0.15
"""The trust in a mesh where it faces the camera and where it faces away, against that at its outline."""
BORDER = 0.01
"""The share of the picture, along its edges, in which an outline may be the picture's own."""


@dataclass(frozen=True)
class Matches:
    """Each asks a vertex to move by `distances` along a direction."""

    vertices: Int[np.ndarray, " match"]
    directions: Points
    distances: Float[np.ndarray, " match"]
    weights: Float[np.ndarray, " match"]


class FrameTarget:
    def __init__(self, observation: Observation) -> None:
        self.observation, self.axes = observation, observation.crop.rotation.astype(np.float32)
        """`axes` are the crop's, as columns."""
        points, normals = observation.mesh.sample_with_normals(MESH_POINTS, np.random.default_rng(0))
        in_image = observation.in_image(points, BORDER)
        self.points, self.normals = points[in_image].astype(np.float32), normals[in_image].astype(np.float32)
        self.features = self._features(self.points, self.normals)
        facing = self.normals @ self.axes[:, 2]
        self.trust = 1 - facing**2 * np.where(facing > 0, 1 - NEAR_SIDE, 1 - FAR_SIDE)

        # The mesh may go on behind an occluder, where the mask does not.
        self.silhouette = observation.crop_mask | np.isfinite(observation.depths(observation.mesh))
        inside, outside = (
            cv2.distanceTransform(region.view(np.uint8), cv2.DIST_L2, 5)
            for region in (self.silhouette, ~self.silhouette)
        )
        self.distances = cv2.GaussianBlur((outside - 0.5).clip(0) - (inside - 0.5).clip(0), (0, 0), 1)
        """Signed, in the crop's pixels."""
        down, right = np.gradient(self.distances)
        self.outwards = normalise(np.dstack([right, -down]))
        contour = contour_pixels(self.silhouette)
        contour = contour[np.random.default_rng(0).permutation(len(contour))[:CONTOUR_POINTS]]
        self.contour = contour[observation.in_image(observation.unproject(contour, np.ones(len(contour))), BORDER)]

    def match(self, points: Points, normals: Points, tolerance: float, mesh_weight: float | np.ndarray) -> Matches:
        """For a posed body's vertices, each of which may have its own `mesh_weight`. Matches much further apart than
        `tolerance` count for little."""
        pixels, in_image = self.observation.project(points), np.flatnonzero(self.observation.in_image(points))
        terms = [self._outside(pixels, in_image)]
        if len(in_image) and len(self.points):
            terms += [
                self._mesh(points, normals, in_image, np.broadcast_to(mesh_weight, len(points))),
                self._contour(pixels, normals, in_image),
            ]
        vertices, directions, distances, gaps, weights = map(np.concatenate, zip(*terms, strict=True))
        return Matches(vertices, directions, distances, weights / (1 + (gaps / tolerance) ** 2))

    def _features(self, points: Points, normals: Points) -> np.ndarray:
        return np.hstack([points @ self.axes * (1, 1, DEPTH_WEIGHT), NORMAL_WEIGHT * normals])

    def _mesh(
        self, points: Points, normals: Points, candidates: np.ndarray, weight: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """Symmetric point-to-plane ICP."""
        candidates = candidates[:: max(round(len(points) / BODY_POINTS), 1)]
        features = self._features(points[candidates], normals[candidates])
        (to_mesh, out), (to_body, back) = nearest(features, self.features), nearest(self.features, features)
        ours = np.concatenate([np.arange(len(candidates)), to_body])
        theirs = np.concatenate([to_mesh, np.arange(len(self.points))])
        vertices = candidates[ours]
        directions = normalise(self.normals[theirs] + normals[vertices])
        distances = np.einsum("md,md->m", self.points[theirs] - points[vertices], directions)
        weights = weight[vertices] / (MESH_POINTS + BODY_POINTS) * self.trust[theirs]
        return vertices, directions, distances, np.concatenate([out, back]) / 1.5, weights

    def _contour(self, pixels: Points, normals: Points, candidates: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each point of the outline takes the nearest vertex that faces the same way."""
        normals = normals[candidates] @ self.axes
        edge_on = np.abs(normals[:, 2]) <= max(0.5, np.abs(normals[:, 2]).min())
        candidates, normals = candidates[edge_on], normals[edge_on]
        size = self._pixel_size(pixels[candidates]).mean()
        outwards = sample_nearest(self.outwards, self.contour)
        chosen, gaps = nearest(
            np.hstack([size * self.contour, 0.7 * NORMAL_WEIGHT * np.pad(outwards, ((0, 0), (0, 1)))]),
            np.hstack([size * pixels[candidates, :2], 0.7 * NORMAL_WEIGHT * normals]),
        )
        vertices = candidates[chosen]
        distances = np.einsum("md,md->m", (self.contour - pixels[vertices, :2]) * (1, -1), outwards)
        distances = size * (distances - sample_nearest(self.distances, self.contour))
        weights = np.full(len(vertices), CONTOUR_WEIGHT / CONTOUR_POINTS)
        return vertices, outwards @ self.axes.T[:2], distances, gaps, weights

    def _outside(self, pixels: Points, candidates: np.ndarray) -> tuple[np.ndarray, ...]:
        """Vertices outside the silhouette move into it."""
        vertices = candidates[sample_nearest(self.distances, pixels[candidates]) > 0]
        distances = sample_nearest(self.distances, pixels[vertices]) * self._pixel_size(pixels[vertices])
        inwards = -sample_nearest(self.outwards, pixels[vertices]) @ self.axes.T[:2]
        return vertices, inwards, distances, distances, np.full(len(vertices), OUTSIDE_WEIGHT / len(pixels))

    def _pixel_size(self, pixels: Points) -> np.ndarray:
        return pixels[:, 2] / self.observation.crop_camera.focal
