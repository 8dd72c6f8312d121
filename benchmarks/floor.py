"""How upright people stand, and how characters rest on the floor: `python -m benchmarks.floor`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import tyro

from benchmarks.locomotion_clips import exercise_clips, standing_clips
from benchmarks.locomotion_runs import (
    Options,
    backbone_named,
    degrees_between,
    run_rendered,
    run_stages,
    wrong_contacts,
)
from benchmarks.table import print_table
from benchmarks.uploads import FRAMES, upload_fps
from fourd_core import GenerateSettings
from fourd_core.finetuning.validation import ValidationClip
from fourd_core.geometry.mesh import Points
from fourd_core.geometry.rotations import UP
from fourd_core.pipelines.characters import onto_character
from fourd_core.progress import silent
from fourd_core.runs.run import Run
from fourd_core.runtime.hub import data_folder
from fourd_core.skeleton.asset import JointPositions, RiggedAsset
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.skeleton.contacts import Contacts, legs_of
from fourd_core.skeleton.grounding import planted
from fourd_core.skeleton.supports import parts_of
from fourd_core.trajectory.angles import joint_angles

HEIGHT = 1.75
"""In metres. Real people are taken to be this tall, and characters are scaled to it."""
CHARACTERS = ("people/rocketbox_male_adult_11", "animated/kaykit_knight")
STANDING_UPLOADS = ("dance", "dress", "jumping_jacks_5fps", "overhead_clap")
EXERCISE_UPLOADS = ("push_up", "squat", "jumping_jacks_5fps")
HEAD, NECK, *ANKLES = HUMAN.indices("Head", "Neck", "LeftFoot", "RightFoot")


def run_upload(name: str, options: Options) -> Run:
    settings, source = (
        GenerateSettings(fps=upload_fps(name), max_frames=FRAMES),
        data_folder() / "uploads" / f"{name}.mp4",
    )
    return run_stages(
        ValidationClip(source, options.work / name, backbone_named(options.backbone), settings, silent), HEIGHT
    )


def posture(positions: JointPositions, gazes: Points) -> list[float]:
    """The medians of the lean from the ankles to the neck, and of the head's pitch, in degrees."""
    leans = degrees_between(positions[:, NECK] - positions[:, ANKLES].mean(axis=1), UP)
    return [float(np.median(leans)), float(np.median(90 - degrees_between(gazes, UP)))]


def standing_row(run: Run) -> list[float]:
    """On the floor, as exported; with the median knee; and the lean in the camera's axes."""
    assert run.world.body is not None
    rotations, positions = run.world.place(run.asset).motion.in_world(HUMAN.parents)
    angles = joint_angles(replace(run.world.body, positions=positions))
    unlevelled = posture(run.asset.motion.in_world(HUMAN.parents)[1], rotations[:, HEAD, :, 2])[0]
    return [
        *posture(positions, rotations[:, HEAD, :, 2]),
        np.nanmedian([angles["left_knee"], angles["right_knee"]]),
        unlevelled,
    ]


def floor_errors(asset: RiggedAsset, contacts: Contacts) -> list[float]:
    """In centimetres, over all vertices and frames: the depth below the floor, and the gap under a foot or a hand that
    is down."""
    heights = np.array([pose.vertices[:, 1] for pose in asset.poses()])
    carriers = np.take_along_axis(asset.influences, asset.weights.argmax(axis=1, keepdims=True), axis=1)[:, 0]
    gaps = [0.0]
    for part, down in zip(parts_of(HUMAN), contacts.down.T, strict=True):
        if down.any() and HUMAN.joints[part.joints[-1]].endswith(("Foot", "Hand")):
            gaps.append(heights[down][:, HUMAN.subtrees[carriers, part.joints[-1]] > 0].min(axis=1).max())
    scale = 100 * HEIGHT / np.ptp(asset.mesh.bounds[:, 1])
    return [float(scale * each) for each in (max(-heights.min(), 0), max(gaps))]


def spread(asset: RiggedAsset) -> float:
    """The range of the distance between the ankles, over the length of a leg's bones."""
    ankles = asset.motion.in_world(HUMAN.parents)[1][:, ANKLES]
    leg = np.linalg.norm(asset.offsets[HUMAN.indices("LeftLeg", "LeftFoot")], axis=1).sum()
    return float(np.ptp(np.linalg.norm(ankles[:, 0] - ankles[:, 1], axis=1)) / leg)


def character_rows(name: str, run: Run) -> Iterator[list[object]]:
    """The control is the same character with the rotations copied, and nothing planted."""
    contacts = run.world.contacts
    for path in (data_folder() / f"{each}.glb" for each in CHARACTERS):
        copied = onto_character(run, path, "cpu", silent).asset
        kept = planted(copied, contacts)
        spreads = (f"{spread(each):.2f}" for each in (kept, run.asset))
        yield [name, Path(path).stem, *floor_errors(kept, contacts), *floor_errors(copied, contacts), *spreads]


def main(options: Options) -> None:
    standing, characters, contacts = [], list[list[object]](), []
    if "rendered" in options.parts:
        for clip in standing_clips(options.split):
            true = clip.performance
            assert true.gazes is not None
            standing.append([true.name, *standing_row(run_rendered(clip, options)), *posture(true.joints, true.gazes)])
        for clip in exercise_clips(options.split):
            run = run_rendered(clip, options)
            assert run.tracks is not None
            characters += character_rows(f"rendered {clip.exercise}", run)
            network = np.column_stack([run.tracks.contacts[:, leg.sole].max(axis=1) > 0.5 for leg in legs_of(HUMAN)])
            contacts.append([wrong_contacts(clip, down) for down in (run.world.contacts.down, network)])
        print_table(["Contacts wrong (%)", "The network's own"], [np.mean(contacts, axis=0)], digits=1)
    if "real" in options.parts:
        standing += [[name, *standing_row(run_upload(name, options)), "", ""] for name in STANDING_UPLOADS]
        characters += [row for name in EXERCISE_UPLOADS for row in character_rows(name, run_upload(name, options))]
    header = ["Clip", "Lean (°)", "Head (°)", "Knees (°)", "Lean in the camera's axes", "True lean", "True head"]
    print_table(header, standing, digits=1)
    header = ["Clip", "Character", "Below (cm)", "Gap (cm)", "Below, copied", "Gap, copied", "Spread", "The rig's"]
    print_table(header, characters, digits=1)


if __name__ == "__main__":
    main(tyro.cli(Options))
