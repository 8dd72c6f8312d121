"""The frame that a face is painted from, and where a person's face is."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass, field

import numpy as np

from fourd_core.geometry.mesh import Mesh, Points, nearest_rotation, normalise
from fourd_core.geometry.rotations import from_rotation_vectors, to_rotation_vectors
from fourd_core.rigging.named.body import Body
from fourd_core.rigging.named.face import HEAD, MIN_MATCH, Face, at_front, register_face, usual_face
from fourd_core.rigging.observation import ObservedClip
from fourd_core.rigging.template import evenly_spaced
from fourd_core.runtime.threads import thread_map
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.skeleton.kinematics import FramePose, PoseSequence

CANDIDATES, REGISTERED = 24, 6
MIN_FACING = -0.3
"""The cosine of the angle between the face and the camera, under which it is not looked for."""


@dataclass(frozen=True)
class Portrait:
    face: Face
    """Where it is on the whole."""
    position: int | None = None
    """Among the frames that have a mesh, of the one that shows it best, if any does."""
    shown: Mapping[int, Face] = field(default_factory=dict)
    """Where it is in some of them, since no frame's head is posed exactly."""
    frontal: float = 0.0
    """From 0, where the best frame shows it from the side, to 1."""

    def posed(self, body: Body, pose: FramePose, position: int) -> Mesh:
        """With its head where that frame shows it."""
        vertices = body.mesh.vertices
        shifts = self.shown.get(position, self.face).to_body(self.face.from_body(vertices)) - vertices
        return body.with_vertices(vertices + body.on_head * shifts).posed(pose)


def find_portrait(clip: ObservedClip, body: Body, poses: PoseSequence) -> Portrait:
    positions, usual = evenly_spaced(len(clip.meshed_frames), CANDIDATES), usual_face(body)
    frames = clip.meshed_frames[positions]
    frame_poses, rays = body.skeleton.frame_poses(poses[frames]), normalise(clip.rays[frames])
    facings = -np.vecdot([pose.rotations[HEAD, :, 2] for pose in frame_poses], rays)
    promise = (1.5 + facings) * clear_of_hands(frame_poses, rays) * (facings > MIN_FACING)
    promising = np.flatnonzero(promise > 0.85 * promise.max())
    tried = promising[evenly_spaced(len(promising), REGISTERED)] if len(promising) else promising
    found = list(thread_map(lambda i: register_face(usual, frame_poses[i], clip.observations(positions[i])), tried))
    shown = {positions[i]: face for i, (face, score) in zip(tried, found, strict=True) if score > MIN_MATCH}
    if not shown:
        return Portrait(usual)
    best = tried[np.argmax(promise[tried] * [score * (score > MIN_MATCH) for _, score in found])]
    origin, rotation, scale = (np.median(each, axis=0) for each in zip(*map(astuple, shown.values()), strict=True))
    # A view from the side does not show how the face is turned, how large it is or how far from the middle.
    frontal = float(np.interp(facings[best], (0.3, 0.7), (0, 1)))
    turn = to_rotation_vectors(nearest_rotation(rotation)) * (1, frontal, frontal)
    face = Face(
        origin * (frontal, 1, 1), from_rotation_vectors(turn), float(usual.scale + frontal * (scale - usual.scale))
    )
    return Portrait(at_front(body, face) if frontal == 1 else face, positions[best], shown, frontal)


def clear_of_hands(poses: list[FramePose], rays: Points) -> np.ndarray:
    """For each pose, near 0 where a hand is over the head in the picture, and else 1. No hand is fitted exactly."""
    ends = HUMAN.indices("Head", "HeadTop_End", "LeftHand_End", "RightHand_End")
    base, top, *hands = np.array([pose.positions[ends] for pose in poses]).swapaxes(0, 1)
    across = np.linalg.norm(np.cross(hands - (0.7 * base + 0.3 * top), normalise(rays)), axis=2).min(axis=0)
    return np.interp(across / np.linalg.norm(top - base, axis=1), (0.5, 1.3), (0.05, 1))
