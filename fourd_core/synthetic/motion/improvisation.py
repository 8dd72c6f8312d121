"""Improvised actions, as key poses of a few controls. None is modelled on a data set's class.

Two generators are drawn from: `action` decides what is done, and `style` how one performer does it. So the same
`action` seed with other `style` seeds gives other performances of one action.
"""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from numpy.random import Generator
from scipy.interpolate import PchipInterpolator

from fourd_core.geometry.mesh import normalise

HandKeys = Float[np.ndarray, "key 3"]

REACH = (0.3, 0.99)
"""A hand's distance from its shoulder, in arm lengths."""
HALF_SHOULDERS = 0.27
"""From a shoulder to a hand that meets the other one, sideways, in arm lengths."""
ARM_MODES = {"one": 0.5, "mirrored": 0.13, "alternating": 0.07, "joined": 0.1, "independent": 0.07, "none": 0.13}
HAND_STD, SIZE_STD, TIMING_STD = 0.09, 0.22, 0.25
"""Between performers: a hand's place in arm lengths, and the logarithms of a stroke's size and duration."""


@dataclass(frozen=True)
class Controls:
    """The sides are left, then right. Angles are in radians."""

    hands: Float[np.ndarray, "frame side 3"]
    """From the shoulder, in arm lengths: outwards, up and forwards."""
    swivels: Float[np.ndarray, "frame side"]
    """How far the elbow is raised outwards."""
    legs: Float[np.ndarray, "frame side 3"]
    """Hip flexion, hip abduction and knee flexion."""
    trunk: Float[np.ndarray, "frame 3"]
    """Forward bend, twist and sideways lean."""
    jump: Float[np.ndarray, " frame"]
    """In metres."""


def improvise(action: Generator, style: Generator, phases: Float[np.ndarray, " frame"]) -> Controls:
    """The action starts from rest at phase 0, and is back at rest at phase 1."""
    path, cyclic = _hand_path(action)
    count, mode = len(path), action.choice(list(ARM_MODES), p=list(ARM_MODES.values()))
    resting = _resting_hands(style)
    hands = _both_hands(path, mode, resting, action, style)
    moves_legs = action.random() < (0.75 if mode == "none" else 0.14)
    moves_trunk = action.random() < 0.2 or (mode == "none" and not moves_legs)
    legs, jump = _leg_keys(count, action)
    gain = np.exp(style.normal(0, SIZE_STD, 2))
    body = np.column_stack(
        [
            np.column_stack([legs.reshape(count, -1), jump]) * moves_legs * gain[0],
            _trunk_keys(count, action) * moves_trunk * gain[1],
        ]
    )
    if action.random() < 0.5:
        hands = hands[:, ::-1]
        body = np.column_stack([body[:, 3:6], body[:, :3], body[:, 6:] * (1, 1, -1, -1)])

    repeats = max(action.integers(2, 4 if count < 4 else 3) + style.choice([-1, 0, 0, 0, 1]), 1) if cyclic else 1
    order = np.tile(np.arange(count), repeats)
    hands, body = hands[order] + style.normal(0, HAND_STD / 3, (len(order), 2, 3)), body[order]
    hands = np.concatenate([[resting, _lifted(hands[0], style)], hands, [_lifted(hands[-1], style), resting]])
    body = np.vstack([0 * body[0], 0.4 * body[0], body, 0.4 * body[-1], 0 * body[0]])
    hands = _reachable(hands)

    keys = np.column_stack([hands.reshape(-1, 6), np.linalg.norm(hands, axis=-1), body])
    keys = keys[2 * (style.random() < 0.04) : len(keys) - 2 * (style.random() < 0.08)]  # Some recordings are cut short.
    keys = np.vstack([keys, keys]) if len(keys) == 1 else keys
    durations = (0.15 + np.linalg.norm(np.diff(keys, axis=0), axis=1)) ** 0.5
    times = np.append(0, (durations * np.exp(style.normal(0, TIMING_STD, len(durations)))).cumsum())
    directions, reach, legs, jump, trunk = np.split(
        PchipInterpolator(times / times[-1], keys)(phases.clip(0, 1)), [6, 8, 14, 15], axis=1
    )
    hands = normalise(directions.reshape(-1, 2, 3)) * reach[..., None]
    # The chest turns after a hand that reaches forwards, and everyone sways a little.
    trunk[:, 1] += (hands[:, 1, 2] - hands[:, 0, 2]) * action.uniform(0, 0.45) * style.uniform(0.3, 1.5)
    trunk += style.normal(0, 0.04, 3) + np.sin(phases[:, None] * style.uniform(2, 9, 3)) * style.normal(0, 0.03, 3)
    swivels = np.tile(action.uniform(0.2, 1.1) + style.normal(0, 0.25, 2), (len(phases), 1)).clip(0.05, 1.5)
    stance = np.abs(style.normal(0, (0.03, 0.06, 0.08))) - (0, 0.03, 0) + style.normal(0, (0.04, 0.01, 0.02), (2, 3))
    return Controls(hands, swivels, legs.reshape(-1, 2, 3) + stance, trunk, jump[:, 0])


