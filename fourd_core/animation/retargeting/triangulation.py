"""A still mesh's joints and body plan, from the joint network's view of it from all round."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from fourd_core.geometry.camera import Camera, orbit_rotation
from fourd_core.geometry.mesh import Mesh, Points, normalise
from fourd_core.joints.coordinates import from_crop_coordinates
from fourd_core.joints.estimator import JointEstimator
from fourd_core.progress import Progress, with_progress
from fourd_core.render.shading import Light, render_rgba
from fourd_core.skeleton.body_plans import PLAN_NAMES, BodyPlan

VIEWS = tuple((azimuth + 22.5, 8.0) for azimuth in range(0, 360, 45))
"""Azimuth and elevation. None is along an axis, where a symmetric body's limbs would hide each other."""
CAMERA, DISTANCE = Camera.from_fov(288, 288, 24), 5.0
LIGHT = Light(sun=0.6, sky=0.75)
DEPTH_WEIGHT = 0.03
"""Of a view's estimate along its own ray, relative to across it."""
CAUCHY_SCALE = 0.04
"""Of the radius of the mesh's bounding sphere."""
MAX_ASYMMETRY = 0.05
"""The mean distance from the joints to their mirror image, in the same unit."""
ITERATIONS = 8


@dataclass(frozen=True)
class JointViews:
    """Each view's estimate of every body plan's joints, in the mesh's axes and unit."""

    positions: Float[np.ndarray, "view joint 3"]
    confidences: Float[np.ndarray, "view joint"]
    cameras: Points
    radius: float
    plan_probabilities: dict[str, float]


def view_joints(mesh: Mesh, estimator: JointEstimator, progress: Progress) -> JointViews:
    """The mesh has +Y up, and may face any way."""
    centre, backbone = mesh.bounds.mean(axis=0), estimator.backbone
    radius = float(np.linalg.norm(mesh.vertices - centre, axis=1).max())
    unit, offset = mesh.transformed(1 / radius, -centre / radius), np.array([0, 0, -DISTANCE])
    positions, confidences, probabilities, cameras = [], [], [], []
    for view in with_progress(VIEWS, "Finding the character's joints", len(VIEWS), progress):
        rotation = orbit_rotation(*view)
        seen = unit.transformed(rotation, offset)
        picture = render_rgba(seen, CAMERA, LIGHT)
        crop = backbone.crop(picture[..., :3], picture[..., 3] >= picture[..., 3].max() / 2, CAMERA)
        (estimate,) = estimator.estimate(backbone.encode_images([crop]))
        joints = from_crop_coordinates(estimate.joints, -seen.centroid() @ crop.rotation[:, 2], crop.tan_half_fov)
        positions.append(centre + radius * (joints @ crop.rotation.T - offset) @ rotation)
        cameras.append(centre - radius * offset @ rotation)
        confidences.append(estimate.confidences)
        probabilities.append(estimate.plan_probabilities)
    plans = dict(zip(PLAN_NAMES, np.mean(probabilities, axis=0).tolist(), strict=True))
    return JointViews(np.array(positions), np.array(confidences), np.array(cameras), radius, plans)


def triangulate(views: JointViews, plan: BodyPlan) -> Points:
    """Robust least squares over the views. A view may have exchanged the left and right of any pair of limbs."""
    positions, confidences = views.positions[:, plan.rows].copy(), views.confidences[:, plan.rows] + 0.01
    sided = plan.twins != np.arange(len(plan.joints))
    limbs = plan.subtrees[:, sided & ~sided[plan.parents]] > 0
    pairs = np.unique(limbs | limbs[plan.twins], axis=1).T

    def precisions() -> np.ndarray:
        rays = normalise(positions - views.cameras[:, None])
        return np.eye(3) - (1 - DEPTH_WEIGHT) * rays[..., None] * rays[..., None, :]

    def squared_errors(joints: Points) -> np.ndarray:
        errors = (positions - joints) / (CAUCHY_SCALE * views.radius)
        return np.vecdot(errors, np.matvec(precisions(), errors))

    joints = (confidences[..., None] * positions).sum(axis=0) / confidences.sum(axis=0)[:, None]
    for _ in range(ITERATIONS):
        gains = np.log1p(squared_errors(joints)) - np.log1p(squared_errors(joints[plan.twins]))
        swapped = ((gains @ pairs.T > 0) @ pairs)[..., None]
        positions = np.where(swapped, positions[:, plan.twins], positions)
        confidences = np.where(swapped[..., 0], confidences[:, plan.twins], confidences)
        weighted = (confidences / (1 + squared_errors(joints)))[..., None, None] * precisions()
        joints = np.linalg.solve(weighted.sum(axis=0), np.matvec(weighted, positions).sum(axis=0)[..., None])[..., 0]
    return _symmetrised(joints, plan, views.radius)


def _symmetrised(joints: Points, plan: BodyPlan, radius: float) -> Points:
    """Averaged with their mirror image, unless the pose is plainly not symmetric."""
    centred = (joints - joints.mean(axis=0)) * (1, 0, 1)
    normal = np.linalg.eigh(centred.T @ centred[plan.twins])[1][:, 0]  # Of the upright plane that fits best.
    mirrored = (joints - 2 * np.outer(centred @ normal, normal))[plan.twins]
    symmetric = np.linalg.norm(mirrored - joints, axis=1).mean() < MAX_ASYMMETRY * radius
    return (joints + mirrored) / 2 if symmetric else joints
