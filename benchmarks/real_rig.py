"""The rig on the real clips, against the generic rig, with a contact sheet: `python -m benchmarks.real_rig`."""

import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import tyro

from benchmarks.real import open_clip, position_scores, raw_joints, subjects, true_areas, true_points, write_sheet
from benchmarks.rig_scores import pck_transfer
from benchmarks.table import print_table
from fourd_core import RigSettings
from fourd_core.geometry.camera import Camera, look_rotation, orbit_rotation
from fourd_core.geometry.crop import Image
from fourd_core.geometry.mesh import Vector, subject_scale
from fourd_core.pipelines.joints import choose_joints
from fourd_core.pipelines.rig import observed_clip
from fourd_core.pipelines.sampling import choose_sampling
from fourd_core.progress import silent
from fourd_core.render.preview import draw_on_cpu
from fourd_core.rigging.choice import ChosenRig, choose_rig
from fourd_core.rigging.observation import ObservedClip
from fourd_core.skeleton.asset import RiggedAsset
from fourd_core.skeleton.body_plans import GENERIC, HUMAN

TILE = Camera.from_fov(200, 200, 25)
COLUMNS = ("Clip", "Rig", "IoU", "PSNR (dB)", "Flagged frames", "PCK-T", "MPJPE (mm)", "PA-MPJPE (mm)", "CPU time (s)")


def scores(name: str, rig: ChosenRig, clip: ObservedClip, truth: dict) -> list[object]:
    asset, psnr = rig.asset, np.mean([quality.psnr for quality in rig.qualities])
    row = [name, asset.plan.name if asset.plan else GENERIC, rig.mean_iou, f"{psnr:.1f}", int(rig.lost.sum())]
    if truth and "fov" not in truth:
        return [*row, pck_transfer(asset, clip, truth["frames"], true_points(truth), true_areas(name, truth)), "", ""]
    if truth and asset.plan is HUMAN:
        return [*row, "", *position_scores(asset.motion.in_world(asset.parents)[1], truth)]
    return [*row, "", "", ""]


def four_sides(asset: RiggedAsset, ray: Vector, frame: int) -> Iterator[Image]:
    mesh = asset.pose(frame).transformed(look_rotation(ray).T)
    mesh = mesh.centred(subject_scale(mesh.bounds[None]))
    for azimuth in range(0, 360, 90):
        yield draw_on_cpu(TILE, mesh.transformed(orbit_rotation(azimuth, 0), np.array([0, 0, -5.2])))


def main(
    clips: tuple[str, ...] = (), backbone: str = "compact", work: Path = Path("runs/real"), control: bool = True
) -> None:
    """All the clips, unless some are named. `work` keeps their masks and meshes between runs, and receives rigs.png:
    each clip's middle frame, and then its generic rig, which is the `control`, and its chosen one from four sides."""
    rows, pictures = [], []
    for name in clips or subjects():
        run, truth = open_clip(name, backbone, work)
        meshes = run.meshes(choose_sampling(run.backbone, run.settings))
        tracks, _ = choose_joints(raw_joints(run), run.frames, run.masks, meshes, run.settings)
        clip, rigs = observed_clip(run.frames, run.masks, meshes, run.settings.fov), list[ChosenRig]()
        while not rigs or (control and rigs[-1].asset.plan):
            start = time.process_time()
            rigs.append(choose_rig(clip, tracks, RigSettings(skeleton="generic" if rigs else "auto"), silent))
            seconds = time.process_time() - start
            rows.append([*scores(name, rigs[-1], clip, truth), f"{seconds:.1f}"])
        frame = cv2.resize(run.crops.crop(run.middle_frame).image, (TILE.width, TILE.height))
        middle = run.middle_frame
        views = (tile for rig in (rigs[-1], rigs[0]) for tile in four_sides(rig.asset, clip.rays[middle], middle))
        pictures.append(np.hstack([frame, *views]))
    print_table(list(COLUMNS), rows, digits=2)
    write_sheet(work / "rigs.png", pictures, columns=1)


if __name__ == "__main__":
    tyro.cli(main)
