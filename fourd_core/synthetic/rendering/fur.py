"""Fur, drawn on a finished render. Without it the image encoder sees a smooth toy, and real pets are unlike it."""

import cv2
import numpy as np

from fourd_core.geometry.mesh import normalise
from fourd_core.synthetic.sensors.degradation import Render

STEPS = np.linspace(-1, 1, 7)
"""Along a hair, where the noise is sampled."""


class Fur:
    """One coat. Its hairs run away from the face and hang downwards. Lengths are shares of the picture's side."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.length, self.contrast = rng.uniform(0.008, 0.045), rng.uniform(0.05, 0.2)
        self.noise = rng.standard_normal((int(rng.uniform(90, 220)),) * 2, np.float32)
        self.tufts = rng.normal(0, 0.35, (14, 14, 2)).astype(np.float32)

    def apply(self, render: Render, face: np.ndarray) -> Render:
        """`face` is a pixel. The streaks are a line integral convolution, and the picture is smeared along them."""
        side = len(render)
        pixels = np.moveaxis(np.mgrid[:side, :side][::-1], 0, -1).astype(np.float32)
        away = (pixels - face) / side
        directions = normalise(normalise(away) + np.array([0, 0.6]) + cv2.resize(self.tufts, (side, side)))
        shorter = (np.linalg.norm(away, axis=2, keepdims=True) / 0.25).clip(0.1, 1) ** 2
        hairs, noise = self.length * side * shorter * directions, cv2.resize(self.noise, (side, side))

        def sampled(image: np.ndarray, offsets: np.ndarray) -> np.ndarray:
            places = (pixels + offsets).astype(np.float32)
            return cv2.remap(image, places[..., 0], places[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)

        streaks = np.mean([sampled(noise, step * hairs) for step in STEPS], axis=0)[..., None]
        streaks /= streaks.std()
        furry = sampled(render, 0.3 * streaks * hairs)
        furry[..., :3] *= 1 + self.contrast * np.sqrt(shorter) * streaks
        return furry
