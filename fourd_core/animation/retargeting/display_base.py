"""The base, plinth or floor that a still figure stands on, which must not be skinned to its feet."""

import numpy as np
from jaxtyping import Bool, Int
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from fourd_core.geometry.mesh import Mesh

MAX_HEIGHT, TOLERANCE, FEET_HEIGHT = 0.45, 0.004, 0.06
"""As shares of the whole's height: of a base; of a flat surface's thickness; and of what counts as standing on it."""
MIN_AREA = 0.02
"""Of a base's level faces, as a share of that height squared."""

FaceMask = Bool[np.ndarray, " face"]


def find_display_base(mesh: Mesh) -> FaceMask:
    """Low, flat and under all the feet. It may be in several pieces, or be one surface with the figure. +Y is up."""
    mesh = mesh.transformed(translation=-mesh.bounds[0])
    mesh = mesh.transformed(1 / (mesh.bounds[1, 1] or 1))
    heights, vectors = mesh.vertices[mesh.faces, 1], np.abs(mesh.face_vectors())
    tops, flat_areas = heights.max(axis=1), vectors[:, 1] * (vectors[:, 1] > 0.95 * mesh.face_areas())
    corners = np.unique(mesh.vertices.round(5), axis=0, return_inverse=True)[1].ravel()[mesh.faces]
    pieces = _pieces(corners)
    np.maximum.at(piece_tops := np.zeros(pieces.max() + 1), pieces, tops)

    def supports(faces: FaceMask, figure: FaceMask) -> bool:
        """Whether they are flat over much of their footprint, which holds all that is lowest of the figure."""
        if not (figure.any() and flat_areas[faces].sum() > MIN_AREA):
            return False
        footprint, rest = (mesh.vertices[np.unique(mesh.faces[each])] for each in (faces, figure))
        low, high = footprint.min(axis=0)[::2], footprint.max(axis=0)[::2]
        feet = rest[rest[:, 1] < rest[:, 1].min() + FEET_HEIGHT, ::2]
        inside = ((feet > low) & (feet < high)).all(axis=1)
        return flat_areas[faces].sum() > np.prod(high - low) / 2 and inside.mean() > 0.8

    def top_level(faces: FaceMask) -> float:
        """The height of the highest large flat surface among them; or -1."""
        order = np.flatnonzero(faces & (flat_areas > 0))
        order = order[np.argsort(tops[order])]
        totals = np.append(0, flat_areas[order].cumsum())
        areas = totals[1:] - totals[tops[order].searchsorted(tops[order] - TOLERANCE)]
        return float(tops[order][areas > max(MIN_AREA, areas.max(initial=0) / 4)].max(initial=-1))

    base, is_low = np.zeros(len(tops), bool), piece_tops[pieces] < MAX_HEIGHT
    for piece in np.flatnonzero((piece_tops < MAX_HEIGHT) & (np.bincount(pieces, flat_areas) > MIN_AREA)):
        figure = piece_tops[pieces] > piece_tops[piece] + TOLERANCE
        level = top_level(pieces == piece)
        if supports(pieces == piece, figure | ~is_low) and heights[figure].min() > level - FEET_HEIGHT / 2:
            base |= (pieces == piece) | (piece_tops[pieces] < level + TOLERANCE)
    if base.any() or (level := top_level(tops < MAX_HEIGHT)) < 2 * TOLERANCE:
        return base
    slab = tops < level + TOLERANCE
    is_one_piece = len(np.unique(_pieces(corners[slab]))) == 1
    is_solid = flat_areas[tops < TOLERANCE].sum() > flat_areas[slab].sum() / 3
    return slab if is_one_piece and is_solid and supports(slab, ~slab) else base


def _pieces(faces: Int[np.ndarray, "face 3"]) -> Int[np.ndarray, " face"]:
    """A label for each face's connected component."""
    edges = faces[:, :2].ravel(), faces[:, 1:].ravel()
    links = sparse.coo_array((np.ones(len(edges[0]), bool), edges), (faces.max() + 1,) * 2)
    return connected_components(links, directed=False)[1][faces[:, 0]]
