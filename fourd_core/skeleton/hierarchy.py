"""Forward and inverse kinematics on a tree of joints. Parents come before their children, and a root's parent is -1."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int

from fourd_core.geometry.mesh import Points
from fourd_core.geometry.rotations import Matrices, Vectors, from_rotation_vectors, shortest_arc

Parents = Int[np.ndarray, " joint"] | Sequence[int]
JointMatrices = Float[np.ndarray, "*frame joint size size"]
"""Rotations, or 4 × 4 transforms."""

MAX_FLEXION_COSINE = -0.95
"""A limb never folds flat, where its plane would be undefined."""


def parent_offsets(parents: Parents, joints: Points) -> Points:
    """Each joint's position from its parent; a root's from the origin."""
    return joints - np.vstack([joints, np.zeros(3, joints.dtype)])[np.asarray(parents)]


def forward_kinematics(parents: Parents, local: JointMatrices) -> JointMatrices:
    """From each joint's pose in its parent's frame to its pose in the world."""
    world = np.moveaxis(local, -3, 0).astype(float, order="C")
    for joint, parent in enumerate(parents):
        if parent >= 0:
            world[joint] = world[parent] @ world[joint]
    return np.moveaxis(world, 0, -3)


def to_local(parents: Parents, world: JointMatrices) -> JointMatrices:
    """The inverse of `forward_kinematics`."""
    is_root = np.less(parents, 0)[:, None, None]
    return np.where(is_root, world, np.linalg.solve(world.take(parents, axis=-3), world))


def two_bone_ik(upper: Vectors, lower: Vectors, hinge: Vectors, target: Vectors) -> tuple[Matrices, Matrices]:
    """The rotations that bring a limb's end as near as it goes to `target`, which is measured from its top.

    The `lower` bone flexes about the unit axis `hinge`, and the whole limb then swings the shortest way. Returns the
    swing and the flexion, in the frame of the arguments.
    """
    upper_across, lower_across = np.cross(hinge, upper), np.cross(hinge, lower)
    wanted = (np.vecdot(target, target) - np.vecdot(upper, upper) - np.vecdot(lower, lower)) / 2
    wanted -= np.vecdot(hinge, upper) * np.vecdot(hinge, lower)
    cosines = wanted / (np.linalg.norm(upper_across, axis=-1) * np.linalg.norm(lower_across, axis=-1) + 1e-30)
    bent = np.arctan2(np.vecdot(upper_across, lower), np.vecdot(upper_across, lower_across))
    flexion = from_rotation_vectors(hinge * (np.arccos(cosines.clip(MAX_FLEXION_COSINE, 1)) - bent)[..., None])
    return shortest_arc(upper + np.matvec(flexion, lower), target), flexion
