"""The finished body: the fitted one, with the parts that are too small for the frames to give."""

from dataclasses import replace

import numpy as np

from fourd_core.rigging.named.animal_head import following_landmarks, magnified_head, with_ears, with_skull
from fourd_core.rigging.named.body import Body
from fourd_core.rigging.named.ears import AnimalHead, Landmarks, find_animal_head
from fourd_core.rigging.named.hands import with_hands
from fourd_core.rigging.named.head import face_detail, front_of_face, with_rigid_face
from fourd_core.rigging.named.outline import fit_outline
from fourd_core.rigging.named.portrait import Portrait, find_portrait
from fourd_core.rigging.named.protrusions import find_protrusions
from fourd_core.rigging.named.remeshing import FINE, Box, Detail, remesh
from fourd_core.rigging.observation import Observation, ObservedClip
from fourd_core.rigging.template import evenly_spaced
from fourd_core.runtime.threads import thread_map
from fourd_core.skeleton.body_plans import QUADRUPED
from fourd_core.skeleton.kinematics import FramePose, PoseSequence

FRAMES = 9
MIN_FACES = 2000
"""With fewer triangles, fingers would be spikes."""

Frames = list[tuple[FramePose, Observation]]


def finish_body(
    clip: ObservedClip, landmarks: Landmarks, body: Body, poses: PoseSequence, box: Box, faces: int
) -> tuple[Body, PoseSequence, Portrait | None]:
    """With no more than `faces` triangles, and cut to `box`. A toy or a cartoon has no portrait."""
    if body.skeleton.prior.plan is QUADRUPED:
        head = find_animal_head(clip, body, poses, landmarks)
        if (position := head.portrait.position) is not None:
            body, head, poses = following_landmarks(body, head, poses, landmarks, clip.meshed_frames[position])
        return _finish_animal(body, head, _frames(clip, body, poses), faces), poses, head.portrait
    portrait, frames = find_portrait(clip, body, poses) if body.lifelike else None, _frames(clip, body, poses)
    return _finish_person(_with(body, find_protrusions(body, frames)), portrait, frames, box, faces), poses, portrait


def _frames(clip: ObservedClip, body: Body, poses: PoseSequence) -> Frames:
    positions = evenly_spaced(len(clip.meshed_frames), FRAMES)
    frame_poses = body.skeleton.frame_poses(poses[clip.meshed_frames[positions]])
    return list(zip(frame_poses, thread_map(lambda i: clip.observations(i).crop_only(), positions), strict=True))


def _finish_person(body: Body, portrait: Portrait | None, frames: Frames, box: Box, faces: int) -> Body:
    if portrait and faces >= MIN_FACES:
        face = portrait.face
        detail, (body, hands) = face_detail(body, face, portrait.frontal), with_hands(body, box[:, 0])
        body = with_rigid_face(remesh(body, faces, box, replace(detail, balls=(*detail.balls, *hands))), face)
        modelled = body.share("LeftHand") + front_of_face(face.from_body(body.mesh.vertices))
    else:
        body, modelled = remesh(body, faces, box), np.zeros(1)
    uncut = ((body.mesh.vertices > box[0] + FINE) & (body.mesh.vertices < box[1] - FINE)).all(axis=1)
    return fit_outline(body, frames, uncut * (1 - modelled).clip(0))


def _finish_animal(body: Body, head: AnimalHead, frames: Frames, faces: int) -> Body:
    protrusions = find_protrusions(with_ears(body, head), frames)
    body = _with(with_ears(with_skull(body, head), head), protrusions)
    body = remesh(body, faces, detail=Detail((magnified_head(head),)))
    beyond_skull = np.linalg.norm(head.portrait.face.from_body(body.mesh.vertices), axis=1) - 1
    return fit_outline(body, frames, 1 - body.share("head") * (4 * beyond_skull).clip(0, 1))


def _with(body: Body, parts: list[Body]) -> Body:
    for part in parts:
        body = body.joined(part.mesh, part.weights)
    return body
