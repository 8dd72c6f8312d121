"""The colours of a person's face and hands."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from fourd_core.geometry.mesh import Mesh, normalise
from fourd_core.rigging.named.body import Body
from fourd_core.rigging.observation import VISIBILITY_TOLERANCE, Observation, sample_nearest
from fourd_core.skeleton.body_plans import HUMAN

CHEEKS = (0.12, 0.36)
"""Heights up the head's bone."""
SHADES = (0.6, 1.3)
"""How much darker and lighter one surface may look."""
TOLERANCE = 16.0
"""Colours that are this near, out of 255, once shade is allowed for, are half taken for the same."""
MIN_SAMPLES, BARE_SHARE = 12, 0.15
"""A hand is bare if this share of its pixels are like the face."""

Color = Float[np.ndarray, "3"]
Colors = Float[np.ndarray, "*batch 3"]


@dataclass(frozen=True)
class SkinColors:
    face: Color
    hands: Color


def color_distances(colors: Colors, color: Color, shades: tuple[float, float] = SHADES) -> np.ndarray:
    """From the nearest shade of `color`."""
    color = color.astype(np.float32)
    apart = colors - (colors @ color / (color @ color + 1e-6)).clip(*shades)[..., None] * color
    return np.sqrt(np.einsum("...c,...c->...", apart, apart))


def skin_colors(body: Body, views: Sequence[tuple[Mesh, Observation]]) -> SkinColors | None:
    """From the body as it is posed in some frames. Where only the face or the hands are seen, both are alike."""
    base, top = body.skeleton.joints[HUMAN.indices("Head", "HeadTop_End"), 1]
    heights, on_hand = (body.mesh.vertices[:, 1] - base) / (top - base), body.share("LeftHand") > 0.7
    on_cheek = (body.share("Head") > 0.5) & (heights > CHEEKS[0]) & (heights < CHEEKS[1]) & (body.normals[:, 2] > 0.4)
    seen = [_vertex_colors(*view) for view in views]
    face, hands = (np.vstack([colors[visible & part] for colors, visible in seen]) for part in (on_cheek, on_hand))
    if max(len(face), len(hands)) < MIN_SAMPLES:
        return None
    face = face if len(face) >= MIN_SAMPLES else hands
    skin = _lit_color(face)
    if len(hands) < MIN_SAMPLES:
        return SkinColors(skin, skin)
    bare = color_distances(hands, skin) < 1.5 * TOLERANCE
    return SkinColors(skin, _lit_color(hands[bare] if bare.mean() > BARE_SHARE else hands))


def _lit_color(colors: Colors) -> Color:
    """The median of the brighter ones, which leaves out shadows and a beard."""
    brightness = colors.sum(axis=1)
    return np.median(colors[brightness >= np.quantile(brightness, 0.4)], axis=0)


def _vertex_colors(posed: Mesh, observation: Observation) -> tuple[Colors, np.ndarray]:
    """The pixel under each vertex, and whether it shows that vertex."""
    pixels = observation.project(posed.vertices)
    facing = np.vecdot(posed.vertex_normals(), normalise(posed.vertices + observation.origin)) < -0.3
    in_front = pixels[:, 2] < sample_nearest(observation.depths(posed), pixels) + VISIBILITY_TOLERANCE
    visible = facing & in_front & (sample_nearest(observation.crop.alpha, pixels) > 0.9 * observation.crop.alpha.max())
    return sample_nearest(observation.crop.image, pixels).astype(np.float32), visible
