"""What cameras and segmenters do to a picture: blur, noise, compression, mask errors and occlusion."""

import cv2
import numpy as np
from jaxtyping import Float

from fourd_core.geometry.crop import Image, Mask

Render = Float[np.ndarray, "side side 4"]
"""Colour and alpha, from 0 to 1."""

MIN_VISIBLE = 0.3
"""A mask that would show less of the subject than this is replaced by the true one."""


class ClipDegradation:
    """Flaws that are alike in all of a clip's frames: the camera's quality, a loose outline, the picture's edge."""

    def __init__(self, rng: np.random.Generator, force_clean: bool = False) -> None:
        self.rng = rng
        self.background = rng.uniform(0, 1, 3).astype(np.float32)
        clean = force_clean or rng.random() < 0.35
        self.blur = 0.45 if clean else rng.uniform(0.4, 1.3)
        self.noise = 0.0 if clean else rng.uniform(0, 0.025)
        self.quality = None if clean else int(rng.uniform(35, 95))
        exact = force_clean or rng.random() < 0.5
        self.mask_blur = 0.0 if exact else rng.uniform(0.6, 2)
        self.threshold = 0.5 if exact else rng.uniform(0.3, 0.55)
        truncated = not force_clean and rng.random() < 0.09
        self.truncation = (rng.choice([0, 0, 0, 1, 2, 3]), rng.uniform(0.5, 0.92)) if truncated else None

    def apply(self, render: Render) -> tuple[Image, Mask]:
        side, alpha = len(render), np.ascontiguousarray(render[..., 3])
        image = cv2.GaussianBlur(render[..., :3] + (1 - render[..., 3:]) * self.background, (0, 0), self.blur)
        if self.noise:
            image += self.noise * self.rng.standard_normal((side, side, 1), np.float32)
        image = (image.clip(0, 1) * 255).astype(np.uint8)
        if self.quality:
            _, jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, self.quality])
            image = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))
        mask = _loosened(alpha, self.mask_blur, self.threshold, 0.15, self.rng) if self.mask_blur else alpha > 0.5
        if self.truncation:
            np.rot90(mask, self.truncation[0])[int(self.truncation[1] * side) :] = False
        return image, _if_visible(mask, alpha > 0.5)


class FrameDegradation:
    """Flaws that differ from frame to frame: blur, a mask that gains or loses a part, and an occluder that passes."""

    def __init__(self, rng: np.random.Generator, occluder_share: float = 0.6) -> None:
        self.rng = rng
        self.occluded = rng.random() < occluder_share
        self.position, self.speed = rng.random(), rng.choice([-1, 1]) * rng.uniform(0.06, 0.25)
        self.width, self.lean = rng.uniform(0.04, 0.14), rng.normal(0, 0.15)
        self.top = 0.0 if rng.random() < 0.6 else rng.uniform(0.3, 0.6)  # A post, or a leg.

    def apply(self, image: Image, mask: Mask) -> tuple[Image, Mask]:
        """For a clip's frames in order. Sizes are shares of the mask's box."""
        rng, (left, top, width, height) = self.rng, cv2.boundingRect(mask.astype(np.uint8))
        size, flawed = max(width, height, 1), mask.astype(np.uint8)
        if rng.random() < 0.45:
            image = self._blurred(image, size)
        if rng.random() < 0.5:
            flawed = _loosened(flawed.astype(np.float32), rng.uniform(1, 3.5), 0.45, 0.35, rng).astype(np.uint8)
        for value, share, largest in ((0, 0.3, 0.14), (1, 0.2, 0.08)):
            if mask.any() and rng.random() < share:
                row, column = rng.choice(np.argwhere(mask))
                radii = (size * rng.uniform(0.03, largest, 2)).astype(int).tolist()
                cv2.ellipse(flawed, (int(column), int(row)), radii, rng.uniform(0, 180), 0, 360, (value,), -1)
        if self.occluded:
            self.position = (self.position + self.speed) % 1
            x = left + width / 2 + (self.position - 0.5) * max(width, 0.6 * size)
            ends = [(int(x + self.lean * size * (y - 0.5)), int(top + y * height)) for y in (self.top, 1.1)]
            cv2.line(flawed, ends[0], ends[1], (0,), int(self.width * size) + 1)
        return image, _if_visible(flawed > 0, mask)

    def _blurred(self, image: Image, size: int) -> Image:
        """Out of focus, or smeared by motion."""
        if self.rng.random() < 0.5:
            return cv2.GaussianBlur(image, (0, 0), size * self.rng.uniform(0.004, 0.014))
        radius, angle = int(size * self.rng.uniform(0.01, 0.04)) + 1, self.rng.normal(0, 0.6)
        offset = (radius * np.array([np.cos(angle), np.sin(angle)])).round().astype(int)
        kernel = np.zeros((2 * radius + 1,) * 2, np.float32)
        cv2.line(kernel, (radius - offset).tolist(), (radius + offset).tolist(), (1,))
        return cv2.filter2D(image, -1, kernel / kernel.sum())


def pixelate(image: Image, centre: np.ndarray, radius: float, blocks: int) -> None:
    """Hide the square round `centre`, in place, as is done to faces."""
    (left, top), (right, bottom) = (np.clip(centre + sign * radius, 0, None).astype(int) for sign in (-1, 1))
    if (region := image[top:bottom, left:right]).size:
        coarse = cv2.resize(region, (blocks, blocks), interpolation=cv2.INTER_AREA)
        region[:] = cv2.resize(coarse, region.shape[1::-1], interpolation=cv2.INTER_NEAREST)


def _loosened(alpha: np.ndarray, blur: float, threshold: float, noise: float, rng: np.random.Generator) -> Mask:
    """A rounded outline that wanders in and out. `blur` is in pixels of a 256-pixel picture."""
    field = cv2.resize(rng.uniform(-noise, noise, (20, 20)), alpha.shape[::-1])
    return cv2.GaussianBlur(alpha, (0, 0), blur * len(alpha) / 256) > threshold + field


def _if_visible(mask: Mask, truth: Mask) -> Mask:
    return mask if (mask & truth).sum() > MIN_VISIBLE * truth.sum() else truth
