"""Pose2Sim's clips, cut off at the waist: `python -m benchmarks.upper_body`.

Each is cropped to what lies above the highest place of the hips. The picture's centre moves with the crop, and the true
lens is given for the crop's height, as a user who cropped a clip would give it.
"""

import json
from pathlib import Path

import numpy as np
import tyro

from benchmarks.real import true_points, write_sheet
from benchmarks.table import print_table
from benchmarks.uploads import tiles
from fourd_core import generate
from fourd_core.finetuning.validation import save_images
from fourd_core.formats.clips import FrameSelection, read_frames
from fourd_core.geometry.camera import Camera, look_rotation
from fourd_core.metrics.joints import align_tracks, mpjpe
from fourd_core.runs.opening import open_run
from fourd_core.runtime.hub import data_folder
from fourd_core.skeleton.body_plans import HUMAN

ARM_JOINTS = HUMAN.limb_joints[:6]


def score(name: str, backbone: str, work: Path) -> tuple[list[object], np.ndarray]:
    folder = data_folder() / "videos" / name
    truth = json.loads((folder / "joints.json").read_bytes())
    frames = list(read_frames(folder / "video.mp4", FrameSelection(), print))
    names, points, images = list(truth["joints"]), true_points(truth), [frames[i].pixels for i in truth["frames"]]
    camera = Camera.from_fov(images[0].shape[1], images[0].shape[0], truth["fov"])
    hips = camera.project(points[:, [names.index(hip) for hip in HUMAN.hips]].mean(axis=1))
    cropped = Camera(camera.width, int(hips[:, 1].min()), camera.focal)
    source = work / f"{name}-frames"
    if not source.exists():
        save_images(source, [image[: cropped.height] for image in images])
    rate = 1 / (frames[truth["frames"][1]].time - frames[truth["frames"][0]].time)
    generate(source, work / name, backbone=backbone, fps=round(rate), fov=cropped.fov, trajectory=False)

    # The crop's camera looks at the crop's centre, so the truth is turned into its axes.
    turn = look_rotation(camera.rays(np.array([[cropped.width, cropped.height]]) / 2)[0])
    true_arms = 1000 * points[:, [names.index(joint) for joint in ARM_JOINTS]] @ turn
    with open_run(work / name) as run:
        assert run.tracks and run.report.rig
        found = run.tracks.positions, run.asset.motion.in_world(run.asset.parents)[1]
        errors = [mpjpe(*align_tracks(each[:, HUMAN.indices(*ARM_JOINTS)], true_arms, [0, 1])) for each in found]
        in_view = run.tracks.in_view[:, HUMAN.indices(*ARM_JOINTS)].mean()
        row = [name, run.report.rig.skeleton, run.report.framing, float(in_view), round(errors[0])]
        row += [round(errors[1]) if run.asset.plan else ""]
        return row, np.hstack(list(tiles(run)))


def main(backbone: str = "compact", work: Path = Path("runs/upper_body")) -> None:
    """`work` keeps the runs, and receives sheet.png."""
    rows, pictures = zip(*(score(name, backbone, work) for name in ("pose2sim_cam1", "pose2sim_cam3")), strict=True)
    print_table(["Clip", "Rig", "Framing", "Arm joints in view", "Network (mm)", "Rig (mm)"], list(rows), digits=2)
    write_sheet(work / "sheet.png", list(pictures), columns=1)


if __name__ == "__main__":
    tyro.cli(main)
