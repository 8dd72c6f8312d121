"""The network's coarse, slightly noisy spans as fine, smooth ones, with a clean step from one limb to the next."""

import cv2
import numba
import numpy as np
from jaxtyping import Float

from fourd_core.backbones.compact.spans import DepthSpans

RADIUS = 5.0
"""In latent pixels. Wider than a token, so that no token shows."""
ITERATIONS = 2
TOLERANCE = 0.6
SLACK = 0.18
"""Spans belong together when their middles are closer than `TOLERANCE` times their summed half-lengths, plus this."""
ROUNDING = 0.1
"""How far in from the outline, in half-widths of the crop, a solid is still getting thicker."""


def bilateral_filter(spans: DepthSpans, cover: Float[np.ndarray, "cell cell"], smooth: bool = True) -> DepthSpans:
    """Spans at the resolution of `cover`, the share of each cell that the subject takes.

    Each span moves to the mean of those nearby that belong with it. Plain interpolation would stretch a web from a
    near limb to a far one; this pulls a blurred step apart instead. Thickness is averaged as a multiple of a profile
    that falls to nothing at the outline, so limbs stay round. Without `smooth`, the spans are only enlarged.
    """
    edge_distance = cv2.distanceTransform((cover > 0.5).astype(np.uint8), cv2.DIST_L2, 5)
    profile = np.sqrt(np.tanh(cv2.GaussianBlur(edge_distance, (0, 0), 1.0).clip(0.3) / (ROUNDING * len(cover) / 2)))
    coarse_cover, coarse_profile = (
        cv2.resize(x, spans.shape[:2], interpolation=cv2.INTER_AREA) for x in (cover, profile)
    )
    for _ in range(ITERATIONS if smooth else 0):
        spans = _bilateral_pass(spans, coarse_cover, coarse_profile, coarse_cover, coarse_profile, RADIUS)
    return _bilateral_pass(spans, coarse_cover, coarse_profile, cover, profile, 2.0)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _bilateral_pass(
    spans: np.ndarray,
    cover: np.ndarray,
    profile: np.ndarray,
    new_cover: np.ndarray,
    new_profile: np.ndarray,
    radius: float,
) -> np.ndarray:
    side, cells = len(spans), len(new_cover)
    filtered = np.zeros((cells, cells, 2, 2), np.float32)
    for row, column in np.argwhere(new_cover > 0):
        y, x = (row + 0.5) * side / cells, (column + 0.5) * side / cells
        for span in range(2):
            middle, half = spans[int(y), int(x), span]
            total = middles = halves = profiles = 0.0
            for i in range(max(int(y - radius), 0), min(int(y + radius) + 1, side)):
                for j in range(max(int(x - radius), 0), min(int(x + radius) + 1, side)):
                    spatial = 1 - ((i + 0.5 - y) ** 2 + (j + 0.5 - x) ** 2) / radius**2
                    other_middle, other_half = spans[i, j, span, 0], spans[i, j, span, 1]
                    similarity = 1 - ((other_middle - middle) / (TOLERANCE * (half + other_half) + SLACK)) ** 2
                    weight = cover[i, j] * (max(spatial, 0) * max(similarity, 0)) ** 2
                    total += weight
                    middles += weight * other_middle
                    halves += weight * other_half
                    profiles += weight * profile[i, j]
            filtered[row, column, span] = middles / total, halves / profiles * new_profile[row, column]
    return filtered
