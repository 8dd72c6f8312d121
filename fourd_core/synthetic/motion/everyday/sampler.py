"""Random performances of the everyday actions, each written or captured."""

from functools import cache

import numpy as np
from jaxtyping import Float
from numpy.random import Generator

from fourd_core.formats.motion_library import MotionLibrary
from fourd_core.geometry.mesh import Points
from fourd_core.synthetic.motion.everyday.captured import captured_performances
from fourd_core.synthetic.motion.everyday.written import NONE, Performance, perform
from fourd_core.synthetic.motion.sampling import weighted_choice

MIX = {
    "wave": (9, 0.05),
    "clap": (8, 0),
    "throw": (9, 0.06),
    "punch": (8, 0.3),
    "kick": (3.5, 0.3),
    "jump": (6, 0.5),
    "jumping jacks": (4, 0.25),
    "squat": (4.5, 0.15),
    "push-up": (2, 0),
    "bend": (4.5, 0.35),
    "sit down": (5, 0.45),
    "stand up": (5, 0.45),
    "walk": (6.5, 0.88),
    "run": (6, 0.7),
    "dance": (9, 0.45),
    "stand still": (3.5, 0.25),
    NONE: (13, 0.5),
}
"""Each action's weight, and the share of its performances that are captured and not written."""
ON_THE_SPOT = ("walk", "run", "dance", "stand still", NONE)
"""These have no beginning or end, so are written with no pause."""
WRITTEN = 600
"""The performances of each written action. Each is used for several clips, since making one takes as long as a scan."""
REPETITIONS = {"wave": (2, 3, 4, 5, 8, 12), "clap": (1, 1, 2, 3, 6, 14), "punch": (1, 2, 3, 6, 10), "throw": (1, 1, 3)}
"""The counts that an arm action is written with. The highest fill a whole window, as applause or boxing does."""


def random_action(rng: Generator) -> str:
    return weighted_choice(list(MIX), [weight for weight, _ in MIX.values()], rng)


def random_interval(
    duration: float, peaks: Float[np.ndarray, " peak"], seconds: float, rng: Generator
) -> tuple[float, float]:
    """The start and the end of up to so many `seconds`, with one of the peaks somewhere inside."""
    seconds = min(seconds, duration)
    start = float(np.clip(rng.choice(peaks) - rng.uniform(0.15, 0.85) * seconds, 0, duration - seconds))
    return start, start + seconds


class EverydaySampler:
    def __init__(self, library: MotionLibrary, joints: Points, seed: int) -> None:
        """Actions are written for a skeleton with these `joints` in the T-pose."""
        self.library, self.joints, self.seed = library, joints, seed
        self._captured, self._written = captured_performances(library), cache(self._write)

    def sample(self, action: str, rng: Generator) -> Performance:
        if (captured := self._captured.get(action)) and rng.random() < MIX[action][1]:
            return weighted_choice(captured, np.sqrt([len(each.peaks) for each in captured]), rng)
        return self._written(action, int(rng.integers(WRITTEN * (3 if action == NONE else 1))))

    def _write(self, action: str, number: int) -> Performance:
        rng = np.random.default_rng([self.seed, list(MIX).index(action), number])
        count = int(rng.choice(REPETITIONS.get(action, (1, 1, 2, 3, 5))))
        return perform(action, count, self.joints, rng, pause=0.01 if action in ON_THE_SPOT else 1.2)
