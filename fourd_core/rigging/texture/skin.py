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
    on_forearm = (body.share("LeftForeArm") > 0.9) & (body.share("LeftHand") < 0.1)
    seen = [_vertex_colors(*view) for view in views]
    face, hands, forearms = (
        np.vstack([colors[visible & part] for colors, visible in seen]) for part in (on_cheek, on_hand, on_forearm)
    )
    if max(len(face), len(hands)) < MIN_SAMPLES:
        return None
    face = face if len(face) >= MIN_SAMPLES else hands
    skin = np.median(face[face.sum(axis=1) >= np.quantile(face.sum(axis=1), 0.3)], axis=0)  # Less shadows and a beard.
    # A hand should match a bare forearm, which is also fitted better.
    for colors, share in ((forearms, 0.5), (hands, BARE_SHARE)):
        if (bare := color_distances(colors, skin) < 1.5 * TOLERANCE).sum() > max(share * len(colors), MIN_SAMPLES):
            return SkinColors(skin, np.median(colors[bare], axis=0))
    return SkinColors(skin, np.median(hands, axis=0) if len(hands) >= MIN_SAMPLES else skin)


def _vertex_colors(posed: Mesh, observation: Observation) -> tuple[Colors, np.ndarray]:
    """The pixel under each vertex, and whether it shows that vertex."""
    pixels = observation.project(posed.vertices)
    facing = np.vecdot(posed.vertex_normals(), normalise(posed.vertices + observation.origin)) < -0.3
    in_front = pixels[:, 2] < sample_nearest(observation.depths(posed), pixels) + VISIBILITY_TOLERANCE
    visible = facing & in_front & (sample_nearest(observation.crop.alpha, pixels) > 0.9 * observation.crop.alpha.max())
    return sample_nearest(observation.crop.image, pixels).astype(np.float32), visible
