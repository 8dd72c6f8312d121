"""Shapes and joints on lifelike people and animals, and the window against smoothing: `python -m benchmarks.lifelike`.

`--split validation --rows smoothed --shape-sigmas 0.4 0.7 1.2 --joint-sigmas 0.4 0.7 1.2` tunes the smoothing.
"""

import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Literal

import numpy as np
import tyro
from scipy.ndimage import gaussian_filter1d

from benchmarks.balloon import balloon
from benchmarks.experiments import Experiment, placed
from benchmarks.lifelike_clips import ClipKind, LifelikeClip, lifelike_clips
from benchmarks.rig_scores import drifts
from benchmarks.table import print_table
from fourd_core.backbones.registry import load_backbone
from fourd_core.finetuning.validation import RENDER_FPS, ValidationClip, save_images
from fourd_core.geometry.camera import Camera
from fourd_core.geometry.mesh import Mesh
from fourd_core.joints.estimator import JointEstimator
from fourd_core.metrics.alignment import align_samples, sample_surfaces
from fourd_core.metrics.joints import align_tracks, mpjpe, pa_mpjpe, sides_exchanged
from fourd_core.metrics.sequences import chamfer
from fourd_core.pipelines.grading import CONFIDENCES, area_jumps
from fourd_core.pipelines.joints import choose_joints, find_joints, joint_estimator
from fourd_core.pipelines.rig import observed_clip
from fourd_core.pipelines.sampling import stack_adapter
from fourd_core.progress import silent
from fourd_core.rigging.choice import choose_rig
from fourd_core.runs.joints import RawJoints
from fourd_core.runs.placed_meshes import PlacedMeshes, place_joints
from fourd_core.settings import EvaluateSettings, RigSettings, Skeleton
from fourd_core.swit.adapter import read_adapter
from fourd_core.swit.backbone import Latents
from fourd_core.swit.sampling import SamplingConfig, sample, smooth_over_time
from fourd_core.synthetic.rendering.clean import CameraSetup

Row = Literal["balloon", "per-frame", "smoothed", "control", "window", "rig", "generic-rig"]

TUNED_SIGMAS = {"clean": (0.6, 0.7), "hard": (0.6, 2.0), "turning": (0.6, 0.7)}
"""In frames, for latents and for joints. They had the lowest CD and MPJPE on the validation clips."""
COLUMNS = ("CD", "ΔCD", "MPJPE (mm)", "PA-MPJPE (mm)", "Sides exchanged (%)", "Right body plan (%)")
FRAME_COLUMNS = ("Lost (%)", "Listed (%)", "Lost and listed (%)", "Doubted (%)", "Lost and doubted (%)")
"""Of the frames. Those in `lost_frames` are listed, and those with the grade's other signs of trouble are doubted."""
RIG_COLUMNS = ("CD", "ΔCD", "MPJPE (mm)", "Drift", "IoU", "Named (%)", *FRAME_COLUMNS)
LOST_DRIFT = 0.2
"""A frame is truly lost if its vertices are this far from their true places, on average. The subject spans 2."""
ARMS, LEGS = slice(0, 6), slice(6, 12)
"""Of a body plan's limb joints."""


@dataclass(frozen=True)
class Options(Experiment):
    kinds: tuple[ClipKind, ...] = ("clean", "hard", "turning")
    rows: tuple[Row, ...] = ("balloon", "per-frame", "smoothed", "window")
    """`control` is the single-frame model with the adapter that --control names, and with the same smoothing."""
    control: Path | None = None
    """What `fourd train temporal --window 1` wrote: the temporal adapter's training, with no window."""
    steps: int | None = None
    shape_sigmas: tuple[float, ...] = ()
    joint_sigmas: tuple[float, ...] = ()
    """Pairs of smoothing widths to try, in place of the tuned pair."""
    joints: bool = True
    """Turn it off for weights that have no joint head."""
    every: int = 1
    """Score only one subject in this many."""


