"""Numbered actions, each performed in any number of ways by the people of the data folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from jaxtyping import Float
from numpy.random import Generator

from fourd_core.formats.bvh import MotionCapture, read_bvh
from fourd_core.formats.characters import list_motions, list_people
from fourd_core.formats.gltf_reader import read_character
from fourd_core.geometry.mesh import Points
from fourd_core.geometry.rotations import UP, from_rotation_vectors, to_matrices
from fourd_core.skeleton.asset import JointPositions, JointRotations
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.skeleton.hierarchy import forward_kinematics
from fourd_core.synthetic.bodies.people import Person
from fourd_core.synthetic.motion.captures import UPPER_BODY, capture_rotations, facing_front, random_capture
from fourd_core.synthetic.motion.improvisation import improvise
from fourd_core.synthetic.motion.posing import anchor_lower_foot, grounded_positions, with_arms, world_rotations
from fourd_core.synthetic.motion.sampling import ping_pong
from fourd_core.synthetic.sensors.kinect import BodySurface

SOURCES = {"improvised": 0.78, "captured": 0.11, "two captures": 0.05, "captured, with improvised arms": 0.06}
"""The shares of the actions. With two captures, the upper body plays one and the lower body another."""
CAPTURE_SECONDS = (1.2, 3.0)
POSTURE_STD = 0.05
"""Between performers of a capture: each joint's rotation, in radians."""


@dataclass(frozen=True)
class Performers:
    people: Sequence[Path]
    motions: Sequence[Path]

    @classmethod
    def of(cls, data: Path, split: str = "train") -> "Performers":
        people, motions = (
            [entry.path for entry in entries if entry.split == split]
            for entries in (list_people(data), list_motions(data))
        )
        return cls(people, motions)

    @cached_property
    def bodies(self) -> list[BodySurface]:
        return [BodySurface.of(Person.of(read_character(path))) for path in self.people]

    @cached_property
    def captures(self) -> list[MotionCapture]:
        return [read_bvh(path) for path in self.motions]

    def perform(
        self, number: int, rest: Points, phases: Float[np.ndarray, " frame"], style: Generator
    ) -> tuple[JointRotations, JointPositions]:
        """The action with this `number`, on a skeleton with these `rest` joints. It lasts from phase 0 to 1."""
        action = np.random.default_rng([number, 3])
        source, controls = action.choice(list(SOURCES), p=list(SOURCES.values())), improvise(action, style, phases)
        if source == "improvised":
            rotations = world_rotations(controls)
            positions = anchor_lower_foot(grounded_positions(rotations, rest))
            return rotations, positions + controls.jump[:, None, None] * UP
        local = self._captured(action, phases)
        if source == "two captures":
            local[:, UPPER_BODY] = self._captured(action, phases)[:, UPPER_BODY]
        posture = from_rotation_vectors(style.normal(0, POSTURE_STD, (len(HUMAN.joints), 3)))
        rotations = forward_kinematics(HUMAN.parents, local @ posture)
        if source == "captured, with improvised arms":
            rotations = with_arms(rotations, controls)
        return rotations, grounded_positions(rotations, rest)

    def _captured(self, action: Generator, phases: Float[np.ndarray, " frame"]) -> JointRotations:
        """Local rotations over an interval of a capture, turned so that the hips face +Z at its middle."""
        capture = random_capture(self.captures, action)
        duration, shares = capture.animation.duration, np.append(phases, 0.5)
        times = ping_pong(action.uniform(0, duration) + shares * action.uniform(*CAPTURE_SECONDS), duration)
        keys = capture.animation.channels[0].times
        rotations = capture_rotations(capture, keys[keys.searchsorted(times).clip(max=len(keys) - 1)])
        return to_matrices(facing_front(rotations, frame=-1)[:-1])
