"""A body's texture: the sharpest view from each side, over the mean of frames from across the clip."""

from functools import reduce
from operator import iadd

import cv2
import numpy as np

from fourd_core.geometry.mesh import Mesh, Texture, normalise
from fourd_core.progress import Progress, with_progress
from fourd_core.rigging.named.body import Body
from fourd_core.rigging.named.portrait import CANDIDATES, Portrait, clear_of_hands
from fourd_core.rigging.observation import Observation, ObservedClip
from fourd_core.rigging.template import evenly_spaced
from fourd_core.rigging.texture.atlas import IOU_EXPONENT, Atlas, WeightedColors
from fourd_core.rigging.texture.ownership import own_pixels
from fourd_core.rigging.texture.skin import skin_colors
from fourd_core.rigging.texture.unseen import fill_unseen
from fourd_core.runtime.threads import thread_map
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.skeleton.kinematics import FramePose, PoseSequence

MEAN_FRAMES, SIDES = 9, 6
KEYFRAME_WEIGHT, FACE_WEIGHT = 5.0, 60.0
"""Against the mean's. An even average would blur the texture, so one frame has nearly all the say in the face."""
COLOR_TOLERANCE = 60.0
"""A keyframe's colour that is much further than this from the mean's, out of 255, is likely another part's."""


def paint_body(
    clip: ObservedClip, body: Body, poses: PoseSequence, portrait: Portrait | None, size: int, progress: Progress
) -> tuple[Texture, int]:
    """The texture, and the frame that its face comes from."""
    progress("Unwrapping the mesh", 0, None)
    positions, human = evenly_spaced(len(clip.meshed_frames), CANDIDATES), body.skeleton.prior.plan is HUMAN
    frame_poses = dict(zip(positions, body.skeleton.frame_poses(poses[clip.meshed_frames[positions]]), strict=True))
    atlas, head = Atlas(body.mesh, size), "Head" if human else "head"
    posed = {i: portrait.posed(body, pose, i) if portrait else body.posed(pose) for i, pose in frame_poses.items()}
    read = thread_map(lambda position: clip.observations(position).crop_only(), positions)
    crops = dict(zip(positions, with_progress(read, "Choosing the views", len(positions), progress), strict=True))

    azimuths, scores, facing = np.transpose([_view(frame_poses[i], posed[i], crops[i], head) for i in positions])
    sides = np.round((azimuths - azimuths[scores.argmax()]) / (2 * np.pi) * SIDES) % SIDES
    keyframes = [positions[np.where(sides == side, scores, -1).argmax()] for side in np.unique(sides)]
    clear = clear_of_hands(list(frame_poses.values()), clip.rays[clip.meshed_frames[positions]]) if human else 1
    face = positions[(scores * (1.05 + facing) ** 2 * clear).argmax()]
    face = portrait.position if portrait and portrait.position is not None else face
    averaged = [positions[i] for i in evenly_spaced(len(positions), MEAN_FRAMES)]
    skin = skin_colors(body, [(posed[i], crops[i]) for i in (face, *averaged)]) if human else None

    def samples(position: int) -> WeightedColors:
        trust = own_pixels(body, skin.hands, posed[position], crops[position]) if skin else None
        return atlas.sample(posed[position], clip.observations(position), trust)

    sums = reduce(iadd, with_progress(thread_map(samples, averaged), "Painting the texture", len(averaged), progress))
    sums /= len(averaged)
    mean, known = sums[:, :3] / (sums[:, 3:] + 1e-9), sums[:, 3] > 0
    for sample in thread_map(samples, keyframes):
        differences = known * np.square(sample[:, :3] / (sample[:, 3:] + 1e-9) - mean).sum(axis=1)
        sums += (KEYFRAME_WEIGHT * sample[:, 3] / (1 + (differences / COLOR_TOLERANCE**2) ** 2))[:, None] * sample
    sample, on_head = samples(face), atlas.texels.interpolate(body.on_head)
    if not human and portrait and portrait.position is not None:
        sums *= 1 - on_head.clip(max=1)  # The modelled skull lines up with that frame alone.
    sums += FACE_WEIGHT * on_head * sample[:, 3:] * sample
    colors = fill_unseen(body, atlas.texels, sums, portrait, skin)
    return atlas.texture(colors), int(clip.meshed_frames[face])


def _view(pose: FramePose, posed: Mesh, observation: Observation, head: str) -> tuple[float, float, float]:
    """The camera's azimuth round the body; a score of sharpness and fit; and the cosine of its angle to the face."""
    towards = -normalise(observation.origin)
    x, _, z = towards @ pose.rotations[0]
    inside = cv2.erode(observation.crop_mask.view(np.uint8), None, iterations=2) > 0
    detail = np.abs(cv2.Laplacian(cv2.cvtColor(observation.crop.image, cv2.COLOR_RGB2GRAY), cv2.CV_32F))
    sharpness = 1 + detail[inside].sum() / (inside.sum() + 1)
    forwards = pose.rotations[pose.skeleton.prior.plan.joints.index(head), :, 2]
    return np.arctan2(x, z), sharpness * observation.iou(posed) ** IOU_EXPONENT, towards @ forwards
