"""Priors for two sitting poses whose depth the network gets wrong from the front.

It takes a sitting pet for a longer one that stands, and cannot place the legs of a person who sits on the ground.
"""

from dataclasses import replace

import numpy as np

from fourd_core.geometry.mesh import Points, normalise
from fourd_core.geometry.rotations import about_y
from fourd_core.skeleton.body_plans import HUMAN, QUADRUPED
from fourd_core.skeleton.priors import HUMAN_PRIOR, MIRROR
from fourd_core.skeleton.side_swaps import trunk_headings
from fourd_core.skeleton.tracks import JointTracks
from fourd_core.skeleton.unseen_joints import body_height

MAX_LENGTH = 1.55
"""A quadruped's bones from the nose to the tail's base, over those from the withers to a front foot: that of
the training dogs and horses."""
DEPTH_SCALES = np.linspace(1, 0.55, 10)
END_ON = np.radians([40, 55])
"""The trunk's angles to the picture's plane between which its length goes from measured to guessed."""
UNSURE_KNEE, MAX_THIGH_DROP = 0.25, 0.6
"""A person is seated if the knees are in view with less than this confidence, and are nearer below the hips in the
picture than this share of a thigh."""
MIN_COSINE = 0.6
"""The trunk must be this near to upright, and to facing the camera. From the side the picture shows the legs."""
SEATED_LEG = np.array([[0.3, 0.35, 0.89], [-0.15, -0.9, 0.4], [0, -0.5, 0.87], [0, 0, 1]])
"""The directions of the left leg's bones from the hip down: outwards, up and forwards."""


def with_folded_legs_in_front(tracks: JointTracks) -> JointTracks:
    """Legs that the network cannot make out, and that do not hang down, are assumed to be drawn up before the body."""
    if tracks.plan is not HUMAN:
        return tracks
    hips, knees = (np.array(HUMAN.indices(f"Left{name}", f"Right{name}")) for name in ("UpLeg", "Leg"))
    usual = np.linalg.norm(HUMAN_PRIOR.joints - HUMAN_PRIOR.joints[HUMAN.parents], axis=1) * body_height(tracks)
    drops = (tracks.positions[:, hips] - tracks.positions[:, knees])[..., 1] / usual[knees]
    unsure = tracks.in_view[:, knees].mean() > 0.5 and tracks.confidences[:, knees].mean() < UNSURE_KNEE
    trunks = normalise(tracks.positions[:, HUMAN.joints.index("Neck")] - tracks.positions[:, 0])
    turns = about_y(trunk_headings(HUMAN, tracks.positions))
    facing = min(trunks[:, 1].mean(), turns[:, 2, 2].mean()) > MIN_COSINE
    if not (unsure and facing and drops.mean() < MAX_THIGH_DROP):
        return tracks
    positions, assumed = tracks.positions.copy(), tracks.assumed.copy()
    for hip, directions in zip(hips, (SEATED_LEG, SEATED_LEG * MIRROR), strict=True):
        leg = np.flatnonzero(HUMAN.subtrees[:, hip])[1:]
        positions[:, leg] = positions[:, [hip]] + np.cumsum(directions * usual[leg, None], axis=0) @ turns.mT
        assumed[:, leg] = True
    return replace(tracks, positions=positions, assumed=assumed)


def with_depth_scale(points: np.ndarray, origins: np.ndarray, factor: float) -> np.ndarray:
    """Points in the subject frame, moved along their lines of sight so as to scale their depths in that frame."""
    seen = points + origins
    distances = np.vecdot(seen, normalise(origins))[..., None].clip(1e-9)  # An unknown landmark is at the camera.
    wanted = np.linalg.norm(origins, axis=-1, keepdims=True) * (1 - factor) + factor * distances
    return (seen * wanted / distances - origins).astype(points.dtype)


def tracks_with_depth_scale(tracks: JointTracks, origins: Points, factor: float) -> JointTracks:
    positions, face = (with_depth_scale(x, origins[:, None], factor) for x in (tracks.positions, tracks.landmarks))
    return replace(tracks, positions=positions, landmarks=face)


def compact_depth_scale(tracks: JointTracks, origins: Points) -> float:
    """The factor along the line of sight that leaves a quadruped no longer than most, if it is only seen end on."""
    if tracks.plan is not QUADRUPED:
        return 1.0
    rays = normalise(origins)

    def length(*names: str) -> np.ndarray:
        """Of that chain of joints, at each of `DEPTH_SCALES`."""
        bones = np.diff(tracks.positions[:, QUADRUPED.indices(*names)], axis=1)
        squares = (bones**2).sum(axis=2) - (1 - DEPTH_SCALES**2)[:, None, None] * np.matvec(bones, rays) ** 2
        return np.sqrt(squares.clip(0)).sum(axis=2).mean(axis=1)

    legs = [
        length("withers", *(f"{side}_{x}" for x in ("shoulder", "front_knee", "front_foot")))
        for side in ("left", "right")
    ]
    too_long = length("nose", "head", "withers", "pelvis", "tail_base") > MAX_LENGTH * np.mean(legs, axis=0)
    trunks = np.subtract(*tracks.positions[:, QUADRUPED.indices("withers", "pelvis")].swapaxes(0, 1))
    angles = np.arctan2(np.abs(np.vecdot(trunks, rays)), np.linalg.norm(np.cross(trunks, rays), axis=1))
    return float(np.interp(np.quantile(angles, 0.2), END_ON, (1, DEPTH_SCALES[min(too_long.sum(), len(too_long) - 1)])))
