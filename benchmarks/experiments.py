"""What the shape benchmarks share: characters, rendered clips, and the adapters that they train."""

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any, Literal

from fourd_core import BenchmarkSettings, GenerateSettings, finetune
from fourd_core.backbones.registry import load_backbone
from fourd_core.benchmarking.clips import filmed
from fourd_core.finetuning.validation import ValidationClip
from fourd_core.formats.characters import list_characters
from fourd_core.geometry.crop import Crop
from fourd_core.pipelines.sampling import choose_sampling
from fourd_core.runs.placed_meshes import PlacedMeshes
from fourd_core.runs.stores import MeshStore
from fourd_core.runtime.hashing import settings_hash
from fourd_core.runtime.hub import data_folder
from fourd_core.skeleton.character import Animation, Character
from fourd_core.swit.backbone import Shape
from fourd_core.swit.sampling import SamplingConfig

FRAMES = BenchmarkSettings.frames
VIEWS = dict(zip(("side", "three-quarter"), BenchmarkSettings.azimuth, strict=True))


@dataclass(frozen=True)
class Experiment:
    split: Literal["test", "validation"] = "test"
    """Choose settings on validation; test is only for the reported figure."""
    backbone: str = "compact"
    adapters: Path = Path("runs/adapters")
    """Keeps the adapters, so that tables share them and a killed run goes on. Empty it to train afresh."""

    def adapter(self, name: str, inputs: Sequence[Path], **options: Any) -> Path:
        path = self.adapters / f"{name}-{settings_hash([[x.name for x in inputs], self.backbone, options])}.safetensors"
        if not path.exists():
            start = time.process_time()
            finetune(inputs, path, backbone=self.backbone, held_out=0, **options)  # The tables hold out their own.
            print(f"Trained {path.name} in {time.process_time() - start:.0f} s of CPU time.\n", flush=True)
        return path

    def sampling(self, **options: Any) -> SamplingConfig:
        """What `generate` would sample with, given `options`."""
        return choose_sampling(load_backbone(self.settings), replace(self.settings, **options))

    @property
    def settings(self) -> GenerateSettings:
        return GenerateSettings(backbone=self.backbone)

    def validation(
        self, character: Character, animation: Animation, azimuth: float
    ) -> AbstractContextManager[ValidationClip]:
        return filmed(character, animation, azimuth, load_backbone(self.settings))


def placed(clip: ValidationClip, shape_of: Callable[[int, Crop], Shape | None]) -> PlacedMeshes:
    """Meshes made some other way than by the pipeline. `shape_of` takes a frame's place among those with a subject."""
    raw, crops = MeshStore(clip.folder.path), [clip.crops.crop(index) for index in clip.masks.present]
    shapes = zip(clip.masks.present, crops, map(shape_of, count(), crops), strict=True)
    raw.write((index, shape.mesh.transformed(crop.rotation), shape.size) for index, crop, shape in shapes if shape)
    return PlacedMeshes(raw, clip.frames.times, clip.scale_change)


def character_path(name: str) -> Path:
    return next(entry.path for entry in list_characters(data_folder()) if entry.path.stem == name)
