"""What a person's head is taken to look like where no frame shows it: hair, and the mean face in their own skin."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d, map_coordinates

from fourd_core.geometry.mesh import Points
from fourd_core.rigging.named.body import Body
from fourd_core.rigging.named.mean_face import mean_face, outside_face, scan_cells
from fourd_core.rigging.texture.atlas import WeightedColors
from fourd_core.rigging.texture.skin import TOLERANCE, Color, Colors, color_distances
from fourd_core.skeleton.body_plans import HUMAN

HAIRLINE = np.radians([0, 35, 55, 72, 82, 105, 125, 180]), (0.108, 0.102, 0.075, 0.035, 0.05, 0.045, -0.025, -0.045)
"""Its height at each azimuth from the nose. Lengths here are in the mean face's metres."""
LONGEST, STEP, MIN_SHARE = 0.27, 0.03, 0.3
"""Hair goes on down for as long as this share of each step, beside the face and the neck, has its colour."""
BULKY = 0.02
"""What lies this far outside the mean face is unlikely to be skin."""
HAIR_SHADES = (0.5, 2.2)
"""How much darker and lighter than the crown hair may look."""
HALF_WIDTH = 0.115
"""Of long hair, at the back."""
CROWN, NAPE = 0.85, 0.05
"""Heights up a toy's head, from its joint to its top, above which there is hair in front and behind."""
STRANDS = 1 + 0.13 * gaussian_filter1d(np.random.default_rng(0).normal(size=240), 1.2)
"""The hair's brightness round the head."""


@dataclass(frozen=True)
class Hair:
    color: Color
    length: float
    """How far it hangs below the nose."""

    def matches(self, seen: WeightedColors) -> np.ndarray:
        return color_distances(seen[:, :3] / (seen[:, 3:] + 1e-30), self.color, HAIR_SHADES) < TOLERANCE


def find_hair(points: Points, on_head: np.ndarray, seen: WeightedColors, skin: Color) -> Hair | None:
    """If the scalp was seen. `points` are in the mean face's frame."""
    x, y, z = points.T
    azimuths, radii = np.abs(np.arctan2(x, z)), np.hypot(x, z)
    if not len(scalp := _better_seen(seen[(y > np.interp(azimuths, *HAIRLINE) + 0.01) & (on_head > 0.5)])):
        return None
    distances = np.linalg.norm(scalp - skin, axis=1)
    color = np.median(scalp[distances >= np.median(distances)], axis=0)  # A hairline may be anywhere.

    beside = (azimuths > np.radians(50)) & (np.abs(x) > 0.05) & (radii < 0.15) & (seen[:, 3] > 0.1) & (y < 0)
    colors, heights = seen[beside, :3] / seen[beside, 3:], y[beside]
    # Fair hair may look like skin.
    others = color_distances(colors, skin) + TOLERANCE * (outside_face(points[beside]) > BULKY)
    if (clothes := _typical_color(seen[(y < -0.17) & (np.abs(x) > HALF_WIDTH)])) is not None:
        others = np.minimum(others, color_distances(colors, clothes))
    is_hair = color_distances(colors, color, HAIR_SHADES) < others
    for length in np.arange(STEP, LONGEST, STEP):
        step = (heights < -length) & (heights > -length - STEP)
        if is_hair[step].sum() <= MIN_SHARE * step.sum():
            return Hair(color, float(length) + STEP if length > 2 * STEP else 0.0)
    return Hair(color, LONGEST)


def head_colors(points: Points, on_head: np.ndarray, filled: Colors, skin: Color, hair: Hair | None) -> Colors:
    """`filled`, with those of the head and of long hair replaced."""
    x, y, z = points.T
    azimuths = np.arctan2(x, z)
    cells = scan_cells(np.column_stack([x, y.clip(-0.09, 0.07), z])).T[::-1] - 0.5
    tints = np.transpose(
        [map_coordinates(c, cells, order=1, mode="nearest") for c in np.moveaxis(mean_face().tints, 2, 0)]
    )
    tints = 1 + (tints - 1) * np.interp(np.abs(azimuths[:, None]), (0.6, 0.95), (1, 0))
    colors = filled + on_head[:, None] * (skin * tints - filled)
    if hair is None:
        return colors
    bulky = np.minimum.reduce([outside_face(points) - BULKY, y + 0.09, 0.04 - z])
    inside = np.minimum(np.maximum(y - np.interp(np.abs(azimuths), *HAIRLINE), bulky), on_head - 0.5)
    if hair.length:
        above_ends, behind = y + hair.length * (1 - 0.35 * (x / HALF_WIDTH) ** 4), 0.03 + 0.4 * y.clip(-0.1, 0) - z
        inside = np.maximum(
            inside, np.minimum.reduce([above_ends, behind, np.maximum(HALF_WIDTH - np.abs(x), on_head - 0.5)])
        )
    strands = np.interp(azimuths[:, None], np.linspace(-np.pi, np.pi, len(STRANDS)), STRANDS)
    return colors + (inside / 0.012 + 0.5).clip(0, 1)[:, None] * (strands * hair.color - colors)


def toy_head_colors(body: Body, points: Points, seen: WeightedColors, filled: Colors) -> Colors:
    """The back of a head that is not lifelike has the colour of its crown."""
    base, top = body.skeleton.joints[HUMAN.indices("Head", "HeadTop_End")]
    middle = (points[:, 2].min() + points[:, 2].max()) / 2
    heights, forwards = (points[:, 1] - base[1]) / (top[1] - base[1]), (points[:, 2] - middle) / (top[1] - base[1])
    hairline = np.interp(forwards, (-0.2, 0.25), (NAPE, CROWN))
    is_hair = ((heights - hairline) / 0.1 + 0.5).clip(0, 1)[:, None]
    hair = _typical_color(seen * is_hair * ((heights > CROWN) | (forwards < -0.1))[:, None])
    return filled if hair is None else filled + is_hair * (hair - filled)


def _typical_color(seen: WeightedColors) -> Color | None:
    """The median colour of the better seen texels, if any was seen."""
    best = _better_seen(seen)
    return np.median(best, axis=0) if len(best) else None


def _better_seen(seen: WeightedColors) -> Colors:
    best = seen[seen[:, 3] > max(0.3 * seen[:, 3].max(initial=0), 1e-12)]
    return best[:, :3] / best[:, 3:]
