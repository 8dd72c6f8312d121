"""Joints and body plans on the real clips, and a contact sheet of them all: `python -m benchmarks.real`.

The clips that have true joints get no masks. The others get theirs, where they have any, which saves time.
"""

import csv
import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import tyro

from benchmarks.table import print_table
from fourd_core import GenerateSettings
from fourd_core.backbones.registry import load_backbone
from fourd_core.finetuning.validation import ValidationClip
from fourd_core.geometry.camera import Camera, look_rotation, orbit_rotation
from fourd_core.geometry.crop import Image
from fourd_core.geometry.mesh import subject_scale
from fourd_core.metrics.joints import align_tracks, mpjpe, pa_mpjpe, pck
from fourd_core.pipelines.joints import find_joints, joint_estimator
from fourd_core.pipelines.sampling import choose_sampling
from fourd_core.progress import silent
from fourd_core.render.preview import draw_on_cpu
from fourd_core.render.skeleton import draw_skeleton
from fourd_core.runs.joints import RawJoints
from fourd_core.runs.placed_meshes import place_joints
from fourd_core.runtime.hub import data_folder
from fourd_core.skeleton.body_plans import BODY_PLANS, GENERIC, HUMAN, QUADRUPED

TRUE_PLANS = {
    **dict.fromkeys(("person", "panda character", "lizard character"), HUMAN.name),
    **dict.fromkeys(("camel", "dog", "bear", "horse and rider", "cartoon dinosaur"), QUADRUPED.name),
}
"""By the index's subject; the rest are generic. These are model-labelled."""
TILE = Camera.from_fov(224, 224, 25)
SHEET_COLUMNS = 3


def open_clip(name: str, backbone: str, work: Path) -> tuple[ValidationClip, dict]:
    """The clip, with its true joints if it has any. Where they come with a lens, that is given."""
    folder = data_folder() / "videos" / name
    truth = json.loads((folder / "joints.json").read_bytes()) if (folder / "joints.json").exists() else {}
    masks = folder / "masks" if (folder / "masks").is_dir() and not truth else None
    settings = GenerateSettings(backbone=backbone, masks=masks, fov=truth.get("fov"))
    return ValidationClip(folder / "video.mp4", work / name, load_backbone(settings), settings, silent), truth


def subjects() -> dict[str, str]:
    """By the clips' names."""
    with (data_folder() / "videos" / "index.csv").open(encoding="utf-8") as file:
        return {row["name"]: row["subject"] for row in csv.DictReader(file)}


def raw_joints(clip: ValidationClip) -> RawJoints:
    estimator = joint_estimator(clip.backbone, clip.settings, silent)
    return find_joints(clip.folder, clip.frames, clip.masks, clip.backbone, estimator, clip.settings, silent).read()


def true_points(truth: dict) -> np.ndarray:
    """For each labelled frame and joint; NaN where it is hidden."""
    return np.array([[point or [np.nan] * 2 for point in track] for track in truth["joints"].values()]).swapaxes(0, 1)


def true_areas(name: str, truth: dict) -> np.ndarray:
    masks = (data_folder() / "videos" / name / "masks" / f"{i:05d}.png" for i in truth["frames"])
    return np.array([np.count_nonzero(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)) for path in masks])


def position_scores(positions: np.ndarray, truth: dict) -> list[object]:
    """A person's MPJPE and PA-MPJPE, in millimetres."""
    names = list(truth["joints"])
    labelled = positions[np.ix_(truth["frames"], HUMAN.indices(*names))]
    aligned = align_tracks(labelled, 1000 * true_points(truth), [names.index(hip) for hip in HUMAN.hips])
    return [round(mpjpe(*aligned)), round(pa_mpjpe(*aligned))]


def joint_scores(clip: ValidationClip, raw: RawJoints, truth: dict) -> list[object]:
    """MPJPE and PA-MPJPE where the truth is in metres, and PCK where it is in pixels."""
    plan, meshes = HUMAN if "fov" in truth else QUADRUPED, clip.meshes(choose_sampling(clip.backbone, clip.settings))
    tracks = place_joints(raw, plan, clip.masks, meshes, Camera.from_fov(*clip.frames.size, clip.settings.fov))
    if plan is HUMAN:
        return [*position_scores(tracks.positions, truth), ""]
    pixels = tracks.pixels[np.ix_(truth["frames"], plan.indices(*truth["joints"]))]
    return ["", "", pck(pixels, true_points(truth), true_areas(clip.folder.path.name, truth))]


def write_sheet(path: Path, pictures: list[Image], columns: int) -> None:
    padded = pictures + [np.zeros_like(pictures[0])] * (-len(pictures) % columns)
    sheet = np.vstack([np.hstack(padded[i : i + columns]) for i in range(0, len(padded), columns)])
    cv2.imwrite(str(path), sheet[..., ::-1])


def tiles(clip: ValidationClip, raw: RawJoints, earlier: ValidationClip | None) -> Iterator[Image]:
    """The middle frame with its joints, and then its clay mesh from the side, by each set of weights."""
    crop, row = clip.crops.crop(clip.middle_frame), clip.masks.present.index(clip.middle_frame)
    picture = cv2.resize(crop.image, (TILE.width, TILE.height))
    if plan := BODY_PLANS.get(raw.body_plan):
        pixels = crop.camera(TILE.width).project(raw.positions[row, plan.rows] @ crop.rotation)[:, :2]
        picture = draw_skeleton(picture, plan, pixels, raw.confidences[row, plan.rows])
    yield picture
    for run in filter(None, (earlier, clip)):
        mesh = run.middle_mesh(choose_sampling(run.backbone, run.settings))
        mesh = replace(mesh.transformed(look_rotation(mesh.bounds.mean(axis=0)).T), colors=None)
        yield draw_on_cpu(
            TILE,
            mesh.centred(subject_scale(mesh.bounds[None])).transformed(orbit_rotation(90, 8), np.array([0, 0, -5.3])),
        )


def main(
    clips: tuple[str, ...] = (), backbone: str = "compact", earlier: str | None = None, work: Path = Path("runs/real")
) -> None:
    """All the clips, unless some are named.

    `work` keeps the masks between runs, and receives sheet.png. `earlier` names other weights to draw beside.
    """
    plans, scores, pictures = [], [], []
    for name in clips or subjects():
        clip, truth = open_clip(name, backbone, work)
        raw = raw_joints(clip)
        plans.append(
            [
                name,
                TRUE_PLANS.get(subjects()[name], GENERIC),
                raw.body_plan,
                float(raw.plan_probabilities.mean(axis=0).max()),
            ]
        )
        if truth:
            scores.append([name, *joint_scores(clip, raw, truth)])
        pictures.append(np.hstack(list(tiles(clip, raw, open_clip(name, earlier, work)[0] if earlier else None))))
    print_table(["Clip", "MPJPE (mm)", "PA-MPJPE (mm)", "PCK"], scores, digits=2)
    print_table(["Clip", "Body plan", "Found", "Probability"], plans, digits=2)
    print(f"The body plan is right on {sum(row[1] == row[2] for row in plans)} of {len(plans)} clips.")
    write_sheet(work / "sheet.png", pictures, SHEET_COLUMNS)


if __name__ == "__main__":
    tyro.cli(main)
