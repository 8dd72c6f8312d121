"""The shape at rest, from what all the frames' meshes say of it."""

from collections.abc import Iterable

import numpy as np
from scipy.spatial import KDTree

from fourd_core.geometry.surface import diffused
from fourd_core.rigging.matching import NORMAL
from fourd_core.rigging.puppet import Pose, Puppet
from fourd_core.rigging.view import View

MOST_POINTS = 6000
SMOOTHING = 4


def pooled(puppet: Puppet, frames: Iterable[tuple[Pose, View]]) -> Puppet:
    """Each vertex moves along its normal by the median of its distances to the frames' own surfaces."""
    rest = puppet.mesh()
    normals, offsets = rest.vertex_normals(), []
    for pose, view in frames:
        points, facing = puppet.skin.at(pose), puppet.skin.turned(pose, normals)
        some = np.s_[:: len(view.mesh.vertices) // MOST_POINTS + 1]
        theirs, their_facing = view.mesh.vertices[some], view.mesh.vertex_normals()[some]
        tree = KDTree(np.hstack([theirs, NORMAL * their_facing]), balanced_tree=False)
        nearest = tree.query(np.hstack([points, NORMAL * facing]), eps=0.3)[1]
        heights, agreement = (
            np.einsum("vd,vd->v", x, their_facing[nearest]) for x in (theirs[nearest] - points, facing)
        )
        offsets.append(heights * agreement.clip(0) * view.in_picture(points))
    return puppet.reshaped(
        puppet.skin.points + diffused(rest, np.median(offsets, axis=0)[:, None] * normals, SMOOTHING)
    )