class Evaluation:
    """One clip's scores, for each way of making its meshes and joints."""

    def __init__(self, clip: LifelikeClip, scratch: Path, options: Options) -> None:
        self.clip, self.options, self.backbone = clip, options, load_backbone(options.settings)
        settings = replace(options.settings, fps=RENDER_FPS, fov=CameraSetup.camera.fov)
        self.run = run = ValidationClip(
            save_images(scratch / "frames", clip.images), scratch, self.backbone, settings, silent
        )
        self.conditions = list(
            run.crops.conditions(run.masks.present, self.backbone.condition_type, self.backbone.device)
        )
        self.truth = sample_surfaces([pose.mesh for pose in clip.truth], EvaluateSettings.points, seed=1)
        self.true_changes: np.ndarray | None = None

    def rows(self, sigmas: Sequence[tuple[float, float]]) -> Iterator[tuple[str, list[float]]]:
        predict = cache(self._predict)
        for row in self.options.rows:
            if row == "balloon":
                yield row, self._scores(placed(self.run, balloon), None)
            elif row in ("rig", "generic-rig"):
                latents, joints = predict("window")
                assert joints, "A rig needs the joints."
                yield row, self._rig_scores(self._decode(latents), joints, "auto" if row == "rig" else "generic")
            elif row in ("per-frame", "window"):
                latents, joints = predict(row)
                yield row, self._scores(self._decode(latents), joints)
            else:
                latents, joints = predict("per-frame" if row == "smoothed" else row)
                for shape_sigma, joint_sigma in sigmas:
                    weights = np.exp(-0.5 * (np.arange(round(2.5 * shape_sigma) + 1) / shape_sigma) ** 2).tolist()
                    meshes = self._decode(smooth_over_time(self.backbone, self.conditions, latents, weights))
                    yield (
                        f"{row}, σ {shape_sigma} and {joint_sigma}",
                        self._scores(meshes, joints and _smoothed(joints, joint_sigma)),
                    )

    def _predict(self, row: Row) -> tuple[list[Latents], RawJoints | None]:
        """Single-frame models get shared noise, as the window does, so that the window is the one difference."""
        window, run, adapter = 5 if row == "window" else 1, self.run, None
        sampling: SamplingConfig = replace(
            self.options.sampling(window=window, steps=self.options.steps), shared_noise=True
        )
        if row == "control":
            assert self.options.control, "--rows control needs --control."
            adapter = read_adapter(self.options.control, self.backbone.name, self.backbone.digest)
            sampling = stack_adapter(sampling, adapter)
        latents = list(sample(self.backbone, self.conditions, sampling))
        if not self.options.joints:
            return latents, None
        estimator = JointEstimator(joint_estimator(self.backbone, run.settings, silent).backbone, window, adapter)
        return latents, find_joints(
            run.folder, run.frames, run.masks, self.backbone, estimator, run.settings, silent
        ).read()

    def _decode(self, latents: Iterable[Latents]) -> PlacedMeshes:
        frames = list(latents)
        return placed(self.run, lambda i, crop: self.backbone.decode(frames[i], crop, self.conditions[i], None))

    def _scores(self, meshes: PlacedMeshes, joints: RawJoints | None) -> list[float]:
        return [*self._shape_scores(meshes), *(self._joint_scores(joints, meshes) if joints else [np.nan] * 4)]

    def _shape_scores(self, meshes: Iterable[Mesh]) -> list[float]:
        ours, theirs = align_samples(sample_surfaces(meshes, EvaluateSettings.points, seed=0), self.truth, "clip")
        if self.true_changes is None:
            self.true_changes = _changes(theirs)
        shapes = [np.mean(list(map(chamfer, ours, theirs))), np.abs(_changes(ours) - self.true_changes).mean()]
        return [*map(float, shapes)]

    def _rig_scores(self, meshes: PlacedMeshes, raw: RawJoints, skeleton: Skeleton) -> list[float]:
        """A rig with no named joints, or with another plan's, has no MPJPE."""
        run, settings = self.run, RigSettings(skeleton=skeleton, texture_size=256)
        tracks, _ = choose_joints(raw, run.frames, run.masks, meshes, run.settings)
        rig = choose_rig(observed_clip(run.frames, run.masks, meshes, run.settings.fov), tracks, settings, silent)
        asset, poses = rig.asset, list(rig.asset.poses())
        named = asset.plan is self.clip.plan
        error = mpjpe(*self._aligned(asset.motion.in_world(asset.parents)[1])) if named else np.nan
        drift = drifts(poses, [pose.mesh for pose in self.clip.truth])
        lost = drift[meshes.raw.frames] > LOST_DRIFT
        doubted = area_jumps(np.array(run.masks.areas)[meshes.raw.frames])
        doubted |= tracks.mean_confidences[meshes.raw.frames] < CONFIDENCES[0] if tracks else False
        shares = 100 * np.mean([lost, rig.lost, lost & rig.lost, doubted, lost & doubted], axis=1)
        return [*self._shape_scores(poses), error, drift.mean(), rig.mean_iou, 100.0 * named, *shares]

    def _aligned(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The limb joints, and the true ones in millimetres."""
        plan = self.clip.plan
        limbs = plan.indices(*plan.limb_joints)
        truth = 1000 * np.array([pose.joints[plan.rows][limbs] for pose in self.clip.truth])
        return align_tracks(positions[:, limbs], truth, [plan.limb_joints.index(hip) for hip in plan.hips])

    def _joint_scores(self, raw: RawJoints, meshes: PlacedMeshes) -> list[float]:
        plan, camera = self.clip.plan, Camera.from_fov(*self.run.frames.size, self.run.settings.fov)
        ours, truth = self._aligned(place_joints(raw, plan, self.run.masks, meshes, camera).positions)
        twins = np.arange(len(plan.limb_joints)) ^ 1
        exchanged = sides_exchanged(ours, truth, twins, ARMS) | sides_exchanged(ours, truth, twins, LEGS)
        return [mpjpe(ours, truth), pa_mpjpe(ours, truth), 100 * exchanged.mean(), 100.0 * (raw.body_plan == plan.name)]


def _changes(clouds: np.ndarray) -> np.ndarray:
    return np.array([chamfer(a, b) for a, b in pairwise(clouds)])


def _smoothed(joints: RawJoints, sigma: float) -> RawJoints:
    """A Gaussian mean over time, weighted by confidence."""
    weights = joints.confidences[..., None] + 0.02
    total, weight = (
        gaussian_filter1d(x, sigma, axis=0, mode="constant") for x in (joints.positions * weights, weights)
    )
    return replace(joints, positions=total / weight)


def main(options: Options) -> None:
    for kind in options.kinds:
        sigmas = list(zip(options.shape_sigmas, options.joint_sigmas, strict=True)) or [TUNED_SIGMAS[kind]]
        results: dict[str, dict[str, list[list[float]]]] = defaultdict(lambda: defaultdict(list))
        for clip in lifelike_clips(options.split, kind, options.every):
            with tempfile.TemporaryDirectory() as scratch:
                for row, scores in Evaluation(clip, Path(scratch), options).rows(sigmas):
                    for group in ("all", clip.plan.name):
                        results[group][row].append(scores)
        for group, rows in results.items():
            for columns, of_rigs in ((COLUMNS, False), (RIG_COLUMNS, True)):
                if table := [
                    [row, *np.nanmean(x, axis=0)] for row, x in rows.items() if row.endswith("rig") == of_rigs
                ]:
                    print_table([f"{kind}, {group}", *columns], table)


if __name__ == "__main__":
    main(tyro.cli(Options))
