"""People and animals that move over level ground, with their truth: what the locomotion benchmark films."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from fourd_core.formats.bvh import read_bvh
from fourd_core.formats.characters import read_landmarks
from fourd_core.formats.gltf_reader import choose_animation, read_character
from fourd_core.formats.motion_library import read_motion_library
from fourd_core.geometry.camera import orbit_rotation
from fourd_core.geometry.mesh import Mesh, Points
from fourd_core.geometry.rotations import about_y, heading, to_matrices
from fourd_core.runtime.hub import data_folder
from fourd_core.skeleton.body_plans import HUMAN, QUADRUPED, BodyPlan
from fourd_core.synthetic.bodies.characters import SourceCharacter
from fourd_core.synthetic.bodies.people import Person
from fourd_core.synthetic.motion.captures import LocalRotations, capture_rotations
from fourd_core.synthetic.motion.human_poses import blended_poses, standing
from fourd_core.synthetic.motion.library import LibrarySampler

FPS, FRAMES = 15, 32
MOTION_HIP_HEIGHT = 0.96
ANIMAL_HEIGHT, MIN_STRIDES = 1.4, 1.3
MIN_JUMP = 0.05
"""In metres. Captured motion hovers by less than this on another body, which is put down."""


@dataclass(frozen=True)
class Performance:
    """In the world, in metres."""

    name: str
    plan: BodyPlan
    times: np.ndarray
    meshes: list[Mesh]
    joints: np.ndarray
    height: float
    stride_seconds: float | None = None
    gazes: Points | None = None
    """The direction in which a person's head faces."""
    rest: Points | None = None
    """A person's joints in the rest pose."""


def travelling_person(path: Path, motion: str, start: float) -> Performance:
    """Along +Z."""
    rotations, hips = _motion(motion, start + np.arange(FRAMES) / FPS)
    east, _, south = hips[-1] - hips[0]
    return _person(path, motion, rotations, hips, FPS, orbit_rotation(np.degrees(np.arctan2(east, south)), 0))


def person_on_the_spot(path: Path, motion: str, start: float, fps: float, frames: int) -> Performance:
    """Facing +Z, and resting on the ground except in a jump."""
    rotations, hips = _motion(motion, start + np.arange(frames) / fps)
    turn = about_y(-heading(to_matrices(rotations[:, 0])[..., 0].mean(axis=0)))
    return _person(path, motion, rotations, hips, fps, turn, grounded=True)


def standing_person(path: Path, seed: int, fps: float, frames: int) -> Performance:
    """Upright, with straight knees and a nearly level head, which few captured people are."""
    rotations = blended_poses(standing, np.arange(frames) / fps, np.random.default_rng(seed))
    return _person(path, f"standing_{seed}", rotations, np.zeros((frames, 3)), fps, np.eye(3), grounded=True)


def walking_animal(name: str) -> Performance:
    """Its walk is on the spot, so it is moved at the speed at which its lowest feet go backwards."""
    path = data_folder() / "animals" / f"{name}.glb"
    source = SourceCharacter(character := read_character(path), read_landmarks(data_folder())[path])
    walk = choose_animation(character, "walk", path)
    times = np.arange(max(FRAMES, round(MIN_STRIDES * walk.duration * FPS))) / FPS
    meshes = [character.pose(walk, time % walk.duration) for time in times]
    scale = ANIMAL_HEIGHT / np.quantile([np.ptp(mesh.bounds[:, 1]) for mesh in meshes], 0.9)
    joints = np.array([source.joints(mesh.vertices) for mesh in meshes]) * scale
    feet = joints[:, [index for index, joint in enumerate(QUADRUPED.joints) if joint.endswith("foot")]]
    heights = feet[1:, :, 1] + feet[:-1, :, 1]
    speed = -np.median(np.diff(feet[..., 2], axis=0)[heights < np.median(heights, axis=0)]) * FPS
    offsets = np.outer(times - times.mean(), (0, 0, speed))
    placed = [mesh.transformed(scale, at) for mesh, at in zip(meshes, offsets, strict=True)]
    return Performance(name, QUADRUPED, times, placed, joints + offsets[:, None], ANIMAL_HEIGHT, walk.duration)


@cache
def _library(split: str) -> LibrarySampler:
    return LibrarySampler(read_motion_library(data_folder(), split))


def _motion(name: str, times: np.ndarray) -> tuple[LocalRotations, Points]:
    """The rotations and the hips' path of a file in `mocap`, or of the library's `SPLIT/CLIP`."""
    if "/" in name:
        split, wanted = name.split("/")
        (clip,) = (clip for clip in _library(split).library.clips if clip.name == wanted)
        played = _library(split).animation(clip, times)
        return played.rotations, played.translations[:, 0]
    motion = read_bvh(data_folder() / "mocap" / f"{name}.bvh")
    times = times[times <= motion.animation.duration]
    (travel,) = (channel for channel in motion.animation.channels if channel.property == "translation")
    return capture_rotations(motion, times), np.array([travel.sample(time) for time in times])


def _person(
    path: Path,
    motion: str,
    rotations: LocalRotations,
    hips: Points,
    fps: float,
    turn: np.ndarray,
    grounded: bool = False,
) -> Performance:
    person = Person.of(read_character(path))
    hips, played = hips * person.joints[0, 1] / MOTION_HIP_HEIGHT, person.play(rotations)
    offsets = (hips - person.joints[0] - hips.mean(axis=0) * (1, 0, 1)) @ turn.T
    if grounded:
        lowest = np.array([pose.mesh.bounds[0, 1] for pose in played]) + offsets[:, 1]
        offsets[:, 1] += (lowest - np.quantile(lowest, 0.2) - MIN_JUMP).clip(0) - lowest
    poses = [pose.transformed(turn, at) for pose, at in zip(played, offsets, strict=True)]
    joints, gazes = np.array([pose.joints[HUMAN.rows] for pose in poses]), np.array([pose.facings[0] for pose in poses])
    times, height = np.arange(len(poses)) / fps, float(np.ptp(person.mesh.bounds[:, 1]))
    stride = None if grounded else _stride_seconds(joints)
    return Performance(
        motion.split("/")[-1], HUMAN, times, [pose.mesh for pose in poses], joints, height, stride, gazes, person.joints
    )


def _stride_seconds(joints: np.ndarray) -> float | None:
    """Twice the mean time between the moments at which one ankle passes the other, for three even steps or more."""
    lead = np.subtract(*joints[:, HUMAN.indices("LeftFoot", "RightFoot"), 2].T)
    before = np.flatnonzero(lead[:-1] * lead[1:] < 0)
    steps = np.diff(before + lead[before] / (lead[before] - lead[before + 1])) / FPS
    regular = len(steps) >= 3 and np.ptp(steps) < 0.25 * steps.mean() and np.ptp(lead) > 0.5
    return float(2 * steps[: len(steps) // 2 * 2].mean()) if regular else None
