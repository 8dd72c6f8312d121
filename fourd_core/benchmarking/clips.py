"""Which of a character's animations are filmed, and how."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fourd_core.errors import InputError
from fourd_core.finetuning.validation import RENDER_FPS, ValidationClip
from fourd_core.settings import BenchmarkSettings
from fourd_core.skeleton.character import Animation, Character
from fourd_core.swit.backbone import Backbone
from fourd_core.synthetic.rendering.clean import CameraSetup, looped_poses

GAITS = ("walk", "run", "gallop", "flap", "swimming_normal", "swimming_fast")


def chosen_clips(character: Character, clips: int) -> list[Animation]:
    """The first animation that each of `GAITS` names, in that order, and then the others in the file's."""

    def rank(animation: Animation) -> tuple[bool, ...]:
        return tuple(gait not in animation.name.lower() for gait in GAITS)

    by_gait = {rank(animation): animation for animation in character.animations[::-1]}
    others = [animation for animation in character.animations if animation is not by_gait[rank(animation)]]
    return [*(by_gait[key] for key in sorted(by_gait)), *others][:clips]


@contextmanager
def filmed(
    character: Character,
    animation: Animation,
    azimuth: float,
    backbone: Backbone[Any],
    frames: int = BenchmarkSettings.frames,
) -> Iterator[ValidationClip]:
    """The animation, looped, from a still camera."""
    poses = looped_poses(character, animation, frames, RENDER_FPS)
    if not all(pose.face_vectors().any() for pose in poses):
        raise InputError("It has no surface in some frames.")
    with tempfile.TemporaryDirectory() as scratch:
        yield ValidationClip.rendered(poses, CameraSetup(azimuth), Path(scratch), backbone)
