"""Saliency: how much each part of an image looks, and moves, like the subject."""

import cv2
import numpy as np
import torch
from jaxtyping import Float

from fourd_core.geometry.crop import Image
from fourd_core.runtime.features import PATCH, Dinov2

SaliencyMap = Float[np.ndarray, "row column"]

PATCHES = 640
"""About how many DINOv2 patches cover the picture."""
FLOW_SIDE = 400
SIDE = 128
"""Maps are resized to the square of SAM's low-resolution logits."""


def appearance_saliency(image: Image, dinov2: Dinov2) -> SaliencyMap:
    """0 to 1: each patch's dissimilarity to the border's patches, which are assumed to be background."""
    height, width = image.shape[:2]
    rows, columns = (max(round((PATCHES * a / b) ** 0.5), 3) for a, b in ((height, width), (width, height)))
    small = cv2.resize(image, (columns * PATCH, rows * PATCH), interpolation=cv2.INTER_AREA)
    tokens = torch.nn.functional.normalize(dinov2.tokens(small[None], (12,))[0, :, 0], dim=1).cpu().numpy()
    border = np.pad(np.zeros((rows - 2, columns - 2), bool), 1, constant_values=True).ravel()
    # The mean of several best matches, so that a foot on the border does not make the whole leg background.
    dissimilarity = 1 - np.sort(tokens @ tokens[border].T, axis=1)[:, -4:].mean(axis=1)
    low, high = np.percentile(dissimilarity, [40, 99])
    return cv2.resize(((dissimilarity - low) / (high - low + 1e-6)).clip(0, 1).reshape(rows, columns), (SIDE, SIDE))


def motion_saliency(image: Image, others: list[Image]) -> SaliencyMap:
    """0 to 1: each pixel's optical flow relative to the background's, which is modelled as a homography."""
    scale = FLOW_SIDE / max(image.shape[:2])
    size = (max(round(image.shape[1] * scale), 32), max(round(image.shape[0] * scale), 32))
    grey, *other_greys = (
        cv2.cvtColor(cv2.resize(x, size, interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2GRAY) for x in (image, *others)
    )
    pixels = np.moveaxis(np.mgrid[: size[1], : size[0]][::-1], 0, -1).astype(np.float32)
    speeds = []
    for other in other_greys:
        flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(grey, other, None)
        destinations = pixels + flow
        homography, _ = cv2.findHomography(
            pixels[::8, ::8].reshape(-1, 2), destinations[::8, ::8].reshape(-1, 2), cv2.RANSAC, 1
        )
        if homography is not None:
            speeds.append(np.linalg.norm(destinations - cv2.perspectiveTransform(pixels, homography), axis=2))
    if not speeds:
        return np.zeros((SIDE, SIDE), np.float32)
    speed = cv2.resize(np.mean(speeds, axis=0), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    # Flow under a pixel is noise. The square root keeps a slow body salient beside its fast limbs.
    return np.sqrt(((speed - 0.3) / max(np.percentile(speed, 98), 1.0)).clip(0, 1))


def saliency_map(image: Image, neighbours: list[Image], dinov2: Dinov2) -> SaliencyMap:
    """Appearance saliency, weighted up where there is motion and towards the image's centre."""
    squares = np.linspace(-1, 1, SIDE) ** 2
    centre_prior = 1 - 0.25 * (squares[:, None] + squares)
    motion_weight = 0.3 + 0.7 * motion_saliency(image, neighbours)
    return (appearance_saliency(image, dinov2) * motion_weight * centre_prior).astype(np.float32)
