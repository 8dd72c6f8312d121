"""Building data sets from a fine-tune's inputs. What is slow is kept in the work folder, so a resumed run skips it."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fourd_core.errors import InputError
from fourd_core.finetuning.datasets import ClipDataset, RenderedDataset, VideoDataset, write_latents
from fourd_core.finetuning.held_out import MAX_VIDEO_FRAMES, HeldOutClip, rendered_held_out
from fourd_core.finetuning.inputs import FinetuneInput, RiggedInput
from fourd_core.finetuning.named_rigs import rig_character
from fourd_core.finetuning.pseudo_labels import EncodedClip, pseudo_labels
from fourd_core.finetuning.recipes import FinetuneRecipe
from fourd_core.finetuning.validation import PreparedClip
from fourd_core.finetuning.video_rig import rig_datasets
from fourd_core.formats.lazy import LazySequence
from fourd_core.geometry.camera import Camera
from fourd_core.geometry.crop import Mask
from fourd_core.geometry.mesh import Mesh, subject_scale
from fourd_core.pipelines.joints import joint_estimator
from fourd_core.pipelines.sampling import choose_sampling
from fourd_core.pipelines.stages import encode_crops
from fourd_core.progress import Progress, with_progress
from fourd_core.render.raster import silhouette_iou
from fourd_core.render.vertex_colors import project_colors
from fourd_core.runs.output import OutputFolder
from fourd_core.runs.stores import CropStore, MaskStore, MeshStore
from fourd_core.settings import GenerateSettings
from fourd_core.skeleton.body_plans import DESCRIPTIONS, GENERIC
from fourd_core.swit.backbone import Backbone, PixelAligned, Shape
from fourd_core.synthetic.motion.augmentation import MeshSequenceSampler, rms_radius
from fourd_core.trajectory.optimiser import OptimiserConfig, fit_poses

log = logging.getLogger(__name__)

MIN_IOU = 0.6
"""Between the placed true meshes and the masks. Below it, the meshes are another video's, or in other axes."""


def build_datasets(
    source: FinetuneInput, backbone: Backbone[Any], recipe: FinetuneRecipe, folder: OutputFolder, progress: Progress
) -> list[ClipDataset]:
    if isinstance(source, RiggedInput):
        return [_character_dataset(source, backbone, recipe, progress)]

    video = PreparedClip(source.path, folder.path, backbone, source.settings, progress)
    clip = _encoded_clip(video.crops, video.masks, backbone)
    if source.truth is None:
        if recipe.body_plan_share and (datasets := rig_datasets(video, recipe, progress)):
            return datasets
        return [VideoDataset(backbone, clip.conditions, _pseudo_label_stage(video, clip, progress), recipe.hop)]

    placed = _align_truth(video, source.truth, source.truth_key, progress)
    size, extent = float(np.median(placed.sizes)), 2 / subject_scale(placed.bounds)

    def encode(path: Path) -> None:
        positions = with_progress(range(len(clip.crops)), "Encoding the meshes", len(clip.crops), progress)
        shapes = ((Shape(placed.mesh(i), size, extent=extent), i) for i in positions)
        write_latents(path, (backbone.encode(shape, clip.crops[i], clip.conditions[i]) for shape, i in shapes))

    latents = folder.stage("latents", [placed.folder.name, backbone.latent_shape], encode)
    frames = range(len(clip.crops))
    count = min(math.ceil(recipe.held_out * len(frames)), MAX_VIDEO_FRAMES, len(frames) - 1)
    learnt, kept = frames[: len(frames) - count], frames[len(frames) - count :]
    crops, conditions = LazySequence(clip.crops.__getitem__, kept), LazySequence(clip.conditions.__getitem__, kept)
    held_out = [HeldOutClip(crops, conditions, LazySequence(placed.mesh, kept))] if kept else []
    learnt_conditions = LazySequence(clip.conditions.__getitem__, learnt)
    video_dataset = VideoDataset(backbone, learnt_conditions, latents, recipe.hop, held_out=held_out)
    if not recipe.render_truth:
        return [video_dataset]
    poses = LazySequence(lambda i: placed.mesh(i).transformed(clip.crops[i].rotation / size), learnt)
    sampler = MeshSequenceSampler(poses)
    return [video_dataset, RenderedDataset(backbone, source.path, lambda: sampler, recipe)]


