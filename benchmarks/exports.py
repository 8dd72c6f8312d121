"""Loops of two real walks, and the hiker's on three characters: `python -m benchmarks.exports`.

Every figure is read back from the exported GLB. Lengths are shares of the legs' length.
"""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import tyro

from benchmarks.table import print_table
from fourd_core import export, generate
from fourd_core.animation.loops import WALKING_SPEED
from fourd_core.animation.retargeting.named_joints import find_named_joints
from fourd_core.formats.gltf_reader import read_character_file
from fourd_core.geometry.mesh import normalise
from fourd_core.pipelines.export import cycle_of
from fourd_core.runs.opening import open_run
from fourd_core.runs.run import Run
from fourd_core.runtime.hub import data_folder
from fourd_core.skeleton.body_plans import HUMAN, BodyPlan
from fourd_core.skeleton.contact_detection import find_contacts
from fourd_core.skeleton.contacts import Contacts, legs_of

CLIPS = ("sv4d_hike", "davis_camel")
CHARACTERS = ("people/rocketbox_male_adult_11", "animated/kaykit_knight", "animated/q_mannequin")
ARMS, LEGS = ("Arm", "ForeArm", "Hand"), ("UpLeg", "Leg", "Foot")


@dataclass(frozen=True)
class Played:
    plan: BodyPlan
    times: np.ndarray
    joints: dict[str, np.ndarray]
    lowest: np.ndarray
    """The surface's, in each frame."""

    @classmethod
    def of(cls, path: Path) -> "Played":
        file = read_character_file(path)
        named, character = find_named_joints(file), file.character
        assert named is not None
        times = (animation := character.animations[0]).key_times
        world = np.array([character.nodes.world_transforms(animation, time)[:, :3, 3] for time in times])
        lowest = np.array([character.pose(animation, time).bounds[0, 1] for time in times])
        return cls(named[0], times, {joint: world[:, node] for joint, node in named[1].items()}, lowest)

    def mean(self, *names: str) -> np.ndarray:
        return np.mean([self.joints[name] for name in names], axis=0)

    @property
    def feet(self) -> np.ndarray:
        """The joints that are planted, in the order of the contacts."""
        return np.stack([self.joints[self.plan.joints[leg.foot]] for leg in legs_of(self.plan)], axis=1)

    @property
    def leg_length(self) -> float:
        return float(np.median(self.mean(*self.plan.hips)[:, 1]))

    def slide(self, contacts: Contacts, velocity: np.ndarray) -> float:
        """The mean distance that a planted foot moves in one stance, if the whole moves at `velocity`."""
        feet = (self.feet + np.outer(self.times, velocity)[:, None])[..., ::2]
        spans = [np.ptp(feet[stance, leg], axis=0) for leg in range(feet.shape[1]) for stance in contacts.stances(leg)]
        return float(np.linalg.norm(spans, axis=1).mean() / self.leg_length)


def degrees(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.degrees(np.arccos(np.vecdot(normalise(a), normalise(b)).clip(-1, 1))).mean())


def loop_row(run: Run, loop: Played) -> list[object]:
    plan, cycle, points = loop.plan, cycle_of(run), np.stack(list(loop.joints.values()), axis=1)
    kicks = np.linalg.norm(np.diff(np.vstack([points[-2:-1], points]), 2, axis=0), axis=2).mean(axis=1)
    hips, shoulders = loop.mean(*plan.hips), loop.mean(*plan.limb_joints[:2])
    left = (loop.mean(*plan.limb_joints[::2]) - loop.mean(*plan.limb_joints[1::2])).mean(axis=0)
    trunk = (shoulders - hips).mean(axis=0)
    forward = np.cross(left, [0, 1, 0]) if plan is HUMAN else trunk * (1, 0, 1)
    up = loop.mean(*plan.hips, *plan.limb_joints[:2]).mean(axis=0) - loop.feet.mean(axis=(0, 1))

    velocities = np.diff(loop.feet, axis=0) / np.diff(loop.times)[:, None, None]
    on_floor = loop.feet[..., 1] < loop.feet[..., 1].min(axis=0) + 0.02 * loop.leg_length
    velocity = -np.median(velocities[on_floor[1:] & on_floor[:-1]], axis=0) * (1, 0, 1)
    travelling = points + np.outer(loop.times, velocity)[:, None]
    at_walking_pace = loop.times * np.linalg.norm(velocity) / loop.leg_length / WALKING_SPEED
    contacts = find_contacts(plan, run.travelling.joints, travelling, at_walking_pace)
    return [
        "half, mirrored" if cycle.mirrored else "whole", float(loop.times[-1]), cycle.seam_ratio,
        float(np.abs(points[-1] - points[0]).max() / loop.leg_length), float(kicks[0] / kicks[1:].mean()),
        degrees(up, np.array([0, 1, 0])), degrees(forward, np.array([0, 0, 1])), loop.slide(contacts, velocity),
    ]  # fmt: skip


def direction_error(a: Played, b: Played, chain: tuple[str, ...]) -> float:
    ends = [(side + start, side + end) for side in ("Left", "Right") for start, end in pairwise(chain)]
    return degrees(*(np.array([each.joints[end] - each.joints[start] for start, end in ends]) for each in (a, b)))


def main(work: Path = Path("runs/exports"), again: bool = False) -> None:
    """`work` keeps each clip's run, which is made only if it is not there or with `again`, and receives the GLBs."""
    loops, retargets = [], []
    for name in CLIPS:
        clip, folder = data_folder() / "videos" / name, work / name
        if again or not (folder / "report.json").exists():
            masks = clip / "masks" if (clip / "masks").is_dir() else None
            generate(clip / "video.mp4", folder, backbone="compact", masks=masks)
        loop = Played.of(export(folder, work / f"{name}-loop.glb", loop=True))
        with open_run(folder) as run:
            loops.append([name, *loop_row(run, loop)])
    header = ["Clip", "Cycle", "Seconds", "Seam ratio", "Gap", "Seam acceleration", "Tilt (°)", "Off +Z (°)", "Slide"]
    print_table(header, loops, digits=2)

    with open_run(hike := work / CLIPS[0]) as run:
        contacts = run.world.contacts
    source = Played.of(export(hike, work / "floor.glb", floor=True))
    for path in (data_folder() / f"{name}.glb" for name in CHARACTERS):
        played = Played.of(export(hike, work / path.name, onto=path))
        errors = (direction_error(source, played, chain) for chain in (ARMS, LEGS))
        below = float(-played.lowest.min().clip(max=0) / played.leg_length) + 0.0
        retargets.append([path.stem, *errors, played.slide(contacts, np.zeros(3)), below])
    print_table(["Character", "Arms (°)", "Legs (°)", "Slide", "Below the floor"], retargets, digits=3)


if __name__ == "__main__":
    tyro.cli(main)
