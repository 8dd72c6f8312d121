"""A finished run's rig, in each of the frames that an export may start from."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from fourd_core.animation.edits import place_on_floor
from fourd_core.errors import InputError
from fourd_core.pipelines.trajectory import recorded_world
from fourd_core.runs.output import reopen_output
from fourd_core.runs.stores import AssetStore
from fourd_core.skeleton.asset import RiggedAsset
from fourd_core.trajectory.world import World


@dataclass(frozen=True)
class RiggedRun:
    folder: Path
    stages: dict[str, Path]
    report: dict[str, Any]
    asset: RiggedAsset
    """In the subject frame, as `animation.glb` has it."""
    height: float | None
    """In metres, in place of any that the run was given."""

    @property
    def in_metres(self) -> bool:
        path = self.report.get("trajectory")
        return bool(self.height or (path["unit"] == "metre" if path else self.report["settings"].get("height")))

    @cached_property
    def world(self) -> World:
        world = recorded_world(self.stages, self.report)
        return world.scaled(self.height / world.height) if self.height else world

    @cached_property
    def travelling(self) -> RiggedAsset:
        """Level and on its path over y = 0, in metres where the height is known. Its feet are not yet planted."""
        asset = self.asset.scaled(self.world.scale)
        return replace(asset, motion=asset.motion.with_root_motion(self.world.origins, self.world.camera.rotations))

    @cached_property
    def on_floor(self) -> RiggedAsset:
        """The same for a named rig. A generic one has no feet to plant, so its root stays over the origin."""
        if self.asset.plan:
            return self.travelling
        if self.report.get("trajectory") and (world := self.world).ground.fitted:
            asset = place_on_floor(self.asset, world.camera.rotations, world.origins[:, 1] / world.scale)
        else:
            asset = place_on_floor(self.asset)
        return asset.scaled(self.world.scale) if self.height else asset


@contextmanager
def open_rigged_run(folder: Path, height: float | None = None) -> Iterator[RiggedRun]:
    """The folder is locked meanwhile."""
    with reopen_output(folder, "frames", "masks", "growth", "shapes") as (_, stages, report):
        if "rig" not in stages:
            raise InputError(f"{folder} has no rig: add one with `fourd rig`.")
        yield RiggedRun(folder, stages, report, AssetStore(stages["rig"]).asset(), height)
