"""A body's texture: the sharpest view from each side, over the mean of frames from across the clip."""

from functools import reduce
from operator import iadd

import cv2
import numpy as np

from fourd_core.geometry.mesh import Points, Texture, normalise
from fourd_core.progress import Progress, with_progress
from fourd_core.rigging.named.body import Body
from fourd_core.rigging.observation import Observation, ObservedClip
from fourd_core.rigging.template import evenly_spaced
from fourd_core.rigging.texture.atlas import IOU_EXPONENT, Atlas, WeightedColors
from fourd_core.rigging.texture.unseen import fill_unseen
from fourd_core.runtime.threads import thread_map
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.skeleton.kinematics import FramePose, PoseSequence

CANDIDATES, MEAN_FRAMES, SIDES = 24, 12, 6
KEYFRAME_WEIGHT, FACE_WEIGHT = 5.0, 60.0
"""Against the mean's. An even average would blur the texture, so one frame has nearly all the say in the face."""
COLOR_TOLERANCE = 60.0
"""A keyframe's colour that is much further than this from the mean's, out of 255, is likely another part's."""


def paint_body(
    clip: ObservedClip, body: Body, poses: PoseSequence, size: int, progress: Progress
) -> tuple[Texture, int]:
    """The texture, and the frame that its face comes from."""
    progress("Unwrapping the mesh", 0, None)
    positions = evenly_spaced(len(clip.meshed_frames), CANDIDATES)
    frame_poses = dict(zip(positions, body.skeleton.frame_poses(poses[clip.meshed_frames[positions]]), strict=True))
    atlas, head = Atlas(body.mesh, size), "Head" if body.skeleton.prior.plan is HUMAN else "head"

    def samples(position: int) -> WeightedColors:
        return atlas.sample(body.posed(frame_poses[position]), clip.observations(position))

    def view(position: int) -> tuple[float, float, float]:
        return _view(body, frame_poses[position], clip.observations(position), head)

    views = with_progress(thread_map(view, positions), "Choosing the views", len(positions), progress)
    azimuths, scores, facing = np.transpose(list(views))
    sides = np.round((azimuths - azimuths[scores.argmax()]) / (2 * np.pi) * SIDES) % SIDES
    keyframes = [positions[np.where(sides == side, scores, -1).argmax()] for side in np.unique(sides)]
    clear = _clear_of_hands(body, list(frame_poses.values()), clip.rays[clip.meshed_frames[positions]])
    face = positions[(scores * (1.05 + facing) ** 2 * clear).argmax()]

    averaged = [positions[i] for i in evenly_spaced(len(positions), MEAN_FRAMES)]
    sums = reduce(iadd, with_progress(thread_map(samples, averaged), "Painting the texture", len(averaged), progress))
    sums /= len(averaged)
    mean, known = sums[:, :3] / (sums[:, 3:] + 1e-9), sums[:, 3] > 0
    for sample in thread_map(samples, keyframes):
        differences = known * np.square(sample[:, :3] / (sample[:, 3:] + 1e-9) - mean).sum(axis=1)
        sums += (KEYFRAME_WEIGHT * sample[:, 3] / (1 + (differences / COLOR_TOLERANCE**2) ** 2))[:, None] * sample
    portrait, on_head = samples(face), atlas.texels.interpolate(body.share(head)[:, None])
    sums += FACE_WEIGHT * on_head * portrait[:, 3:] * portrait
    return atlas.texture(fill_unseen(body, atlas.texels, sums)), int(clip.meshed_frames[face])


def _clear_of_hands(body: Body, poses: list[FramePose], rays: Points) -> np.ndarray:
    """For each pose, near 0 where a hand is over the head in the picture, and else 1. No hand is fitted exactly."""
    if body.skeleton.prior.plan is not HUMAN:
        return np.ones(len(poses))
    ends = HUMAN.indices("Head", "HeadTop_End", "LeftHand_End", "RightHand_End")
    base, top, *hands = np.array([pose.positions[ends] for pose in poses]).swapaxes(0, 1)
    across = np.linalg.norm(np.cross(hands - (base + top) / 2, normalise(rays)), axis=2).min(axis=0)
    return np.interp(across / np.linalg.norm(top - base, axis=1), (0.7, 1.1), (0.05, 1))


def _view(body: Body, pose: FramePose, observation: Observation, head: str) -> tuple[float, float, float]:
    """The camera's azimuth round the body; a score of sharpness and fit; and the cosine of its angle to the face."""
    towards = -normalise(observation.origin)
    x, _, z = towards @ pose.rotations[0]
    inside = cv2.erode(observation.crop_mask.view(np.uint8), None, iterations=2) > 0
    detail = np.abs(cv2.Laplacian(cv2.cvtColor(observation.crop.image, cv2.COLOR_RGB2GRAY), cv2.CV_32F))
    sharpness = 1 + detail[inside].sum() / (inside.sum() + 1)
    forwards = pose.rotations[body.skeleton.prior.plan.joints.index(head), :, 2]
    return np.arctan2(x, z), sharpness * observation.iou(body.posed(pose)) ** IOU_EXPONENT, towards @ forwards
