"""One visitor's path tab. The public methods answer its controls at once, and submit the private ones as jobs."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from fourd_core.errors import InputError
from fourd_core.formats.clips import FrameSelection, read_frames
from fourd_core.formats.output_layout import TRAJECTORY_RESULTS, frame_path
from fourd_core.pipelines.rig import add_rig
from fourd_core.pipelines.trajectory import Trajectory, recover_trajectory
from fourd_core.progress import Progress
from fourd_core.runs.opening import open_run
from fourd_core.settings import TrajectorySettings
from fourd_core.ui.clips import Clip, example_clip, open_clip
from fourd_core.ui.path.figures import view_json
from fourd_core.ui.session import Session
from fourd_core.ui.thumbnails import write_thumbnail
from fourd_core.ui.video.results import VideoInputs
from fourd_core.ui.video.state import VideoTabState
from fourd_core.ui.widgets import counted
from fourd_core.ui.zero_gpu import make_meshes

EXAMPLE = "dog"
EXAMPLE_FOV, EXAMPLE_HEIGHT = 35.0, 0.6
"""The dog's, unless the visitor gives others."""


@dataclass(frozen=True)
class PathInputs:
    """Everything that a path depends on."""

    source: Clip | VideoInputs | None
    """A clip that was opened in this tab, or what the first tab has."""
    fov: float | None
    height: float | None

    @property
    def clip(self) -> Clip:
        assert self.source
        return self.source if isinstance(self.source, Clip) else self.source.clip

    def __str__(self) -> str:
        source = self.source
        clip = f"{source.path.name}, {source.default_trim}" if isinstance(source, Clip) else str(source)
        known = [self.fov and f"field of view {self.fov:g}°", self.height and f"height {self.height:g} m"]
        return ", ".join([clip, *(text for text in known if text)])


@dataclass(frozen=True)
class PathResult:
    inputs: PathInputs
    trajectory: Trajectory
    pictures: list[Path]
    folder: Path
    """Holds the downloads and view.json."""


class PathTabState:
    hint = "Choose a clip in which the subject travels, or try the dog."

    def __init__(self, session: Session, first_tab: VideoTabState) -> None:
        self.session, self.first_tab = session, first_tab
        self.clip: Clip | None = None
        """None while the first tab's result is the source."""
        self.fov: float | None = None
        self.height: float | None = None
        self.result: PathResult | None = None
        self._example: Clip | None = None
        self._asset_inputs: tuple[Clip, float | None] | None = None
        """The clip and the field of view of the asset in this tab's output folder. A new height can reuse it."""

    @property
    def example(self) -> str | None:
        """Its name, while it is the clip."""
        return EXAMPLE if self.clip and self.clip == self._example else None

    @property
    def inputs(self) -> PathInputs:
        if self.example:
            return PathInputs(self.clip, self.fov or EXAMPLE_FOV, self.height or EXAMPLE_HEIGHT)
        return PathInputs(self.clip or self.first_tab.inputs, self.fov, self.height)

    def set_known(self, fov: float | None, height: float | None) -> None:
        """Each is empty or 0 where it is not known."""
        self.fov, self.height = fov or None, height or None

    def use_first_tab(self, *known: float | None) -> None:
        if self.first_tab.result is None:
            raise InputError("The first tab has no result yet: make one there, or choose a clip here.")
        self._change_source(None, known)

    def open(self, file: Path, *known: float | None) -> None:
        self._change_source(open_clip(file, self.session), known)

    def open_example(self, *known: float | None) -> None:
        self._example = self._example or open_clip(example_clip(EXAMPLE), self.session)
        self._change_source(self._example, known)

    def find(self, *known: float | None) -> None:
        """In the chosen clip, or else in the first tab's result, or else in the example."""
        if self.clip is None and self.first_tab.result is None:
            self.open_example(*known)
            return
        self.set_known(*known)
        self.session.cancel(self._find_path, running=False)
        settings = TrajectorySettings(fov=self.inputs.fov, height=self.inputs.height)
        self.session.submit(self._find_path, self.clip, settings)

    def cancel(self) -> None:
        self.session.cancel_all()

    def _change_source(self, clip: Clip | None, known: tuple[float | None, ...]) -> None:
        def change() -> None:
            self.session.cancel(self._find_path, running=clip != self.clip)
            self.clip = clip
            self.find(*known)

        running = clip != self.clip and self.session.count(self._find_path)
        self.session.confirm(["stop the path that is being found"] if running else [], change)

    def _find_path(self, progress: Progress, clip: Clip | None, settings: TrajectorySettings) -> None:
        source: Clip | VideoInputs
        if clip:
            source, output = clip, self._asset_of(clip, settings.fov, progress)
        elif meshes := self.first_tab.result:
            source, output = meshes.inputs, meshes.output
        else:
            raise InputError("Choose a clip first.")
        trajectory = recover_trajectory(output, progress=progress, fov=settings.fov, height=settings.height)
        folder = self.session.new_folder("path")
        pictures = _write_view(folder, output, trajectory, progress)
        if self.result:
            self.session.discard(self.result.folder)
        self.result = PathResult(PathInputs(source, settings.fov, settings.height), trajectory, pictures, folder)
        self.session.say(f"Found the path through {counted(len(pictures), 'frame')}. Drag the scene to turn it.")

    def _asset_of(self, clip: Clip, fov: float | None, progress: Progress) -> Path:
        output = self.session.folder / "output"
        if self._asset_inputs != (clip, fov):
            self._asset_inputs = None
            make_meshes(clip.path, output, clip.default_trim.settings(fov=fov), progress)
            add_rig(output, progress=progress)
            self._asset_inputs = clip, fov
        return output


def _write_view(folder: Path, output: Path, trajectory: Trajectory, progress: Progress) -> list[Path]:
    """The downloads and the figures. Returns the overlay's frames."""
    for name in TRAJECTORY_RESULTS:
        if (output / name).exists():
            shutil.copy(output / name, folder)
    progress("Drawing the scene", 0, None)
    with open_run(output) as run:
        world = run.world
    (folder / "view.json").write_text(view_json(world, trajectory.unit == "metre"), encoding="utf-8")
    frames = enumerate(read_frames(folder / "overlay.mp4", FrameSelection(), print))
    return [write_thumbnail(frame_path(folder, index, ".jpg"), frame.pixels[..., :3]) for index, frame in frames]
