"""The colour that each part of a body has at each height, which is carried round to its unseen side."""

import numpy as np
from scipy.ndimage import map_coordinates, median_filter

from fourd_core.geometry.mesh import Points
from fourd_core.render.raster import Fragments
from fourd_core.rigging.named.body import Body
from fourd_core.rigging.texture.atlas import WeightedColors
from fourd_core.rigging.texture.skin import Colors
from fourd_core.skeleton.body_plans import HUMAN

PARTS = {"human": ("LeftArm", "Head"), "quadruped": ("withers", "tail_base", "left_shoulder", "left_hip")}
"""The first joint of each part. What is left is the trunk."""
CELLS = np.array([0.008, 0.04, 0.04])
FALLOFF = np.array([0.006, 0.08, 0.08])
"""Along a part and across it: the cells in which colours are gathered, and the distances over which they spread. The
subject is 2 units long."""
STREAK_CELLS = 21
"""A band of colour under half this wide is a detail, which does not go round."""
UNUSUAL = 40.0
"""Out of 255."""
STRIDE = 5
"""Means are of every so many texels."""
CARRIED = 0.11
"""What lies this share of a person's height behind the trunk's middle is a part of its own, such as a backpack."""
MIN_SEEN = 0.02
"""A part of which less is seen takes the trunk's colours."""


def band_colors(body: Body, texels: Fragments, points: Points, seen: WeightedColors) -> Colors:
    plan, joints = body.skeleton.prior.plan, body.skeleton.joints
    parts = [body.share(root) for root in PARTS[plan.name]]
    if plan is HUMAN:
        parts.append((1 - sum(parts)) * (body.mesh.vertices[:, 2] < -CARRIED * np.ptp(joints[:, 1])))
    shares = texels.interpolate(np.column_stack(parts))
    shares *= seen[::STRIDE, 3] @ shares[::STRIDE] > MIN_SEEN * shares[::STRIDE].sum(axis=0)
    shares = np.column_stack([shares, 1 - shares.sum(axis=1)])
    shares = (2 * shares - 0.5 * shares.max(axis=1, keepdims=True)).clip(0)
    shares /= shares.sum(axis=1, keepdims=True)

    filled, mean = np.zeros_like(points), seen[::STRIDE].mean(axis=0)
    for part in np.flatnonzero(shares.any(axis=0)):
        own = np.flatnonzero(shares[:, part])
        (x, y, z), share, sources = points[own].T, shares[own, part, None], seen[own]
        if plan is HUMAN and part == len(parts):
            # Skin and hair at the neckline do not colour the back, which is like the chest up to the neck.
            shoulder = joints[HUMAN.joints.index("LeftArm")]
            sources *= (np.hypot(x, np.minimum(y - shoulder[1], 0)) > 0.7 * shoulder[0])[:, None]
            y = np.minimum(y, shoulder[1] - 0.2 * shoulder[0])
        places = np.column_stack([np.abs(x), y, z] if plan is HUMAN and part == 0 else [y, np.abs(x), z])
        filled[own] += share * _along_bands(places, sources * share**2 + 1e-10 * mean)
    return filled


def _along_bands(points: Points, seen: WeightedColors) -> Colors:
    """Normalised convolution, which reaches far round a part and hardly at all along it. That is the first axis."""
    places = (points - points.min(axis=0)) / CELLS
    shape = places.max(axis=0).round().astype(int) + 1
    cells, seen = np.ravel_multi_index(tuple(places[::STRIDE].round().astype(int).T), shape), seen[::STRIDE]
    seen = seen * _dominance(places[::STRIDE, 0].astype(int) // 3, seen)[:, None]
    grid = np.stack([np.bincount(cells, channel, shape.prod()) for channel in seen.T]).reshape(4, *shape)
    for size, cell, falloff in zip(shape, CELLS, FALLOFF, strict=True):
        steps = np.arange(size) * cell / falloff
        grid = np.tensordot(grid, (1 + (steps[:, None] - steps) ** 2) ** -2, (1, 0))
    colors = median_filter(grid[:3] / grid[3], (1, STREAK_CELLS, 1, 1))
    return np.transpose([map_coordinates(channel, places.T, order=1, mode="nearest") for channel in colors])


def _dominance(bands: np.ndarray, seen: WeightedColors) -> np.ndarray:
    """Near 0 for a colour that is unusual in its band, as that of a print or a strap is."""
    colors, weights = seen[:, :3] / seen[:, 3:], np.ones(len(seen))
    for _ in range(3):
        sums = np.transpose([np.bincount(bands, weights * channel) for channel in seen.T])[bands]
        weights = (1 + np.square(colors - sums[:, :3] / sums[:, 3:]).sum(axis=1) / UNUSUAL**2) ** -2
    return weights
