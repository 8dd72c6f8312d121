"""A warp of space that enlarges a few small parts, so that one voxel grid and one decimation keep their detail."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fourd_core.geometry.mesh import Points, Vector

_RADII = np.append(np.linspace(0, 3, 61), 1e4)
_GROWTH = _RADII / (1 + _RADII**6) ** (1 / 6)
"""Linear inside the unit ball and constant outside it, so that nothing is ever compressed."""


@dataclass(frozen=True)
class Magnification:
    """Scales a ball by `factor`, and moves everything else outwards to make room."""

    centre: Vector
    radius: float
    factor: float

    def apply(self, points: Points, inverse: bool = False) -> Points:
        offsets = points - self.centre
        lengths = np.sqrt(np.einsum("pd,pd->p", offsets, offsets)) / self.radius + 1e-9
        before, after = (_RADII, _RADII + (self.factor - 1) * _GROWTH)[:: -1 if inverse else 1]
        return self.centre + offsets * (np.interp(lengths, before, after) / lengths)[:, None]


@dataclass(frozen=True)
class Warp:
    steps: tuple[Magnification, ...]

    @classmethod
    def of(cls, balls: Sequence[Magnification]) -> "Warp":
        """Each ball is given where it is before any of them is enlarged."""
        warp = cls(())
        for ball in balls:
            warp = cls((*warp.steps, Magnification(warp.apply(ball.centre[None])[0], ball.radius, ball.factor)))
        return warp

    def apply(self, points: Points) -> Points:
        for step in self.steps:
            points = step.apply(points)
        return points

    def undo(self, points: Points) -> Points:
        for step in reversed(self.steps):
            points = step.apply(points, inverse=True)
        return points
