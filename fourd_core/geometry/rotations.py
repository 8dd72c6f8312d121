"""Rotations and affine transforms in arrays of any shape. Quaternions are x y z w, and angles are in radians."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float, Int
from scipy.spatial.transform import Rotation

from fourd_core.geometry.mesh import normalise

Quaternions = Float[np.ndarray, "*batch 4"]
Matrices = Float[np.ndarray, "*batch 3 3"]
Transforms = Float[np.ndarray, "*batch 4 4"]
Vectors = Float[np.ndarray, "*batch 3"]

IDENTITY_QUATERNION = np.array([0.0, 0, 0, 1])
UP = np.array([0.0, 1, 0])


def to_matrices(quaternions: Quaternions) -> Matrices:
    return Rotation.from_quat(quaternions.reshape(-1, 4)).as_matrix().reshape(*quaternions.shape[:-1], 3, 3)


def to_quaternions(matrices: Matrices) -> Quaternions:
    return Rotation.from_matrix(matrices.reshape(-1, 3, 3)).as_quat().reshape(*matrices.shape[:-2], 4)


def from_rotation_vectors(vectors: Vectors) -> Matrices:
    return Rotation.from_rotvec(vectors.reshape(-1, 3)).as_matrix().reshape(*vectors.shape, 3)


def to_rotation_vectors(matrices: Matrices) -> Vectors:
    return Rotation.from_matrix(matrices.reshape(-1, 3, 3)).as_rotvec().reshape(matrices.shape[:-1])


def slerp(start: Quaternions, end: Quaternions, fractions: Float[np.ndarray, "*batch"] | float) -> Quaternions:
    """The arguments broadcast against each other."""
    start, end, shares = np.broadcast_arrays(start, end, np.asarray(fractions)[..., None])
    first, last = (Rotation.from_quat(np.array(each).reshape(-1, 4)) for each in (start, end))
    steps = Rotation.from_rotvec((last * first.inv()).as_rotvec() * shares[..., :1].reshape(-1, 1))
    return (steps * first).as_quat().reshape(start.shape)


def between_keys(
    keys: Callable[[Int[np.ndarray, " frame"]], Float[np.ndarray, "frame joint 4"]], places: Float[np.ndarray, " frame"]
) -> Float[np.ndarray, "frame joint 4"]:
    """The rotations at fractional key numbers. `keys` gives those at whole ones."""
    return slerp(keys(places.astype(int)), keys(np.ceil(places).astype(int)), places[:, None] % 1)


def continuous(quaternions: Float[np.ndarray, "frame *batch 4"]) -> Quaternions:
    """With signs that keep consecutive frames in one hemisphere, so that they interpolate the short way."""
    flips = np.vecdot(quaternions, np.concatenate([quaternions[:1], quaternions[:-1]])) < 0
    return np.where(flips.cumsum(axis=0)[..., None] % 2, -quaternions, quaternions)


def shortest_arc(start: Vectors, end: Vectors) -> Matrices:
    """The smallest rotations from one direction to another; the identity where either has no length."""
    start, end = (normalise(np.asarray(each, float)) for each in (start, end))
    axes = np.cross(start, end)
    sines = np.linalg.norm(axes, axis=-1, keepdims=True)
    # Between opposite directions any perpendicular axis will do.
    axes = np.where(sines > 1e-9, axes, np.cross(start, np.eye(3)[np.abs(start).argmin(axis=-1)]))
    return from_rotation_vectors(normalise(axes) * np.arctan2(sines, np.vecdot(start, end)[..., None] + 1e-30))


def about_y(angles: Float[np.ndarray, "*batch"] | float) -> Matrices:
    return from_rotation_vectors(np.multiply.outer(angles, UP))


def heading(left: Vectors) -> Float[np.ndarray, "*batch"]:
    """How far about +Y a body has turned from facing +Z, given the direction of its left: its rotation's first column.

    Unlike its forward direction, that holds however far the body is pitched.
    """
    return np.arctan2(-left[..., 2], left[..., 0])


def affine(linear: Matrices, translations: Vectors) -> Transforms:
    """The arguments broadcast against each other."""
    transforms = np.zeros((*np.broadcast_shapes(linear.shape[:-2], translations.shape[:-1]), 4, 4))
    transforms[..., :3, :3], transforms[..., :3, 3], transforms[..., 3, 3] = linear, translations, 1
    return transforms
