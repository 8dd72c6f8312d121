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
from fourd_core.formats.motion_library import LIBRARY_FPS, read_motion_library
from fourd_core.geometry.mesh import Points
from fourd_core.geometry.rotations import UP, from_rotation_vectors, to_matrices
from fourd_core.skeleton.asset import JointPositions, JointRotations
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.skeleton.hierarchy import forward_kinematics
from fourd_core.synthetic.bodies.people import Person
from fourd_core.synthetic.motion.captures import (
    UPPER_BODY,
    LocalRotations,
    capture_rotations,
    facing_front,
    random_capture,
)
from fourd_core.synthetic.motion.improvisation import improvise
from fourd_core.synthetic.motion.library import LibrarySampler
from fourd_core.synthetic.motion.posing import anchor_lower_foot, grounded_positions, with_arms, world_rotations
from fourd_core.synthetic.motion.sampling import ping_pong, weighted_choice
from fourd_core.synthetic.sensors.kinect import BodySurface

SOURCES = {"improvised": 0.78, "captured": 0.11, "two captures": 0.05, "captured, with improvised arms": 0.06}
"""The shares of the actions. With two captures, the upper body plays one and the lower body another."""
LIBRARY_EVERY = 4
CAPTURE_SECONDS = (1.2, 3.0)
POSTURE_STD = 0.05
"""Between performers of a capture: each joint's rotation, in radians."""


@dataclass(frozen=True)
class Performers:
    people: Sequence[Path]
    motions: Sequence[Path]
    library: LibrarySampler | None = None
    """With it, one action in `LIBRARY_EVERY` is a stretch of the motion library. The others stay as they are."""

    @classmethod
    def of(cls, data: Path, split: str = "train", library: bool = False) -> "Performers":
        people, motions = (
            [entry.path for entry in entries if entry.split == split]
            for entries in (list_people(data), list_motions(data))
        )
        return cls(people, motions, LibrarySampler(read_motion_library(data, split)) if library else None)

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
        if self.library and number % LIBRARY_EVERY == 0:
            source, local = "library", _from_library(self.library, action, phases)
        elif source == "improvised":
            rotations = world_rotations(controls)
            positions = anchor_lower_foot(grounded_positions(rotations, rest))
            return rotations, positions + controls.jump[:, None, None] * UP
        else:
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
        duration = capture.animation.duration
        times = ping_pong(_interval(duration, action, phases), duration)
        keys = capture.animation.channels[0].times
        rotations = capture_rotations(capture, keys[keys.searchsorted(times).clip(max=len(keys) - 1)])
        return _facing_front_at_last(rotations)


def _from_library(sampler: LibrarySampler, action: Generator, phases: Float[np.ndarray, " frame"]) -> JointRotations:
    """Local rotations over an interval of a library clip. A long clip is likelier, but not in proportion."""
    clips = sampler.library.clips
    clip = weighted_choice(clips, np.sqrt([len(clip.hips) for clip in clips]), action)
    times = _interval(len(clip.hips) / LIBRARY_FPS, action, phases)
    return _facing_front_at_last(sampler.animation(clip, times).rotations)


def _interval(duration: float, action: Generator, phases: Float[np.ndarray, " frame"]) -> Float[np.ndarray, " time"]:
    """The times of the phases in a random interval, and then of its middle."""
    return action.uniform(0, duration) + np.append(phases, 0.5) * action.uniform(*CAPTURE_SECONDS)


def _facing_front_at_last(rotations: LocalRotations) -> JointRotations:
    """Turned so that the hips face +Z in the last frame, which is then dropped."""
    return to_matrices(facing_front(rotations, frame=-1)[:-1])
