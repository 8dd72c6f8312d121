"""The errors of the path's measurements, on rendered clips and on Pose2Sim: `python -m benchmarks.locomotion`."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import tyro

from benchmarks.locomotion_clips import PHONE, LocomotionClip, exercise_clips, travelling_clips
from benchmarks.locomotion_runs import (
    Options,
    degrees_between,
    knee_error,
    run_rendered,
    run_stages,
    true_contacts,
    up_error,
    wrong_contacts,
)
from benchmarks.real import open_clip
from benchmarks.table import print_table
from fourd_core.geometry.mesh import Points
from fourd_core.runs.run import Run
from fourd_core.runs.subject import subject_of
from fourd_core.skeleton.asset import JointPositions
from fourd_core.skeleton.body_plans import HUMAN, BodyPlan
from fourd_core.skeleton.contacts import Contacts, legs_of
from fourd_core.trajectory.angles import joint_angles
from fourd_core.trajectory.background import Background
from fourd_core.trajectory.measurements import measure, speeds
from fourd_core.trajectory.uncertainty import typical_errors
from fourd_core.trajectory.world import World
from fourd_core.trajectory.world_solver import solve_world

CAMERAS = {"still": "Still", "pans": "Pans", "alongside": "Walks alongside"}
COLUMNS = ("Up (°)", "Distance (%)", "Top speed (%)", "Stride (%)", "Cadence (%)", "Knees (°)", "Contacts wrong (%)")
SLIDES = ("Before planting", "Planted", "Planted, over the true stances")
STATED = ("distance", "top_speed", "stride_length", "cadence")


def truth_of(clip: LocomotionClip, world: World) -> tuple[Points, dict[str, float]]:
    """The true centres, and those of `STATED` that the clip has."""
    assert world.body is not None, f"{clip.name} was taken for neither a person nor a quadruped."
    true = clip.performance
    centres = replace(world.body, positions=true.joints).centres
    values = {name: getattr(measure(centres, true.times), name) for name in STATED[:2]}
    if true.stride_seconds:
        values["stride_length"] = np.linalg.norm(centres[-1] - centres[0]) / true.times[-1] * true.stride_seconds
        values["cadence"] = 60 * len(legs_of(true.plan)) / true.stride_seconds
    return centres, values


def errors(clip: LocomotionClip, world: World) -> list[float]:
    """One for each of `COLUMNS`. A stride that is missed counts as 100%, and one that the clip lacks as NaN."""
    ours, true = world.measurements, truth_of(clip, world)[1]
    shares = [100 * abs((getattr(ours, name) or 0) / true.get(name, np.nan) - 1) for name in STATED]
    return [up_error(clip, world), *shares, knee_error(clip, world), wrong_contacts(clip, world.contacts.down)]


def spot_row(clip: LocomotionClip, world: World) -> list[object]:
    """Wander is the diagonal of the ground that the hips cover."""
    centres, true = truth_of(clip, world)
    wanders = (np.linalg.norm(np.ptp(each[:, ::2], axis=0)) for each in (world.centres, centres))
    found = up_error(clip, world), knee_error(clip, world), wrong_contacts(clip, world.contacts.down)
    return [clip.exercise, world.measurements.distance, true["distance"], *wanders, *(f"{each:.1f}" for each in found)]


def coverage(clip: LocomotionClip, run: Run) -> list[float]:
    """Whether the truth is within twice the stated error, for each of `STATED` and the knees; and the distance's error
    as stated, for a clip that travels. NaN where there is no such figure."""
    assert run.path is not None
    ours, true = run.world.measurements, truth_of(clip, run.world)[1]
    stated = typical_errors(run.world, run.path.fov_source, untracked=False)
    found = {name: 100 * abs(value / getattr(ours, name) - 1) for name, value in true.items() if name in stated}
    found["knee"] = knee_error(clip, run.world)
    within = [100 * (found[name] <= 2 * stated[name]) if name in found else np.nan for name in (*STATED, "knee")]
    return [*within, np.nan if clip.exercise else stated["distance"]]


def slides(plan: BodyPlan, positions: JointPositions, contacts: Contacts) -> list[float]:
    """In centimetres, for each stance: the diagonal of the ground that the foot covers."""
    return [
        100 * float(np.linalg.norm(np.ptp(positions[stance, leg.foot, ::2], axis=0)))
        for index, leg in enumerate(legs_of(plan))
        for stance in contacts.stances(index)
    ]


def rendered(options: Options) -> None:
    """A clip through the wide lens is also run without it. The other lens is near the one that is assumed."""
    sliding: dict[tuple[str, str], list[float]] = defaultdict(list)
    rows, covered, spots = defaultdict(list), defaultdict(list), []
    for clip in (*travelling_clips(options.split), *exercise_clips(options.split)):
        run, true = run_rendered(clip, options), clip.performance
        world, kind = run.world, "People" if true.plan is HUMAN else "Animals"
        covered["Given"].append(coverage(clip, run))
        if clip.camera == PHONE:
            covered["Not given"].append(coverage(clip, run_rendered(clip, options, lens=False)))
        if clip.exercise:
            spots.append(spot_row(clip, world))
            continue
        rows[kind, CAMERAS[clip.move]].append(found := errors(clip, world))
        rows["All", "Any"].append(found)
        if clip.move == "alongside" and true.stride_seconds:
            blind = solve_world(subject_of(run), clip.camera, Background.unknown(len(true.times)))
            rows["Walks and runs", "Alongside, background unused"].append(
                errors(clip, blind.scaled(true.height / blind.height))
            )
        if world.body and (asset := run.asset).plan:
            planted = world.place(asset).motion.in_world(asset.parents)[1]
            cases = (world.body.positions, world.contacts), (planted, world.contacts), (planted, true_contacts(clip))
            for name, case in zip(SLIDES, cases, strict=True):
                sliding[kind, name] += slides(true.plan, *case)
    table = [[*key, len(each), *np.ma.masked_invalid(each).mean(axis=0)] for key, each in sorted(rows.items())]
    print_table(["Subjects", "Camera", "Clips", *COLUMNS], table, digits=1)
    means = [[kind, *(np.mean(sliding[kind, name]) for name in SLIDES)] for kind in ("People", "Animals")]
    print_table(["Slide a step (cm)", *SLIDES], means, digits=1)
    print_table(
        ["On the spot", "Distance (m)", "True", "Wander (m)", "True", COLUMNS[0], *COLUMNS[-2:]], spots, digits=2
    )
    table = [
        [lens, len(each), *np.nanmean(each, axis=0)[:-1], np.nanmedian(each, axis=0)[-1]]
        for lens, each in covered.items()
    ]
    print_table(["Lens", "Clips", *COLUMNS[1:5], "Knees (%)", "A walk's stated error (%)"], table, digits=1)


def pose2sim(options: Options) -> None:
    rows = []
    for name in ("pose2sim_cam1", "pose2sim_cam3"):
        clip, truth = open_clip(name, options.backbone, options.work)
        world, frames = run_stages(clip, truth["height"]).world, truth["frames"]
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
        stated = typical_errors(world, "given", untracked=False)
        distance = f"{100 * (length - 1):+.0f} (± {stated['distance']:.0f})"
        rows.append(
            [name, f"{up:.1f}", distance, f"{correlation:.2f}", f"{np.mean(knees):.1f} (± {stated['knee']:.0f})"]
        )
    print_table(["Clip", "Up (°)", "Distance (%)", "Speed's correlation", "Knees (°)"], rows)


def main(options: Options) -> None:
    if "rendered" in options.parts:
        rendered(options)
    if "real" in options.parts:
        pose2sim(options)


if __name__ == "__main__":
    main(tyro.cli(Options))
