"""Learning from a video alone through its named rig, whose body is fused from every frame."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fourd_core.finetuning.datasets import JOINTS_SUFFIX, ClipDataset, VideoDataset, rendered_dataset
from fourd_core.finetuning.inputs import VideoInput
from fourd_core.finetuning.named_rigs import NamedRig
from fourd_core.finetuning.recipes import FinetuneRecipe
from fourd_core.formats.lazy import LazySequence
from fourd_core.formats.output_layout import frame_path
from fourd_core.geometry.mesh import Points
from fourd_core.joints.coordinates import to_crop_coordinates
from fourd_core.pipelines.joints import choose_joints, find_joints, joint_estimator
from fourd_core.pipelines.rig import describe_rig, make_rig, observed_clip
from fourd_core.pipelines.sampling import choose_sampling
from fourd_core.pipelines.stages import make_shapes, measure_scale_change
from fourd_core.progress import Progress, with_progress
from fourd_core.render.raster import depth_peel
from fourd_core.runs.output import OutputFolder
from fourd_core.runs.placed_meshes import PlacedMeshes
from fourd_core.runs.stores import CropStore, MaskStore
from fourd_core.swit.backbone import Backbone, Shape
from fourd_core.swit.sampling import npy_bytes
from fourd_core.synthetic.motion.augmentation import MeshSequenceSampler

log = logging.getLogger(__name__)

MIN_FRAMES = 8
"""A body that is fused from fewer knows little that one frame does not."""
MIN_FOLLOWED_SHARE = 0.5
"""Of the frames. A rig that loses more would teach its own errors."""


@dataclass(frozen=True)
class VideoRig:
    rig: NamedRig
    frames: list[int]
    """Those in which it follows the subject."""
    origins: Points
    """The subject frame's origin in the camera frame, for every frame of the video."""
    cache_key: str


def fit_video_rig(
    video: VideoInput,
    masks: MaskStore,
    crops: CropStore,
    backbone: Backbone[Any],
    folder: OutputFolder,
    progress: Progress,
) -> VideoRig | None:
    """The rig that `generate` would make, if it is a named one. A generic rig has only one frame's shape."""
    if len(masks.present) < MIN_FRAMES:
        return None
    frames, settings = video.frames, video.settings
    raw = make_shapes(folder, masks, crops, backbone, choose_sampling(backbone, settings), settings, progress)
    meshes = PlacedMeshes(raw, frames.times, measure_scale_change(folder, frames, masks, progress))
    estimator = joint_estimator(backbone, settings, progress)
    found = find_joints(folder, frames, masks, backbone, estimator, settings, progress).read()
    if (joints := choose_joints(found, frames, masks, meshes, settings)[0]) is None:
        return None
    clip = observed_clip(frames, masks, meshes, settings.fov)
    store = make_rig(folder, clip, meshes, joints, settings.for_rig(), progress)
    asset, followed = store.asset(), np.setdiff1d(raw.frames, describe_rig(store).lost_frames).tolist()
    if asset.plan is None or len(followed) < MIN_FOLLOWED_SHARE * len(raw.frames):
        return None
    log.info("Learning from the %s rig of %s, in %d of its frames.", asset.plan.name, video.path, len(followed))
    origins = meshes.origins
    return VideoRig(NamedRig(asset, asset.plan, np.ones(len(asset.joints), bool)), followed, origins, store.folder.name)


def rig_datasets(
    fitted: VideoRig,
    source: Path,
    crops: CropStore,
    backbone: Backbone[Any],
    recipe: FinetuneRecipe,
    folder: OutputFolder,
    progress: Progress,
) -> list[ClipDataset]:
    """The video's own frames with the rig as their truth, and the rig rendered from every side."""
    rig, frames = fitted.rig, fitted.frames
    conditions = crops.conditions(frames, backbone.condition_type, backbone.device)

    def encode(path: Path) -> None:
        for position, frame in enumerate(with_progress(frames, "Encoding the rig", len(frames), progress)):
            crop = crops.crop(frame)
            pose = rig.labelled_pose(rig.asset.motion, frame)
            pose = pose.transformed(crop.rotation.T, fitted.origins[frame] @ crop.rotation)
            # With the rig's outline as the mask, the model is not taught to cut off what the rig lacks, such as horns.
            outline = (depth_peel(pose.mesh, crop.camera(len(crop.alpha))).faces[..., 0] >= 0) * np.uint8(255)
            latents = backbone.encode(Shape(pose.mesh, rig.size), replace(crop, alpha=outline), conditions[position])
            joints = to_crop_coordinates(pose.joints, -pose.mesh.centroid()[2], crop.tan_half_fov)
            frame_path(path, position, ".npy").write_bytes(npy_bytes(latents))
            frame_path(path, position, JOINTS_SUFFIX).write_bytes(npy_bytes(torch.tensor(joints).float()))

    latents = folder.stage("rig-latents", [fitted.cache_key, backbone.latent_shape], encode)
    own = MeshSequenceSampler(LazySequence(lambda frame: rig.asset.pose(frame).transformed(1 / rig.size), frames))
    rendered = rendered_dataset(backbone, source, lambda: own, recipe, rig)
    return [VideoDataset(backbone, conditions, latents, recipe.hop, rig), rendered]
