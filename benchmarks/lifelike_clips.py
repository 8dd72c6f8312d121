"""The clips of the lifelike benchmark: people playing motion capture, and animals, none of them trained on."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from benchmarks.experiments import FRAMES, VIEWS
from fourd_core.benchmarking.clips import chosen_clips
from fourd_core.finetuning.validation import RENDER_FPS
from fourd_core.formats.bvh import read_bvh
from fourd_core.formats.characters import list_animals, list_motions, list_people, read_landmarks
from fourd_core.formats.gltf_reader import read_character
from fourd_core.formats.images import Rgba
from fourd_core.geometry.camera import orbit_rotation
from fourd_core.geometry.mesh import subject_scale
from fourd_core.render.shading import alpha_composite, render_rgba
from fourd_core.runtime.hub import data_folder
from fourd_core.skeleton.body_plans import HUMAN, QUADRUPED, BodyPlan
from fourd_core.synthetic.bodies.characters import SourceCharacter
from fourd_core.synthetic.bodies.labelled import LabelledMesh
from fourd_core.synthetic.bodies.people import Person
from fourd_core.synthetic.motion.captures import sample_motion
from fourd_core.synthetic.rendering.clean import CameraSetup, looped_poses, world_to_camera
from fourd_core.synthetic.sensors.degradation import FrameDegradation

ClipKind = Literal["clean", "hard", "turning"]

TURNING_FRAMES = 36


@dataclass(frozen=True)
class LifelikeClip:
    plan: BodyPlan
    images: list[Rgba]
    truth: list[LabelledMesh]
    """In the camera frame, in metres. An animal is scaled to be 2 m long."""


def lifelike_clips(split: str, kind: ClipKind, every: int = 1) -> Iterator[LifelikeClip]:
    """Clean clips show each subject from both views, and hard ones from each view in turn. `every` skips subjects."""
    frames, azimuths = TURNING_FRAMES if kind == "turning" else FRAMES, list(VIEWS.values())
    for number, (plan, poses) in enumerate(list(_subjects(split, frames))[::every]):
        if kind == "turning":
            rotated = [pose.transformed(orbit_rotation(360 * i / frames, 0)) for i, pose in enumerate(poses)]
            yield _rendered(plan, rotated, 0, None)
        elif kind == "hard":
            yield _rendered(plan, poses, azimuths[number % 2], np.random.default_rng(number))
        else:
            yield from (_rendered(plan, poses, azimuth, None) for azimuth in azimuths)


def _subjects(split: str, frames: int) -> Iterator[tuple[BodyPlan, list[LabelledMesh]]]:
    """Each person plays the middle of another motion, and each animal its first gait."""
    data = data_folder()
    people, motions, animals = (
        [entry.path for entry in entries(data) if entry.split == split]
        for entries in (list_people, list_motions, list_animals)
    )
    for number, path in enumerate(people):
        motion, times = read_bvh(motions[number * len(motions) // len(people)]), np.arange(frames) / RENDER_FPS
        start = max(motion.animation.duration - times[-1], 0) / 2
        yield HUMAN, Person.of(read_character(path)).play(sample_motion(motion, start + times))
    for path in animals:
        source = SourceCharacter(character := read_character(path), read_landmarks(data)[path])
        meshes = looped_poses(character, chosen_clips(character, 1)[0], frames, RENDER_FPS)
        scale = subject_scale(np.array([mesh.bounds for mesh in meshes]))
        yield QUADRUPED, [source.labelled(mesh.transformed(scale)) for mesh in meshes]


def _rendered(
    plan: BodyPlan, poses: list[LabelledMesh], azimuth: float, rng: np.random.Generator | None
) -> LifelikeClip:
    """Given `rng`, each frame has flaws of its own."""
    setup = CameraSetup(azimuth)
    rotation, translation = world_to_camera([pose.mesh for pose in poses], setup)
    truth = [pose.transformed(rotation, translation) for pose in poses]
    images = [render_rgba(pose.mesh, setup.camera, setup.light) for pose in truth]
    if rng is not None:
        flaws, background = FrameDegradation(rng, occluder_share=1), rng.uniform(0, 255, 3)
        flawed = (flaws.apply(alpha_composite(image, background), image[..., 3] > 127) for image in images)
        images = [np.dstack([image, mask * np.uint8(255)]) for image, mask in flawed]
    return LifelikeClip(plan, images, truth)
