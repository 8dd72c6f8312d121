"""Actions that bring the hands before the body, where the outline says nothing of them. Captures have few."""

import numpy as np
from numpy.random import Generator

from fourd_core.formats.motion_library import LIBRARY_FPS
from fourd_core.geometry.rotations import between_keys, to_quaternions
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.skeleton.hierarchy import to_local
from fourd_core.synthetic.motion.captures import LocalRotations
from fourd_core.synthetic.motion.everyday import arm_actions as arms
from fourd_core.synthetic.motion.everyday.body_actions import dance
from fourd_core.synthetic.motion.everyday.key_poses import Key, Pose, play, standing
from fourd_core.synthetic.motion.posing import world_rotations
from fourd_core.synthetic.motion.sampling import ping_pong, weighted_choice

PEAK_STD = 0.3
"""A clip starts about this many seconds from the height of the action."""


def _two_handed(rest: Pose, count: int, rng: Generator) -> list[Key]:
    """Both hands hold one thing, such as a club, a bat or a phone, and move it about."""
    keys, lean, knee = [], rng.uniform(0, 0.9) * rng.random(), rng.uniform(0, 0.5)
    for _ in range(count + 1):
        side, up, forwards, swivel = rng.uniform((-0.5, -1.0, 0.3, 0.2), (0.5, 0.5, 0.8, 1.0))
        left, right = ((arms.MEETING + sign * side, up, forwards, swivel) for sign in (1, -1))
        trunk, legs = rest.trunk + (lean, 1.2 * side, 0), rest.legs + knee * np.array([0.6, 0.2, 1])
        keys.append(Key(rng.uniform(0.3, 1.0), rest.but(left, right, trunk=trunk, legs=legs), peak=True))
    return keys


SCRIPTS = {
    arms.clap: 3, arms.punch: 3, arms.throw: 3, arms.wave: 2, arms.gesture: 2, arms.hold: 1, dance: 1, _two_handed: 3,
}  # fmt: skip
"""With their weights."""


def hands_in_front(times: np.ndarray, rng: Generator) -> LocalRotations:
    script = weighted_choice(list(SCRIPTS), list(SCRIPTS.values()), rng)
    controls, peaks = play(script(standing(rng, idle_share=0.4), 2, rng), LIBRARY_FPS, 0.1, rng)
    keys = to_quaternions(to_local(HUMAN.parents, world_rotations(controls)))
    places = ping_pong(np.abs(rng.normal(rng.choice(peaks), PEAK_STD) + times) * LIBRARY_FPS, len(keys) - 1)
    return between_keys(keys.__getitem__, places)
