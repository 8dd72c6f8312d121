"""What is assumed of each body plan before a clip is seen: its proportions, and how its joints rotate.

The tables give the spine and the left side, facing +Z with the left at +X. The right side is their mirror image.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float, Int

from fourd_core.geometry.mesh import Points
from fourd_core.skeleton.body_plans import HUMAN, QUADRUPED, BodyPlan

MIRROR = np.array([-1.0, 1, 1])
"""Reflects a point in x = 0. A rotation vector is reflected by its negative."""


@dataclass(frozen=True)
class Axis:
    """One component of a joint's rotation vector, in radians."""

    sigma: float
    limits: tuple[float, float] = (-3.0, 3.0)
    mean: float = 0.0


@dataclass(frozen=True)
class JointPrior:
    position: tuple[float, float, float]
    """At rest."""
    x: Axis | None = None
    y: Axis | None = None
    z: Axis | None = None
    """None where the joint does not rotate about that axis."""
    rest_tolerance: float = 0.0
    """How far, in radians, a subject's bone that ends here may point from the table's at rest."""


_SPINE = Axis(0.2, (-0.4, 0.8)), Axis(0.12), Axis(0.12)
_NECK = Axis(0.25), Axis(0.2), Axis(0.15)
_HUMAN = {  # The positions are the training people's mean, at a height of 1.
    "Hips": JointPrior((0, 0.532, 0)),
    "Spine": JointPrior((0, 0.572, -0.009), *_SPINE),
    "Spine1": JointPrior((0, 0.647, -0.011), *_SPINE),
    "Spine2": JointPrior((0, 0.722, -0.017), *_SPINE),
    "Neck": JointPrior((0, 0.836, -0.016), *_NECK),
    "Head": JointPrior((0, 0.876, -0.004), *_NECK),
    "HeadTop_End": JointPrior((0, 1, -0.004)),
    "LeftShoulder": JointPrior((0.037, 0.805, -0.021), None, Axis(0.15), Axis(0.18)),
    "LeftArm": JointPrior((0.107, 0.791, -0.021), Axis(0.7), Axis(0.9, mean=-0.2), Axis(1.0, mean=-1.0)),
    "LeftForeArm": JointPrior((0.26, 0.791, -0.021), None, Axis(1.0, (-2.6, 0), -0.5)),
    "LeftHand": JointPrior((0.403, 0.791, -0.021), None, Axis(0.12), Axis(0.2)),
    "LeftHand_End": JointPrior((0.455, 0.791, -0.021)),
    "LeftUpLeg": JointPrior((0.049, 0.505, 0), Axis(0.7, (-2.4, 0.8), -0.2), Axis(0.25), Axis(0.3, (-0.5, 1.5))),
    "LeftLeg": JointPrior((0.049, 0.281, 0), Axis(0.9, (0, 2.7), 0.3)),
    "LeftFoot": JointPrior((0.049, 0.056, 0), Axis(0.3, (-0.7, 1.0)), Axis(0.15), Axis(0.06)),
    "LeftToeBase": JointPrior((0.049, 0.006, 0.076)),
    "LeftToe_End": JointPrior((0.049, 0.006, 0.117)),
}
_QUADRUPED = {  # From the pelvis to the withers is 1.
    "pelvis": JointPrior((0, 1.0, -0.5)),
    "spine": JointPrior((0, 1.0, 0), Axis(0.15), Axis(0.15), Axis(0.06), 0.4),
    "withers": JointPrior((0, 1.0, 0.5), Axis(0.5), Axis(0.35), Axis(0.08), 0.4),
    "head": JointPrior((0, 1.25, 0.9), Axis(0.35), Axis(0.3), Axis(0.1), 0.7),
    "nose": JointPrior((0, 1.1, 1.25), rest_tolerance=1.0),
    "chin": JointPrior((0, 1.03, 1.18), rest_tolerance=1.0),
    "tail_base": JointPrior((0, 1.02, -0.7), Axis(0.5), Axis(0.25), Axis(0.25), 0.8),
    "tail_tip": JointPrior((0, 0.8, -1.1), rest_tolerance=1.4),
    "left_shoulder": JointPrior((0.14, 0.74, 0.56), Axis(0.7, (-2, 1.6)), Axis(0.1), Axis(0.13), 0.8),
    "left_front_knee": JointPrior((0.14, 0.3, 0.54), Axis(0.8, (-0.5, 2.4)), rest_tolerance=0.05),
    "left_front_foot": JointPrior((0.14, 0.03, 0.56), rest_tolerance=0.05),
    "left_hip": JointPrior((0.14, 0.86, -0.54), Axis(0.6, (-1.6, 1.6)), Axis(0.1), Axis(0.13), 0.8),
    "left_hind_knee": JointPrior((0.15, 0.58, -0.45), Axis(0.5, (-0.7, 1.5)), rest_tolerance=0.2),
    "left_hock": JointPrior((0.15, 0.32, -0.6), Axis(0.5, (-1.7, 0.8)), rest_tolerance=0.2),
    "left_hind_foot": JointPrior((0.15, 0.03, -0.57), rest_tolerance=0.1),
}


