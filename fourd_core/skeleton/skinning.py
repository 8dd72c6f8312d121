"""Linear blend skinning. Weights are dense, with a column for each joint, or sparse as in glTF: a few influences."""

import numba
import numpy as np
from jaxtyping import Float, Int

from fourd_core.geometry.mesh import Points

INFLUENCES = 4

SkinWeights = Float[np.ndarray, "point joint"]
Influences = Int[np.ndarray, "point influence"]
InfluenceWeights = Float[np.ndarray, "point influence"]
JointTransforms = Float[np.ndarray, "joint row 4"]
"""From the rest pose to the posed one. A fourth row is ignored."""


def skin_points(points: Points, influences: Influences, weights: InfluenceWeights, pose: JointTransforms) -> Points:
    points, weights, pose = (np.require(each, float, ["C", "W"]) for each in (points, weights, pose))
    if influences.shape != weights.shape or len(weights) != len(points) or (np.abs(influences) >= len(pose)).any():
        raise IndexError("the skin's weights do not match its vertices and joints")
    return _skin(points, np.require(influences, np.intp, ["C", "W"]), weights, pose)


def skin_directions(
    vectors: Points, influences: Influences, weights: InfluenceWeights, pose: JointTransforms
) -> Points:
    """They are not normalised."""
    return skin_points(vectors, influences, weights, pose * (1, 1, 1, 0))


def blend_transforms(
    influences: Influences, weights: InfluenceWeights, pose: JointTransforms
) -> Float[np.ndarray, "point 3 4"]:
    """The transform by which `skin_points` moves each point."""
    return np.einsum("pi,pirc->prc", weights, pose[:, :3].take(influences, axis=0))


def strongest_influences(weights: SkinWeights, count: int = INFLUENCES) -> tuple[Influences, InfluenceWeights]:
    """As glTF wants them: they sum to 1, and one that is unused is joint 0."""
    padded = np.pad(weights, ((0, 0), (0, count)))
    influences = np.argsort(-padded, axis=1, kind="stable")[:, :count]
    kept = np.take_along_axis(padded, influences, axis=1)
    return influences * (kept > 0), (kept / kept.sum(axis=1, keepdims=True)).astype(np.float32)


def dense_weights(influences: Influences, weights: InfluenceWeights, joints: int) -> SkinWeights:
    dense = np.zeros((len(weights), joints), weights.dtype)
    np.add.at(dense, (np.arange(len(dense))[:, None], influences), weights)
    return dense


def limit_influences(weights: SkinWeights, least: float = 0.005) -> SkinWeights:
    """The fifth strongest weight, or `least`, is taken from them all, so that an influence fades out with no step."""
    fifth = np.partition(np.pad(weights, ((0, 0), (0, INFLUENCES))), -INFLUENCES - 1)[:, [-INFLUENCES - 1]]
    kept = (weights - np.maximum(fifth, least)).clip(0)
    kept[np.arange(len(kept)), weights.argmax(axis=1)] += 1e-6
    return (kept / kept.sum(axis=1, keepdims=True)).astype(np.float32)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _skin(points: np.ndarray, influences: np.ndarray, weights: np.ndarray, pose: np.ndarray) -> np.ndarray:
    skinned = np.empty((len(points), 3))
    for point in range(len(points)):
        x, y, z = points[point, 0], points[point, 1], points[point, 2]
        for axis in range(3):
            total = 0.0
            for slot in range(influences.shape[1]):
                row = pose[influences[point, slot], axis]
                total += weights[point, slot] * (row[0] * x + row[1] * y + row[2] * z + row[3])
            skinned[point, axis] = total
    return skinned
