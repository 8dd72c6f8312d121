"""A clip that a visitor has opened, and the part of it to use."""

import math
from dataclasses import asdict, astuple, dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from fourd_core.errors import InputError
from fourd_core.formats.clips import probe_clip
from fourd_core.runtime.hub import shipped
from fourd_core.settings import GenerateSettings
from fourd_core.ui.controls import Range, Typed
from fourd_core.ui.session import Session

EXAMPLES = ("horse", "webcam", "dog", "parrot", "person", "alligator")
MAX_FRAMES = 360
TRIM_STEP = 0.05
FPS = Range(1, 30, 1)


@dataclass(frozen=True)
class Trim:
    """The defaults keep the wait on a laptop to a minute or two."""

    start: float = 0.0
    end: float = 4.0
    fps: float = 12.0

    def __post_init__(self) -> None:
        if not all(isinstance(value, int | float) and math.isfinite(value) for value in astuple(self)):
            raise InputError("The start, the end and the frame rate must be numbers.")

    def __str__(self) -> str:
        return f"{self.start:g} to {self.end:g} s at {self.fps:g} fps"

    @property
    def frames(self) -> int:
        return max(round((self.end - self.start) * self.fps), 1)

    def settings(self, **options: Any) -> GenerateSettings:
        if self.end <= self.start:
            raise InputError("The end must come after the start.")
        if self.frames > MAX_FRAMES:
            raise InputError(
                f"That is {self.frames} frames and the app takes {MAX_FRAMES}: trim the clip, lower the frame rate, "
                "or use `fourd generate`, which takes any length."
            )
        return GenerateSettings(**asdict(self), **options)

    def changed_to(self, start: Typed, end: Typed, fps: Typed, seconds: float) -> "Trim":
        """By the sliders of a clip of so many `seconds`."""
        times = Range(0, seconds, TRIM_STEP)
        return Trim(times.nearest(start, self.start), times.nearest(end, self.end), FPS.nearest(fps, self.fps))

    def at_most(self, frames: int) -> "Trim":
        """With an earlier end, if that is needed."""
        seconds = max(math.floor(frames / self.fps / TRIM_STEP), 1) * TRIM_STEP
        return Trim(self.start, min(self.end, round(self.start + seconds, 2)), self.fps)


@dataclass(frozen=True)
class Clip:
    path: Path
    seconds: float
    default_trim: Trim
    warnings: tuple[str, ...]


def open_clip(file: Path, session: Session) -> Clip:
    """Quick enough for a control's handler, so that a file is refused before anything is stopped for it."""
    return replace(_probe(file), path=session.keep(file))


@cache
def example_clip(name: str) -> Clip:
    return _probe(shipped("demos") / f"{name}.mp4")


def _probe(file: Path) -> Clip:
    length = probe_clip(file, Trim.fps)
    seconds = round(max(math.ceil(length.seconds / TRIM_STEP - 0.01), 1) * TRIM_STEP, 2)
    trim = Trim(end=min(Trim.end, seconds), fps=FPS.nearest(min(Trim.fps, length.fps), Trim.fps))
    return Clip(file, seconds, trim, length.warnings)
