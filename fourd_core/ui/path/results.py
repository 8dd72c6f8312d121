"""The path tab's result, and what it was made from."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from fourd_core.formats.clips import FrameSelection, read_frames
from fourd_core.formats.output_layout import TRAJECTORY_RESULTS, frame_path
from fourd_core.pipelines.trajectory import Trajectory, recover_trajectory
from fourd_core.progress import Progress
from fourd_core.runs.opening import read_run
from fourd_core.runs.report import Report
from fourd_core.settings import Skeleton
from fourd_core.ui.clips import Clip
from fourd_core.ui.path.figures import view_json
from fourd_core.ui.thumbnails import write_thumbnail
from fourd_core.ui.video.results import VideoInputs, skeleton_note


@dataclass(frozen=True)
class PathInputs:
    """Everything that a path depends on."""

    source: Clip | VideoInputs
    """A clip that was opened in this tab, or what the first tab has."""
    fov: float | None
    height: float | None
    skeleton: Skeleton = "auto"

    @property
    def clip(self) -> Clip:
        return self.source if isinstance(self.source, Clip) else self.source.clip

    @property
    def unit(self) -> str:
        """Of every length, on the page and in path.csv."""
        return "m" if self.height else "heights"

    def __str__(self) -> str:
        source = self.source
        clip = f"{source.path.name}, {source.default_trim}" if isinstance(source, Clip) else str(source)
        known = [self.fov and f"field of view {self.fov:g}°", self.height and f"height {self.height:g} m"]
        return ", ".join([clip + skeleton_note(self.skeleton), *(text for text in known if text)])


@dataclass(frozen=True)
class PathResult:
    inputs: PathInputs
    trajectory: Trajectory
    report: Report
    pictures: list[Path]
    """The overlay's frames."""
    folder: Path
    """Holds the downloads and view.json."""


def make_result(inputs: PathInputs, output: Path, folder: Path, progress: Progress) -> PathResult:
    """From the rigged run in `output`."""
    trajectory = recover_trajectory(output, progress=progress, fov=inputs.fov, height=inputs.height)
    for name in TRAJECTORY_RESULTS:
        if (output / name).exists():
            shutil.copy(output / name, folder)
    progress("Drawing the scene", 0, None)
    with read_run(output) as run:
        (folder / "view.json").write_text(view_json(run.measured_world, inputs.unit), encoding="utf-8")
    frames = enumerate(read_frames(folder / "overlay.mp4", FrameSelection(), print))
    pictures = [write_thumbnail(frame_path(folder, index, ".jpg"), frame.pixels[..., :3]) for index, frame in frames]
    return PathResult(inputs, trajectory, run.report, pictures, folder)
