"""Performances of the written actions, as the joints' positions."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float
from numpy.random import Generator

from fourd_core.formats.motion_library import LIBRARY_FPS
from fourd_core.geometry.mesh import Points
from fourd_core.geometry.rotations import UP, from_rotation_vectors
from fourd_core.skeleton.asset import JointPositions, JointRotations
from fourd_core.synthetic.motion.everyday import arm_actions as arms
from fourd_core.synthetic.motion.everyday import body_actions as body
from fourd_core.synthetic.motion.everyday.key_poses import Key, Pose, play, standing
from fourd_core.synthetic.motion.posing import (
    FEET,
    HANDS,
    SHINS,
    anchor_lower_foot,
    grounded_positions,
    world_rotations,
)

NONE = "none"
SCRIPTS: dict[str, tuple[Callable[[Pose, int, Generator], list[Key]], ...]] = {
    "wave": (arms.wave,),
    "clap": (arms.clap,),
    "throw": (arms.throw,),
    "punch": (arms.punch,),
    "kick": (body.kick,),
    "jump": (body.jump,),
    "jumping jacks": (body.jumping_jacks,),
    "squat": (body.squat,),
    "push-up": (body.push_up,),
    "bend": (body.bend,),
    "sit down": (body.sit_down,),
    "stand up": (body.stand_up,),
    "walk": (body.walk,),
    "run": (body.run,),
    "dance": (body.dance,),
    "stand still": (arms.stand_still,),
    NONE: (*[arms.gesture] * 5, arms.hold, arms.hold, body.stretch, body.sit_still),
}
ACTIONS = tuple(name for name in SCRIPTS if name != NONE)
SEATED_SCRIPTS, SEATED_SHARE = (arms.wave, arms.clap, arms.punch, arms.gesture, arms.hold), 0.1


@dataclass(frozen=True)
class Performance:
    positions: JointPositions
    """At `LIBRARY_FPS`, in metres, with the floor at y = 0."""
    peaks: Float[np.ndarray, " peak"]
    """The times at which the action is plain to see. In a written action that repeats, one for each repetition."""


def perform(
    action: str, count: int, joints: Points, rng: Generator, pause: float = 1.5
) -> tuple[JointRotations, Performance]:
    """`count` repetitions between two pauses, facing +Z, by a skeleton with these `joints` in the T-pose."""
    script = SCRIPTS[action][rng.integers(len(SCRIPTS[action]))]
    rest = standing(rng, idle_share=0.45 if action == "stand still" else 0.15)
    rest = body.seated(rest, rng) if script in SEATED_SCRIPTS and rng.random() < SEATED_SHARE else rest
    controls, peaks = play(script(rest, count, rng), LIBRARY_FPS, pause, rng)
    rotations = world_rotations(controls)
    positions = grounded_positions(rotations, joints)
    if action == "push-up":
        rotations = _prone(positions, on_knees=controls.legs[0, 0, 2] > 0.5) @ rotations
        positions = grounded_positions(rotations, joints)
    positions = positions if action in ("walk", "run") else anchor_lower_foot(positions)
    return rotations, Performance((positions + controls.jump[:, None, None] * UP).astype(np.float32), peaks)


def _prone(positions: JointPositions, on_knees: bool) -> Float[np.ndarray, "frame 1 3 3"]:
    """The pitch that brings the hands down to the floor."""
    _, up, forwards = (positions[:, HANDS] - positions[:, SHINS if on_knees else FEET]).mean(axis=1).T
    return from_rotation_vectors(np.arctan2(up, forwards - 0.1 * (not on_knees))[:, None, None] * (1, 0, 0))


def reversed_in_time(performance: Performance) -> Performance:
    seconds = (len(performance.positions) - 1) / LIBRARY_FPS
    return replace(performance, positions=performance.positions[::-1], peaks=seconds - performance.peaks)
