"""Depth videos of the procedural person. `python -m fourd_core.actions.data.synthetic` renders the demos.

No shipped weights were trained on these.
"""

from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import UInt16

from fourd_core.actions.data.depth_rendering import render_depth
from fourd_core.runtime.hub import shipped
from fourd_core.synthetic.bodies.body import SIDES
from fourd_core.synthetic.bodies.person import person
from fourd_core.synthetic.motion import scripted_actions as scripted
from fourd_core.synthetic.motion.gait import CreatureSpec, Gait, JointAngles, Variation

FPS = 15
SECONDS = 2.8
GRID_RESOLUTION = 90
ROUTINE = ("two hand wave", "side kick", "hand clap", "bend")


MSR_ACTIONS: dict[str, Callable[[float], JointAngles]] = {
    "high arm wave": lambda phase: scripted.wave_arms(SIDES[:1], phase),
    "two hand wave": lambda phase: scripted.wave_arms(SIDES, phase),
    "hand clap": scripted.clap,
    "forward kick": scripted.forward_kick,
    "side kick": scripted.side_kick,
    "jogging": scripted.jog,
    "bend": scripted.bend,
}
"""Actions of MSR-Action3D, under its names."""
NOVEL_ACTIONS: dict[str, Callable[[float], JointAngles]] = {
    "squat": scripted.squat,
    "twist": scripted.twist,
    "salute": scripted.salute,
}
"""Actions that MSR-Action3D lacks."""


def render_actions(actions: Sequence[str], seed: int | None = None) -> list[UInt16[np.ndarray, "height width frame"]]:
    """A depth recording of each action, in millimetres. With a `seed`, the person has their own build and pace."""
    variation = Variation(np.random.default_rng(seed or 0), variety=0.0 if seed is None else 1.0)

    def gait(name: str) -> Gait:
        return Gait(
            name,
            variation.size(SECONDS, 0.12),
            lambda phase: scripted.standing() | (MSR_ACTIONS | NOVEL_ACTIONS)[name](phase),
        )

    character = CreatureSpec(person(variation).body, tuple(map(gait, actions))).build(GRID_RESOLUTION)
    sequences = (
        [character.pose(each, time) for time in np.arange(0, each.duration, 1 / FPS)] for each in character.animations
    )
    return [(np.dstack(list(render_depth(poses))) * 1000).round().astype(np.uint16) for poses in sequences]


def main() -> None:
    (folder := shipped("demos") / "actions").mkdir(exist_ok=True)
    recordings = dict(zip(MSR_ACTIONS, render_actions(list(MSR_ACTIONS)), strict=True))
    recordings["routine"] = np.dstack([recordings[name] for name in ROUTINE])
    for name, depths in recordings.items():
        np.savez_compressed(folder / f"{name.replace(' ', '-')}.npz", depth=depths)


if __name__ == "__main__":
    main()
