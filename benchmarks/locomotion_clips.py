"""The clips of the locomotion benchmark: people and animals that travel over textured ground, with their truth."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import get_args

import numpy as np
from PIL import Image

from fourd_core.formats.bvh import read_bvh
from fourd_core.formats.characters import list_people, read_landmarks
from fourd_core.formats.gltf_reader import choose_animation, read_character
from fourd_core.formats.images import write_mask
from fourd_core.formats.output_layout import frame_path
from fourd_core.geometry.camera import Camera, orbit_rotation
from fourd_core.geometry.mesh import Mesh
from fourd_core.runtime.hub import data_folder
from fourd_core.skeleton.body_plans import HUMAN, QUADRUPED, BodyPlan
from fourd_core.synthetic.bodies.characters import SourceCharacter
from fourd_core.synthetic.bodies.people import Person
from fourd_core.synthetic.motion.captures import capture_rotations
from fourd_core.synthetic.rendering.scenes import CameraMove, Scene, Viewpoint, camera_poses

FPS, FRAMES, CAMERA = 15, 32, Camera.from_fov(640, 360, 40)
MOTION_HIP_HEIGHT = 0.96
ANIMAL_HEIGHT, MIN_STRIDES = 1.4, 1.3
TRAVELLING = {
    "test": (("cmu_02_02", 0.1), ("cmu_02_03", 0.0), ("cmu_soccer_3", 0.0)),
    "validation": (("cmu_07_01", 0.2), ("cmu_running_2", 0.0), ("cmu_01_01", 1.0)),
}
"""Motions and their start times. The validation split has no level walk or run, so those two are training motions."""
ON_THE_SPOT = {
    "test": (("cmu_02_04", 1.0), ("cmu_02_06", 2.0)),
    "validation": (("cmu_martial_03", 8.0), ("cmu_indian_06", 8.0), ("cmu_01_08", 0.5)),
}
ANIMALS = {"test": ("camel", "lion"), "validation": ("rhino", "goat")}
VIEWS = (Viewpoint(80, 8, 3), Viewpoint(-50, 18, -5), Viewpoint(125, 12, 0), Viewpoint(-95, 4, -2))
"""The subject travels along +Z. Each clip takes the next of these."""
HIGH_VIEWS = (Viewpoint(20, 24, 10, 4), Viewpoint(200, 20, -4, 4), Viewpoint(-70, 15, 6, 4))


@dataclass(frozen=True)
class Performance:
    """In the world, in metres."""

    name: str
    plan: BodyPlan
    meshes: list[Mesh]
    joints: np.ndarray
    height: float
    stride_seconds: float | None = None

    @property
    def times(self) -> np.ndarray:
        return np.arange(len(self.meshes)) / FPS


@dataclass(frozen=True)
class LocomotionClip:
    performance: Performance
    move: CameraMove
    view: Viewpoint
    posts: bool
    travels: bool = True

    @property
    def name(self) -> str:
        return f"{self.performance.name}-{self.move}"

    @property
    def poses(self) -> tuple[np.ndarray, np.ndarray]:
        return camera_poses(self.performance.joints[:, 0], self.performance.times, self.move, self.view)

    def film(self, folder: Path) -> None:
        """Into `folder`/frames and `folder`/masks."""
        scene = Scene(CAMERA, self.posts)
        for part in ("frames", "masks"):
            (folder / part).mkdir(parents=True, exist_ok=True)
        for index, pose in enumerate(zip(self.performance.meshes, *self.poses, strict=True)):
            image, mask = scene.film(*pose)
            Image.fromarray(image).save(frame_path(folder / "frames", index, ".jpg"), quality=92)
            write_mask(frame_path(folder / "masks", index, ".png"), mask)


def locomotion_clips(split: str) -> Iterator[LocomotionClip]:
    """Every travelling subject under each camera, and then people on the spot. Every other clip has posts."""
    people = [entry.path for entry in list_people(data_folder()) if entry.split == split][::-2]
    motions = (*TRAVELLING[split], *ON_THE_SPOT[split])
    acted = [_person(people[number % len(people)], *motion) for number, motion in enumerate(motions)]
    travelling = [*acted[: len(TRAVELLING[split])], *map(_animal, ANIMALS[split])]
    for number, (performance, move) in enumerate(product(travelling, get_args(CameraMove))):
        yield LocomotionClip(performance, move, VIEWS[number % len(VIEWS)], posts=number // 3 % 2 == number % 3 % 2)
    for number, performance in enumerate(acted[len(TRAVELLING[split]) :]):
        yield LocomotionClip(performance, "still", HIGH_VIEWS[number], posts=number % 2 == 1, travels=False)


def _person(path: Path, name: str, start: float) -> Performance:
    person, motion = Person.of(read_character(path)), read_bvh(data_folder() / "mocap" / f"{name}.bvh")
    times = start + np.arange(FRAMES) / FPS
    times = times[times <= motion.animation.duration]
    rotations = capture_rotations(motion, times)
    (travel,) = (channel for channel in motion.animation.channels if channel.property == "translation")
    hips = np.array([travel.sample(time) for time in times]) * person.joints[0, 1] / MOTION_HIP_HEIGHT
    east, _, south = hips[-1] - hips[0]
    rotation = orbit_rotation(np.degrees(np.arctan2(east, south)), 0)
    offsets = (hips - person.joints[0] - hips.mean(axis=0) * (1, 0, 1)) @ rotation.T
    poses = [pose.transformed(rotation, at) for pose, at in zip(person.play(rotations), offsets, strict=True)]
    joints = np.array([pose.joints[HUMAN.rows] for pose in poses])
    height = float(np.ptp(person.mesh.bounds[:, 1]))
    return Performance(name, HUMAN, [pose.mesh for pose in poses], joints, height, _stride_seconds(joints))


def _stride_seconds(joints: np.ndarray) -> float | None:
    """Twice the mean time between the moments at which one ankle passes the other, for three even steps or more."""
    lead = np.subtract(*joints[:, HUMAN.indices("LeftFoot", "RightFoot"), 2].T)
    before = np.flatnonzero(lead[:-1] * lead[1:] < 0)
    steps = np.diff(before + lead[before] / (lead[before] - lead[before + 1])) / FPS
    regular = len(steps) >= 3 and np.ptp(steps) < 0.25 * steps.mean() and np.ptp(lead) > 0.5
    return float(2 * steps[: len(steps) // 2 * 2].mean()) if regular else None


def _animal(name: str) -> Performance:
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
    return Performance(name, QUADRUPED, placed, joints + offsets[:, None], ANIMAL_HEIGHT, walk.duration)
