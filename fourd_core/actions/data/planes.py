"""The walls, floor and ceiling of a point cloud, by RANSAC. The unit, the origin and the sensor's noise are unknown."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float

from fourd_core.geometry.mesh import Matrix, Points, normalise
from fourd_core.geometry.rotations import UP, shortest_arc

Vector = Float[np.ndarray, "3"]

SAMPLES, HYPOTHESES, MAX_PLANES = 3000, 256, 6
INLIER_DISTANCE, MIN_MARGIN = 0.012, 0.004
"""As shares of the scene's size."""
MARGIN_SIGMAS = 3.5
MIN_PLANE_SHARE = 0.02
MAX_BEHIND_SHARE = 0.05
"""Of the scene's points. A room's planes bound it, whereas much of it is behind a table top or a cupboard's front."""
MAX_ROUGHNESS, MIN_FILL, MIN_ASPECT = 0.2, 0.45, 0.03
ROOM_SHARE, ROOM_ROUGHNESS = 0.25, 0.085
"""A cloud shows a room if this share of it lies on planes this smooth. Parts of a body can pass the looser limit."""
MAX_TILT = np.radians(40)


@dataclass(frozen=True)
class Plane:
    point: Vector
    normal: Vector
    """Into the room."""
    margin: float
    """How far its noise reaches."""
    smooth: bool = False
    """It is surely part of a room. A rougher plane may be a chance slice through several things."""

    def distances(self, points: Points) -> Float[np.ndarray, " point"]:
        return points @ self.normal - self.point @ self.normal


def find_planes(points: Points, is_room: bool = False) -> list[Plane]:
    """Empty if the cloud shows no room, such as one of a person alone. `is_room` says that it is known to."""
    rng = np.random.default_rng(0)
    scene = remaining = points[rng.integers(len(points), size=SAMPLES)]
    size = float(np.linalg.norm(np.subtract(*np.quantile(scene, (0.95, 0.05), axis=0))))
    planes, smooth_share = [], 0.0
    for _ in range(MAX_PLANES):
        if len(remaining) < MIN_PLANE_SHARE * SAMPLES or not (plane := _ransac(remaining, scene, size, rng)):
            break
        plane = _refine(plane, remaining, size)
        on_plane = np.abs(plane.distances(remaining)) < plane.margin
        share, behind = on_plane.sum() / SAMPLES, (plane.distances(scene) < -plane.margin).mean()
        bounding = share >= MIN_PLANE_SHARE and behind < min(MAX_BEHIND_SHARE, share / 4)
        if bounding and (roughness := _roughness(remaining[on_plane])) < MAX_ROUGHNESS:
            planes.append(replace(plane, smooth=roughness < ROOM_ROUGHNESS))
            smooth_share += share * planes[-1].smooth
        remaining = remaining[~on_plane]
    return planes if is_room or smooth_share >= ROOM_SHARE else []


def levelling_rotation(planes: list[Plane]) -> Matrix:
    """The smallest rotation that makes the floor level. Without a floor, it makes the back wall vertical."""
    floors = [plane.normal for plane in planes if plane.smooth and plane.normal @ UP > np.cos(MAX_TILT)]
    walls = [plane.normal for plane in planes if abs(plane.normal @ UP) < np.sin(MAX_TILT)]
    back = max(walls, key=lambda normal: normal[2], default=np.zeros(3))
    return shortest_arc(floors[0] if floors else UP - (back @ UP) * back, UP)


def _ransac(candidates: Points, scene: Points, size: float, rng: np.random.Generator) -> Plane | None:
    """The plane with most `candidates` on it, of those with little of the `scene` behind them."""
    a, b, c = rng.choice(candidates, (3, HYPOTHESES))
    normals, threshold = normalise(np.cross(b - a, c - a)), INLIER_DISTANCE * size
    offsets = (a * normals).sum(axis=1)
    support = (np.abs(candidates[:1000] @ normals.T - offsets) < threshold).sum(axis=0) * normals.any(axis=1)
    distances = scene[:500] @ normals.T - offsets
    sides = np.array([(distances < -3 * threshold).mean(axis=0), (distances > 3 * threshold).mean(axis=0)])
    best = (support := support * (sides.min(axis=0) < MAX_BEHIND_SHARE)).argmax()
    sign = 1 if sides[0, best] <= sides[1, best] else -1
    return Plane(a[best], sign * normals[best], threshold) if support[best] else None


def _refine(plane: Plane, points: Points, size: float) -> Plane:
    """Least squares on the inliers. The margin follows their median absolute deviation, so it adapts to the noise."""
    for _ in range(5):
        inliers = points[np.abs(plane.distances(points)) < plane.margin]
        normal = np.linalg.eigh((centred := inliers - inliers.mean(axis=0)).T @ centred).eigenvectors[:, 0]
        sigma = 1.48 * float(np.median(np.abs(centred @ normal)))
        margin = max(MARGIN_SIGMAS * sigma, MIN_MARGIN * size)
        plane = Plane(inliers.mean(axis=0), normal if normal @ plane.normal > 0 else -normal, margin)
    return plane


def _roughness(inliers: Points) -> float:
    """How unlike a wall they are: a wall is flat and fills its bounding rectangle, and a body does neither.

    The RMS distance from the plane, relative to the narrower side, over the square of the share that is filled. The
    distance is averaged in grid cells first, which removes most of the sensor's noise.
    """
    centred = inliers - inliers.mean(axis=0)
    distances, u, v = (centred @ np.linalg.eigh(centred.T @ centred).eigenvectors).T
    bins, limits = int(np.clip(np.sqrt(len(u) / 8), 5, 10)), np.quantile([u, v], (0.01, 0.99), axis=1).T
    counts, sums = (np.histogram2d(u, v, bins, limits, weights=weights)[0] for weights in (None, distances))
    rms = np.sqrt((sums**2 / counts.clip(1)).sum() / counts.sum())
    fill = (counts > 0).mean()
    return float(rms / (u.std() * fill**2)) if fill > MIN_FILL and u.std() > MIN_ASPECT * v.std() else np.inf
