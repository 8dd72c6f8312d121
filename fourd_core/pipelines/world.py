"""A run's stages, read as what the world's solver needs."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from scipy.interpolate import PchipInterpolator

from fourd_core.formats.frame_store import FrameStore
from fourd_core.geometry.camera import Camera
from fourd_core.geometry.mesh import Points
from fourd_core.pipelines.joints import place_joints
from fourd_core.pipelines.results import PlacedMeshes
from fourd_core.runs.background import BackgroundStore
from fourd_core.runs.joints import JointStore
from fourd_core.runs.stores import AssetStore, MaskStore, TrajectoryStore
from fourd_core.skeleton.body_plans import BODY_PLANS
from fourd_core.skeleton.contacts import soles
from fourd_core.skeleton.fitting import fit_skeleton
from fourd_core.trajectory.background import Background
from fourd_core.trajectory.body import Body
from fourd_core.trajectory.ground import Supports, support_points
from fourd_core.trajectory.world import Subject, World, solve_world

MAX_LOG_SIZE = 0.06
"""A larger quick change of size is a flaw of the mask or the mesh."""


@dataclass(frozen=True)
class Run:
    stages: dict[str, Path]
    """With or without the joints, the rig and the path."""
    fov: float | None
    """That with which the meshes were made."""
    body_plan: str | None

    @classmethod
    def of(cls, stages: dict[str, Path], report: dict[str, Any]) -> "Run":
        return cls(stages, report["settings"].get("fov"), report.get("body_plan"))

    @cached_property
    def frames(self) -> FrameStore:
        return FrameStore(self.stages["frames"])

    @cached_property
    def masks(self) -> MaskStore:
        return MaskStore(self.stages["masks"])

    @cached_property
    def meshes(self) -> PlacedMeshes:
        return PlacedMeshes.of(self.stages)

    @property
    def rigged(self) -> AssetStore | None:
        return AssetStore(self.stages["rig"]) if "rig" in self.stages else None

    @property
    def camera(self) -> Camera:
        return Camera.from_fov(*self.frames.size, self.fov)

    @cached_property
    def made_at(self) -> Points:
        """Where in the camera frame each mesh's origin was when it was made."""
        return np.array([placement.scale * placement.centre for _, placement in self.meshes.placements])

    @cached_property
    def supports(self) -> Supports:
        return np.array([support_points(mesh) for mesh in self.meshes], float)

    def interpolated(self, positions: Points) -> Points:
        """From the frames that have a mesh of their own to all of them, without overshoot. The ends are held."""
        times = np.array(self.frames.times)
        known = times[self.meshes.raw.frames]
        if len(known) == 1:
            return positions.repeat(len(times), axis=0)
        return PchipInterpolator(known, positions)(times.clip(known[0], known[-1]))

    def world(self, path: Path | None) -> World:
        """In the unit of `meshes/`. Without a `path` stage, nothing is known of the camera's motion."""
        camera = TrajectoryStore(path).camera if path else self.camera
        background = path and BackgroundStore(path).read()
        return solve_world(self.subject(path), camera, background or Background.unknown(len(self.frames)))

    def subject(self, path: Path | None) -> Subject:
        """Without a `path` stage, each mesh is where it was made."""
        has_mesh = np.isin(np.arange(len(self.frames)), self.meshes.raw.frames)
        whole, body = has_mesh & self.meshes.scale_change.untruncated, self._body(has_mesh)
        return Subject(
            times=np.array(self.frames.times),
            positions=self.interpolated(TrajectoryStore(path).positions if path else self.made_at[has_mesh]),
            supports=self.supports,
            centres=body.centres if body else np.array([mesh.volume_centroid() for mesh in self.meshes]),
            whole=whole if whole.any() else has_mesh,
            body=body,
            log_sizes=self._log_sizes(whole),
        )

    def _log_sizes(self, whole: np.ndarray) -> np.ndarray:
        """From the size that the backbone predicts and the root of the volume, which a pose changes least."""
        raw, placements = self.meshes.raw, self.meshes.placements
        lengths = raw.lengths[raw.frames.searchsorted([frame for frame, _ in placements])][:, [0, 2]]
        logs = np.log(lengths).mean(axis=1) + np.log([placement.scale for _, placement in placements])
        return (logs - np.median(logs[whole])).clip(-MAX_LOG_SIZE, MAX_LOG_SIZE) * whole if whole.any() else 0 * logs

    def _body(self, has_mesh: np.ndarray) -> Body | None:
        """A named rig's joints, or else a skeleton fitted to the network's."""
        if self.rigged and (asset := self.rigged.asset()).plan:
            plan, rest, positions = asset.plan, asset.joints, asset.motion.in_world(asset.parents)[1]
        elif self.body_plan in BODY_PLANS and "joints" in self.stages and self.stages["joints"].is_dir():
            plan = BODY_PLANS[self.body_plan]
            tracks = place_joints(JointStore(self.stages["joints"]).read(), plan, self.masks, self.meshes, self.camera)
            fit = fit_skeleton(tracks, np.array(self.frames.times), self.made_at)
            rest, positions = fit.joints, fit.positions
        else:
            return None
        feet = soles(plan, positions) + self.made_at[:, None]
        pixels = self.camera.project(feet.reshape(-1, 3))[:, :2].reshape(len(feet), -1, 2)
        in_view = ((pixels >= 0) & (pixels <= self.frames.size)).all(axis=2) & has_mesh[:, None]
        return Body(plan, rest.astype(float), positions, in_view)
