"""Joint tracks: the stage that keeps them in `work/`, and `joints.csv`."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Float
from safetensors import numpy as numpy_files

from fourd_core.formats.lazy import LazySequence
from fourd_core.formats.output_layout import frame_path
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
        arrays = {name: np.ascontiguousarray(array, np.float32) for name, array in asdict(joints).items()}
        numpy_files.save_file(arrays, self.folder / "joints.safetensors")

    def read(self) -> RawJoints:
        return RawJoints(**numpy_files.load((self.folder / "joints.safetensors").read_bytes()))

    def write_prediction(self, index: int, latents: np.ndarray) -> None:
        numpy_files.save_file({"latents": np.ascontiguousarray(latents)}, frame_path(self.folder, index, ".latents"))

    def predictions(self, frames: Sequence[int]) -> Sequence[np.ndarray] | None:
        """The clean latents that the network predicted from pure noise; None if they were not kept."""
        paths = [frame_path(self.folder, index, ".latents") for index in frames]
        if not all(path.exists() for path in paths):
            return None
        return LazySequence(lambda i: numpy_files.load(paths[i].read_bytes())["latents"], range(len(paths)))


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
