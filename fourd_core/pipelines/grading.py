"""A run's grade, and what the user can do about it.

Meshes are cut to their masks, so their overlap with the masks is high even when a mask is wrong. The grade rests on
what is independent of that: the joints' confidence, a body that goes on outside the mask, and frames that disagree.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Int
from scipy.ndimage import median_filter

from fourd_core.messages import naming_settings
from fourd_core.runs.quality import GRADES, Grade, Quality
from fourd_core.runs.run import Run
from fourd_core.skeleton.body_plans import DESCRIPTIONS, GENERIC, HUMAN
from fourd_core.skeleton.tracks import JointTracks

Finding = tuple[Grade, str]

CONFIDENCES = (0.5, 0.25)
"""Of the joints that are in view, on average. Under the first a result is rough, and under the second poor."""
SIDES = (60, 30)
"""The same for the root of the mask's area, in pixels."""
LOST_SHARES, UNSTEADY_SHARES, ABSENT_SHARES = (0.15, 0.5), (0.08, 0.3), (0.2, 0.8)
"""The same, as shares of the frames, over which it is."""
MAX_AREA_JUMP = 0.3
"""A mask whose log area is further than this from its neighbours' median has gained or lost a part."""
MIN_LIMB_SEEN = 0.4
"""A pair of limbs is judged if more than this share of its joints is in view."""
EDGE = 0.04
"""A joint within this share of the picture from its edge may be out of view for that reason."""
PARTS = {"Spine2": "chest", "Hips": "hips", "LeftLeg": "knees"}
"""A person's, from the top down, by a joint of each."""


def with_quality(run: Run) -> Run:
    findings = [*_outline(run), *_joints(run), *_rig(run)]
    findings.sort(key=lambda finding: -GRADES.index(finding[0]))
    quality = Quality(findings[0][0] if findings else "good", tuple(reason for _, reason in findings))
    framing = run.tracks.framing if run.tracks else "whole"
    return replace(run, report=replace(run.report, quality=quality, framing=framing))


def _grade(value: float, limits: tuple[float, float]) -> Grade:
    """`limits` are where rough and poor begin, whether that is upwards or downwards."""
    return GRADES[int((np.sign(limits[1] - limits[0]) * (value - np.array(limits)) > 0).sum())]


def _outline(run: Run) -> Iterator[Finding]:
    areas = np.array(run.masks.areas)
    present, side = areas[areas > 0], float(np.sqrt(np.median(areas[areas > 0])))
    if (grade := _grade(side, SIDES)) != "good":
        yield grade, f"The subject is only about {side:.0f} pixels across: film it closer, or at a higher resolution."
    if (grade := _grade(1 - len(present) / len(areas), ABSENT_SHARES)) != "good":
        yield grade, f"The subject is in only {len(present)} of {len(areas)} frames: trim the clip to those."
    jumps = area_jumps(present)
    if (grade := _grade(jumps.mean(), UNSTEADY_SHARES)) != "good":
        yield grade, (
            f"The outline gains or loses a part in {jumps.sum()} of {len(areas)} frames, as when something passes in "
            "front: trim the clip to where the subject is clear, or correct the outline there."
        )  # fmt: skip


def area_jumps(areas: Int[np.ndarray, " frame"]) -> Bool[np.ndarray, " frame"]:
    return np.abs(np.log(areas / median_filter(areas, 7, mode="mirror"))) > MAX_AREA_JUMP


def _joints(run: Run) -> Iterator[Finding]:
    if run.joints is None:
        return
    if (tracks := run.tracks) is None:
        if run.report.settings.skeleton != GENERIC:
            yield "rough", naming_settings(
                f"The subject looks like {DESCRIPTIONS[GENERIC]}, so its far side and thin parts are a guess. "
                "Check that the outline holds it and nothing else.",
                advice=["set {skeleton} if it is one of them"],
            )  # fmt: skip
        return
    confidence = float(tracks.mean_confidences[run.masks.present].mean())
    if (grade := _grade(confidence, CONFIDENCES)) != "good":
        yield grade, (
            "Its joints are hard to place, so its pose is uncertain: film it in good light, with its limbs apart and "
            "nothing in front of it."
        )  # fmt: skip
    elif tracks.plan_in_doubt:
        kind = DESCRIPTIONS[tracks.plan.name]
        yield "rough", f"It may not be {kind}: check that the outline holds it and nothing else."
    elif limbs := unsure_limbs(tracks):
        yield "rough", f"Its {limbs} are hard to make out, so their pose is a guess: film it from another side."
    if part := _first_part_left_out(run, tracks):
        yield "poor" if part == "chest" else "rough", (
            f"The outline stops above the {part}, though the picture goes on. Unless something hides them, add the "
            "rest of the body to the outline."
        )  # fmt: skip


def unsure_limbs(tracks: JointTracks) -> str | None:
    """A pair that is in view, but that the network cannot place below the shoulders or the hips.

    Those, and the other pair, hide that in the mean.
    """
    plan, confidences = tracks.plan, tracks.full_length_confidences
    names = ("arms", "legs") if plan is HUMAN else ("front legs", "hind legs")
    for name, joints in zip(names, np.reshape(plan.indices(*plan.limb_joints), (2, -1))[:, 2:], strict=True):
        seen = tracks.in_view[:, joints]
        if seen.mean() > MIN_LIMB_SEEN and _grade(confidences[:, joints][seen].mean(), CONFIDENCES) != "good":
            return name
    return None


def _first_part_left_out(run: Run, tracks: JointTracks) -> str | None:
    """A part of a person that is never seen, though its place is well inside the picture."""
    if tracks.plan is not HUMAN or tracks.framing == "whole":
        return None
    inside = (np.abs(tracks.pixels / run.frames.size - 0.5) < 0.5 - EDGE).all(axis=2).mean(axis=0) > 0.5
    joints = zip(HUMAN.indices(*PARTS), PARTS.values(), strict=True)
    return next((part for joint, part in joints if inside[joint] and not tracks.ever_seen[joint]), None)


def _rig(run: Run) -> Iterator[Finding]:
    if (rig := run.report.rig) is None:
        return
    if (grade := _grade(len(rig.lost_frames) / len(run.meshes.raw.frames), LOST_SHARES)) != "good":
        yield grade, (
            f"The rig does not follow the subject in {len(rig.lost_frames)} of {len(run.frames)} frames: trim the clip "
            "to slower, plainer movement, or use the meshes of single frames."
        )  # fmt: skip
    if run.tracks and rig.skeleton == GENERIC and not run.report.settings.for_rig().generic:
        yield "rough", f"{rig.reason} So its bones have no names, and its motion cannot go on another character."
