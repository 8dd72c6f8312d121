"""The finished body: the fitted one, with the parts that are too small for the frames to give."""

from dataclasses import replace

import numpy as np

from fourd_core.rigging.named.body import Body
from fourd_core.rigging.named.face import Face
from fourd_core.rigging.named.hands import with_hands
from fourd_core.rigging.named.head import face_detail, front_of_face, with_rigid_face
from fourd_core.rigging.named.outline import fit_outline
from fourd_core.rigging.named.protrusions import with_protrusions
from fourd_core.rigging.named.remeshing import FINE, Box, remesh
from fourd_core.rigging.observation import ObservedClip
from fourd_core.rigging.template import evenly_spaced
from fourd_core.runtime.threads import thread_map
from fourd_core.skeleton.kinematics import PoseSequence

FRAMES = 9
MIN_FACES = 2000
"""With fewer triangles, fingers would be spikes."""


def finish_body(clip: ObservedClip, body: Body, poses: PoseSequence, face: Face | None, box: Box, faces: int) -> Body:
    """With no more than `faces` triangles, and cut to `box`."""
    positions = evenly_spaced(len(clip.meshed_frames), FRAMES)
    frame_poses = body.skeleton.frame_poses(poses[clip.meshed_frames[positions]])
    frames = list(zip(frame_poses, thread_map(lambda i: clip.observations(i).crop_only(), positions), strict=True))
    body = with_protrusions(body, frames)
    if face and faces >= MIN_FACES:
        detail = face_detail(body, face)
        body, hands = with_hands(body, box[:, 0])
        body = with_rigid_face(remesh(body, faces, box, replace(detail, balls=(*detail.balls, *hands))), face)
        modelled = body.share("LeftHand") + front_of_face(face.from_body(body.mesh.vertices))
    else:
        body, modelled = remesh(body, faces, box), np.zeros(1)
    uncut = ((body.mesh.vertices > box[0] + FINE) & (body.mesh.vertices < box[1] - FINE)).all(axis=1)
    return fit_outline(body, frames, uncut * (1 - modelled).clip(0))
