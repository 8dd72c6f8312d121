"""Learning from a video alone through its named rig, whose body is fused from every frame."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from fourd_core.finetuning.datasets import JOINTS_SUFFIX, ClipDataset, RenderedDataset, VideoDataset
from fourd_core.finetuning.named_rigs import NamedRig
from fourd_core.finetuning.recipes import FinetuneRecipe
from fourd_core.finetuning.validation import PreparedClip
from fourd_core.formats.lazy import LazySequence
from fourd_core.formats.output_layout import frame_path
from fourd_core.joints.coordinates import to_crop_coordinates
from fourd_core.pipelines.joints import choose_joints, find_joints, joint_estimator
from fourd_core.pipelines.rig import describe_rig, make_rig, observed_clip
from fourd_core.pipelines.sampling import choose_sampling
from fourd_core.progress import Progress, with_progress
from fourd_core.render.raster import depth_peel
from fourd_core.runs.placed_meshes import PlacedMeshes
from fourd_core.runs.stores import AssetStore
from fourd_core.swit.backbone import Shape
from fourd_core.swit.sampling import npy_bytes
from fourd_core.synthetic.motion.augmentation import MeshSequenceSampler

log = logging.getLogger(__name__)

MIN_FRAMES = 8
"""A body that is fused from fewer knows little that one frame does not."""
MIN_FOLLOWED_SHARE = 0.5
"""Of the frames. A rig that loses more would teach its own errors."""


def rig_datasets(video: PreparedClip, recipe: FinetuneRecipe, progress: Progress) -> list[ClipDataset]:
    """The video's own frames with its rig as their truth, and the rig rendered from every side.

    There are none unless the rig is a named one. A generic rig has only one frame's shape.
    """
    if len(video.masks.present) < MIN_FRAMES:
        return []
    backbone, crops = video.backbone, video.crops
    meshes = video.meshes(choose_sampling(backbone, video.settings), progress)
    if (store := _fit_rig(video, meshes, progress)) is None:
        return []
    asset, frames = store.asset(), np.setdiff1d(meshes.raw.frames, describe_rig(store).lost_frames).tolist()
    if asset.plan is None or len(frames) < MIN_FOLLOWED_SHARE * len(meshes.raw.frames):
        return []
    log.info("Learning from the %s rig of %s, in %d of its frames.", asset.plan.name, video.source, len(frames))
    rig, origins = NamedRig(asset, asset.plan, np.ones(len(asset.joints), bool)), meshes.origins
    conditions = crops.conditions(frames, backbone.condition_type, backbone.device)

    def encode(path: Path) -> None:
        for position, frame in enumerate(with_progress(frames, "Encoding the rig", len(frames), progress)):
            crop = crops.crop(frame)
            pose = rig.labelled_pose(rig.asset.motion, frame)
            pose = pose.transformed(crop.rotation.T, origins[frame] @ crop.rotation)
            # With the rig's outline as the mask, the model is not taught to cut off what the rig lacks, such as horns.
            outline = (depth_peel(pose.mesh, crop.camera(len(crop.alpha))).faces[..., 0] >= 0) * np.uint8(255)
            latents = backbone.encode(Shape(pose.mesh, rig.size), replace(crop, alpha=outline), conditions[position])
            joints = to_crop_coordinates(pose.joints, -pose.mesh.centroid()[2], crop.tan_half_fov)
            frame_path(path, position, ".npy").write_bytes(npy_bytes(latents))
            frame_path(path, position, JOINTS_SUFFIX).write_bytes(npy_bytes(torch.tensor(joints).float()))

    latents = video.folder.stage("rig-latents", [store.folder.name, backbone.latent_shape], encode)
    own = MeshSequenceSampler(LazySequence(lambda frame: rig.asset.pose(frame).transformed(1 / rig.size), frames))
    rendered = RenderedDataset(backbone, video.source, lambda: own, recipe, rig)
    return [VideoDataset(backbone, conditions, latents, recipe.hop, rig), rendered]


def _fit_rig(video: PreparedClip, meshes: PlacedMeshes, progress: Progress) -> AssetStore | None:
    """The rig that `generate` would make, if the subject has named joints."""
    frames, masks, settings = video.frames, video.masks, video.settings
    estimator = joint_estimator(video.backbone, settings, progress)
    found = find_joints(video.folder, frames, masks, video.backbone, estimator, settings, progress).read()
    if (joints := choose_joints(found, frames, masks, meshes, settings)[0]) is None:
        return None
    clip = observed_clip(frames, masks, meshes, settings.fov)
    return make_rig(video.folder, clip, meshes, joints, settings.for_rig(), progress)
