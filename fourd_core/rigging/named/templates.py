"""The bodies that a fit starts from: the training people's mean, and a quadruped made of tapered capsules."""

from functools import cache
from pathlib import Path

import numpy as np
import torch

from fourd_core.formats.weights import WeightFile, read_weights, write_weights
from fourd_core.geometry.mesh import Mesh, Points
from fourd_core.geometry.surface import laplacian_smooth
from fourd_core.geometry.voxels import VoxelGrid
from fourd_core.rigging.named.body import Body
from fourd_core.rigging.named.capsules import capsule_distance
from fourd_core.rigging.named.mean_face import KIND, MEAN_BODY_FILE, MeanFace
from fourd_core.rigging.template import decimate
from fourd_core.runtime.hub import shipped
from fourd_core.skeleton.kinematics import NamedSkeleton
from fourd_core.skeleton.priors import HUMAN_PRIOR, MIRROR
from fourd_core.skeleton.skinning import limit_influences

FACES = 3000
"""Few enough that half precision holds the vertices' indices exactly."""
MEAN_SKELETON = NamedSkeleton(HUMAN_PRIOR, HUMAN_PRIOR.joints)

CAPSULES = (
    ("pelvis", "belly", "flank", 0.22, 0.24),
    ("spine", "flank", "chest", 0.24, 0.23),
    ("withers", "throat", "head", 0.17, 0.11),
    ("head", "head", "muzzle", 0.125, 0.06),
    ("pelvis", "belly", "tail_base", 0.18, 0.05),
    ("tail_base", "tail_base", "tail_tip", 0.045, 0.03),
    ("left_shoulder", "left_shoulder", "left_front_knee", 0.1, 0.045),
    ("left_front_knee", "left_front_knee", "left_front_foot", 0.045, 0.042),
    ("left_hip", "left_hip", "left_hind_knee", 0.13, 0.09),
    ("left_hind_knee", "left_hind_knee", "left_hock", 0.09, 0.045),
    ("left_hock", "left_hock", "left_hind_foot", 0.045, 0.042),
)
"""The joint that carries each, its two ends, and their radii as shares of the trunk's length."""
BLEND = 0.025
"""The same share, over which capsules and their skin weights run into each other."""


def template_for(skeleton: NamedSkeleton) -> Body:
    return _mean_body().on_skeleton(skeleton) if skeleton.prior is HUMAN_PRIOR else _quadruped(skeleton)


def write_mean_body(path: Path, body: Body, face: MeanFace, people: int) -> None:
    arrays = {"vertices": body.mesh.vertices, "faces": body.mesh.faces, "weights": body.weights}
    arrays |= {"face_radii": face.radii, "face_tints": face.tints}
    write_weights(path, KIND, WeightFile({name: torch.tensor(x) for name, x in arrays.items()}, {"people": people}))


@cache
def _mean_body() -> Body:
    arrays = {name: x.numpy() for name, x in read_weights(shipped("weights") / MEAN_BODY_FILE, KIND).tensors.items()}
    mesh = Mesh(arrays["vertices"], arrays["faces"].astype(np.int32))
    return Body(MEAN_SKELETON, mesh, limit_influences(arrays["weights"]))


def _quadruped(skeleton: NamedSkeleton) -> Body:
    plan = skeleton.prior.plan
    ends = dict(zip(plan.joints, skeleton.joints, strict=True))
    size = np.linalg.norm(ends["withers"] - ends["pelvis"])
    down = np.array([0, -0.14 * size, 0])  # The spine's joints lie near the back line.
    ends |= {"belly": ends["pelvis"] + 0.8 * down, "flank": ends["spine"] + down, "chest": ends["withers"] + down}
    ends |= {"throat": ends["withers"] + 0.6 * down, "muzzle": 0.4 * (ends["nose"] + ends["chin"]) + 0.2 * ends["head"]}
    carriers = plan.indices(*(capsule[0] for capsule in CAPSULES))

    def closeness(points: Points) -> np.ndarray:
        """To each capsule of the point's own side. Their sum is over 1 inside the body."""
        left = np.where(points[:, :1] < 0, points * MIRROR, points).astype(np.float32)
        distances = [capsule_distance(left / size, ends[a] / size, ends[b] / size, *r) for _, a, b, *r in CAPSULES]
        return np.exp(-np.transpose(distances) / BLEND).clip(1e-20)

    grid = VoxelGrid.around(Mesh(skeleton.joints, np.zeros((0, 3), int)).bounds, 0.034 * size, 0.27 * size)
    solid = closeness(grid.centres(np.indices(grid.shape).reshape(3, -1).T)).sum(axis=1)
    mesh = decimate(grid.surface((0.5 + 0.5 * np.log(solid)).clip(0, 1).reshape(grid.shape), 0.3), FACES)
    weights = closeness(mesh.vertices) @ np.eye(len(plan.joints))[carriers]
    weights = np.where(mesh.vertices[:, :1] < 0, weights[:, plan.twins], weights) / weights.sum(axis=1, keepdims=True)
    return Body(skeleton, mesh, limit_influences(laplacian_smooth(mesh, weights, 3)))
