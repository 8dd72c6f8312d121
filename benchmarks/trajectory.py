"""Path error for characters rendered on known routes: `python -m benchmarks.trajectory`."""

import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Literal

import numpy as np
import tyro
from PIL import Image

import fourd_core
from benchmarks.table import print_table
from fourd_core.benchmarking.clips import chosen_clips
from fourd_core.formats.characters import list_characters
from fourd_core.formats.gltf_reader import read_character
from fourd_core.formats.json_files import read_json
from fourd_core.formats.meshes import read_mesh
from fourd_core.formats.output_layout import frame_path
from fourd_core.geometry.crop import Mask
from fourd_core.geometry.mesh import Mesh, Points
from fourd_core.render.shading import render_rgba
from fourd_core.runtime.hub import data_folder
from fourd_core.synthetic.motion.trajectories import ROUTES, StaticCamera, move_along_route
from fourd_core.synthetic.rendering.clean import CameraSetup, looped_poses
from fourd_core.trajectory.loss import LossWeights
from fourd_core.trajectory.optimiser import OptimiserConfig, initial_fit, refine
from fourd_core.trajectory.targets import SilhouetteTarget

FRAMES, FPS, STAND = 36, 12, StaticCamera()
TIMES = [frame / FPS for frame in range(FRAMES)]
NO_CENTRE = OptimiserConfig(LossWeights(centre=0, centre_disjoint=0))
VARIANTS = ("Fitted", "Fitted, no centre term", "From a far start", "From a far start, no centre term")
REAL_CLIPS = ("intel_person_walks_in", "pose2sim_cam1", "pose2sim_cam3")


@dataclass(frozen=True)
class Options:
    split: Literal["test", "validation"] = "test"
    """Choose settings on validation; test is only for the reported figure."""
    backbone: str = "compact"
    parts: tuple[Literal["routes", "closer", "real"], ...] = ("routes", "closer", "real")
    every: int = 1
    """Take only every so many characters."""


def path_error(found: Points, true: Points) -> float:
    """RMS, after fitting one scale about the camera, as a percentage of the path's length."""
    misses = found * (found * true).sum() / (found * found).sum() - true
    return float(100 * np.sqrt((misses**2).sum(axis=1).mean()) / np.linalg.norm(np.diff(true, axis=0), axis=1).sum())


def render_and_generate(meshes: list[Mesh], scratch: Path, backbone: str) -> tuple[list[Mask], Points]:
    """The masks and `generate`'s own path. Its folder is `scratch`/out."""
    masks = []
    for index, mesh in enumerate(meshes):
        picture = render_rgba(mesh, STAND.camera, CameraSetup.light)
        Image.fromarray(picture).save(frame_path(scratch, index, ".png"), compress_level=1)
        masks.append(picture[..., 3] > 127)
    fourd_core.generate(scratch, scratch / "out", backbone=backbone, fps=FPS, fov=STAND.camera.fov, rig=False)
    return masks, np.loadtxt(scratch / "out" / "trajectory.csv", delimiter=",", skiprows=1)[:, 2:5]


def fitted(meshes: list[Mesh], masks: list[Mask], variants: Sequence[str]) -> dict[str, Points]:
    """A far start is twice the subject's height above the first guess, where nothing overlaps."""
    silhouette_targets = [SilhouetteTarget.of(mesh, mask) for mesh, mask in zip(meshes, masks, strict=True)]
    guess = initial_fit(silhouette_targets, STAND.camera)
    far = replace(guess, positions=guess.positions + (0, 2 * max(np.ptp(mesh.bounds[:, 1]) for mesh in meshes), 0))
    paths = {"Closed-form guess": guess.positions}
    for name in variants:
        search = NO_CENTRE if "no centre" in name else OptimiserConfig()
        paths[name] = refine(silhouette_targets, TIMES, far if "far start" in name else guess, search).positions
    return paths


