"""Where a person's face is on the head. The network's landmarks may be an eye's width out, so the mean face is
registered to the picture, by the cross-entropy method on their normalised cross-correlation."""

from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np
from jaxtyping import Float

from fourd_core.geometry.camera import look_rotation
from fourd_core.geometry.mesh import Matrix, Points, Vector
from fourd_core.geometry.rotations import from_rotation_vectors
from fourd_core.rigging.named.body import Body
from fourd_core.rigging.named.mean_face import mean_face, scan_coordinates
from fourd_core.rigging.observation import Observation
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.skeleton.kinematics import FramePose

HEAD, TOP = HUMAN.indices("Head", "HeadTop_End")
BONE, ORIGIN = 0.213, np.array([0, 0.06, 0.019])
"""The length of the mean face's head bone, and its origin from the head's joint. Lengths here are in its metres."""
FRONT, MAX_SHIFT = 0.096, 0.025
"""How far in front of that origin a head with no nose ends, and how far the face may move to lie there."""
SIGMAS = np.array([0.13, 0.25, 0.1, 0.008, 0.014, 0.07])
"""The prior's: pitch, yaw and roll; a shift across the picture and up it; and the log of the scale."""
PRIOR_WEIGHT, OUTSIDE_WEIGHT = 0.012, 2.0
"""Against the correlation: of the squared deviations, and of the share of the face that is outside the mask."""
PROFILE_POINTS, PROFILE_WEIGHT = 12, 0.1
"""From the side, so many points in front of the face should be outside the mask. This is a share of that weight."""
SAMPLES, ELITE = (900, 300, 200, 150), 20
PIXEL, SIDE = 0.0035, 112
"""Of the picture of the head."""
BAND = (0.004, 0.018)
"""The blurs whose difference is correlated."""
MIN_MATCH = 0.45
"""With a lower score, the face is taken to be hidden."""


@dataclass(frozen=True)
class Face:
    """Places a face on a body at rest: the mean face for a person, and a skull of radius 1 for a quadruped."""

    origin: Vector
    rotation: Matrix
    scale: float

    def to_body(self, points: Points) -> Points:
        return self.origin + self.scale * points @ self.rotation.T

    def from_body(self, points: Points) -> Points:
        return (points - self.origin) @ self.rotation / self.scale


def usual_face(body: Body) -> Face:
    """Where the skeleton has it."""
    joints = body.skeleton.joints
    scale = float(np.linalg.norm(joints[TOP] - joints[HEAD])) / BONE
    return at_front(body, Face(joints[HEAD] + scale * ORIGIN, np.eye(3), scale))


def at_front(body: Body, face: Face) -> Face:
    """Moved forwards or back to the front of the body's head."""
    x, y, z = face.from_body(body.mesh.vertices).T
    front = z[(np.abs(x) < 0.04) & (np.abs(y - 0.01) < 0.05) & (body.weights[:, HEAD] > 0.5)].max(initial=0)
    return replace(face, origin=face.to_body(np.array([0, 0, np.clip(front - FRONT, -MAX_SHIFT, MAX_SHIFT)])))


