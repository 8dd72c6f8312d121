"""Scores of a rigged asset that need its vertices to follow the subject."""

from collections.abc import Sequence
from itertools import permutations

import numpy as np
from jaxtyping import Float
from scipy.spatial import KDTree

from fourd_core.geometry.mesh import Mesh
from fourd_core.metrics.alignment import fit_alignment, sample_surfaces
from fourd_core.metrics.joints import pck
from fourd_core.rigging.observation import VISIBILITY_TOLERANCE, ObservedClip, sample_nearest
from fourd_core.skeleton.asset import RiggedAsset


def drifts(meshes: Sequence[Mesh], truth: Sequence[Mesh]) -> Float[np.ndarray, " frame"]:
    """Aligned as `clip`, each vertex's mean distance from the true one that was nearest to it in the first frame."""
    transforms = fit_alignment(sample_surfaces(meshes, 2000, seed=0), sample_surfaces(truth, 2000, seed=1), "clip")
    ours, theirs = (
        transform(np.array([mesh.vertices for mesh in sequence]))
        for transform, sequence in zip(transforms, (meshes, truth), strict=True)
    )
    return np.linalg.norm(ours - theirs[:, KDTree(theirs[0]).query(ours[0])[1]], axis=-1).mean(axis=1)


def pck_transfer(
    asset: RiggedAsset,
    clip: ObservedClip,
    frames: Sequence[int],
    points: Float[np.ndarray, "labelled joint 2"],
    mask_areas: Float[np.ndarray, " labelled"],
) -> float:
    """PCK-T: each labelled point takes the nearest visible vertex, which is carried to every other labelled frame."""
    pixels, nearest = [], []
    for frame, labels in zip(frames, points, strict=True):
        observation, mesh = clip.observations(int(clip.meshed_frames.searchsorted(frame))), asset.pose(frame)
        in_crop = observation.project(mesh.vertices)
        hidden = in_crop[:, 2] > sample_nearest(observation.depths(mesh), in_crop) + VISIBILITY_TOLERANCE
        pixels.append(observation.camera.project(mesh.vertices + observation.origin)[:, :2])
        nearest.append(np.flatnonzero(~hidden)[KDTree(pixels[-1][~hidden]).query(np.nan_to_num(labels))[1]])
    sources, targets = np.transpose(list(permutations(range(len(frames)), 2)))
    carried = np.array([pixels[target][nearest[source]] for source, target in zip(sources, targets, strict=True)])
    return pck(carried, points[targets] + 0 * points[sources], mask_areas[targets])
