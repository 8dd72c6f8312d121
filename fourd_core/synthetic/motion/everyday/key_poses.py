"""Motion that is written as key poses. A one-sided action is written for the left side."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from jaxtyping import Float
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.interpolate import PchipInterpolator

from fourd_core.geometry.mesh import normalise
from fourd_core.synthetic.motion.improvisation import REACH, Controls

HANGING = (0.12, -0.98, 0.06, 0.4)
IDLE_ARMS = np.array(
    [
        (0.12, -0.68, 0.05, 1.4),  # On the hip.
        (-0.22, -0.8, 0.35, 0.7),  # Clasped.
        (-0.05, -0.58, 0.55, 0.4),  # On a desk.
        (-0.45, -0.45, 0.35, 0.7),  # Folded.
        (-0.1, -0.88, -0.25, 0.9),  # Behind the back.
    ]
)
HAND_STD = 0.03
"""Between one key pose and its repetition, in arm lengths."""


@dataclass(frozen=True)
class Pose:
    """The units are those of `Controls`. An arm is its hand's place, followed by its swivel."""

    arms: Float[np.ndarray, "side 4"]
    legs: Float[np.ndarray, "side 3"]
    trunk: Float[np.ndarray, "3"]
    jump: float = 0.0

    def but(self, left: ArrayLike | None = None, right: ArrayLike | None = None, **parts: Any) -> "Pose":
        """With another `left` or `right` arm, or other `parts`. One arm or leg is given to both sides."""
        parts = {name: np.broadcast_to(x, np.shape(vars(self)[name])) for name, x in parts.items()}
        pose = replace(self, **parts)
        arms = [old if new is None else new for old, new in zip(pose.arms, (left, right), strict=True)]
        return replace(pose, arms=np.array(arms))

    def towards(self, other: "Pose", share: float) -> "Pose":
        return Pose(*(a + share * (b - a) for a, b in zip(vars(self).values(), vars(other).values(), strict=True)))


@dataclass(frozen=True)
class Key:
    seconds: float
    """Since the key before."""
    pose: Pose
    peak: bool = False
    """The height of one repetition."""


def standing(rng: Generator, idle_share: float = 0.2) -> Pose:
    """The arms hang, or for this share of people rest elsewhere."""
    arm = rng.choice(IDLE_ARMS) if rng.random() < idle_share else HANGING
    stance = np.abs(rng.normal(0, (0.04, 0.08, 0.1))) - (0, 0.03, 0) + rng.normal(0, (0.05, 0.015, 0.03), (2, 3))
    arms = arm + rng.normal(0, (0.05, 0.02, 0.06, 0.2)) + rng.normal(0, 0.02, (2, 4))
    return Pose(arms, stance, rng.normal(0, (0.07, 0.08, 0.03)))


def raised_arm(upper: float, fore: float, forwards: float) -> Float[np.ndarray, "4"]:
    """From each bone's angle, in degrees outwards from hanging. The upper arm is turned `forwards` by that angle."""
    upper, fore, forwards = np.radians([upper, fore, forwards])
    elbow = np.array([np.sin(upper) * np.cos(forwards), -np.cos(upper), np.sin(upper) * np.sin(forwards)])
    hand = (elbow + normalise(np.array([np.sin(fore), -np.cos(fore), 0.1 + 0.4 * np.sin(forwards)]))) / 2
    return np.append(hand, np.clip(upper - 0.3, 0.1, 1.6))


def on_the_way(rest: Pose, pose: Pose, rng: Generator) -> Pose:
    """Halfway from rest. A hand that rises far passes in front of the shoulder, or beside it."""
    middle = rest.towards(pose, 0.5)
    passing = normalise(pose.arms[:, :3] * (1, 0, 1) + (0.1, -0.3, 0.35)) * rng.uniform(0.55, 0.95)
    far = pose.arms[:, 1:2] - rest.arms[:, 1:2] > 0.8
    return middle.but(arms=np.column_stack([np.where(far, passing, middle.arms[:, :3]), middle.arms[:, 3]]))


def from_rest(rest: Pose, keys: Sequence[Key], rng: Generator) -> list[Key]:
    """`keys`, reached from `rest` and followed by a return to it."""
    rise, fall = rng.uniform(0.15, 0.4, 2)
    start = [Key(0, rest), Key(rise, on_the_way(rest, keys[0].pose, rng)), replace(keys[0], seconds=rise)]
    return [*start, *keys[1:], Key(fall, on_the_way(rest, keys[-1].pose, rng)), Key(fall, rest)]


def play(keys: Sequence[Key], fps: float, pause: float, rng: Generator) -> tuple[Controls, Float[np.ndarray, " peak"]]:
    """The controls in each frame, with the first and the last pose held for `pause` seconds; and the peaks' times."""
    keys = [keys[0], replace(keys[0], seconds=pause, peak=False), *keys[1:], Key(pause, keys[-1].pose)]
    times = np.cumsum([(key.seconds + 1e-3) * np.exp(rng.normal(0, 0.08)) for key in keys])
    arms = np.array([key.pose.arms for key in keys]) + rng.normal(0, HAND_STD, (len(keys), 2, 4)) * (1, 0.6, 1, 1)
    reach = np.linalg.norm(arms[..., :3], axis=-1).clip(*REACH)
    body = [np.hstack([key.pose.legs.ravel(), key.pose.trunk, key.pose.jump]) for key in keys]
    frames = np.arange(times[0], times[-1], 1 / fps)
    values = PchipInterpolator(times, np.hstack([arms.reshape(-1, 8), reach, body]))(frames)
    arms, reach, legs, trunk, jump = np.split(values, [8, 10, 16, 19], axis=1)
    arms, sway = arms.reshape(-1, 2, 4), np.sin(frames[:, None] * rng.uniform(1, 4, 3)) * rng.normal(0, 0.025, 3)
    hands = normalise(arms[..., :3]) * reach[..., None]
    controls = Controls(hands, arms[..., 3], legs.reshape(-1, 2, 3), trunk + sway, jump[:, 0])
    return controls, times[[key.peak for key in keys]] - times[0]