def generated(scratch: Path) -> list[Mesh]:
    return [read_mesh(frame_path(scratch / "out" / "meshes", index, ".ply")) for index in range(FRAMES)]


def routes(subjects: dict[str, list[Mesh]], backbone: str) -> None:
    errors = defaultdict(list)
    for (subject, poses), (name, route) in product(subjects.items(), ROUTES.items()):
        meshes = list(move_along_route(poses, route, STAND))
        true = np.array([mesh.bounds.mean(axis=0) for mesh in meshes])
        with tempfile.TemporaryDirectory() as scratch:
            masks, end_to_end = render_and_generate(meshes, Path(scratch), backbone)
            ours = fitted(generated(Path(scratch)), masks, VARIANTS[1:2]) | {"Fitted": end_to_end}
        centred = [mesh.transformed(translation=-centre) for mesh, centre in zip(meshes, true, strict=True)]
        for kind, paths in (("True meshes", fitted(centred, masks, VARIANTS)), ("Generated meshes", ours)):
            for (variant, path), group in product(paths.items(), (name, "All", subject)):
                errors[kind, variant, group].append(path_error(path, true))
    for kind in ("True meshes", "Generated meshes"):
        groups = [*ROUTES, "All"]
        rows = [variant for variant in ("Closed-form guess", *VARIANTS) if errors[kind, variant, "All"]]
        print_table([kind, *groups], [[v, *(np.mean(errors[kind, v, g]) for g in groups)] for v in rows], digits=2)
    print_table(list(subjects), [[np.mean(errors["Generated meshes", "Fitted", name]) for name in subjects]], digits=2)


def closer(subjects: dict[str, list[Mesh]], backbone: str) -> None:
    """The change, from the first frames to the last, in each mesh's height and width over the true mesh's."""
    rows = []
    for subject, poses in subjects.items():
        row: list[object] = [subject]
        for facing in (0, 60, 90):
            meshes = list(move_along_route(poses, lambda t: (0, 0, 0.3 * STAND.distance * t), STAND, facing))
            with tempfile.TemporaryDirectory() as scratch:
                render_and_generate(meshes, Path(scratch), backbone)
                pairs = zip(generated(Path(scratch)), meshes, strict=True)
                ratios = [np.ptp(a.bounds, axis=0)[:2].sum() / np.ptp(b.bounds, axis=0)[:2].sum() for a, b in pairs]
            row.append(100 * (np.mean(ratios[-3:]) / np.mean(ratios[:3]) - 1))
        rows.append(row)
    print_table(["Change in size (%)", "Head on", "Turned 60°", "Side on"], rows, digits=1)


def real(backbone: str) -> None:
    rows = []
    for clip in REAL_CLIPS:
        with tempfile.TemporaryDirectory() as scratch:
            fourd_core.generate(data_folder() / "videos" / clip / "video.mp4", scratch, backbone=backbone, rig=False)
            report = read_json(Path(scratch, "report.json"))
        seconds = report["timings"]
        meshing = seconds["features"] + seconds["shapes"] + seconds["meshes"]
        rows.append([clip, report["trajectory"]["mean_overlap"], seconds["trajectory"], meshing])
    print_table(["Clip", "Mean IoU", "Trajectory (s)", "Meshes from masks (s)"], rows, digits=2)


def load_subjects(options: Options) -> dict[str, list[Mesh]]:
    paths = [entry.path for entry in list_characters(data_folder()) if entry.split == options.split]
    characters = {path.stem: read_character(path) for path in paths[:: options.every]}
    return {name: looped_poses(c, chosen_clips(c, 1)[0], FRAMES, FPS) for name, c in characters.items()}


def main(options: Options) -> None:
    if "routes" in options.parts:
        routes(load_subjects(options), options.backbone)
    if "closer" in options.parts:
        closer(load_subjects(options), options.backbone)
    if "real" in options.parts:
        real(options.backbone)


if __name__ == "__main__":
    main(tyro.cli(Options))
