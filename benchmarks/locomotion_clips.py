"""The clips of the locomotion benchmark: people and animals that travel over textured ground, or exercise on it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import cycle, product
from pathlib import Path
from typing import NamedTuple, get_args

import numpy as np
from PIL import Image

from benchmarks.performances import Performance, person_on_the_spot, standing_person, travelling_person, walking_animal
from fourd_core.formats.characters import list_people
from fourd_core.formats.images import write_mask
from fourd_core.formats.output_layout import frame_path
from fourd_core.geometry.camera import Camera
from fourd_core.runtime.hub import data_folder
from fourd_core.synthetic.rendering.scenes import CameraMove, Scene, Viewpoint, camera_poses

CAMERA, PHONE = Camera.from_fov(640, 360, 40), Camera.from_fov(480, 480, 55)
TRAVELLING = {
    "test": (("cmu_02_02", 0.1), ("cmu_02_03", 0.0), ("cmu_soccer_3", 0.0)),
    "validation": (("cmu_07_01", 0.2), ("cmu_running_2", 0.0), ("cmu_01_01", 1.0)),
}
"""Motions and their start times. The validation split has no level walk or run, so those two are training motions."""
ANIMALS = {"test": ("camel", "lion"), "validation": ("rhino", "goat")}
VIEWS = (Viewpoint(80, 8, 3), Viewpoint(-50, 18, -5), Viewpoint(125, 12, 0), Viewpoint(-95, 4, -2))
"""The subject travels along +Z. Each clip takes the next of these."""
TOWARDS = Viewpoint(25, 10, 0, 4)
STANDING_VIEWS = (
    Viewpoint(0, 0, 0, 2.7),
    Viewpoint(12, 18, 2, 2.7),
    Viewpoint(-10, -8, -1, 2.9),
    Viewpoint(0, 8, 0, 2.5),
)


class Exercise(NamedTuple):
    name: str
    motion: str
    start: float
    fps: float
    frames: int
    view: Viewpoint
    camera: Camera = PHONE


EXERCISES = {
    "test": (
        Exercise("wait", "test/141_20", 0.0, 8, 14, Viewpoint(0, 8, 1, 2.7)),
        Exercise("squat", "test/23_14", 1.6, 8, 18, Viewpoint(10, 6, -2, 2.7)),
        Exercise("jumping jacks", "test/23_15", 0.5, 15, 20, Viewpoint(-8, 4, 0, 3.1)),
        Exercise("jumping jacks at 5 fps", "test/23_16", 0.2, 5, 14, Viewpoint(0, 12, 2, 3.1)),
        Exercise("push-up", "m2m_pushup", 0.0, 8, 16, Viewpoint(65, 16, 0, 2.6)),
        Exercise("sit down", "test/143_18", 1.2, 8, 16, Viewpoint(35, 10, 0, 2.7)),
        Exercise("sit on the ground", "test/114_16", 8.0, 5, 12, Viewpoint(-40, 20, 2, 2.4)),
        Exercise("jump", "cmu_02_04", 1.0, 15, 32, Viewpoint(20, 24, 10, 4), CAMERA),
        Exercise("bend", "cmu_02_06", 2.0, 15, 32, Viewpoint(200, 20, -4, 4), CAMERA),
    ),
    "validation": (
        Exercise("stand", "train/139_02", 0.0, 5, 12, Viewpoint(0, 3, 0, 2.7)),
        Exercise("wait", "train/137_28", 4.0, 4, 12, Viewpoint(15, 20, 3, 2.7)),
        Exercise("wave at 60 fps", "train/111_37", 0.8, 60, 24, Viewpoint(-10, -5, 0, 2.7)),
        Exercise("squat", "train/22_14", 1.0, 8, 18, Viewpoint(0, 10, 1, 2.7)),
        Exercise("jumping jacks", "train/22_16", 0.3, 15, 20, Viewpoint(10, 0, -2, 3.1)),
        Exercise("jumping jacks at 5 fps", "train/22_15", 0.2, 5, 14, Viewpoint(-5, 8, 0, 3.1)),
        Exercise("push-up", "m2m_pushup", 0.5, 8, 14, Viewpoint(-85, 8, 1, 2.6)),
        Exercise("sit down", "train/75_19", 1.2, 8, 14, Viewpoint(-20, 12, 0, 2.7)),
        Exercise("sit on the ground", "train/82_05", 3.0, 3, 10, Viewpoint(15, 15, 0, 2.2)),
        Exercise("crawl", "train/111_03", 3.5, 5, 12, Viewpoint(50, 18, 0, 2.7)),
        Exercise("golf", "train/64_01", 1.2, 8, 16, Viewpoint(-90, 6, 0, 3.0)),
        Exercise("jump", "train/16_03", 0.8, 15, 22, Viewpoint(30, 8, 0, 5), CAMERA),
        Exercise("fight", "cmu_martial_03", 8.0, 10, 20, Viewpoint(20, 24, 10, 4), CAMERA),
        Exercise("dance", "cmu_indian_06", 8.0, 10, 20, Viewpoint(200, 20, -4, 4), CAMERA),
    ),
}
"""The library has no push-up, so that is a training motion."""


@dataclass(frozen=True)
class LocomotionClip:
    performance: Performance
    move: CameraMove
    view: Viewpoint
    posts: bool
    camera: Camera = CAMERA
    exercise: str = ""
    """Its name, for a clip on the spot."""

    @property
    def name(self) -> str:
        return f"{self.performance.name}-{self.move}"

    @property
    def poses(self) -> tuple[np.ndarray, np.ndarray]:
        return camera_poses(self.performance.joints[:, 0], self.performance.times, self.move, self.view)

    def film(self, folder: Path) -> None:
        """Into `folder`/frames and `folder`/masks."""
        scene = Scene(self.camera, self.posts)
        for part in ("frames", "masks"):
            (folder / part).mkdir(parents=True, exist_ok=True)
        for index, pose in enumerate(zip(self.performance.meshes, *self.poses, strict=True)):
            image, mask = scene.film(*pose)
            Image.fromarray(image).save(frame_path(folder / "frames", index, ".jpg"), quality=92)
            write_mask(frame_path(folder / "masks", index, ".png"), mask)


def travelling_clips(split: str) -> Iterator[LocomotionClip]:
    """Every subject under each camera. Every other clip has posts."""
    people = [travelling_person(path, *motion) for path, motion in zip(_people(split), TRAVELLING[split], strict=False)]
    subjects = [*people, *map(walking_animal, ANIMALS[split])]
    for number, (performance, move) in enumerate(product(subjects, get_args(CameraMove))):
        yield LocomotionClip(performance, move, VIEWS[number % len(VIEWS)], posts=number // 3 % 2 == number % 3 % 2)
    yield LocomotionClip(replace(people[0], name=f"{people[0].name}-towards"), "still", TOWARDS, False, PHONE)


def exercise_clips(split: str) -> Iterator[LocomotionClip]:
    for number, (each, path) in enumerate(zip(EXERCISES[split], cycle(_people(split)[::-1]))):
        performance = person_on_the_spot(path, each.motion, each.start, each.fps, each.frames)
        yield LocomotionClip(performance, "still", each.view, number % 2 == 1, each.camera, each.name)


def standing_clips(split: str) -> Iterator[LocomotionClip]:
    """From the front."""
    for number, (view, path) in enumerate(zip(STANDING_VIEWS, _people(split), strict=False)):
        yield LocomotionClip(
            standing_person(path, number, 8, 6), "still", view, number % 2 == 1, PHONE, "stand upright"
        )


def _people(split: str) -> list[Path]:
    return [entry.path for entry in list_people(data_folder()) if entry.split == split][::-2]
