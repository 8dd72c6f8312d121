"""The stage of `generate` that finds named joints, and their placement in the subject frame."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fourd_core.backbones.compact.backbone import CompactBackbone
from fourd_core.backbones.compact.spec import COMPACT_SPEC
from fourd_core.formats.frame_store import FrameStore
from fourd_core.geometry.camera import Camera
from fourd_core.joints.coordinates import from_crop_coordinates
from fourd_core.joints.estimator import JointEstimator
from fourd_core.joints.storage import JOINTS_FILE
from fourd_core.pipelines.results import PlacedMeshes
from fourd_core.pipelines.stages import encode_crops
from fourd_core.progress import Progress, with_progress
from fourd_core.runs.joints import JointStore, RawJoints
from fourd_core.runs.output import OutputFolder
from fourd_core.runs.stores import MaskStore
from fourd_core.settings import GenerateSettings
from fourd_core.skeleton.body_plans import BODY_PLANS, DESCRIPTIONS, BodyPlan
from fourd_core.skeleton.tracks import JointTracks
from fourd_core.swit.adapter import read_adapter
from fourd_core.swit.backbone import Backbone


def joint_estimator(backbone: Backbone[Any], settings: GenerateSettings, progress: Progress) -> JointEstimator:
    """On `backbone` if its weights have a joint head, and else on the shipped compact weights."""
    if not (isinstance(backbone, CompactBackbone) and (backbone.folder / JOINTS_FILE).exists()):
        settings = replace(settings, adapter=None)
        backbone = COMPACT_SPEC.load(None, settings, progress)
    assert isinstance(backbone, CompactBackbone)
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
            crop = crops.crop(index)
            positions = from_crop_coordinates(estimate.joints, 1.0, crop.tan_half_fov) @ crop.rotation.T
            rows.append((positions, -crop.rotation[:, 2], estimate.confidences, estimate.plan_probabilities))
            JointStore(path).write_prediction(index, estimate.prediction)
        JointStore(path).write(RawJoints(*map(np.array, zip(*rows, strict=True))))

    key = [masks.folder.name, encoder.digest, estimator.digests, settings.window, settings.fov, settings.dtype]
    return JointStore(folder.stage("joints", key, make))


def joints_of_run(
    folder: OutputFolder, stages: dict[str, Path], settings: GenerateSettings, progress: Progress
) -> JointStore:
    """Those that a finished run kept. If it has none, they are found now."""
    if "joints" in stages and stages["joints"].is_dir():
        return JointStore(stages["joints"])
    backbone = COMPACT_SPEC.load(None, settings, progress)
    frames, masks = FrameStore(stages["frames"]), MaskStore(stages["masks"])
    return find_joints(
        folder, frames, masks, backbone, joint_estimator(backbone, settings, progress), settings, progress
    )


def choose_joints(
    raw: RawJoints, frames: FrameStore, masks: MaskStore, meshes: PlacedMeshes, settings: GenerateSettings
) -> tuple[JointTracks | None, tuple[str, ...]]:
    """Those of the body plan that was asked for or found, with any warning about that choice."""
    found, warnings = raw.body_plan, []
    if settings.skeleton not in ("auto", found):
        warnings.append(f"The subject looks like {DESCRIPTIONS[found]}, so its {settings.skeleton} joints may be poor.")
    plan = BODY_PLANS.get(found if settings.skeleton == "auto" else settings.skeleton)
    camera = Camera.from_fov(*frames.size, settings.fov)
    return place_joints(raw, plan, masks, meshes, camera) if plan else None, tuple(warnings)


def place_joints(raw: RawJoints, plan: BodyPlan, masks: MaskStore, meshes: PlacedMeshes, camera: Camera) -> JointTracks:
    """Each frame's joints, scaled about the camera to its mesh's depth.

    A frame that repeats another's mesh repeats its joints too, with a confidence of 0.
    """
    row_of = {index: row for row, index in enumerate(masks.present)}
    positions, pixels, confidences = [], [], []
    for frame, (index, placement) in enumerate(meshes.placements):
        row = row_of[index]
        joints = raw.positions[row, plan.rows].astype(float) * (meshes.raw.mesh(index).centroid() @ raw.axes[row])
        positions.append(placement.scale * (joints - placement.centre))
        pixels.append(camera.project(joints)[:, :2])
        confidences.append(raw.confidences[row, plan.rows].astype(float) * (index == frame))
    return JointTracks(plan, np.array(positions), np.array(pixels), np.array(confidences))
