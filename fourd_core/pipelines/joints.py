"""The stage of `generate` that finds named joints, and the choice of their body plan."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fourd_core.backbones.compact.spec import load_compact
from fourd_core.formats.frame_store import FrameStore
from fourd_core.geometry.camera import Camera
from fourd_core.geometry.crop import Crop
from fourd_core.joints.estimator import JointEstimate, JointEstimator
from fourd_core.joints.storage import has_joint_head
from fourd_core.pipelines.stages import encode_crops
from fourd_core.progress import Progress, with_progress
from fourd_core.runs.joints import JointStore, RawJoints
from fourd_core.runs.output import OutputFolder
from fourd_core.runs.placed_meshes import PlacedMeshes, place_joints
from fourd_core.runs.stores import MaskStore
from fourd_core.settings import GenerateSettings, Skeleton
from fourd_core.skeleton.body_plans import BODY_PLANS, DESCRIPTIONS
from fourd_core.skeleton.tracks import JointTracks
from fourd_core.swit.adapter import read_adapter
from fourd_core.swit.backbone import Backbone


def joint_estimator(backbone: Backbone[Any], settings: GenerateSettings, progress: Progress) -> JointEstimator:
    """On `backbone` if its weights have a joint head, and else on the shipped compact weights."""
    if not has_joint_head(backbone):
        settings = replace(settings, adapter=None)
        backbone = load_compact(None, settings, progress)
    fine_tune = read_adapter(settings.adapter, backbone.name, backbone.digest) if settings.adapter else None
    return JointEstimator(backbone, settings.window, fine_tune=fine_tune)


def find_joints(
    folder: OutputFolder,
    frames: FrameStore,
    masks: MaskStore,
    backbone: Backbone[Any],
    estimator: JointEstimator,
    settings: GenerateSettings,
    progress: Progress,
) -> JointStore:
    """The image features that `backbone` has had made are used again if they are the compact network's."""
    own = estimator.backbone
    encoder = backbone if backbone.condition_type is own.condition_type else own

    def make(path: Path) -> None:
        crops = encode_crops(folder, frames, masks, encoder, settings, progress)
        estimates = estimator.estimate(crops.conditions(masks.present, own.condition_type, own.device))
        rows = []
        for index, estimate in zip(
            masks.present, with_progress(estimates, "Finding joints", len(masks.present), progress), strict=True
        ):
            rows.append(_in_camera_frame(estimate, crops.crop(index)))
            JointStore(path).write_prediction(index, estimate.prediction)
        JointStore(path).write(RawJoints(*map(np.array, zip(*rows, strict=True))))

    key = [masks.folder.name, encoder.digest, estimator.digests, settings.window, settings.fov, settings.dtype]
    return JointStore(folder.stage("joints", key, make, version=2))


def _in_camera_frame(estimate: JointEstimate, crop: Crop) -> tuple[np.ndarray, ...]:
    """One frame's row of each field of `RawJoints`."""
    joints, landmarks, facings = estimate.in_camera_frame(crop)
    probabilities = estimate.confidences, estimate.in_view, estimate.contacts, estimate.plan_probabilities
    return joints, -crop.rotation[:, 2], *probabilities, facings, landmarks


def find_joints_alone(
    folder: OutputFolder, frames: FrameStore, masks: MaskStore, settings: GenerateSettings, progress: Progress
) -> JointStore:
    """With the shipped compact weights, where no backbone is loaded."""
    backbone = load_compact(None, settings, progress)
    estimator = joint_estimator(backbone, settings, progress)
    return find_joints(folder, frames, masks, backbone, estimator, settings, progress)


def choose_body_plan(raw: RawJoints, skeleton: Skeleton) -> tuple[str, tuple[str, ...]]:
    """The one that was asked for or found, with any warning about that choice."""
    if skeleton in ("auto", raw.body_plan):
        return raw.body_plan, ()
    return skeleton, (f"The subject looks like {DESCRIPTIONS[raw.body_plan]}, so its {skeleton} joints may be poor.",)


def choose_joints(
    raw: RawJoints, frames: FrameStore, masks: MaskStore, meshes: PlacedMeshes, settings: GenerateSettings
) -> tuple[JointTracks | None, tuple[str, ...]]:
    """That body plan's joints, for meshes that are not a `Run`'s."""
    name, warnings = choose_body_plan(raw, settings.skeleton)
    plan, camera = BODY_PLANS.get(name), Camera.from_fov(*frames.size, settings.fov)
    return place_joints(raw, plan, masks, meshes, camera) if plan else None, warnings
