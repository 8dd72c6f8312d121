"""The stages of `generate` that run a network, on their own: to show them early, or to run them on a borrowed GPU.

`generate` reuses what they leave, given the same folder and settings, on any device.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from fourd_core.backbones.compact.spec import COMPACT_SPEC
from fourd_core.backbones.registry import load_backbone
from fourd_core.formats.frame_store import FrameStore
from fourd_core.formats.lens import read_fov
from fourd_core.geometry.camera import Camera
from fourd_core.geometry.crop import Image, Mask
from fourd_core.geometry.mesh import Mesh
from fourd_core.pipelines.joints import find_joints, joint_estimator
from fourd_core.pipelines.sampling import baseline_sampling, choose_sampling
from fourd_core.pipelines.stages import encode_crops, find_subject, make_shapes, read_clip
from fourd_core.progress import Progress
from fourd_core.render.vertex_colors import project_colors
from fourd_core.runs.joints import RawJoints
from fourd_core.runs.output import OutputFolder, open_output
from fourd_core.runs.stores import MaskStore, MeshStore
from fourd_core.settings import GenerateSettings
from fourd_core.swit.backbone import Backbone
from fourd_core.swit.sampling import SamplingConfig, sample


def prepare_shapes(source: Path, output: Path, settings: GenerateSettings, progress: Progress) -> None:
    _prepare([choose_sampling, *[baseline_sampling] * settings.baseline], source, output, settings, progress)


def prepare_baseline(source: Path, output: Path, settings: GenerateSettings, progress: Progress) -> MeshStore:
    return _prepare([baseline_sampling], source, output, settings, progress)[0]


def prepare_joints(
    source: Path, output: Path, settings: GenerateSettings, progress: Progress
) -> tuple[RawJoints, Camera]:
    """The joints need no meshes, so they can come first."""
    backbone = load_backbone(settings, progress)
    with open_output(output) as folder:
        frames, masks, settings = _first_stages(folder, source, settings, progress)
        estimator = joint_estimator(backbone, settings, progress)
        store = find_joints(folder, frames, masks, backbone, estimator, settings, progress)
        return store.read(), Camera.from_fov(*frames.size, settings.fov)


def draft_mesh(image: Image, mask: Mask, progress: Progress) -> Mesh:
    """The compact model's raw mesh of one frame, which need not wait for the others."""
    backbone = COMPACT_SPEC.load(None, GenerateSettings(), progress)
    crop = backbone.crop(image, mask, Camera.from_fov(*image.shape[1::-1]))
    (condition,) = backbone.encode_images([crop])
    (latents,) = sample(backbone, [condition], SamplingConfig(backbone.steps))
    shape = backbone.decode(latents, crop, condition, None)
    assert shape
    return project_colors(shape.mesh, crop).transformed(crop.rotation)


def _prepare(
    samplings: Sequence[Callable[[Backbone[Any], GenerateSettings], SamplingConfig]],
    source: Path,
    output: Path,
    settings: GenerateSettings,
    progress: Progress,
) -> list[MeshStore]:
    backbone = load_backbone(settings, progress)
    with open_output(output) as folder:
        frames, masks, settings = _first_stages(folder, source, settings, progress)
        crops = encode_crops(folder, frames, masks, backbone, settings, progress)
        configs = (sampling(backbone, settings) for sampling in samplings)
        return [make_shapes(folder, masks, crops, backbone, config, settings, progress) for config in configs]


def _first_stages(
    folder: OutputFolder, source: Path, settings: GenerateSettings, progress: Progress
) -> tuple[FrameStore, MaskStore, GenerateSettings]:
    """The settings gain any field of view that the file records."""
    frames = read_clip(folder, source, settings, progress)
    settings = replace(settings, fov=settings.fov or read_fov(source, *frames.size))
    return frames, find_subject(folder, source, frames, settings, progress), settings
