"""The errors of the path's measurements, on rendered clips and on Pose2Sim: `python -m benchmarks.locomotion`."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import tyro

from benchmarks.locomotion_clips import CAMERA, FPS, LocomotionClip, locomotion_clips
from benchmarks.real import open_clip
from benchmarks.table import print_table
from fourd_core import GenerateSettings, RigSettings, TrajectorySettings
from fourd_core.backbones.registry import load_backbone
from fourd_core.finetuning.validation import ValidationClip
from fourd_core.geometry.mesh import normalise
from fourd_core.pipelines.generate import reconstruct
from fourd_core.pipelines.rig import with_rig
from fourd_core.pipelines.trajectory import fit_trajectory
from fourd_core.progress import silent
from fourd_core.runs.run import Run
from fourd_core.runs.stores import BackgroundStore
from fourd_core.runs.subject import subject_of
from fourd_core.skeleton.asset import JointPositions
from fourd_core.skeleton.body_plans import HUMAN, BodyPlan
from fourd_core.skeleton.contacts import Contacts, find_contacts, legs_of, stances
from fourd_core.trajectory.background import Background
from fourd_core.trajectory.measurements import joint_angles, measure, speeds
from fourd_core.trajectory.world import World, solve_world

CAMERAS = {"still": "Still", "pans": "Pans", "alongside": "Walks alongside"}
COLUMNS = ("Up (°)", "Distance (%)", "Top speed (%)", "Stride (%)", "Cadence (%)", "Knees (°)", "Contacts wrong (%)")
SLIDES = ("Before planting", "Planted", "Planted, over the true stances")


@dataclass(frozen=True)
class Options:
    split: Literal["test", "validation"] = "test"
    """Choose settings on validation; test and pose2sim are only for the reported figures."""
    backbone: str = "compact"
    parts: tuple[Literal["rendered", "pose2sim"], ...] = ("rendered", "pose2sim")
    rig: bool = True
    """Without it the joints are the skeleton fit's, and the feet's sliding is not measured."""
    work: Path = Path("runs/real")
    """Keeps every stage between runs. The real clips' masks are shared with benchmarks.real."""


def run_stages(clip: ValidationClip, rig: bool) -> Run:
    """Those of `generate`, without its previews and exports. The rig has a small texture, which moves no joint."""
    run = reconstruct(clip.folder, clip.source, replace(clip.settings, backbone=clip.backbone), silent)
    run = with_rig(run, RigSettings(texture_size=128), silent) if rig else run
    path = fit_trajectory(run, TrajectorySettings(fov=clip.settings.fov), silent)
    return replace(run, path=path, background=BackgroundStore(path.folder))


