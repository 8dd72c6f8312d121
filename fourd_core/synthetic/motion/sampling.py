"""What the makers of random motion share."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

T = TypeVar("T")

ANGULAR_SPEED = 4.0
"""Of an oscillation's phase, in radians a second."""


def weighted_choice(items: Sequence[T], weights: ArrayLike, rng: np.random.Generator) -> T:
    return items[rng.choice(len(items), p=np.divide(weights, np.sum(weights)))]


def oscillation(amplitudes: Float[np.ndarray, "2 *value"], seconds: np.ndarray | float) -> np.ndarray:
    """A cosine and a sine with these amplitudes, summed at each time."""
    phases = ANGULAR_SPEED * np.asarray(seconds)
    return np.tensordot(np.stack([np.cos(phases), np.sin(phases)], axis=-1), amplitudes, axes=1)


def ping_pong(values: np.ndarray, limit: float) -> np.ndarray:
    """`values` from 0 up, folded so that they stay within `limit`."""
    return limit - np.abs(values % (2 * limit or 1) - limit) if limit else np.zeros_like(values)