def register_face(usual: Face, pose: FramePose, observation: Observation) -> tuple[Face, float]:
    """The face that best matches this frame, and a score of up to 1."""
    turned, offset = pose.transforms[HEAD, :3, :3], pose.transforms[HEAD, :3, 3]
    centre = turned @ usual.origin + offset + observation.origin
    picture, axes = _head_picture(observation, centre, usual.scale)
    points, normals, pattern = _pattern()
    to_picture = axes.T @ turned
    # From the side there is little to correlate, but the network's yaw is sure and the outline is the profile.
    sigmas = SIGMAS * np.array([1, np.clip(to_picture[2, 2], 0.25, 1), 1, 1, 1, 1])
    sides = np.where(normals.any(axis=1), 1 / len(points), -PROFILE_WEIGHT * (to_picture[2, 2] < 0.35) / PROFILE_POINTS)

    def scores(samples: Float[np.ndarray, "sample 6"]) -> np.ndarray:
        steps = samples * sigmas
        rotations = (to_picture @ from_rotation_vectors(steps[:, :3])).astype(np.float32)
        scales, shifts = np.exp(steps[:, 5:]).astype(np.float32), steps[:, 3:5].astype(np.float32)
        x, y = (scales * (rotations[:, axis] @ points.T) + shifts[:, [axis]] for axis in (0, 1))
        middle = (SIDE - 1) / 2
        seen, outside = cv2.split(cv2.remap(picture, middle + x / PIXEL, middle - y / PIXEL, cv2.INTER_LINEAR))
        weights = (rotations[:, 2] @ normals.T).clip(1e-4, None)
        weights /= weights.sum(axis=1, keepdims=True)
        seen -= np.vecdot(weights, seen)[:, None]
        variances = np.vecdot(weights, seen**2) * (weights @ pattern**2 - (weights @ pattern) ** 2)
        correlation = (weights * seen) @ pattern / np.sqrt(variances + 1e-9)
        return correlation - OUTSIDE_WEIGHT * outside @ sides - PRIOR_WEIGHT * (samples**2).sum(axis=1)

    rng, elite, spread = np.random.default_rng(0), np.zeros((ELITE, len(SIGMAS))), 1.2
    for count in SAMPLES:
        samples = np.vstack(
            [elite, elite[rng.integers(ELITE, size=count)] + rng.normal(0, spread, (count, len(SIGMAS)))]
        )
        ranked = scores(samples)
        elite, spread = samples[np.argsort(-ranked)[:ELITE]], spread * 0.45
    best = elite[0] * sigmas
    origin = usual.origin + usual.scale * best[3:5] @ to_picture[:2]
    return Face(origin, from_rotation_vectors(best[:3]), usual.scale * float(np.exp(best[5]))), float(ranked.max())


def _head_picture(observation: Observation, centre: Vector, scale: float) -> tuple[np.ndarray, Matrix]:
    """Its channels are the band-passed log of the green, and 1 outside the mask. With its axes, as columns."""
    axes = look_rotation(centre)
    steps = (np.indices((2 * SIDE, 2 * SIDE)).reshape(2, -1).T[:, ::-1] + 0.5 - SIDE) * (1, -1) * scale * PIXEL / 2
    pixels = (observation.camera.project(centre + steps @ axes.T[:2])[:, :2] - 0.5).astype(np.float32)
    green, mask = (
        cv2.resize(cv2.remap(layer, pixels.reshape(2 * SIDE, -1, 2), None, cv2.INTER_LINEAR), (SIDE, SIDE))
        for layer in (observation.image, observation.mask.view(np.uint8))
    )
    return np.dstack([_band_passed(np.log(green[..., 1] + np.float32(20)), PIXEL, PIXEL), np.float32(1) - mask]), axes


def _band_passed(image: np.ndarray, width: float, height: float) -> np.ndarray:
    """`width` and `height` are a pixel's."""
    fine, coarse = (cv2.GaussianBlur(image, (0, 0), sigma / width, sigmaY=sigma / height) for sigma in BAND)
    return fine - coarse


@cache
def _pattern() -> tuple[Points, Points, np.ndarray]:
    """Points from the brows to the lips, their normals, and their band-passed colour; then some just in front of the
    profile, with neither."""
    face, (heights, azimuths) = mean_face(), scan_coordinates()
    chosen = (np.abs(heights) < 0.066) & (np.abs(azimuths) < 0.62 + 2 * heights.clip(None, 0))
    chosen &= (np.indices(chosen.shape) % np.array([3, 2])[:, None, None] == 0).all(axis=0)
    pattern = _band_passed(np.log(face.tints[..., 1] + 0.15), 0.0033, 0.002)
    before = face.points[np.linspace(40, 96, PROFILE_POINTS, dtype=int), len(pattern) // 2] + np.array(
        [0, 0, 0.008], np.float32
    )
    normals, pattern = (
        np.pad(face.normals[chosen], ((0, len(before)), (0, 0))),
        np.pad(pattern[chosen], (0, len(before))),
    )
    return np.vstack([face.points[chosen], before]), normals, pattern