@dataclass(frozen=True)
class SkeletonPrior:
    """A body plan's tables as arrays. A degree of freedom is one axis of a joint other than the root."""

    plan: BodyPlan
    table: dict[str, JointPrior]
    trunk: tuple[str, ...]
    """The joints that move almost rigidly with the root."""
    limbs: tuple[str, str]
    """The first joints of the left arm or front leg, and of the left leg or hind leg."""
    feet: tuple[str, ...]
    """On the left side."""

    @cached_property
    def joints(self) -> Points:
        return np.array([np.multiply(prior.position, MIRROR if right else 1) for prior, right in self._rows])

    @cached_property
    def rest_tolerances(self) -> Float[np.ndarray, " joint"]:
        return np.array([prior.rest_tolerance for prior, _ in self._rows])

    @cached_property
    def degrees_of_freedom(self) -> tuple[Int[np.ndarray, " dof"], Int[np.ndarray, " dof"]]:
        """Each one's joint and axis, which index an array of rotation vectors."""
        joints, axes = np.transpose(list(self._axes))
        return joints, axes

    @cached_property
    def sigmas(self) -> Float[np.ndarray, " dof"]:
        return np.array([axis.sigma for axis in self._axes.values()])

    @cached_property
    def means(self) -> Float[np.ndarray, " dof"]:
        return np.array([axis.mean for axis in self._axes.values()])

    @cached_property
    def limits(self) -> Float[np.ndarray, "2 dof"]:
        return np.sort([axis.limits for axis in self._axes.values()]).T

    @cached_property
    def _rows(self) -> list[tuple[JointPrior, bool]]:
        """Each joint's row of the table, and whether it is that of its twin."""
        names = self.plan.joints
        return [
            (self.table.get(name) or self.table[names[twin]], name not in self.table)
            for name, twin in zip(names, self.plan.twins, strict=True)
        ]

    @cached_property
    def _axes(self) -> dict[tuple[int, int], Axis]:
        axes = {}
        for joint, (prior, right) in enumerate(self._rows):
            for index, axis in enumerate((prior.x, prior.y, prior.z)):
                if axis:
                    sign = -MIRROR[index] if right else 1
                    axes[joint, index] = Axis(
                        axis.sigma, (sign * axis.limits[0], sign * axis.limits[1]), sign * axis.mean
                    )
        return axes


HUMAN_PRIOR = SkeletonPrior(
    HUMAN,
    _HUMAN,
    ("Hips", "Spine1", "Neck", "LeftUpLeg", "RightUpLeg", "LeftArm", "RightArm"),
    ("LeftShoulder", "LeftUpLeg"),
    ("LeftFoot",),
)
QUADRUPED_PRIOR = SkeletonPrior(
    QUADRUPED,
    _QUADRUPED,
    ("pelvis", "spine", "withers", "left_shoulder", "right_shoulder", "left_hip", "right_hip"),
    ("left_shoulder", "left_hip"),
    ("left_front_foot", "left_hind_foot"),
)
PRIORS = {prior.plan.name: prior for prior in (HUMAN_PRIOR, QUADRUPED_PRIOR)}
