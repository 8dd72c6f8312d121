"""A run: an output folder's report and stages, and the joints, the asset and the world that follow from them."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property

from fourd_core.animation.edits import place_on_floor
from fourd_core.errors import InputError
from fourd_core.formats.frame_store import FrameStore
from fourd_core.geometry.camera import Camera
from fourd_core.runs.joints import JointStore
from fourd_core.runs.output import OutputFolder
from fourd_core.runs.placed_meshes import PlacedMeshes, place_joints
from fourd_core.runs.report import Report
from fourd_core.runs.stores import AssetStore, BackgroundStore, CropStore, MaskStore, MeshStore, TrajectoryStore
from fourd_core.runs.subject import subject_of
from fourd_core.skeleton.asset import RiggedAsset
from fourd_core.skeleton.body_plans import BODY_PLANS
from fourd_core.skeleton.tracks import JointTracks
from fourd_core.trajectory.background import Background
from fourd_core.trajectory.world import World
from fourd_core.trajectory.world_solver import solve_world

STAGES = {
    "frames": FrameStore,
    "masks": MaskStore,
    "crops": CropStore,
    "baseline": MeshStore,
    "joints": JointStore,
    "rig": AssetStore,
    "path": TrajectoryStore,
    "background": BackgroundStore,
}
"""The fields of `Run` that are stages, under their names in the manifest. `meshes` rests on two more."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Run:
    """A step that adds a stage gives a new `Run`, by `replace`, so what is cached here never goes stale."""

    folder: OutputFolder
    report: Report
    frames: FrameStore
    masks: MaskStore
    crops: CropStore
    meshes: PlacedMeshes
    baseline: MeshStore | None = None
    joints: JointStore | None = None
    rig: AssetStore | None = None
    path: TrajectoryStore | None = None
    background: BackgroundStore | None = None
    height: float | None = None
    """The subject's, in metres, in place of any that the report has."""

    @property
    def camera(self) -> Camera:
        """The one that the meshes were made for."""
        return Camera.from_fov(*self.frames.size, self.report.settings.fov)

    @cached_property
    def tracks(self) -> JointTracks | None:
        """The named joints of the report's body plan, in the subject frame."""
        if self.joints is None or (plan := BODY_PLANS.get(self.report.body_plan)) is None:
            return None
        return place_joints(self.joints.read(), plan, self.masks, self.meshes, self.camera)

    @cached_property
    def asset(self) -> RiggedAsset:
        """The rig in the subject frame, as `animation.glb` has it."""
        if self.rig is None:
            raise InputError(f"{self.folder.path} has no rig: add one with `fourd rig`.")
        return self.rig.asset()

    @cached_property
    def camera_motion(self) -> Background:
        return self.background.read() if self.background else Background.unknown(len(self.frames))

    @cached_property
    def unscaled_world(self) -> World:
        """In the unit of `meshes/`. For a run with no path it is worked out from the meshes and the joints alone."""
        return solve_world(subject_of(self), self.path.camera if self.path else self.camera, self.camera_motion)

    @cached_property
    def world(self) -> World:
        """In metres where the height is known, and else in the unit of `meshes/`, as exports are."""
        world, path = self.unscaled_world, self.report.trajectory
        if path and not self.height:
            return world.scaled(path.scale) if self.in_metres else world
        return world.scaled((self.height or self.report.settings.height or world.height) / world.height)

    @property
    def measured_world(self) -> World:
        """That of `world.glb` and `path.csv`: in metres where the height is known, else in the subject's heights."""
        return self.world if self.in_metres else self.world.scaled(1 / self.world.height)

    @property
    def in_metres(self) -> bool:
        path = self.report.trajectory
        return bool(self.height or (path.unit == "metre" if path else self.report.settings.height))

    @cached_property
    def travelling(self) -> RiggedAsset:
        """The rig level and on its path over y = 0, in the world's unit. Its feet are not yet planted."""
        asset = self.asset.scaled(self.world.scale)
        return replace(asset, motion=asset.motion.with_root_motion(self.world.origins, self.world.camera.rotations))

    @cached_property
    def on_floor(self) -> RiggedAsset:
        """The same for a named rig. A generic one has no feet to plant, so its root stays over the origin."""
        if self.asset.plan:
            return self.travelling
        if self.path and (world := self.world).ground.fitted:
            asset = place_on_floor(self.asset, world.camera.rotations, world.origins[:, 1] / world.scale)
        else:
            asset = place_on_floor(self.asset)
        return asset.scaled(self.world.scale) if self.height else asset

    def finish(self) -> None:
        """Move the folder's draft into place, with this report."""
        stores = {name: getattr(self, name) for name in STAGES}
        stores |= {"shapes": self.meshes.raw, "growth": self.meshes.scale_change}
        self.folder.finish({name: store.folder for name, store in stores.items() if store}, asdict(self.report))
