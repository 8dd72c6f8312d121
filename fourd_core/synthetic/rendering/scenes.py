"""A textured ground under a textured sky, and cameras that stand, pan or walk alongside a subject on it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import cv2
import numpy as np
from jaxtyping import Float
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from fourd_core.geometry.camera import Camera, look_rotation, orbit_rotation
from fourd_core.geometry.crop import Image, Mask
from fourd_core.geometry.mesh import Matrix, Mesh, Points, Vector
from fourd_core.render.shading import Light, alpha_composite, render_rgba

CameraMove = Literal["still", "pans", "alongside"]

TEXELS, TEXELS_PER_METRE, TEXELS_PER_RADIAN = 1024, 60, 326
SKY_DISTANCE = 30.0
"""Metres. The ground ends here, and what lies beyond has no parallax."""
POSTS = 14
LIGHT = Light(sun=0.7, sky=0.6)


@dataclass(frozen=True)
class Viewpoint:
    """Where the camera is from the subject, in metres and degrees."""

    azimuth: float = 70.0
    elevation: float = 10.0
    roll: float = 0.0
    distance: float = 5.0


def camera_poses(
    centres: Points, times: Float[np.ndarray, " frame"], move: CameraMove, view: Viewpoint
) -> tuple[Float[np.ndarray, "frame 3 3"], Points]:
    """Camera-to-world rotations, and positions. A camera that moves is held in the hand, so it lags and shakes."""
    middle, offset = centres.mean(axis=0), orbit_rotation(view.azimuth, view.elevation)[2] * view.distance
    followed = gaussian_filter1d(centres, 0.25 / np.diff(times).mean(), axis=0, mode="nearest")
    shake = np.sin(times[:, None] * [11.3, 5.1, 7.7] + [0, 1, 2]) * (move != "still")
    targets = np.tile(middle, (len(times), 1)) if move == "still" else followed
    positions = targets + offset + 0.02 * shake[:, [1, 0, 2]] if move == "alongside" else 0 * targets + middle + offset
    wobble = Rotation.from_rotvec(0.4 * shake + (0, 0, view.roll), degrees=True).as_matrix()
    return np.array([look_rotation(ray) for ray in targets - positions]) @ wobble, positions


@dataclass(frozen=True)
class Scene:
    """Level ground at y = 0, in metres."""

    camera: Camera
    posts: bool = False
    """Upright posts in a ring of 7 to 12 m, which give the picture verticals."""

    def film(self, subject: Mesh, rotation: Matrix, position: Vector) -> tuple[Image, Mask]:
        """The picture from one camera pose, and the subject's mask."""
        picture = render_rgba(subject.transformed(rotation.T, -position @ rotation), self.camera, LIGHT)
        return alpha_composite(picture, self.background(rotation, position)), picture[..., 3] > 127

    def background(self, rotation: Matrix, position: Vector) -> Image:
        x, y, z = np.tensordot(rotation.astype(np.float32), self._rays, axes=1)
        reach = float(position[1]) / np.maximum(-y, 1e-6)
        ground = (np.stack([x, z]) * reach + position[::2, None, None].astype(np.float32)) * TEXELS_PER_METRE
        sky = np.stack([np.arctan2(x, z), y / np.hypot(x, z)]) * TEXELS_PER_RADIAN
        u, v = np.where(reach < SKY_DISTANCE, ground, sky) % TEXELS
        image = cv2.remap(self._texture, u, v, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
        for corners in self._posts if self.posts else ():
            projected = self.camera.scaled(2).project((corners - position) @ rotation)
            if projected[:, 2].min() > np.linalg.norm(position[::2]):  # Only those behind the subject.
                cv2.fillConvexPoly(image, cv2.convexHull(projected[:, :2].round().astype(np.int32)), (60, 45, 40))
        return cv2.resize(image, (self.camera.width, self.camera.height), interpolation=cv2.INTER_AREA)

    @cached_property
    def _rays(self) -> Float[np.ndarray, "3 height width"]:
        """Two by two to a pixel."""
        fine = self.camera.scaled(2)
        pixels = np.mgrid[: fine.height, : fine.width][::-1].reshape(2, -1).T + 0.5
        return fine.rays(pixels).T.reshape(3, fine.height, fine.width).astype(np.float32)

    @cached_property
    def _texture(self) -> Image:
        """Noise that tiles, with detail from 10 cm up."""
        frequencies = np.hypot(*np.meshgrid(np.fft.rfftfreq(TEXELS), np.fft.fftfreq(TEXELS)))
        spectrum = np.fft.rfft2(np.random.default_rng(0).normal(size=(TEXELS, TEXELS)))
        noise = np.fft.irfft2(spectrum * np.exp(-((frequencies / 0.12) ** 2)) / (frequencies + 0.01))
        return (noise[..., None] / noise.std() * (28, 26, 22) + (150, 160, 120)).clip(0, 255).astype(np.uint8)

    @cached_property
    def _posts(self) -> Float[np.ndarray, "post corner 3"]:
        radii, angles = np.random.default_rng(0).uniform(7, 12, POSTS), np.arange(POSTS) * 2 * np.pi / POSTS
        bases = np.column_stack([np.sin(angles), 0 * angles, np.cos(angles)]) * radii[:, None]
        return bases[:, None] + np.array([(x, y, z) for x in (0, 0.25) for y in (0, 3) for z in (0, 0.25)])
