"""Exporting a run's motion, on its own asset or on another character, in any of the file formats."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fourd_core.animation.edits import frames_between, from_origin, in_place, trimmed
from fourd_core.animation.loops import Cycle, NoCycle, find_cycle, make_loop, planted_loop
from fourd_core.animation.retargeting.texture_merging import with_one_texture
from fourd_core.errors import InputError, writing
from fourd_core.formats.atomic import scratch_folder
from fourd_core.formats.baked import write_obj_sequence, write_vertices
from fourd_core.formats.bvh import write_bvh
from fourd_core.formats.gltf_editor import write_with_animation
from fourd_core.formats.gltf_writer import write_asset
from fourd_core.formats.output_layout import RESULTS
from fourd_core.formats.usd import write_usdz
from fourd_core.formats.video import write_video
from fourd_core.geometry.mesh import Mesh
from fourd_core.pipelines.characters import Retargeted, onto_character, onto_generated_mesh
from fourd_core.progress import Progress, silent, with_progress
from fourd_core.render.turntable import turntable
from fourd_core.runs.opening import read_run
from fourd_core.runs.run import Run
from fourd_core.settings import ExportSettings
from fourd_core.skeleton.asset import RiggedAsset
from fourd_core.skeleton.grounding import planted

log = logging.getLogger(__name__)

WRITERS: dict[str, Callable[[Path, RiggedAsset, Progress], None]] = {
    ".glb": lambda path, asset, _: write_asset(path, asset),
    ".bvh": lambda path, asset, _: write_bvh(path, asset),
    ".usdz": lambda path, asset, _: write_usdz(path, asset),
    ".zip": lambda path, asset, progress: write_obj_sequence(path, asset, _poses(asset, progress)),
    ".npz": lambda path, asset, progress: write_vertices(path, asset, _poses(asset, progress)),
    ".mp4": lambda path, asset, progress: write_video(path, turntable(asset, progress)),
}


def export(folder: str | Path, output: str | Path, *, progress: Progress = silent, **options: Any) -> Path:
    """Write the asset to `output`, whose suffix chooses the format. `options` are the fields of `ExportSettings`."""
    settings, folder, output = ExportSettings(**options), Path(folder), Path(output)
    if (suffix := output.suffix.lower()) not in WRITERS:
        raise InputError(f"{output} must end in one of {', '.join(WRITERS)}.")
    if any(output.resolve().is_relative_to(folder.resolve() / name) for name in (*RESULTS, "work")):
        raise InputError(f"{output} is one of the run's own files: choose another name.")
    if settings.onto and output.resolve() == settings.onto.resolve():
        raise InputError(f"{output} is the character's own file: choose another name.")

    with read_run(folder) as opened:
        run = replace(opened, height=settings.height)
        try:
            cycle = cycle_of(run, settings) if settings.loop else None
        except NoCycle as reason:
            raise InputError(f"The motion in {folder} cannot be made a loop, since {reason}.") from None
        character = _character(run, settings, progress)
        asset = edited(run, character.asset if character else _own_asset(run, settings, suffix), settings, cycle)
        if suffix == ".bvh" and not (run.in_metres or settings.onto):
            log.warning("The subject's height is not known, so %s is not in metres: give --height.", output)
    write_export(output, asset, character, progress)
    return output


def cycle_of(run: Run, settings: ExportSettings = ExportSettings()) -> Cycle:
    """Counted from the first frame of the trim."""
    frames = frames_between(run.asset.motion.times, settings.start, settings.end)
    return find_cycle(trimmed(in_place(run.travelling) if run.asset.plan else run.asset, frames))


def edited(run: Run, asset: RiggedAsset, settings: ExportSettings, cycle: Cycle | None = None) -> RiggedAsset:
    """`asset` plays the whole clip: it is the run's own, or else a level one. A named rig's loop is always in place."""
    frames, level = frames_between(asset.motion.times, settings.start, settings.end), asset is not run.asset
    if asset.plan and level:
        asset = planted(asset, run.world.contacts)
    if asset.plan and cycle:
        loop, velocity = planted_loop(trimmed(in_place(asset), frames), cycle)
        source = "half a cycle and its mirror image" if cycle.mirrored else "one cycle"
        message = "The loop is %s, %.2f s long. Its feet do not slide if it moves at %.3g units a second."
        log.info(message, source, loop.motion.times[-1], np.linalg.norm(velocity))
        return loop
    if settings.in_place:
        asset = trimmed(in_place(asset), frames)
    else:
        asset = from_origin(trimmed(asset, frames)) if level else trimmed(asset, frames)
    return make_loop(asset, cycle) if cycle else asset


def write_export(
    output: Path, asset: RiggedAsset, character: Retargeted | None = None, progress: Progress = silent
) -> None:
    """`asset` is the `character`'s, if there is one. Its GLB is a copy of its own file."""
    suffix = output.suffix.lower()
    with writing(output), scratch_folder(output.with_name(f".{output.name}.partial")) as scratch:
        complete = scratch / (output.stem + suffix)
        if character and suffix == ".glb":
            channels = character.skeleton.channels(asset.motion, character.file.character.nodes)
            write_with_animation(complete, character.file, channels)
        else:
            one_texture = character and suffix in (".usdz", ".zip")
            WRITERS[suffix](
                complete, replace(asset, mesh=with_one_texture(asset.mesh)) if one_texture else asset, progress
            )
        complete.replace(output)


def _character(run: Run, settings: ExportSettings, progress: Progress) -> Retargeted | None:
    if settings.onto:
        character = onto_character(run, settings.onto, settings.device, progress)
    elif settings.backbone:
        character = onto_generated_mesh(run, settings.backbone, settings.device, progress)
    else:
        return None
    for warning in character.warnings:
        log.warning(warning)
    return character


def _own_asset(run: Run, settings: ExportSettings, suffix: str) -> RiggedAsset:
    """A BVH is always level, and travels unless it is asked not to."""
    if suffix == ".bvh":
        return run.on_floor if settings.loop or settings.in_place else run.travelling
    level = settings.floor or settings.in_place or settings.height or (settings.loop and run.asset.plan)
    return run.on_floor if level else run.asset


def _poses(asset: RiggedAsset, progress: Progress) -> Iterator[Mesh]:
    return with_progress(asset.poses(), "Writing the frames", len(asset.motion), progress)
