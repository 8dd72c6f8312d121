"""Where a quadruped's skull and ears are: by its landmarks, or by the tips in the mask where it faces the camera."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from jaxtyping import Float

from fourd_core.geometry.mesh import Points, Vector, normalise
from fourd_core.geometry.rotations import about_y
from fourd_core.rigging.named.body import Body
from fourd_core.rigging.named.face import Face
from fourd_core.rigging.named.portrait import CANDIDATES, Portrait
from fourd_core.rigging.observation import Observation, ObservedClip
from fourd_core.rigging.template import evenly_spaced
from fourd_core.runtime.threads import thread_map
from fourd_core.skeleton.body_plans import QUADRUPED
from fourd_core.skeleton.kinematics import FramePose, PoseSequence
from fourd_core.skeleton.priors import MIRROR

HEAD, NOSE = QUADRUPED.indices("head", "nose")
OPENING, MIN_HEIGHT, REACH = 0.25, 0.08, 0.35
"""As shares of the distance between the ears' landmarks: the radius of a disc that fits in a head and in no ear; how
far an ear stands out of what such discs cover; and how far its tip may be from its landmark."""
MIN_SPAN, MIN_FRAMES = 12, 2
"""In the crop's pixels, for the ears to be told apart; and the frames in which both must be."""
SKULL, ROOT_HEIGHT = 0.62, 0.76
"""The skull's radius over the distance between the ears' roots; and their height over its centre, in radii."""
SHORT_MUZZLE, MAX_ASIDE = np.array([0, -0.3, 1.12]), 0.4
"""In those radii. The muzzle is short if the nose's joint is further than that from the face's plane of symmetry, or if
no frame shows its length."""
PROFILE = 0.5
"""The cosine of the angle between the muzzle and the line of sight, under which its length shows."""

Landmarks = Float[np.ndarray, "frame landmark 3"]


@dataclass(frozen=True)
class AnimalHead:
    portrait: Portrait
    """Its face's origin is the skull's centre, and its unit is the skull's radius."""
    tips: Float[np.ndarray, "2 3"]
    """Of the left ear and the right one, in that face's frame."""
    nose: Vector | None = None
    """Likewise, where the skull was seen from the front and replaces the fitted one."""


def find_animal_head(clip: ObservedClip, body: Body, poses: PoseSequence, landmarks: Landmarks) -> AnimalHead:
    """`landmarks` are the eyes and then the ears' tips."""
    positions = evenly_spaced(len(clip.meshed_frames), CANDIDATES)
    frames = clip.meshed_frames[positions]
    views = list(zip(positions, body.skeleton.frame_poses(poses[frames]), landmarks[frames], strict=True))
    found = [each for each in thread_map(lambda view: _from_the_front(clip, *view), views) if each]
    if len(found) >= min(MIN_FRAMES, len(views)):
        head = max(found, key=lambda each: each[0])[1]
        forwards = [pose.rotations[HEAD] @ head.portrait.face.rotation[:, 2] for _, pose, _ in views]
        in_profile = np.abs(np.vecdot(forwards, normalise(clip.rays[frames]))).min() < PROFILE
        return head if in_profile else replace(head, nose=SHORT_MUZZLE)

    joint, on_head = body.skeleton.joints[HEAD], body.weights[:, HEAD] > 0.4
    skull = body.mesh.vertices[
        np.argsort(np.linalg.norm(body.mesh.vertices - joint, axis=1) + ~on_head)[: on_head.sum() // 2 + 8]
    ]
    centre = (skull.min(axis=0) + skull.max(axis=0)) / 2 * (0, 1, 1)
    face = Face(centre, np.eye(3), float(np.ptp(skull[:, :2], axis=0).mean() / 2))
    tips = np.vstack([face.from_body(_at_rest(pose, points[2:])) for _, pose, points in views])
    tip = np.median(np.column_stack([np.abs(tips[:, 0]), tips[:, 1:]]), axis=0)
    return AnimalHead(Portrait(face), np.array([tip, tip * MIRROR]))


def _at_rest(pose: FramePose, points: Points) -> Points:
    return (points - pose.positions[HEAD]) @ pose.rotations[HEAD] + pose.skeleton.joints[HEAD]


def _from_the_front(
    clip: ObservedClip, position: int, pose: FramePose, landmarks: Points
) -> tuple[float, AnimalHead] | None:
    """If the mask shows both ears. With a score, which is high for a face that looks at the camera."""
    observation = clip.observations(position)
    pixels, depth = observation.project(landmarks)[:, :2], observation.project(pose.positions[[HEAD]])[0, 2]
    if (ears := _ears_in_mask(observation, pixels[2:])) is None:
        return None
    flat = observation.unproject(np.vstack([*ears, pixels[:2].mean(axis=0)]), np.full(5, depth))
    tips, roots, eyes, towards = flat[:2], flat[2:4], flat[4], observation.crop.rotation[:, 2]
    left, span = normalise(roots[0] - roots[1]), float(np.linalg.norm(roots[0] - roots[1]))
    up, radius = np.cross(towards, left), SKULL * span
    if (tips.mean(axis=0) - roots.mean(axis=0)) @ up < 0 or (roots.mean(axis=0) - eyes) @ up < 0:
        return None  # From behind, the left ear is on the left.
    centre = roots.mean(axis=0) - ROOT_HEIGHT * radius * up
    yaw = float(np.arcsin(np.clip((eyes - centre) @ left / radius, -0.7, 0.7)))
    axes = np.column_stack([left, up, np.cross(left, up)]) @ about_y(yaw)
    face = Face(_at_rest(pose, centre), pose.rotations[HEAD].T @ axes, radius)
    nose = face.from_body(pose.skeleton.joints[NOSE])
    nose = nose if abs(nose[0]) < MAX_ASIDE and nose[2] > 0.5 else SHORT_MUZZLE
    tips = (tips - np.outer((tips - centre) @ left * np.tan(yaw), towards) - centre) @ axes / radius
    return span * np.cos(yaw) ** 2, AnimalHead(Portrait(face, position), tips, nose)


def _ears_in_mask(observation: Observation, landmarks: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The tips and the roots of the two pieces that a morphological opening takes off the mask there."""
    mask, span = observation.crop_mask.view(np.uint8), float(np.linalg.norm(landmarks[0] - landmarks[1]))
    if span < MIN_SPAN:
        return None
    cores = cv2.distanceTransform(mask, cv2.DIST_L2, 5) > OPENING * span
    heights = (cv2.distanceTransform((~cores).view(np.uint8), cv2.DIST_L2, 5) - OPENING * span) * mask
    count, labels = cv2.connectedComponents((heights > 1).view(np.uint8))
    pieces = [(np.argwhere(own)[:, ::-1] + 0.5, heights[own]) for own in (labels == label for label in range(1, count))]
    pieces = [(pixels, own) for pixels, own in pieces if MIN_HEIGHT * span < own.max() < span]
    if not pieces:
        return None
    tips = np.array([pixels[own.argmax()] for pixels, own in pieces])
    distances = np.linalg.norm(landmarks[:, None] - tips, axis=2)
    if len(set(chosen := distances.argmin(axis=1))) < 2 or distances.min(axis=1).max() > REACH * span:
        return None
    return tips[chosen], np.array([pieces[i][0][pieces[i][1] < pieces[i][1].min() + 1].mean(axis=0) for i in chosen])
