"""Shape accuracy and steadiness on characters that were never trained on: `python -m benchmarks.shapes`."""

import tempfile
from collections import defaultdict
from dataclasses import astuple, dataclass, replace
from itertools import product
from pathlib import Path
from typing import Literal

import numpy as np
import tyro
from PIL import Image

from benchmarks.balloon import balloon
from benchmarks.table import print_table
from fourd_core.backbones.choice import load_backbone
from fourd_core.formats.characters import list_characters
from fourd_core.formats.gltf_reader import read_character
from fourd_core.formats.output import claim, numbered
from fourd_core.formats.stores import MeshStore
from fourd_core.geometry.animation import Animation, Character
from fourd_core.geometry.mesh import Mesh
from fourd_core.hub import data_folder
from fourd_core.metrics.alignment import aligned, sampled
from fourd_core.metrics.sequences import Scores, score
from fourd_core.pipelines.generate import baseline_sampling, choose_sampling
from fourd_core.pipelines.results import PlacedMeshes
from fourd_core.pipelines.stages import find_subject, make_shapes, measure_growth, observe_crops, read_clip
from fourd_core.progress import silent
from fourd_core.settings import GenerateSettings
from fourd_core.swit.window import Window
from fourd_core.synthetic.filming import Shot, film, looped

FRAMES, FPS, FOV = 16, 15, 30
VIEWS = {"side": 90, "three-quarter": 45}
GAITS = ("walk", "run", "gallop", "flap", "swimming_normal", "swimming_fast")
"""A character's clips are the first that these words name."""
ROWS = (
    "Balloon",
    "Per frame",
    "Shared noise",
    "Smoothed latents",
    "Untrained window, half",
    "Untrained window",
    "Shipped model",
)
COLUMNS = ("CD", "F-score", "Precision", "Recall", "ΔCD", "Occupancy KL")


@dataclass(frozen=True)
class Options:
    split: Literal["test", "validation"] = "test"
    """Choose settings on validation; test is only for the reported figure."""
    backbone: str = "compact"
    steps: int | None = None
    clips: int = 2
    rows: tuple[str, ...] = ROWS
    points: int = 10_000


def chosen_clips(character: Character, count: int) -> list[Animation]:
    def rank(animation: Animation) -> list[bool]:
        return [gait not in animation.name.lower() for gait in GAITS]

    by_gait = {tuple(rank(animation)): animation for animation in character.animations[::-1]}
    return [by_gait[key] for key in sorted(by_gait)[:count]]


def score_clip(poses: list[Mesh], azimuth: float, options: Options, scratch: Path) -> dict[str, Scores]:
    """Film the poses, and take them through the stages that `generate` runs."""
    settings = GenerateSettings(backbone=options.backbone, steps=options.steps, fps=FPS, fov=FOV)
    pictures, meshes = zip(*film(poses, Shot(azimuth)), strict=True)
    for index, picture in enumerate(pictures):
        Image.fromarray(picture).save(numbered(scratch, index, ".png"), compress_level=1)
    truth, backbone = sampled(meshes, options.points, seed=1), load_backbone(settings)
    shipped = choose_sampling(backbone, settings)
    samplings = {
        "Per frame": baseline_sampling(shipped, "per-frame"),
        "Shared noise": baseline_sampling(shipped, "shared-noise"),
        "Smoothed latents": baseline_sampling(shipped, "smoothed"),
        "Untrained window, half": replace(shipped, window=Window(), adapters=()),
        "Untrained window": replace(shipped, adapters=()),
        "Shipped model": shipped,
    }
    with claim(scratch / "out") as folder:
        frames = read_clip(folder, scratch, settings, silent)
        masks = find_subject(folder, scratch, frames, settings, silent)
        crops = observe_crops(folder, frames, masks, backbone, settings, silent)
        growth, scores = measure_growth(folder, frames, masks, silent), {}
        for row in options.rows:
            if row == "Balloon":
                raw = MeshStore(scratch)
                raw.write((i, balloon(crops.crop(i)).transformed(crops.crop(i).turn), 1.0) for i in masks.present)
            else:
                raw = make_shapes(folder, masks, crops, backbone, samplings[row], settings, silent)
            predicted = sampled(PlacedMeshes(raw, frames.times, growth), options.points, seed=0)
            scores[row] = score(*map(list, aligned(predicted, truth, "clip")))
    return scores


def main(options: Options) -> None:
    entries = list_characters(data_folder())
    trained_groups = {entry.group for entry in entries if entry.split == "train"}
    results = defaultdict(list)
    subjects = [entry for entry in entries if entry.split == options.split]
    for entry in subjects:
        character = read_character(entry.path)
        family = "With a relative in training" if entry.group in trained_groups else "With no relative in training"
        for animation, (view, azimuth) in product(chosen_clips(character, options.clips), VIEWS.items()):
            with tempfile.TemporaryDirectory() as scratch:
                scores = score_clip(looped(character, animation, FRAMES, FPS), azimuth, options, Path(scratch))
            for group, row in product(("All", family, view, entry.path.stem), scores):
                results[group, row].append(astuple(scores[row]))

    for group in ("All", "With a relative in training", "With no relative in training"):
        print_table([group, *COLUMNS], [[row, *np.mean(results[group, row], axis=0)] for row in options.rows])
    groups = [*VIEWS, *(entry.path.stem for entry in subjects)]
    for column in (0, 4):
        rows = [[group, *(np.mean(results[group, row], axis=0)[column] for row in options.rows)] for group in groups]
        print_table([COLUMNS[column], *options.rows], rows)


if __name__ == "__main__":
    main(tyro.cli(Options))
