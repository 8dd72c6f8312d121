"""A quadruped's ears, and a round skull with a muzzle. Lengths are in radii of the skull."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d
from trimesh.creation import icosphere

from fourd_core.geometry.mesh import Mesh, Vector, concatenate_meshes, nearest_rotation, normalise
from fourd_core.geometry.rotations import to_rotation_vectors
from fourd_core.rigging.named.body import Body
from fourd_core.rigging.named.capsules import capsule_union
from fourd_core.rigging.named.ears import HEAD, AnimalHead, Landmarks
from fourd_core.rigging.named.face import Face
from fourd_core.rigging.named.magnification import Magnification
from fourd_core.skeleton.body_plans import QUADRUPED
from fourd_core.skeleton.kinematics import PoseSequence
from fourd_core.skeleton.priors import MIRROR

MAGNIFICATION, LARGE = 2.0, 0.3
"""The most, and the radius that needs none. The subject is 2 units long."""
PRICKED, HANGING = (0.5, 0.17, 0.85), (0.5, 0.13, 0.3)
"""An ear's half width and half thickness, and how much it tapers."""
MIN_LENGTH, MAX_LENGTH = 1.35, 2.4
"""How far from the skull's centre a pricked ear ends."""
HANGING_ENDS = np.array([[0.7, 0.65, -0.15], [1.05, -0.4, 0]])
SMALL_TIP = np.array([0.85, 1.0, -0.5])
LONG_NECK = 0.62
"""As a share of the trunk's length."""


def magnified_head(head: AnimalHead) -> Magnification:
    face = head.portrait.face
    factor = float(np.clip(LARGE / face.scale, 1.2, MAGNIFICATION))
    return Magnification(face.to_body(np.array([0, 0.4, 0.2])), 1.5 * face.scale, factor)


def following_landmarks(
    body: Body, head: AnimalHead, poses: PoseSequence, landmarks: Landmarks, frame: int
) -> tuple[Body, AnimalHead, PoseSequence]:
    """With the face that `frame` shows looking straight ahead at rest, and turning as the landmarks do.

    The nose and the chin, which turn the fitted head, are poor guides to an animal that faces the camera.
    """
    face, joint, skeleton = head.portrait.face, body.skeleton.joints[HEAD], body.skeleton
    level = Face(joint + (face.origin - joint) @ face.rotation, np.eye(3), face.scale)

    rotations = np.array([pose.rotations for pose in skeleton.frame_poses(poses)])
    centred = gaussian_filter1d(landmarks - landmarks.mean(axis=1, keepdims=True), 1, axis=0, mode="nearest")
    turned = nearest_rotation(centred.mT @ centred[frame]) @ rotations[frame, HEAD] @ face.rotation
    (joints, axes), angles = skeleton.prior.degrees_of_freedom, poses.angles.copy()
    local = to_rotation_vectors(rotations[:, QUADRUPED.parents[HEAD]].mT @ turned)
    angles[:, joints == HEAD] = local[:, axes[joints == HEAD]]
    following = replace(poses, angles=angles)

    # The neck is reshaped at rest so that it looks as it did in that frame.
    before, after = (skeleton.frame_poses(each[np.array([frame])])[0] for each in (poses, following))
    gaps, linear = (
        body.posed(before).vertices - body.posed(after).vertices,
        body.linear_parts(after, np.arange(len(body.weights))),
    )
    body = body.with_vertices(body.mesh.vertices + np.matvec(np.linalg.pinv(linear, 0.2), gaps))
    return body, replace(head, portrait=replace(head.portrait, face=level)), following


def with_ears(body: Body, head: AnimalHead) -> Body:
    """Those whose tips are not over the skull hang as a dog's do, or on a long neck are small."""
    pelvis, withers, skull = body.skeleton.joints[QUADRUPED.indices("pelvis", "withers", "head")]
    long_neck = np.linalg.norm(skull - withers) > LONG_NECK * np.linalg.norm(withers - pelvis)
    pricked = head.nose is not None or np.linalg.norm(head.tips[0]) < min(2 * head.tips[0, 1], 2 * MAX_LENGTH)
    tips = head.tips if pricked else np.array([SMALL_TIP, SMALL_TIP * MIRROR])
    ears = [_ear(tip, side, not (pricked or long_neck)) for tip, side in zip(tips, (1, -1), strict=True)]
    return _joined(body, head, concatenate_meshes(ears))


def with_skull(body: Body, head: AnimalHead) -> Body:
    """If it was seen from the front. There the fit spreads the head and the neck to cover the ears, so they are drawn
    in again."""
    if head.nose is None:
        return body
    face, neck = head.portrait.face, body.share("withers")
    points = face.from_body(body.mesh.vertices)
    above = (2 * neck).clip(max=1) * (2 * points[:, 1]).clip(0, 1)
    points[:, :2] *= 1 - above[:, None] * _beyond(points[:, :2], 0.95)
    ruff = (-2 * points[:, 1] - 0.2).clip(0, 1) * (1.6 - 2 * points[:, 2]).clip(0, 1)
    drawn_in = np.maximum(body.share("head"), neck * (points[:, 2] - 0.3).clip(0, 1)) * (1 - ruff)
    points *= 1 - drawn_in[:, None] * _beyond(points, 0.9)
    cheek, snout = np.array([0.12, -0.08, 0]), head.nose - 0.28 * normalise(head.nose)
    skull = capsule_union([(cheek, cheek * MIRROR, 0.95, 0.95), (snout * 0.4, snout, 0.62, 0.32)], 0.12)
    return _joined(body.with_vertices(face.to_body(points)), head, skull)


def _beyond(points: np.ndarray, radius: float) -> np.ndarray:
    """The share of each one's distance from the origin that is past `radius`."""
    return 1 - radius / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), radius)


def _joined(body: Body, head: AnimalHead, part: Mesh) -> Body:
    weights = np.eye(body.weights.shape[1], dtype=np.float32)[[HEAD] * len(part.vertices)]
    return body.joined(part.with_vertices(head.portrait.face.to_body(part.vertices)), weights)


def _ear(tip: Vector, side: int, hanging: bool) -> Mesh:
    if hanging:
        (root, tip), (width, thickness, taper), opening = (
            HANGING_ENDS * (side, 1, 1),
            HANGING,
            np.array([-side, -0.3, 0]),
        )
    else:
        tip = normalise(tip) * np.clip(np.linalg.norm(tip) + 0.05, MIN_LENGTH, MAX_LENGTH)
        root, (width, thickness, taper) = normalise(tip * (0.8, 1, 0.5)) * 0.65, PRICKED
        opening = np.array([0.4 * side, 0, 1])
    ball, along = icosphere(3), tip - root
    across = normalise(np.cross(along, opening))
    x, y, z = ball.vertices.T
    share, fullness = (y + 1) / 2, np.maximum(np.hypot(x, z), 0.55)
    x, z = (each / fullness * (1 - taper * share**1.5) for each in (x, z))
    local = np.column_stack([width * x, 1.06 * share, thickness * (z + 1.2 * x**2)])
    return Mesh(local, ball.faces).transformed(
        np.column_stack([across, along, normalise(np.cross(across, along))]), root
    )
