"""What the rig is fitted to in one frame: the frame's own mesh, and a square crop of its image and mask."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from jaxtyping import Bool, Float, Int

from fourd_core.geometry.camera import Camera
from fourd_core.geometry.crop import Crop, Image, Mask, crop_subject, mask_iou
from fourd_core.geometry.mesh import Matrix, Mesh, Points, Vector
from fourd_core.render.raster import DepthLayers, depth_peel
from fourd_core.skeleton.depth_priors import with_depth_scale

SIDE = 256
MARGIN = 0.15
VISIBILITY_TOLERANCE = 0.04
"""A point no further than this behind the depth map counts as visible. The subject is 2 units long."""

PixelCoordinates = Float[np.ndarray, "point 2"]


@dataclass(frozen=True)
class Observation:
    mesh: Mesh
    """In the subject frame, as all points here are."""
    image: Image
    mask: Mask
    camera: Camera
    origin: Vector
    """The subject frame's origin, in the camera frame."""
    side: int = SIDE
    """Pixels across the crop."""

    @cached_property
    def crop(self) -> Crop:
        return crop_subject(self.image, self.mask, self.camera, self.side, MARGIN)

    @cached_property
    def crop_camera(self) -> Camera:
        return self.crop.camera(self.side)

    @cached_property
    def crop_mask(self) -> Mask:
        return self.crop.alpha > self.crop.alpha.max() / 2

    def crop_only(self) -> "Observation":
        """With its crop made and its full-size image and mask emptied, so that many can be held at once."""
        light = replace(self, image=self.image[:0].copy(), mask=self.mask[:0].copy())
        vars(light)["crop"] = self.crop
        return light

    def depth_scaling(self, depth: float) -> Matrix:
        """The matrix that scales by `depth` along the line of sight."""
        return np.eye(3) - (1 - depth) * np.outer(self.crop.rotation[:, 2], self.crop.rotation[:, 2])

    def project(self, points: Points) -> Points:
        """Each point's pixel coordinates in the crop, and its depth."""
        return self.crop_camera.project((points + self.origin) @ self.crop.rotation)

    def unproject(self, pixels: PixelCoordinates, depths: Float[np.ndarray, " point"]) -> Points:
        return self.crop_camera.rays(pixels) * depths[:, None] @ self.crop.rotation.T - self.origin

    def layers(self, mesh: Mesh) -> DepthLayers:
        """The mesh's nearest face at each of the crop's pixels."""
        return depth_peel(mesh.transformed(self.crop.rotation.T, self.origin @ self.crop.rotation), self.crop_camera)

    def depths(self, mesh: Mesh) -> Float[np.ndarray, "side side"]:
        """The mesh's depth map in the crop, which is infinite on the background."""
        return self.layers(mesh).depths[..., 0]

    def iou(self, mesh: Mesh) -> float:
        return mask_iou(np.isfinite(self.depths(mesh)), self.crop_mask)

    def in_image(self, points: Points, inset: float = 0.0) -> Bool[np.ndarray, " point"]:
        """Which points project inside the full image, less a border of `inset` times its size."""
        normalised = self.camera.project(points + self.origin)[:, :2] / (self.camera.width, self.camera.height)
        return ((normalised > inset) & (normalised < 1 - inset)).all(axis=1)


ObservationReader = Callable[[int], Observation]
"""Reads one of the frames that have a subject, by its position among them."""


@dataclass(frozen=True)
class ObservedClip:
    times: Float[np.ndarray, " frame"]
    meshed_frames: Int[np.ndarray, " meshed"]
    """Those that have a mesh of their own."""
    observations: ObservationReader
    truncated: Sequence[int]
    """The frames whose subject touches the picture's edge."""
    rays: Points
    """From the camera to the subject frame's origin, in every frame."""

    def scaled(self, factor: float) -> "ObservedClip":
        """The same pictures, of a subject that is so many times as large and as far away."""

        def observation(position: int) -> Observation:
            own = self.observations(position)
            return replace(own, mesh=own.mesh.transformed(factor), origin=own.origin * factor)

        return replace(self, observations=observation, rays=self.rays * factor) if factor != 1 else self

    def with_depth_scale(self, factor: float) -> "ObservedClip":
        """The same pictures, with meshes that are so many times as deep."""

        def observation(position: int) -> Observation:
            own = self.observations(position)
            return replace(own, mesh=own.mesh.with_vertices(with_depth_scale(own.mesh.vertices, own.origin, factor)))

        return replace(self, observations=observation) if factor != 1 else self


def sample_nearest(image: np.ndarray, pixels: PixelCoordinates) -> np.ndarray:
    """The values under `pixels`, or at the nearest edge."""
    columns, rows = pixels[:, :2].clip(0, len(image) - 1).astype(int).T
    return image[rows, columns]


def contour_pixels(mask: Mask) -> PixelCoordinates:
    """The centres of the pixels on a mask's boundary."""
    eroded = cv2.erode(mask.view(np.uint8), cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
    return np.argwhere(mask & (eroded == 0))[:, ::-1] + 0.5
