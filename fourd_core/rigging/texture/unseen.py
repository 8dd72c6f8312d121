"""Colours for the texels of a body that no frame shows: their twin's, or else the same part's at the same height."""

import numpy as np
from scipy.spatial import KDTree

from fourd_core.geometry.mesh import Points
from fourd_core.geometry.surface import laplacian_smooth
from fourd_core.render.raster import Fragments
from fourd_core.rigging.named.body import Body
from fourd_core.rigging.named.face import Face
from fourd_core.rigging.named.head import front_of_face
from fourd_core.rigging.named.mean_face import outside_face
from fourd_core.rigging.named.portrait import Portrait
from fourd_core.rigging.texture.atlas import WeightedColors
from fourd_core.rigging.texture.bands import band_colors
from fourd_core.rigging.texture.head import LONGEST, find_hair, head_colors, toy_head_colors
from fourd_core.rigging.texture.inpainting import as_opacity, at_vertices, harmonic
from fourd_core.rigging.texture.skin import Color, Colors, SkinColors
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.skeleton.priors import MIRROR

TWIN_DISTANCE = 0.06
"""A reflected texel much further than this from the surface has no twin. The subject is 2 units long."""
SEAM_FADING, SHADE_FADING = 0.2, 0.02
"""The shares of a difference in colour, and in shade, that are lost at each ring of vertices."""
GRAZING = 0.07
"""A cheek's texel with this share of the face's usual weight is half replaced."""
FINGER_SHADE = 0.18
"""How much darker the sides of the fingers are, which keeps them apart in an unlit viewer."""
MAX_SEAM = 80.0
"""A larger difference, out of 255, is the edge of a cuff or a print, and stays sharp."""
MAX_SHADE = 0.5
"""The log of the most that one side is taken to be brighter than the other."""


def fill_unseen(
    body: Body, texels: Fragments, sums: WeightedColors, portrait: Portrait | None, skin: SkinColors | None
) -> Colors:
    """A person who has a `portrait` also has modelled hands, which no frame lines up with, so they are plain."""
    points, seen, plain = texels.interpolate(body.mesh.vertices), as_opacity(sums), np.zeros(1, np.float32)
    if portrait and skin:
        # A view from the side only smears the front of the face. A cheek that is seen at a grazing angle takes the
        # hair behind it, and its twin is often lit quite differently.
        cheeks, front = _cheeks(body, texels, sums[:, 3:], portrait)
        plain = cheeks * portrait.frontal
        seen *= (1 - plain) * (1 - bool(portrait.shown) * (1 - portrait.frontal) * front)
        on_hand = body.share("LeftHand")[:, None]
        hands = np.column_stack([(1.03 - FINGER_SHADE * body.normals[:, 2:] ** 2) * skin.hands, np.ones(len(on_hand))])
        seen = texels.interpolate(1 - on_hand) * seen + texels.interpolate(on_hand * hands)
    seen += (1 - plain) * (1 - seen[:, 3:]) * _twins(body, texels, points, seen, portrait.face if portrait else None)
    # Well seen texels count for far more than those at a grazing angle, which take colour from their surroundings.
    reliable = seen * np.square(np.square(np.square(seen[:, 3:])))
    if portrait and skin:
        filled = _lifelike(body, texels, points, reliable, portrait.face, skin.face)
    else:
        filled = band_colors(body, texels, points, reliable)
        if body.skeleton.prior.plan is HUMAN and (head := texels.interpolate(body.on_head)[:, 0] > 0.5).any():
            filled[head] = toy_head_colors(body, points[head], reliable[head], filled[head])
    return seen[:, :3] + (1 - seen[:, 3:]) * (filled + _seams(body, texels, reliable, filled))


def _cheeks(body: Body, texels: Fragments, weights: np.ndarray, portrait: Portrait) -> tuple[np.ndarray, np.ndarray]:
    """For each texel, how far it is a cheek's that was seen badly, and how far it is on the front of the face."""
    x, y, z = (local := portrait.face.from_body(body.mesh.vertices)).T
    on_cheek = (y > -0.085) * (y < 0.05) * (z > 0.01) * (np.abs(x) > 0.025) * (outside_face(local) < 0.012)
    on_cheek = laplacian_smooth(body.mesh, on_cheek[:, None] * 1.0, 2)
    front, on_cheek = np.hsplit(texels.interpolate(np.column_stack([front_of_face(local), on_cheek])), 2)
    half = GRAZING * np.quantile(weights[front >= front.max() / 2], 0.75) + 1e-9
    return on_cheek / (1 + (weights / half) ** 2), front


def _lifelike(body: Body, texels: Fragments, points: Points, seen: WeightedColors, face: Face, skin: Color) -> Colors:
    """Hair that lies on the shoulders does not colour the clothes."""
    local = face.from_body(points)
    near = np.flatnonzero((local[:, 1] > -LONGEST - 0.06) & (np.abs(local[:, 0]) < 0.2))
    on_head = ((texels.interpolate(body.share("Neck")[:, None])[near, 0] - 0.3) / 0.3).clip(0, 1)
    hair, clothes = find_hair(local[near], on_head, seen[near], skin), seen.copy()
    if hair and hair.length:
        clothes[near[hair.matches(seen[near]) & (on_head < 1)]] *= 1e-3
    filled = band_colors(body, texels, points, clothes)
    filled[near] = head_colors(local[near], on_head, filled[near], skin, hair)
    return filled


def _seams(body: Body, texels: Fragments, seen: WeightedColors, filled: Colors) -> Colors:
    """The difference between what is seen and the guess, fading out over the surface beyond the edge of the view."""
    known = at_vertices(body.mesh, texels, seen - np.pad(filled * seen[:, 3:], ((0, 0), (0, 1))))
    sizes = np.linalg.norm(known[:, :3], axis=1, keepdims=True) / (known[:, 3:] + 1e-6)
    known[:, :3] /= 1 + (sizes / MAX_SEAM) ** 4
    return texels.interpolate(harmonic(body.mesh, known, SEAM_FADING))


def _twins(body: Body, texels: Fragments, points: Points, seen: WeightedColors, face: Face | None) -> WeightedColors:
    """Each vertex is reflected and moved onto the surface, and each texel takes the colour where that puts it."""
    reflected = body.mesh.vertices * MIRROR
    if face:
        reflected += body.on_head * (face.to_body(face.from_body(body.mesh.vertices) * MIRROR) - reflected)
    distances, nearest = KDTree(body.mesh.vertices).query(reflected)
    normals = body.normals[nearest]
    reflected += np.vecdot(body.mesh.vertices[nearest] - reflected, normals)[:, None] * normals
    missing, twins = seen[:, 3] < 0.95, np.zeros_like(seen)
    tree = KDTree(points[::3], balanced_tree=False, compact_nodes=False)
    twins[missing] = seen[::3][tree.query(texels.interpolate(reflected)[missing], eps=1.0)[1]]
    # One side is often in shade, so the ratio of the two, where both are seen, carries on beyond that.
    known = at_vertices(body.mesh, texels, seen)
    logs, both = np.log(known[:, :3] / (known[:, 3:] + 1e-6) + 10), (known[:, 3:] * known[nearest, 3:]) ** 4
    ratios = np.hstack([both * (logs - logs[nearest]).clip(-MAX_SHADE, MAX_SHADE), both])
    twins[:, :3] *= texels.interpolate(np.exp(harmonic(body.mesh, ratios, SHADE_FADING)))
    return twins * texels.interpolate(np.exp(-((distances[:, None] / TWIN_DISTANCE) ** 4)))