def degrees_between(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.degrees(np.arccos(np.vecdot(normalise(a), normalise(b)).clip(-1, 1)))


def true_contacts(clip: LocomotionClip) -> Contacts:
    """Each joint's usual low point stands in for its height at rest."""
    true = clip.performance
    return find_contacts(true.plan, np.quantile(true.joints, 0.15, axis=0), true.joints, true.times)


def errors(clip: LocomotionClip, world: World) -> list[float]:
    """One for each of `COLUMNS`. A stride that is missed counts as 100%, and one that the clip lacks as NaN."""
    assert world.body is not None, f"{clip.name} was taken for neither a person nor a quadruped."
    true, times, contacts = clip.performance, clip.performance.times, true_contacts(clip)
    body = replace(world.body, positions=true.joints)
    ours, theirs = measure(world.centres, times, world.body), measure(body.centres, times)
    assert ours.distance and ours.top_speed and theirs.distance and theirs.top_speed
    ratios = [ours.distance / theirs.distance, ours.top_speed / theirs.top_speed, np.nan, np.nan]
    if true.stride_seconds and clip.travels:
        stride = np.linalg.norm(body.centres[-1] - body.centres[0]) / times[-1] * true.stride_seconds
        ratios[2:] = (
            (ours.stride_length or 0) / stride,
            (ours.cadence or 0) * true.stride_seconds / 60 / len(contacts.T),
        )
    angles, true_angles = joint_angles(world.body), joint_angles(body)
    knees = np.mean([np.abs(angles[name] - true_angles[name]) for name in angles if name.endswith("knee")])
    up = degrees_between(world.ground.up, clip.poses[0][0, 1])
    return [float(up), *100 * np.abs(np.subtract(ratios, 1)), float(knees), 100 * np.mean(world.contacts != contacts)]


def slides(plan: BodyPlan, positions: JointPositions, contacts: Contacts) -> list[float]:
    """In centimetres, for each stance: the diagonal of the ground that the foot covers."""
    return [
        100 * float(np.linalg.norm(np.ptp(positions[stance, leg.foot, ::2], axis=0)))
        for leg, down in zip(legs_of(plan), contacts.T, strict=True)
        for stance in stances(down)
    ]


def rendered(options: Options) -> None:
    rows: dict[tuple[str, str], list[list[float]]] = defaultdict(list)
    sliding: dict[tuple[str, str], list[float]] = defaultdict(list)
    backbone = load_backbone(GenerateSettings(backbone=options.backbone))
    for clip in locomotion_clips(options.split):
        true, folder = clip.performance, options.work / clip.name
        if not folder.exists():
            clip.film(folder)
        settings = GenerateSettings(fps=FPS, fov=CAMERA.fov, masks=folder / "masks")
        run = run_stages(ValidationClip(folder / "frames", folder / "run", backbone, settings, silent), options.rig)
        world, kind = run.unscaled_world, "People" if true.plan is HUMAN else "Animals"
        world = world.scaled(true.height / world.height)
        rows[kind if clip.travels else "People on the spot", CAMERAS[clip.move]].append(found := errors(clip, world))
        rows["All", "Any"].append(found)
        if clip.move == "alongside" and true.stride_seconds:
            blind = solve_world(subject_of(run), CAMERA, Background.unknown(len(true.times)))
            rows["Walks and runs", "Alongside, background unused"].append(
                errors(clip, blind.scaled(true.height / blind.height))
            )
        if world.body and run.rig and (asset := run.asset).plan:
            planted = world.place(asset).motion.in_world(asset.parents)[1]
            cases = (world.body.positions, world.contacts), (planted, world.contacts), (planted, true_contacts(clip))
            for name, case in zip(SLIDES, cases, strict=True):
                sliding[kind, name] += slides(true.plan, *case)
    table = [[*key, len(each), *np.ma.masked_invalid(each).mean(axis=0)] for key, each in sorted(rows.items())]
    print_table(["Subjects", "Camera", "Clips", *COLUMNS], table, digits=1)
    if sliding:
        means = [[kind, *(np.mean(sliding[kind, name]) for name in SLIDES)] for kind in ("People", "Animals")]
        print_table(["Slide a step (cm)", *SLIDES], means, digits=1)


def pose2sim(options: Options) -> None:
    rows = []
    for name in ("pose2sim_cam1", "pose2sim_cam3"):
        clip, truth = open_clip(name, options.backbone, options.work)
        run = run_stages(clip, options.rig)
        world = run.unscaled_world
        world, frames = world.scaled(truth["height"] / world.height), truth["frames"]
        assert world.body is not None
        joints, times = {joint: np.array(points) for joint, points in truth["joints"].items()}, world.camera.times
        hips, angles, knees = (joints["LeftUpLeg"] + joints["RightUpLeg"]) / 2, joint_angles(world.body), []
        for side in ("Left", "Right"):
            true = degrees_between(*np.diff([joints[side + joint] for joint in ("UpLeg", "Leg", "Foot")], axis=0))
            knees.append(np.abs(angles[f"{side.lower()}_knee"][frames] - true))
        ours, theirs = (measure(centres, times[frames]).distance for centres in (world.centres[frames], hips))
        assert ours and theirs
        length = ours / theirs
        correlation = np.corrcoef(speeds(world.centres, times)[frames], speeds(hips, times[frames]))[0, 1]
        up = float(degrees_between(world.ground.up, np.array(truth["up"])))
        rows.append([name, f"{up:.1f}", f"{100 * (length - 1):+.0f}", f"{correlation:.2f}", f"{np.mean(knees):.1f}"])
    print_table(["Clip", "Up (°)", "Distance (%)", "Speed's correlation", "Knees (°)"], rows)


def main(options: Options) -> None:
    if "rendered" in options.parts:
        rendered(options)
    if "pose2sim" in options.parts:
        pose2sim(options)


if __name__ == "__main__":
    main(tyro.cli(Options))
