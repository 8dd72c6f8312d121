"""The files of the first tab's rigged asset, and of a character that plays its motion."""

import shutil
import zipfile
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from fourd_core.animation.edits import headings, without_travel
from fourd_core.animation.loops import Cycle, NoCycle
from fourd_core.animation.retargeting.texture_merging import with_one_texture
from fourd_core.errors import InputError
from fourd_core.formats.gltf_writer import write_asset, write_flip_book
from fourd_core.formats.usd import has_usd
from fourd_core.pipelines.characters import onto_character
from fourd_core.pipelines.export import cycle_of, edited, write_export
from fourd_core.pipelines.results import write_preview, write_results
from fourd_core.progress import Progress
from fourd_core.runs.opening import open_run
from fourd_core.runs.run import Run
from fourd_core.runs.summaries import Rig
from fourd_core.settings import ExportSettings, Skeleton
from fourd_core.skeleton.asset import JointAnimation, RiggedAsset
from fourd_core.synthetic.bodies.creatures import creature
from fourd_core.ui.bones import write_skeleton
from fourd_core.ui.video.comparison import Comparison
from fourd_core.ui.video.live import facing
from fourd_core.ui.video.results import VideoResult

EXAMPLE_CHARACTERS = ("person", "dog")
SLOW_DOWNLOADS = (
    "vertices.npz",
    *["animation.usdz"] * has_usd(),
    "frames.zip",
    "turntable.mp4",
    "preview.mp4",
    "everything.zip",
)
AS_IT_IS, IN_PLACE = ExportSettings(), ExportSettings(in_place=True)
MAX_SHOWN_TRAVEL = 0.35
"""As a share of the subject's size."""


@dataclass(frozen=True, eq=False)
class AssetDownloads:
    result: VideoResult
    rig: Rig
    folder: Path
    skeleton: Skeleton
    """The one that was asked for."""
    run: Run
    """Its rig and its world have been read, so they outlast a later rig of the same folder."""
    cycle: Cycle | None
    loop_note: str
    facing: float | None
    pending: list[str]
    """The slow downloads that have yet to be written."""


@dataclass(frozen=True)
class CharacterDownloads:
    asset: AssetDownloads
    """The one whose motion it plays."""
    source: Path
    folder: Path
    warnings: tuple[str, ...]


def make_asset(result: VideoResult, rig: Rig, folder: Path, skeleton: Skeleton) -> AssetDownloads:
    """Write the result, which has been rigged, to `folder`, in the formats that are quick."""
    with open_run(output := result.output) as run:
        level = edited(run, run.on_floor, AS_IT_IS)
        write_asset(folder / "level.glb", _filling_the_view(_shown(level)))
        result.live.add_character(folder / "level.glb", skeleton)
        write_export(folder / "floor.glb", level)
        write_export(folder / "in-place.glb", edited(run, run.on_floor, IN_PLACE))
        write_export(folder / "motion.bvh", edited(run, run.travelling, AS_IT_IS))
        try:
            write_export(folder / "loop.glb", edited(run, run.on_floor, AS_IT_IS, cycle := cycle_of(run)))
            note = "The clip shows half a stride, so the loop's other half is its mirror image." * cycle.mirrored
        except NoCycle as reason:
            cycle, note = None, f"This motion cannot be made a loop, since {reason}."
        _write_skeleton(folder / "skeleton.json", run)
    rest = JointAnimation.at_rest(run.asset.parents, run.asset.joints)
    write_asset(folder / "rest.glb", _filling_the_view(replace(run.asset, motion=rest)))
    shutil.copy(output / "animation.glb", folder)
    front = facing(headings(level)) if run.asset.plan else None
    return AssetDownloads(result, rig, folder, skeleton, run, cycle, note, front, list(SLOW_DOWNLOADS))


def write_slow_download(asset: AssetDownloads, comparison: Comparison, progress: Progress) -> None:
    """The first that is pending. The result's folder must still hold this asset's rig."""
    path = asset.folder / asset.pending[0]
    match path.name:
        case "preview.mp4":
            write_preview(path, asset.run, progress)
        case "everything.zip":
            with open_run(asset.result.output) as run, zipfile.ZipFile(path, "w") as archive:
                write_results(replace(run, baseline=comparison.baseline), progress)
                run.folder.write_report(asdict(comparison.added_to(run.report)))
                for file in sorted(run.folder.draft.rglob("*.*")):
                    archive.write(file, file.relative_to(run.folder.draft))
                for file in (asset.folder / "animation.glb", asset.folder / "preview.mp4"):
                    archive.write(file, file.name)
        case _:
            write_export(path, asset.run.asset, progress=progress)
    del asset.pending[0]


def make_character(asset: AssetDownloads, source: Path, folder: Path, progress: Progress) -> CharacterDownloads:
    if (run := asset.run).asset.plan is None:
        raise InputError(
            "Only a person's or a four-legged animal's motion fits another character: say which in step 4."
        )
    character = onto_character(run, source, "auto", progress)
    progress("Writing the character", 0, None)
    write_export(folder / "character.glb", edited(run, character.asset, AS_IT_IS), character)
    if asset.cycle:
        write_export(folder / "character-loop.glb", edited(run, character.asset, AS_IT_IS, asset.cycle), character)
    shown = edited(run, character.asset, IN_PLACE)
    write_asset(folder / "preview.glb", _filling_the_view(replace(shown, mesh=with_one_texture(shown.mesh))))
    return CharacterDownloads(asset, source, folder, character.warnings)


def write_example_character(folder: Path, name: str) -> Path:
    """One of our procedural creatures with no skeleton, as an image-to-3D tool would make it."""
    write_flip_book(path := folder / f"{name}.glb", [creature(name).pose()], [0])
    return path


def _write_skeleton(path: Path, run: Run) -> None:
    """The rig's bones, and its joints in each frame's pixels."""
    asset, origins, camera = run.asset, run.meshes.origins, run.camera
    joints = asset.motion.in_world(asset.parents)[1] + origins[:, None]
    pixels = [camera.project(pose) if area else None for pose, area in zip(joints, run.masks.areas, strict=True)]
    write_skeleton(path, asset.names, asset.parents, pixels, run.frames.size)


def _shown(level: RiggedAsset) -> RiggedAsset:
    """Travel is taken out once it would make the subject small. Until then the planted feet stay where they are."""
    travel = np.linalg.norm(np.ptp(level.motion.translations[:, 0, ::2], axis=0))
    return without_travel(level) if travel > MAX_SHOWN_TRAVEL * np.ptp(level.mesh.bounds, axis=0).max() else level


def _filling_the_view(asset: RiggedAsset) -> RiggedAsset:
    """The viewer shows the subject frame's cube."""
    corners = np.vstack([pose.bounds for pose in asset.poses()])
    centred = asset.motion.with_root_motion(-(corners.min(axis=0) + corners.max(axis=0))[None] / 2)
    return replace(asset, motion=centred).scaled(2 / np.ptp(corners, axis=0).max())
