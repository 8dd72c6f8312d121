"""The everyday actions in the motion library. A clip's label says what to look for, and its motion says when."""

import re
from collections import defaultdict

import numpy as np
from jaxtyping import Bool
from scipy.ndimage import maximum_filter1d, minimum_filter1d, uniform_filter1d

from fourd_core.formats.motion_library import LIBRARY_FPS, LibraryClip, MotionLibrary
from fourd_core.geometry.rotations import affine, from_rotation_vectors
from fourd_core.skeleton.asset import JointPositions
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.skeleton.hierarchy import forward_kinematics
from fourd_core.synthetic.motion.everyday.written import NONE, Performance, reversed_in_time
from fourd_core.synthetic.motion.posing import ARMS, FEET, HANDS

SEARCHED = {
    "wave": r"^wave:",
    "throw": r"^throw:",
    "punch": r"^punch:",
    "kick": r"^kick:|punch.*kick|kicking",
    "jump": r"^jump:",
    "jumping jacks": r"jumping jacks",
    "squat": r"squats",
    "bend": r"^(pick up|bow):|bend over|lean over, pick",
    "sit down": r"^(sit down|stand up):|sit, stand up|sitting, looking",
    "walk": r"^walk:|^:(?!.*(run|jump|crawl|bent|crouch))(walk|navigate|carry|pacing|\w+ \w+ walk$)",
    "run": r"^run:|^:(run/jog|run side|run stop|run to stop|start to run|startrun|jogstop)",
    "dance": r"^dance:(?!.*break)",
    "stand still": r"^stand:",
}
"""For each action, a pattern for the `action:description` of the clips in which it is looked for."""
MAY_HOLD_AN_ACTION = (
    r"wav|throw|toss|punch|attack|kick|jump|hop|leap|squat|danc|run|jog|window|signals|five|slap|bassai|empi|heian"
    r"|gedan|syutou|swat|frisbee|basketball|move|drive|happy|wait|stand still|human subject|rhyme|vacation"
)
"""Such a clip, or one that imitates an animal or acts out a rhyme, is never an example of no action."""
HIPS, NECK = HUMAN.indices("Hips", "Neck")


def captured_performances(library: MotionLibrary) -> dict[str, list[Performance]]:
    found = defaultdict(list)
    for clip in library.clips:
        if not (actions := _actions(clip)):
            continue
        local = affine(from_rotation_vectors(clip.rotation_vectors), library.offsets * (HUMAN.parents >= 0)[:, None])
        positions = forward_kinematics(HUMAN.parents, local)[..., :3, 3].astype(np.float32) + clip.hips[:, None]
        shown = _moments(positions)
        for action in (action for action in actions if shown[action].any()):
            found[action].append(Performance(positions, np.flatnonzero(shown[action]) / LIBRARY_FPS))
    # Each is the other played backwards.
    down, up = found["sit down"], found["stand up"]
    return {
        **found,
        "sit down": down + list(map(reversed_in_time, up)),
        "stand up": up + list(map(reversed_in_time, down)),
    }


def _actions(clip: LibraryClip) -> list[str]:
    title = f"{clip.action}:{clip.description}".lower()
    if searched := [action for action, pattern in SEARCHED.items() if re.search(pattern, title)]:
        return searched + ["stand up"] * ("sit down" in searched)
    return [] if re.search(MAY_HOLD_AN_ACTION, title) else [NONE]


def _moments(positions: JointPositions) -> dict[str, Bool[np.ndarray, " frame"]]:
    """For each action, the frames that show it, given that the clip does. Lengths are in metres."""
    second = LIBRARY_FPS

    def ever(values: np.ndarray, seconds: float) -> np.ndarray:
        return maximum_filter1d(values, round(seconds * second))

    def change(values: np.ndarray, seconds: float) -> np.ndarray:
        return ever(values, seconds) - minimum_filter1d(values, round(seconds * second))

    hips, hands, feet = positions[:, HIPS], positions[:, HANDS] - positions[:, ARMS], positions[:, FEET]
    velocity = np.gradient(hips, axis=0) * second
    speed = np.linalg.norm(uniform_filter1d(velocity[:, ::2], second, axis=0), axis=1)
    hand_speeds = np.linalg.norm(np.gradient(hands, axis=0), axis=2) * second
    busy, height, trunk = uniform_filter1d(hand_speeds.max(axis=1), 2 * second), hips[:, 1], positions[:, NECK] - hips
    lean, floor = np.degrees(np.arccos(trunk[:, 1] / np.linalg.norm(trunk, axis=1))), np.quantile(feet[..., 1], 0.1)
    lower, higher = np.sort(feet[..., 1] - floor, axis=1).T
    rise, seat = uniform_filter1d(velocity[:, 1], second // 2), change(height, 2) > 0.2
    upright = (ever(lean, 2) < 35) & (change(height, 2) < 0.2)
    lying = ever(height, 2) < 0.45
    return {
        "wave": ever(hands[..., 1].max(axis=1), 0.3) > 0.05,
        "throw": ((hand_speeds > 2) & (hands[..., 1] > 0.05)).any(axis=1),
        "punch": ((hand_speeds > 1.5) & (np.linalg.norm(hands[..., ::2], axis=2) > 0.4)).any(axis=1),
        "kick": (higher > 0.55) & (lower < 0.15) & (np.linalg.norm(feet - hips[:, None], axis=2).min(axis=1) > 0.75),
        "jump": (lower > 0.12) & (np.abs(velocity[:, 1]) < 0.7) & (ever(np.abs(velocity[:, 1]), 0.6) > 1),
        "jumping jacks": (hands[..., 1].min(axis=1) > 0.25)
        & (change(np.linalg.norm(feet[:, 0] - feet[:, 1], axis=1), 1) > 0.3),
        "squat": (height < 0.68) & (lean < 55) & (height < minimum_filter1d(height, second) + 0.03) & seat,
        "bend": (lean > 55) & (height > 0.7) & (change(lean, 2) > 30),
        "sit down": (rise < -0.25) & seat,
        "stand up": (rise > 0.25) & seat,
        "walk": (speed > 0.5) & (speed < 1.9) & upright,
        "run": speed > 1.9,
        "dance": (busy > 0.5) & (ever(lean, 2) < 60),
        "stand still": (ever(busy, 1) < 0.15) & (ever(speed, 2) < 0.15),
        NONE: lying | (ever(speed, 2) < 0.35) & (change(lean, 3) < 30) & (change(height, 3) < 0.15) & (busy > 0.25),
    }
