"""A finished fine-tune: its adapter, and the held-out frames before and after."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from fourd_core.finetuning.holdout import HoldoutSplit
from fourd_core.finetuning.run import FinetuneRun
from fourd_core.finetuning.validation import RENDER_FPS, ValidationClip
from fourd_core.formats.gltf_writer import write_flip_book
from fourd_core.geometry.camera import Camera
from fourd_core.geometry.mesh import Mesh
from fourd_core.metrics.sequences import Scores, flicker
from fourd_core.progress import Progress
from fourd_core.render.raster import Fragments
from fourd_core.render.shading import albedo
from fourd_core.swit.adapter import write_adapter
from fourd_core.ui.thumbnails import write_thumbnails
from fourd_core.ui.widgets import counted


@dataclass(frozen=True, eq=False)
class Subject:
    split: HoldoutSplit
    validation: ValidationClip
    clip: Path
    """For the first tab to try an adapter on: the video itself, or a model's held-out frames."""


@dataclass(frozen=True)
class TrainedAdapter:
    path: Path
    origin: str


@dataclass(frozen=True)
class ComparisonPane:
    label: str
    flicker: float | None = None
    scores: Scores | None = None

    @property
    def file(self) -> str:
        return f"{self.label}.glb"


@dataclass(frozen=True)
class FinetuneResult:
    adapter: TrainedAdapter
    subject: Subject
    times: list[float]
    pictures: list[Path]
    panes: list[ComparisonPane]
    folder: Path
    """Holds the panes' files."""
    warnings: tuple[str, ...]


def save_adapter(run: FinetuneRun, subject: Subject, folder: Path) -> TrainedAdapter:
    write_adapter(path := folder / f"{subject.split.name}.safetensors", run.adapter())
    steps = counted(len(run.history.losses), "step")
    return TrainedAdapter(path, f"{subject.split.name}, {steps} in {run.history.seconds:.0f} s")


def write_result(
    run: FinetuneRun, adapter: TrainedAdapter, subject: Subject, folder: Path, progress: Progress
) -> FinetuneResult:
    validation, times, panes = subject.validation, subject.validation.frames.times, []
    for label, sampling in (("Before", run.base_sampling), ("After", run.tuned_sampling())):
        meshes = list(validation.meshes(sampling, _renamed(progress, f"Making “{label}”")))
        scores = validation.score(meshes) if validation.true_meshes else None
        panes.append(ComparisonPane(label, flicker(mesh.vertices for mesh in meshes), scores))
        write_flip_book(folder / panes[-1].file, meshes, times)
    if validation.true_meshes:
        panes.append(ComparisonPane("Truth"))
        write_flip_book(folder / panes[-1].file, map(with_vertex_colors, validation.true_meshes), times)
    pictures = write_thumbnails(folder, validation.frames, progress)
    return FinetuneResult(adapter, subject, times, pictures, panes, folder, run.warnings)


def write_held_out_clip(validation: ValidationClip, path: Path) -> Path:
    """An animated WebP, which keeps the masks as its transparency."""
    frames, masks = validation.frames, validation.masks
    pictures = (np.dstack([frames.image(i), masks.mask(i) * np.uint8(255)]) for i in masks.present)
    first, *others = map(Image.fromarray, pictures)
    first.save(path, save_all=True, append_images=others, duration=round(1000 / RENDER_FPS), lossless=True, method=0)
    return path


def with_vertex_colors(mesh: Mesh) -> Mesh:
    """A flip-book has no textures. Each vertex takes the mean colour of its faces' middles, which no seam crosses."""
    if not mesh.textures:
        return mesh
    faces, middles = np.arange(count := len(mesh.faces)), np.full((count, 3), 1 / 3, np.float32)
    colors = albedo(mesh, Fragments(Camera(count, 1, 1.0), faces, faces, mesh.faces, middles))  # A pixel a face.
    sums = np.zeros((len(mesh.vertices), 4))
    np.add.at(sums, mesh.faces, np.column_stack([colors, np.ones(count)])[:, None])
    return replace(mesh, colors=sums[:, :3] / sums[:, 3:].clip(1), textures=())


def _renamed(progress: Progress, name: str) -> Progress:
    return lambda stage, done, total: progress(name, done, total)
