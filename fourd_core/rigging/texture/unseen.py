"""Colours for the texels of a body that no frame shows: their twin's, or else the same part's at the same height."""

import numpy as np
from jaxtyping import Float
from scipy.ndimage import map_coordinates, median_filter
from scipy.spatial import KDTree

from fourd_core.geometry.mesh import Points
from fourd_core.render.raster import Fragments
from fourd_core.rigging.named.body import Body
from fourd_core.rigging.texture.atlas import WeightedColors
from fourd_core.rigging.texture.inpainting import as_opacity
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
CARRIED = 0.11
"""What lies this share of a person's height behind the trunk's middle is a part of its own, such as a backpack."""
CROWN, NAPE = 0.85, 0.05
"""Heights up a person's head, from its joint to its top, above which there is hair in front and behind."""

Colors = Float[np.ndarray, "texel 3"]


def fill_unseen(body: Body, texels: Fragments, sums: WeightedColors) -> Colors:
    plan, points, seen = body.skeleton.prior.plan, texels.interpolate(body.mesh.vertices), as_opacity(sums)
    seen += (1 - seen[:, 3:]) * _twins(body, texels, points, seen)
    shares = texels.interpolate(np.column_stack([body.share(root) for root in PARTS[plan.name]]))
    parts = np.column_stack([shares, 1 - shares.sum(axis=1)]).argmax(axis=1)
    if plan is HUMAN:
        height = body.skeleton.joints[:, 1].max()
        parts[(parts == parts.max()) & (points[:, 2] < -CARRIED * height)] += 1
    # Well seen texels count for far more than those at a grazing angle, which take colour from their surroundings.
    reliable, filled = seen * seen[:, 3:] ** 8, np.empty_like(points)
    for part in np.unique(parts):
        own, axes = parts == part, [0, 1, 2] if plan is HUMAN and part == 0 else [1, 0, 2]
        folded = np.column_stack([np.abs(points[own, 0]), points[own, 1:]])
        filled[own] = _along_bands(folded[:, axes], reliable[own] + 1e-6 * reliable.mean(axis=0))
    if plan is HUMAN and (head := parts == 1).any():
        hands = texels.interpolate(body.share("LeftHand", "LeftForeArm")[:, None]) > 0.5
        filled[head] = _head(body, points[head], reliable[head], filled[head], _typical(reliable * hands))
    return seen[:, :3] + (1 - seen[:, 3:]) * filled


def _twins(body: Body, texels: Fragments, points: Points, seen: WeightedColors) -> WeightedColors:
    """Each vertex is reflected and moved onto the surface, and each texel takes the colour where that puts it."""
    reflected = body.mesh.vertices * MIRROR
    distances, nearest = KDTree(body.mesh.vertices).query(reflected)
    normals = body.normals[nearest]
    reflected += np.vecdot(body.mesh.vertices[nearest] - reflected, normals)[:, None] * normals
    missing, twins = seen[:, 3] < 0.95, np.zeros_like(seen)
    tree = KDTree(points[::2], balanced_tree=False, compact_nodes=False)
    twins[missing] = seen[::2][tree.query(texels.interpolate(reflected)[missing], eps=1.0)[1]]
    return twins * texels.interpolate(np.exp(-((distances[:, None] / TWIN_DISTANCE) ** 4)))


def _along_bands(points: Points, seen: WeightedColors) -> Colors:
    """Normalised convolution, which reaches far round a part and hardly at all along it. That is the first axis."""
    places = (points - points.min(axis=0)) / CELLS
    shape = places.max(axis=0).round().astype(int) + 1
    cells = np.ravel_multi_index(tuple(places.round().astype(int).T), shape)
    grid = np.stack([np.bincount(cells, channel, shape.prod()) for channel in seen.T]).reshape(4, *shape)
    for size, cell, falloff in zip(shape, CELLS, FALLOFF, strict=True):
        steps = np.arange(size) * cell / falloff
        grid = np.tensordot(grid, (1 + (steps[:, None] - steps) ** 2) ** -2, (1, 0))
    colors = median_filter(grid[:3] / grid[3], (1, STREAK_CELLS, 1, 1))
    return np.transpose([map_coordinates(channel, places.T, order=1, mode="nearest") for channel in colors])


def _head(body: Body, points: Points, seen: WeightedColors, filled: Colors, skin: np.ndarray | None) -> Colors:
    """The back of a person's head has the colour of its crown, and a face that is never seen that of the forearms."""
    base, top = body.skeleton.joints[HUMAN.indices("Head", "HeadTop_End")]
    middle = (points[:, 2].min() + points[:, 2].max()) / 2
    heights, forwards = (points[:, 1] - base[1]) / (top[1] - base[1]), (points[:, 2] - middle) / (top[1] - base[1])
    hairline = np.interp(forwards, (-0.2, 0.25), (NAPE, CROWN))
    is_hair = ((heights - hairline) / 0.1 + 0.5).clip(0, 1)[:, None]
    hair = _typical(seen * is_hair * ((heights > CROWN) | (forwards < -0.1))[:, None])
    face = (seen * (1 - is_hair))[forwards > 0.15]
    skin = _typical(face) if face[:, 3].sum() > 0.1 * len(face) else skin
    return is_hair * (filled if hair is None else hair) + (1 - is_hair) * (filled if skin is None else skin)


def _typical(seen: WeightedColors) -> np.ndarray | None:
    """The median colour of the better seen texels, if any was seen."""
    best = seen[seen[:, 3] > max(0.3 * seen[:, 3].max(initial=0), 1e-12)]
    return np.median(best[:, :3] / best[:, 3:], axis=0) if len(best) else None
