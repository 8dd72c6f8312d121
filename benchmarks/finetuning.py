"""The paper's one-shot experiment, and learning from a video alone: `python -m benchmarks.finetuning`."""

import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal
from unittest import mock

import numpy as np
import tyro

from benchmarks.experiments import VIEWS, Experiment, placed
from benchmarks.table import print_table
from fourd_core.backbones.compact.spec import FINETUNE
from fourd_core.backbones.registry import load_backbone
from fourd_core.finetuning.validation import RENDER_FPS, ValidationClip, save_images
from fourd_core.formats.characters import read_landmarks
from fourd_core.formats.gltf_reader import choose_animation, read_character
from fourd_core.geometry.camera import orbit_rotation
from fourd_core.geometry.crop import Crop
from fourd_core.geometry.mesh import Mesh
from fourd_core.metrics.joints import align_tracks, mpjpe
from fourd_core.pipelines.joints import find_joints, joint_estimator
from fourd_core.progress import silent
from fourd_core.runs.placed_meshes import PlacedMeshes, place_joints
from fourd_core.runtime.hub import data_folder
from fourd_core.skeleton.body_plans import QUADRUPED
from fourd_core.skeleton.character import Animation, Character
from fourd_core.swit.backbone import Shape
from fourd_core.synthetic.bodies.characters import SourceCharacter
from fourd_core.synthetic.motion.augmentation import rms_radius
from fourd_core.synthetic.rendering.clean import CameraSetup, looped_poses, render_clip, world_to_camera

ONE_SHOT = {
    "test": {
        "animated/m2m_horse": "walk",
        "animated/m2m_eagle": "flap",
        "animated/q_cat": "walk",
        "animals/bear": "walk",
        "animals/camel": "walk",
    },
    "validation": {"animated/q_donkey": "walk", "animals/rhino": "walk"},
}
"""Each with the animation that it is learnt from."""
VIDEO_ALONE = {"test": ("animals/bear", "animals/camel", "animated/q_cat"), "validation": ("animals/rhino",)}
CLIP_FRAMES, TURNING_FRAMES = 5, 36
CONTROL, FLOOR = "Its own motion only", "True latents"

Part = Literal["one-shot", "alone"]
Row = Mapping[str, Path]
"""The options that `generate` is given."""
Results = dict[str, dict[str, list[list[float]]]]
"""By row and by animation, each clip's CD, ΔCD and MPJPE."""


@dataclass(frozen=True)
class Options(Experiment):
    parts: tuple[Part, ...] = ("one-shot", "alone")
    subjects: tuple[str, ...] = ()
    """Only those whose names end so."""
    steps: int = 600
    """Of training from one animation. That is about five minutes on one core."""
    control: bool = False
    """Also train without the body plan's motion or the joints."""
    video_steps: int = 200