def _hand_path(rng: Generator) -> tuple[HandKeys, bool]:
    """Strokes through the air, a figure drawn on a plane, or an ellipse; and whether it is repeated."""
    kind, start = rng.choice(3, p=(0.7, 0.18, 0.12)), _random_hand(rng)
    if kind == 0:
        keys = [start]
        for _ in range(rng.choice(4, p=(0.12, 0.5, 0.26, 0.12))):
            direction = normalise(np.eye(3)[rng.integers(3)] * rng.choice([-1, 1]) + rng.normal(0, 0.3, 3))
            key = _random_hand(rng) if rng.random() < 0.25 else keys[-1] + direction * rng.uniform(0.35, 1.3)
            keys.append(_reachable(normalise(key) if rng.random() < 0.3 else key))
        return np.array(keys), 1 < len(keys) < 4 and rng.random() < 0.4
    frontal = kind == 1 or rng.random() < 0.6
    centre = rng.normal((0.05, 0.1, 0.7), (0.15, 0.2, 0.1)) if frontal else 0.8 * start
    if kind == 1:
        angles = rng.uniform(0, 2 * np.pi) + rng.uniform(1.2, 2 * np.pi - 1.2, rng.integers(3, 6)).cumsum()
    else:
        angles = rng.uniform(0, 2 * np.pi) + rng.choice([-1, 1]) * np.linspace(0, 2 * np.pi, 7, endpoint=False)
    axes = np.eye(3)[:2] if frontal else np.linalg.qr(rng.normal(size=(3, 2)))[0].T
    radii = rng.uniform(0.25, 0.55) * rng.uniform(0.8, 1.2, 2)
    return centre + (np.column_stack([np.cos(angles), np.sin(angles)]) * radii) @ axes, kind == 2 and rng.random() < 0.4


def _random_hand(rng: Generator) -> Float[np.ndarray, "3"]:
    height, azimuth = rng.triangular(-1, 0.55, 1), np.radians(rng.normal(30, 45)).clip(-1, 2.6)
    across = (1 - height**2) ** 0.5
    return np.array([across * np.sin(azimuth), height, across * np.cos(azimuth)]) * min(rng.uniform(0.4, 1.25), 1)


def _resting_hands(style: Generator) -> Float[np.ndarray, "side 3"]:
    """Hanging, or for some performers held in front of the hips."""
    hand = np.array([-0.05, -0.78, 0.35]) if style.random() < 0.1 else np.array([0.12, -0.98, 0.06])
    return hand + style.normal(0, (0.05, 0.02, 0.06)) + style.normal(0, 0.02, (2, 3))


