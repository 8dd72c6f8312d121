"""Crops that follow the subject."""

from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Bool, UInt8

from fourd_core.geometry.camera import Camera, look_rotation
from fourd_core.geometry.mesh import Matrix
from fourd_core.geometry.rotations import from_rotation_vectors

Image = UInt8[np.ndarray, "height width 3"]
Mask = Bool[np.ndarray, "height width"]


@dataclass(frozen=True)
class Crop:
    """A perspective crop: the view of a virtual camera that is rotated towards the subject and zoomed in."""

    image: Image
    alpha: UInt8[np.ndarray, "height width"]
    rotation: Matrix
    """The crop's axes to the real camera's."""
    tan_half_fov: float
    """The tangent of half the crop's field of view."""

    def camera(self, size: int) -> Camera:
        return Camera(size, size, size / 2 / self.tan_half_fov)

    def mirrored(self) -> "Crop":
        flip = np.diag([-1.0, 1, 1])
        return Crop(
            self.image[:, ::-1].copy(), self.alpha[:, ::-1].copy(), flip @ self.rotation @ flip, self.tan_half_fov
        )


def mask_iou(a: Mask, b: Mask) -> float:
    """IoU, of masks that are not both empty."""
    return float(np.count_nonzero(a & b) / np.count_nonzero(a | b))


def border_pixels(picture: np.ndarray) -> np.ndarray:
    """The values along its four edges."""
    return np.concatenate([picture[0], picture[-1], picture[:, 0], picture[:, -1]])


def scaled_size(picture: np.ndarray, longest: int) -> tuple[int, int]:
    """The width and height that `picture` has once its longer side is `longest`."""
    height, width = (max(round(side * longest / max(picture.shape[:2])), 1) for side in picture.shape[:2])
    return width, height


def resized_for_display(image: Image, size: tuple[int, int]) -> Image:
    """By halving, and then linearly. Averaging areas at any other ratio is several times as slow."""
    while image.shape[1] >= 2 * size[0] and image.shape[0] >= 2 * size[1]:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
    return cv2.resize(image, size)


def crop_subject(image: Image, mask: Mask, camera: Camera, size: int, margin: float, roll: float = 0.0) -> Crop:
    """A square of `size` pixels round a mask that is not empty, `margin` wider than its longer side.

    Its up is `roll` radians clockwise from the picture's.
    """
    binary = mask.astype(np.uint8)
    outline = np.concatenate(cv2.findContours(binary, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0])[:, 0]
    rays = camera.rays(outline + 0.5)
    rotation = rolling = from_rotation_vectors(np.array([0, 0, -roll]))
    for _ in range(3):  # Rotating moves the outline's bounding box a little, so centre on it again.
        rotated = rays @ rotation
        plane = rotated[:, :2] / -rotated[:, 2:]
        rotation = look_rotation(rotation @ np.append((plane.min(axis=0) + plane.max(axis=0)) / 2, -1)) @ rolling
    tan_half_fov = float(np.ptp(plane, axis=0).max() + 1 / camera.focal) / 2 * (1 + margin)

    to_picture = camera.matrix @ rotation @ np.linalg.inv(Camera(size, size, size / 2 / tan_half_fov).matrix)

    # Warping reads four source pixels for each of its own, so shrink a large subject by area first.
    shrink = min(1.0, 1.4 * size / (2 * tan_half_fov * camera.focal))
    first, last = _seen_box(to_picture, size, camera, 2 / shrink)
    box, small = np.s_[first[1] : last[1], first[0] : last[0]], ((last - first) * shrink).round().clip(1).astype(int)
    source = cv2.resize(cv2.merge([*cv2.split(image[box]), binary[box] * 255]), small, interpolation=cv2.INTER_AREA)
    to_source = np.diag([*(small / (last - first)), 1]) @ np.array([[1, 0, -first[0]], [0, 1, -first[1]], [0, 0, 1]])
    homography = to_source @ to_picture
    half_pixel = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])  # OpenCV puts pixel centres on whole numbers.
    homography = np.linalg.inv(half_pixel) @ homography @ half_pixel
    warped = cv2.warpPerspective(source, homography, (size, size), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    return Crop(np.ascontiguousarray(warped[..., :3]), np.ascontiguousarray(warped[..., 3]), rotation, tan_half_fov)


def _seen_box(to_picture: Matrix, size: int, camera: Camera, margin: float) -> tuple[np.ndarray, np.ndarray]:
    """The top left and bottom right of the part of the picture that a crop shows."""
    corners = np.array([[0, 0, 1], [size, 0, 1], [0, size, 1], [size, size, 1]]) @ to_picture.T
    pixels = corners[:, :2] / corners[:, 2:].clip(1e-6)
    box = np.array([pixels.min(axis=0) - margin, pixels.max(axis=0) + margin + 1])
    first, last = box.clip(0, (camera.width, camera.height)).astype(int)
    return first, last