@dataclass(frozen=True)
class Subject:
    path: Path
    character: Character
    first: Animation
    options: Options

    @classmethod
    def of(cls, name: str, animation: str, options: Options) -> "Subject":
        character = read_character(path := data_folder() / f"{name}.glb")
        return cls(path, character, choose_animation(character, animation, path), options)

    def one_shot_rows(self) -> dict[str, Row]:
        name, training = self.path.stem, {"animation": self.first.name, "steps": self.options.steps}
        adapter = self.options.adapter(name, [self.path], **training)
        rows: dict[str, Row] = {"Before": {}, "After": {"adapter": adapter}}
        if self.options.control:
            with mock.patch.dict(FINETUNE.lora, body_plan_share=0.0):
                rows[CONTROL] = {"adapter": self.options.adapter(f"{name}-control", [self.path], **training)}
        return rows

    def video_rows(self) -> dict[str, Row]:
        """From its first animation, played while it turns once round."""
        poses = looped_poses(self.character, self.first, TURNING_FRAMES, RENDER_FPS)
        turning = [pose.transformed(orbit_rotation(360 * i / len(poses), 0)) for i, pose in enumerate(poses)]
        with tempfile.TemporaryDirectory() as scratch:
            video = save_images(Path(scratch, "turning"), (image for image, _ in render_clip(turning, CameraSetup(0))))
            training = {"steps": self.options.video_steps, "fps": RENDER_FPS, "fov": CameraSetup.camera.fov}
            return {"Before": {}, "After": {"adapter": self.options.adapter(self.path.stem, [video], **training)}}

    def other_clips(self) -> Iterator[tuple[str, list[Mesh], CameraSetup]]:
        """Each other animation, from one view a third of the way through and from the other at two thirds."""
        for animation in (each for each in self.character.animations if each is not self.first):
            for third, azimuth in enumerate(VIEWS.values(), 1):
                times = third * animation.duration / 3 + (np.arange(CLIP_FRAMES) - CLIP_FRAMES // 2) / RENDER_FPS
                poses = [self.character.pose(animation, time) for time in times]
                yield animation.name.split("|")[-1], poses, CameraSetup(azimuth)

    def score(self, rows: Mapping[str, Row], floor: bool = False) -> Results:
        results: Results = defaultdict(lambda: defaultdict(list))
        for animation, poses, setup in self.other_clips():
            with tempfile.TemporaryDirectory() as scratch:
                clip = ValidationClip.rendered(poses, setup, Path(scratch), load_backbone(self.options.settings))
                for name, row in rows.items():
                    scores = clip.score(meshes := clip.meshes(self.options.sampling(**row)))
                    joints = self._joint_error(clip, meshes, row.get("adapter"))
                    results[name][animation].append([scores.cd, scores.delta_cd, joints])
                if floor:
                    scores = clip.score(_true_latents(clip, poses, setup))
                    results[FLOOR][animation].append([scores.cd, scores.delta_cd, np.nan])
        return results

    def _joint_error(self, clip: ValidationClip, meshes: PlacedMeshes, adapter: Path | None) -> float:
        """In millimetres, for a subject that spans 2 m; NaN if it has no landmarks."""
        if (landmarks := read_landmarks(data_folder()).get(self.path)) is None:
            return np.nan
        settings = replace(clip.settings, adapter=adapter)
        estimator = joint_estimator(clip.backbone, settings, silent)
        raw = find_joints(clip.folder, clip.frames, clip.masks, clip.backbone, estimator, settings, silent).read()
        found = place_joints(raw, QUADRUPED, clip.masks, meshes, CameraSetup.camera).positions
        truth = np.array([SourceCharacter(self.character, landmarks).joints(x.vertices) for x in clip.true_meshes])
        tracks = align_tracks(found, truth, QUADRUPED.indices(*QUADRUPED.hips))
        return 1000 * mpjpe(*(each[:, QUADRUPED.indices(*QUADRUPED.limb_joints)] for each in tracks))


def _true_latents(clip: ValidationClip, poses: Sequence[Mesh], setup: CameraSetup) -> PlacedMeshes:
    """The true meshes, encoded and decoded: what a network that made no error would give."""
    backbone, to_camera, size = clip.backbone, world_to_camera(poses, setup), rms_radius(poses[0])
    conditions = clip.crops.conditions(clip.masks.present, backbone.condition_type, backbone.device)

    def decoded(index: int, crop: Crop) -> Shape | None:
        shape = Shape(poses[index].transformed(*to_camera).transformed(crop.rotation.T), size)
        return backbone.decode(backbone.encode(shape, crop, conditions[index]), crop, conditions[index], None)

    return placed(clip, decoded)


def print_results(title: str, subjects: Mapping[str, Results]) -> None:
    table, ratios = [], defaultdict(list)
    for subject, results in subjects.items():
        means = {row: np.mean(list(clips.values()), axis=1) for row, clips in results.items()}
        for row, scores in means.items():
            (cd, delta_cd, joints), each = scores.mean(axis=0), scores[:, 0] / means["Before"][:, 0]
            ratios[row].append(cd / means["Before"][:, 0].mean())
            worst = f"{each.max():.2f}, {list(results[row])[each.argmax()]}"
            joint_error = f"{joints:.0f}" if np.isfinite(joints) else ""
            table.append([subject, row, cd, f"{ratios[row][-1]:.2f}", worst, delta_cd, joint_error])
    print_table([title, "Model", "CD", "÷ before", "Worst animation", "ΔCD", "MPJPE (mm)"], table)
    print_table(["Mean ratio", "Subjects", "CD"], [[row, len(x), np.mean(x)] for row, x in ratios.items()], digits=2)


def main(options: Options) -> None:
    def chosen(names: Iterable[str]) -> list[Subject]:
        kept = (name for name in names if name.endswith(options.subjects or ""))
        return [Subject.of(name, ONE_SHOT[options.split][name], options) for name in kept]

    if "one-shot" in options.parts:
        subjects = chosen(ONE_SHOT[options.split])
        print_results("One animation", {x.path.stem: x.score(x.one_shot_rows(), floor=True) for x in subjects})
    if "alone" in options.parts:
        subjects = chosen(VIDEO_ALONE[options.split])
        print_results("A video alone", {x.path.stem: x.score(x.video_rows()) for x in subjects})


if __name__ == "__main__":
    main(tyro.cli(Options))