def _both_hands(
    path: HandKeys, mode: str, resting: Float[np.ndarray, "side 3"], action: Generator, style: Generator
) -> Float[np.ndarray, "key side 3"]:
    def performed(keys: HandKeys) -> HandKeys:
        centre = keys.mean(axis=0) + style.normal(0, HAND_STD, 3)
        resized = (keys - keys.mean(axis=0)) * np.exp(style.normal(0, SIZE_STD))
        return centre + resized + style.normal(0, 0.7 * HAND_STD, keys.shape)

    first, second = performed(path), np.tile(resting[1], (len(path), 1))
    match mode:
        case "one" if style.random() < 0.12:  # The idle arm is not part of the action.
            second += np.abs(style.normal(0, (0.1, 0.3, 0.3)))
        case "mirrored":
            second = first
        case "alternating":
            second = np.roll(first, len(path) // 2, axis=0)
        case "joined":
            first, second = first - (HALF_SHOULDERS, 0, 0), first * (-1, 1, 1) - (HALF_SHOULDERS, 0, 0)
        case "independent":
            second = performed(np.resize(_hand_path(action)[0], path.shape))
        case "none":  # The arms may move for balance.
            balance = np.abs(style.normal(0, (0.2, 0.15, 0.15), (2, 3))) * (style.random() < 0.5)
            first, second = (np.tile(hand, (len(path), 1)) for hand in resting + balance)
    return np.stack([first, second], axis=1)


def _lifted(hands: Float[np.ndarray, "side 3"], style: Generator) -> Float[np.ndarray, "side 3"]:
    """Where the hands pass between hanging and here: in front of the body, with the elbow more or less bent."""
    share = ((hands[:, 1:2] + 1) / 1.2).clip(0, 1)
    passing = normalise(hands * (1, 0, 1) + (0.05, -0.3, 0.25)) * style.uniform(0.6, 1)
    return passing * share + (hands + (0.12, -0.98, 0.06)) / 2 * (1 - share)


def _reachable(hands: Float[np.ndarray, "*key 3"]) -> Float[np.ndarray, "*key 3"]:
    """Within the arm's reach, and in front of the trunk and the head."""
    x, y, z = np.moveaxis(hands, -1, 0)
    hands = np.stack([x, y, np.where((x < -0.05) & (y < 0.5), np.maximum(z, 0.3), z)], axis=-1)
    return normalise(hands) * np.linalg.norm(hands, axis=-1, keepdims=True).clip(*REACH)


def _engaged(count: int, rng: Generator) -> Float[np.ndarray, " key"]:
    """1 at the keys where a pose is taken, and 0 at the others: every other key, or only one."""
    if rng.random() < 0.5:
        return (np.arange(count) % 2 == rng.integers(min(count, 2))).astype(float)
    return np.eye(count)[rng.integers(count)]


def _leg_keys(count: int, rng: Generator) -> tuple[Float[np.ndarray, "key side 3"], Float[np.ndarray, " key"]]:
    """A raised leg, each leg in turn, a squat, a lunge, a straddle or a jump; with the jump's height."""
    size, engaged, kind = (
        rng.uniform(0.5, 1.4),
        _engaged(count, rng),
        rng.choice(6, p=(0.4, 0.15, 0.15, 0.15, 0.07, 0.08)),
    )
    azimuth = rng.choice([0, np.pi / 2, rng.uniform(-0.3, np.pi)])
    raised = size * np.array([np.cos(azimuth), 0.8 * np.sin(azimuth), rng.choice([0.1, 0.3, 1.3])])
    still, squat = np.zeros(3), size * np.array([1, 0.12, 1.6])
    taken, otherwise = [
        ([raised, still], [(-0.15, 0, rng.uniform(0, 0.8)), still]),
        ([raised, still], [still, raised]),
        ([squat, squat], [still, still]),
        ([raised * (0.8, 0.6, 0) + (0, 0, 0.8 * size), raised * (-0.4, 0.4, 0)], [still, still]),
        ([(0, 0.3 * size, 0)] * 2, [still, still]),
        ([still, still], [0.5 * squat] * 2),
    ][kind]
    shares = engaged[:, None, None]
    return shares * np.array(taken) + (1 - shares) * np.array(otherwise), engaged * 0.2 * size * (kind == 5)


def _trunk_keys(count: int, rng: Generator) -> Float[np.ndarray, "key 3"]:
    """A bend, a twist or a lean, which may swing to the other side between the keys where it is taken."""
    axis, engaged = rng.choice(3, p=(0.5, 0.3, 0.2)), _engaged(count, rng)
    pose = np.eye(3)[axis] * rng.uniform(0.3, 1) * (1.7, 1.1, 0.6)[axis] + rng.normal(0, 0.1, 3)
    return np.outer(engaged - (1 - engaged) * rng.random() * (0.15 if axis == 0 else 1), pose)
