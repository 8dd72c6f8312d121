"""Clips to learn from or to try adapters on: read once, then made into meshes by the stages that `generate` runs."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from fourd_core.errors import InputError
from fourd_core.formats.images import Rgba
from fourd_core.formats.output_layout import frame_path
from fourd_core.geometry.mesh import Mesh, subject_scale
from fourd_core.metrics.alignment import SurfaceSamples, align_samples, fit_alignment, sample_surfaces
from fourd_core.metrics.figures import error_coloured
from fourd_core.metrics.sequences import Scores, SequenceComparison, chamfer, compare
from fourd_core.pipelines.stages import encode_crops, find_subject, make_shapes, measure_scale_change, read_clip
from fourd_core.progress import Progress, silent
from fourd_core.runs.output import OutputFolder
from fourd_core.runs.placed_meshes import PlacedMeshes
from fourd_core.settings import EvaluateSettings, GenerateSettings
from fourd_core.swit.backbone import Backbone
from fourd_core.swit.sampling import SamplingConfig, sample
from fourd_core.synthetic.rendering.clean import CameraSetup, render_clip

RENDER_FPS = 15


class PreparedClip:
    def __init__(
        self, source: Path, scratch: Path, backbone: Backbone[Any], settings: GenerateSettings, progress: Progress
    ) -> None:
        self.source, self.folder, self.backbone, self.settings = source, OutputFolder(scratch), backbone, settings
        self.folder.work.mkdir(parents=True, exist_ok=True)
        self.frames = read_clip(self.folder, source, settings, progress)
        self.masks = find_subject(self.folder, source, self.frames, settings, progress)
        self.scale_change = measure_scale_change(self.folder, self.frames, self.masks, progress)
        self.crops = encode_crops(self.folder, self.frames, self.masks, backbone, settings, progress)

    def meshes(self, sampling: SamplingConfig, progress: Progress = silent) -> PlacedMeshes:
        raw = make_shapes(self.folder, self.masks, self.crops, self.backbone, sampling, self.settings, progress)
        return PlacedMeshes(raw, self.frames.times, self.scale_change)


class ValidationClip(PreparedClip):
    true_meshes: Sequence[Mesh] = ()
    """In the subject frame, for a rendered clip."""

    @classmethod
    def rendered(
        cls,
        poses: Sequence[Mesh],
        setup: CameraSetup,
        scratch: Path,
        backbone: Backbone[Any],
        progress: Progress = silent,
    ) -> "ValidationClip":
        """A clip rendered from `poses` at `RENDER_FPS`. The poses are kept as its truth."""
        images, meshes = zip(*render_clip(poses, setup), strict=True)
        source = save_images(scratch / "pictures", images)
        settings = GenerateSettings(fps=RENDER_FPS, fov=setup.camera.fov, device=str(backbone.device))
        validation = cls(source, scratch, backbone, settings, progress)
        scale = subject_scale(np.array([mesh.bounds for mesh in meshes]))
        validation.true_meshes = [mesh.centred(scale) for mesh in meshes]
        return validation

    @property
    def middle_frame(self) -> int:
        return self.masks.present[len(self.masks.present) // 2]

    def middle_mesh(self, sampling: SamplingConfig) -> Mesh:
        """The middle frame's raw mesh. Only its own window is sampled, so this is quick."""
        backbone, crop = self.backbone, self.crops.crop(self.middle_frame)
        radius = sampling.window.frames // 2
        window = [index for index in self.masks.present if abs(index - self.middle_frame) <= radius]
        conditions = self.crops.conditions(window, backbone.condition_type, backbone.device)
        position = window.index(self.middle_frame)
        latents, condition = list(sample(backbone, conditions, sampling))[position], conditions[position]
        if (shape := backbone.decode(latents, crop, condition, None, **sampling.decode_options)) is None:
            raise InputError(f"{backbone.label} made no surface for this subject.")
        return shape.mesh.transformed(crop.rotation)

    def score_middle_frame(self, sampling: SamplingConfig) -> tuple[Mesh, float]:
        """That frame's mesh, aligned with the true one and coloured by its error, and their Chamfer distance."""
        pair = self.middle_mesh(sampling), self.true_meshes[self.middle_frame]
        predicted, true = (sample_surfaces([mesh], EvaluateSettings.points, seed) for seed, mesh in enumerate(pair))
        transform, true_transform = fit_alignment(predicted, true, "clip")
        [true_points] = true_transform(true.points)
        coloured = error_coloured(pair[0].transformed(transform.linear, transform.translations[0]), true_points)
        return coloured, chamfer(transform(predicted.points)[0], true_points)

    def score(self, meshes: Iterable[Mesh]) -> Scores:
        return self.compare(meshes).scores

    def compare(self, meshes: Iterable[Mesh]) -> SequenceComparison:
        """With `true_meshes`, as `evaluate` does by default."""
        predicted = sample_surfaces(meshes, EvaluateSettings.points, seed=0)
        return compare(*map(list, align_samples(predicted, self._truth, "clip")))

    @cached_property
    def _truth(self) -> SurfaceSamples:
        return sample_surfaces(self.true_meshes, EvaluateSettings.points, seed=1)


def save_images(folder: Path, images: Iterable[Rgba]) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for index, image in enumerate(images):
        Image.fromarray(image).save(frame_path(folder, index, ".png"), compress_level=1)
    return folder
