"""Colours for the texels of a body that no frame shows: their twin's, or else the same part's at the same height."""

import numpy as np
from scipy import sparse
from scipy.ndimage import map_coordinates, median_filter
from scipy.sparse.linalg import splu
from scipy.spatial import KDTree

from fourd_core.geometry.mesh import Points
from fourd_core.geometry.surface import neighbour_mean
from fourd_core.render.raster import Fragments
from fourd_core.rigging.named.body import Body
from fourd_core.rigging.named.face import HEAD, Face
from fourd_core.rigging.named.head import front_of_face
from fourd_core.rigging.named.portrait import Portrait
from fourd_core.rigging.texture.atlas import WeightedColors
from fourd_core.rigging.texture.head import LONGEST, head_colors, typical_color
from fourd_core.rigging.texture.inpainting import as_opacity, at_vertices
from fourd_core.rigging.texture.skin import Colors, SkinColors
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.skeleton.priors import MIRROR

PARTS = {"human": ("LeftArm", "Head"), "quadruped": ("withers", "tail_base", "left_shoulder", "left_hip")}
"""The first joint of each part. What is left is one more."""
TWIN_DISTANCE = 0.06
"""A reflected texel much further than this from the surface has no twin. The subject is 2 units long."""
CELLS = np.array([0.008, 0.04, 0.04])
FALLOFF = np.array([0.006, 0.08, 0.08])
"""Along a part and across it: the cells in which colours are gathered, and the distances over which they spread."""
STREAK_CELLS = 21
"""A band of colour under half this wide is a detail, which does not go round."""
UNUSUAL = 40.0
"""Out of 255."""
STRIDE = 5
"""Means are of every so many texels."""
SEAM_FADING = 0.25
"""The share of a difference that is lost at each ring of vertices."""
CARRIED = 0.11
"""What lies this share of a person's height behind the trunk's middle is a part of its own, such as a backpack."""
CROWN, NAPE = 0.85, 0.05
"""Heights up a person's head, from its joint to its top, above which there is hair in front and behind."""


def fill_unseen(
    body: Body, texels: Fragments, sums: WeightedColors, portrait: Portrait | None, skin: SkinColors | None
) -> Colors:
    """A body that has a `portrait` also has modelled hands, which no frame lines up with, so they are plain."""
    plan, points, seen = body.skeleton.prior.plan, texels.interpolate(body.mesh.vertices), as_opacity(sums)
    face = portrait.face if portrait else None
    if portrait and skin:
        if portrait.shown and portrait.frontal < 1:
            seen *= 1 - (1 - portrait.frontal) * texels.interpolate(
                front_of_face(portrait.face.from_body(body.mesh.vertices))[:, None]
            )
        on_hand = texels.interpolate(body.share("LeftHand")[:, None])
        seen += on_hand * (np.append(skin.hands, 1).astype(np.float32) - seen)
    seen += (1 - seen[:, 3:]) * _twins(body, texels, points, seen, face)
    shares = texels.interpolate(np.column_stack([body.share(root) for root in PARTS[plan.name]]))
    parts = np.column_stack([shares, 1 - shares.sum(axis=1)]).argmax(axis=1)
    if plan is HUMAN:
        height = body.skeleton.joints[:, 1].max()
        parts[(parts == parts.max()) & (points[:, 2] < -CARRIED * height)] += 1
    # Well seen texels count for far more than those at a grazing angle, which take colour from their surroundings.
    reliable, filled = seen * np.square(np.square(np.square(seen[:, 3:]))), np.empty_like(points)
    mean = reliable[::STRIDE].mean(axis=0)
    for part in np.flatnonzero(np.bincount(parts)):
        own, axes = parts == part, [0, 1, 2] if plan is HUMAN and part == 0 else [1, 0, 2]
        folded = np.column_stack([np.abs(points[own, 0]), points[own, 1:]])
        filled[own] = _along_bands(folded[:, axes], reliable[own] + 1e-6 * mean)
    if face and skin:
        local = face.from_body(points)
        near = (local[:, 1] > -LONGEST - 0.03) & (np.abs(local[:, 0]) < 0.2)
        on_head = shares[near, 1] + texels.interpolate(body.weights[:, HUMAN.indices("Neck")])[near, 0] / 2
        filled[near] = head_colors(
            local[near], ((on_head - 0.3) / 0.3).clip(0, 1), reliable[near], filled[near], skin.face
        )
    elif plan is HUMAN and (head := parts == 1).any():
        filled[head] = _toy_head(body, points[head], reliable[head], filled[head])
    filled += _seams(body, texels, reliable, filled)
    return seen[:, :3] + (1 - seen[:, 3:]) * filled


def _seams(body: Body, texels: Fragments, seen: WeightedColors, filled: Colors) -> Colors:
    """The difference between what is seen and the guess, fading out over the surface beyond the edge of the view."""
    known = at_vertices(body.mesh, texels, seen - np.pad(filled * seen[:, 3:], ((0, 0), (0, 1))))
    system = sparse.diags_array(1 + SEAM_FADING + known[:, 3]) - neighbour_mean(body.mesh)
    return texels.interpolate(splu(system.tocsc().astype(float)).solve(known[:, :3].astype(float)))


def _twins(body: Body, texels: Fragments, points: Points, seen: WeightedColors, face: Face | None) -> WeightedColors:
    """Each vertex is reflected and moved onto the surface, and each texel takes the colour where that puts it."""
    reflected = body.mesh.vertices * MIRROR
    if face:
        reflected += body.weights[:, [HEAD]] * (face.to_body(face.from_body(body.mesh.vertices) * MIRROR) - reflected)
    distances, nearest = KDTree(body.mesh.vertices).query(reflected)
    normals = body.normals[nearest]
    reflected += np.vecdot(body.mesh.vertices[nearest] - reflected, normals)[:, None] * normals
    missing, twins = seen[:, 3] < 0.95, np.zeros_like(seen)
    tree = KDTree(points[::3], balanced_tree=False, compact_nodes=False)
    twins[missing] = seen[::3][tree.query(texels.interpolate(reflected)[missing], eps=1.0)[1]]
    return twins * texels.interpolate(np.exp(-((distances[:, None] / TWIN_DISTANCE) ** 4)))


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


def _toy_head(body: Body, points: Points, seen: WeightedColors, filled: Colors) -> Colors:
    """The back of a head that is not lifelike has the colour of its crown."""
    base, top = body.skeleton.joints[HUMAN.indices("Head", "HeadTop_End")]
    middle = (points[:, 2].min() + points[:, 2].max()) / 2
    heights, forwards = (points[:, 1] - base[1]) / (top[1] - base[1]), (points[:, 2] - middle) / (top[1] - base[1])
    hairline = np.interp(forwards, (-0.2, 0.25), (NAPE, CROWN))
    is_hair = ((heights - hairline) / 0.1 + 0.5).clip(0, 1)[:, None]
    hair = typical_color(seen * is_hair * ((heights > CROWN) | (forwards < -0.1))[:, None])
    return filled if hair is None else filled + is_hair * (hair - filled)
