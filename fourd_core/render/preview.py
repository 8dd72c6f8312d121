"""Shaded pictures of a result, by the CPU rasteriser."""

from dataclasses import replace

import cv2
import numpy as np

from fourd_core.geometry.camera import Camera
from fourd_core.geometry.crop import Image, resized_for_display
from fourd_core.geometry.mesh import Mesh
from fourd_core.render.raster import rasterise
from fourd_core.render.shading import Light, albedo, shade

BACKGROUND = np.array([238, 240, 244])
LIGHT = Light(sun=0.65, sky=0.65, gloss=0.02)


def draw_on_cpu(camera: Camera, mesh: Mesh) -> Image:
    """A mesh in the camera frame, with Gouraud shading and 2 × 2 supersampling."""
    lit_mesh = replace(mesh, colors=shade(mesh, mesh.vertices, mesh.vertex_normals(), mesh.colors_or_clay(), LIGHT))
    fragments = rasterise(mesh, camera.scaled(2))
    row = np.tile(BACKGROUND.astype(np.uint8), (fragments.camera.width, 1))
    supersampled = row[None].repeat(fragments.camera.height, axis=0)
    supersampled.reshape(-1, 3)[fragments.pixels] = albedo(lit_mesh, fragments) * 255
    return cv2.resize(supersampled, (camera.width, camera.height), interpolation=cv2.INTER_AREA)


def letterbox(image: Image, width: int, height: int) -> Image:
    """`image` scaled to fit, on the previews' backdrop."""
    scale = min(width / image.shape[1], height / image.shape[0])
    w, h = (max(round(side * scale), 1) for side in image.shape[1::-1])
    panel = np.full((height, width, 3), BACKGROUND, np.uint8)
    panel[(height - h) // 2 :, (width - w) // 2 :][:h, :w] = resized_for_display(image, (w, h))
    return panel