def _character_dataset(
    source: RiggedInput, backbone: Backbone[Any], recipe: FinetuneRecipe, progress: Progress
) -> RenderedDataset:
    """A character with no animation has only its body plan's motion to learn from, in any recipe."""
    character, rig = source.sampler().character, None
    recipe = recipe if character.animations else replace(recipe, body_plan_share=1.0)
    if recipe.body_plan_share and source.may_rig:
        estimator = joint_estimator(backbone, GenerateSettings(window=1, device=str(backbone.device)), progress)
        try:
            rig = rig_character(character, source.named_joints, estimator, progress)
        except np.linalg.LinAlgError as error:
            raise InputError(f"{source.path} has a skeleton whose bones are scaled to nothing.") from error
        found, poses = (rig.plan.name, "its body plan's poses too") if rig else (GENERIC, "only its own poses")
        log.info("%s looks like %s, so it takes %s.", source.path, DESCRIPTIONS[found], poses)
    if not recipe.held_out:
        return RenderedDataset(backbone, source.path, source.sampler, recipe, rig)
    sampler = replace(source.sampler(), share=1 - recipe.held_out)
    held_out = list(rendered_held_out(sampler, backbone))
    return RenderedDataset(backbone, source.path, lambda: sampler, recipe, rig, held_out)


def _encoded_clip(crops: CropStore, masks: MaskStore, backbone: Backbone[Any]) -> EncodedClip:
    present = masks.present
    conditions = crops.conditions(present, backbone.condition_type, backbone.device)
    return EncodedClip(LazySequence(crops.crop, present), conditions, crops.folder.name)


def _pseudo_label_stage(video: PreparedClip, clip: EncodedClip, progress: Progress) -> Path:
    folder, masks, backbone = video.folder, video.masks, video.backbone
    sampling, mirror = choose_sampling(backbone, video.settings), None
    if isinstance(backbone, PixelAligned):
        flipped = encode_crops(folder, video.frames, masks, backbone, video.settings, progress, mirrored=True)
        mirror = _encoded_clip(flipped, masks, backbone)

    def make(path: Path) -> None:
        labels = pseudo_labels(backbone, clip, mirror, sampling)
        write_latents(path, with_progress(labels, "Making pseudo-labels", len(clip.crops), progress))

    key = [clip.cache_key, video.settings.window, sampling.seed, backbone.latent_shape]
    return folder.stage("consensus", key, make)


def _align_truth(video: PreparedClip, truth: Sequence[Mesh], truth_key: object, progress: Progress) -> MeshStore:
    """Each true mesh, translated to fit its mask, in its crop's frame and with its crop's colours."""
    present, camera = video.masks.present, Camera.from_fov(*video.frames.size, video.settings.fov)
    scale = 1 / rms_radius(truth[present[0]])

    def mesh_and_mask(position: int) -> tuple[Mesh, Mask]:
        return truth[present[position]].centred(scale), video.masks.mask(present[position])

    def shapes() -> Iterator[tuple[int, Mesh, float]]:
        times, ious = [video.frames.times[index] for index in present], []
        for position, (translation, _) in enumerate(fit_poses(mesh_and_mask, times, camera, OptimiserConfig())):
            crop, (mesh, _) = video.crops.crop(present[position]), mesh_and_mask(position)
            mesh = replace(mesh.transformed(crop.rotation.T, translation @ crop.rotation), textures=())
            ious.append(silhouette_iou(mesh, crop))
            yield position, project_colors(mesh, crop), rms_radius(mesh)
        if (mean := np.mean(ious)) < MIN_IOU:
            raise InputError(
                f"The meshes given for {video.source} do not fit its subject (overlap {mean:.2f}): "
                "they must be in the camera's axes, with +Y up and +Z towards the camera."
            )

    def make(path: Path) -> None:
        MeshStore(path).write(with_progress(shapes(), "Placing the meshes", len(present), progress))

    return MeshStore(video.folder.stage("truth", [video.crops.folder.name, truth_key], make))
