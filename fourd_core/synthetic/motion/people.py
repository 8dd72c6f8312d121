"""The motion that lifelike people are rendered in: motion capture, mixed and perturbed, and written poses."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from fourd_core.formats.bvh import MotionCapture
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.synthetic.motion.augmentation import random_tilt
from fourd_core.synthetic.motion.captures import UPPER_BODY, LocalRotations, random_capture, sample_motion
from fourd_core.synthetic.motion.hands_in_front import hands_in_front
from fourd_core.synthetic.motion.human_poses import blended_poses, gesturing, gymnastic, on_the_floor, standing
from fourd_core.synthetic.motion.library import HumanMotion, LibrarySampler, part_of
from fourd_core.synthetic.motion.sampling import oscillation

FEET = HUMAN.indices("LeftFoot", "RightFoot", "LeftToeBase", "RightToeBase")
WHOLE_SHARES = {
    "capture": 0.1, "library": 0.06, "rare": 0.2, "gymnastic": 0.3, "standing": 0.08, "floor": 0.06, "hands": 0.2,
}  # fmt: skip
CLOSE_SHARES = {"capture": 0.08, "library": 0.14, "gesturing": 0.3, "standing": 0.08, "exercising": 0.15, "hands": 0.25}
MIXED_SHARE, PERTURBED_SHARE = 0.25, 0.35
"""Of captured clips, whose upper body plays another motion, and whose joints get an extra swing."""
SWING = {"Spine": 0.12, "Spine2": 0.1, "Neck": 0.15, "Head": 0.2, "Arm": 0.5, "Hand": 0.3, "UpLeg": 0.2, "Foot": 0.2}
"""The largest standard deviation of that swing, in radians."""
HANDS_SWING = SWING | {"Arm": 0.1, "Hand": 0.5, "UpLeg": 0.05}
"""The same for actions of the hands, which are written with stiff wrists."""
HINGES = HUMAN.indices("LeftForeArm", "RightForeArm", "LeftLeg", "RightLeg")
"""These are bent more or less than they were, in proportion, so that the swing gives no bias towards bent limbs."""


@dataclass(frozen=True)
class HumanMotionSampler:
    captures: Sequence[MotionCapture]
    library: LibrarySampler | None = None
    """Without it, its share goes to the captures."""

    def whole(self, times: np.ndarray, rng: np.random.Generator) -> HumanMotion:
        """Any pose, for a picture of the whole body."""
        return self._draw(WHOLE_SHARES, times, rng)

    def close(self, times: np.ndarray, rng: np.random.Generator) -> HumanMotion:
        """What people do close to a camera."""
        return self._draw(CLOSE_SHARES, times, rng)

    def _draw(self, shares: dict[str, float], times: np.ndarray, rng: np.random.Generator) -> HumanMotion:
        kind = str(rng.choice(list(shares), p=list(shares.values())))
        if make := {"gesturing": gesturing, "exercising": gymnastic, "floor": on_the_floor}.get(kind):
            return HumanMotion.without_contacts(blended_poses(make, times, rng))
        if kind == "hands":
            return HumanMotion.without_contacts(_perturbed(hands_in_front(times, rng), times, rng, HANDS_SWING))
        if kind == "standing":
            motion = HumanMotion.without_contacts(blended_poses(standing, times, rng))
            motion.contacts[:] = np.isin(np.arange(len(HUMAN.joints)), FEET)
            return motion
        if kind == "gymnastic":
            rotations, pitch = blended_poses(gymnastic, times, rng), rng.uniform(-np.pi, np.pi) + rng.normal() * times
            tumbling = Rotation.from_rotvec(np.outer(pitch * (rng.random() < 0.6), [1, 0, 0]))
            rotations[:, 0] = (Rotation.from_matrix(random_tilt(1, rng)) * tumbling).as_quat()
            return HumanMotion.without_contacts(rotations)
        motion = self._captured(kind, times, rng)
        if rng.random() < MIXED_SHARE:
            motion.rotations[:, UPPER_BODY] = self._captured(kind, times, rng).rotations[:, UPPER_BODY]
            motion.contacts[:, UPPER_BODY] = np.nan
        if rng.random() < PERTURBED_SHARE:
            return HumanMotion.without_contacts(_perturbed(motion.rotations, times, rng, SWING))
        return motion

    def _captured(self, kind: str, times: np.ndarray, rng: np.random.Generator) -> HumanMotion:
        if self.library and kind != "capture":
            return self.library.sample(times, rng, balanced=kind == "rare")
        capture = random_capture(self.captures, rng)
        return HumanMotion.without_contacts(sample_motion(capture, times + rng.uniform(0, capture.animation.duration)))


def _perturbed(
    rotations: LocalRotations, times: np.ndarray, rng: np.random.Generator, swings: dict[str, float]
) -> LocalRotations:
    deviations = np.array([swings.get(part_of(name), 0) for name in HUMAN.joints])
    seconds, amount = rng.random() * times, rng.random()
    noise = amount * oscillation(rng.normal(size=(2, len(deviations), 3)), seconds)
    swing = noise * deviations[:, None]
    hinges = Rotation.from_quat(rotations[:, HINGES].reshape(-1, 4)).as_rotvec().reshape(len(times), -1, 3)
    swing[:, HINGES] = hinges * (0.5 * noise[:, HINGES, :1]).clip(-1, 0.4)
    swung = Rotation.from_quat(rotations.reshape(-1, 4)) * Rotation.from_rotvec(swing.reshape(-1, 3))
    return swung.as_quat().reshape(rotations.shape)
