"""Joint tracks: the stage that keeps them in `work/`, and `joints.csv`."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Float

from fourd_core.formats.lazy import LazySequence
from fourd_core.formats.stage_store import StageStore
from fourd_core.formats.tables import write_table
from fourd_core.skeleton.body_plans import PLAN_NAMES
from fourd_core.skeleton.tracks import JointTracks

COLUMNS = ("frame", "time", "joint", "x", "y", "z", "u", "v", "confidence")


@dataclass(frozen=True)
class RawJoints:
    """For each frame that has a subject, every body plan's joints."""

    positions: Float[np.ndarray, "frame joint 3"]
    """In the camera frame, scaled so that the subject's centroid is at a depth of 1 along `axes`."""
    axes: Float[np.ndarray, "frame 3"]
    """The direction in which each frame's crop looks."""
    confidences: Float[np.ndarray, "frame joint"]
    plan_probabilities: Float[np.ndarray, "frame plan"]

    @property
    def body_plan(self) -> str:
        """The likeliest over the whole clip."""
        return PLAN_NAMES[int(self.plan_probabilities.mean(axis=0).argmax())]


class JointStore(StageStore):
    def write(self, joints: RawJoints) -> None:
        self._write_arrays("joints.safetensors", {name: np.float32(array) for name, array in asdict(joints).items()})

    def read(self) -> RawJoints:
        return RawJoints(**self._arrays("joints.safetensors"))

    def write_prediction(self, index: int, latents: np.ndarray) -> None:
        self._write_arrays(f"{index:05d}.latents", {"latents": latents})

    def predictions(self, frames: Sequence[int]) -> Sequence[np.ndarray]:
        """The clean latents that the network predicted from pure noise."""
        return LazySequence(lambda index: self._arrays(f"{index:05d}.latents")["latents"], frames)


def write_joints_csv(path: Path, tracks: JointTracks, times: Sequence[float]) -> None:
    def rows() -> Iterator[dict[str, object]]:
        for frame, time in enumerate(times):
            numbers = [
                tracks.positions[frame].round(5),
                tracks.pixels[frame].round(2),
                tracks.confidences[frame].round(3),
            ]
            for name, values in zip(tracks.plan.joints, np.column_stack(numbers).tolist(), strict=True):
                yield dict(zip(COLUMNS, (frame, round(time, 6), name, *values), strict=True))

    write_table(path, COLUMNS, rows())
