"""One visitor's path tab. The public methods answer its controls at once, and submit the private ones as jobs."""

import shutil
from dataclasses import replace
from pathlib import Path

from fourd_core.errors import InputError
from fourd_core.pipelines.rig import add_rig
from fourd_core.progress import Progress
from fourd_core.settings import TrajectorySettings
from fourd_core.ui.clips import Clip, example_clip, open_clip
from fourd_core.ui.path.results import PathInputs, PathResult, make_result
from fourd_core.ui.session import Session
from fourd_core.ui.video.state import VideoTabState
from fourd_core.ui.widgets import counted
from fourd_core.ui.zero_gpu import make_meshes

EXAMPLE = "dog"
EXAMPLE_FOV, EXAMPLE_HEIGHT = 35.0, 0.6
"""The dog's, unless the visitor gives others."""


class PathTabState:
    hint = "Choose a clip in which the subject travels, or try the dog."
    shows_example = True

    def __init__(self, session: Session, first_tab: VideoTabState) -> None:
        self.session, self.first_tab = session, first_tab
        self.clip: Clip | None = None
        """None while the first tab's result is the source."""
        self.fov: float | None = None
        self.height: float | None = None
        self.result: PathResult | None = None
        self._rigged: tuple[Clip, float | None] | None = None
        """The clip and the field of view of the rig in this tab's output folder. A new height can reuse it."""

    @property
    def example(self) -> str | None:
        """Its name, while it is the clip."""
        return EXAMPLE if self.clip == example_clip(EXAMPLE) else None

    @property
    def example_outdated(self) -> bool:
        known = self.fov or EXAMPLE_FOV, self.height or EXAMPLE_HEIGHT
        return known != (EXAMPLE_FOV, EXAMPLE_HEIGHT) or bool(self.clip and not self.example)

    @property
    def inputs(self) -> PathInputs:
        if self.clip is None:
            return PathInputs(self.first_tab.inputs, self.fov, self.height, self.first_tab.assets.skeleton)
        if self.example:
            return PathInputs(self.clip, self.fov or EXAMPLE_FOV, self.height or EXAMPLE_HEIGHT)
        return PathInputs(self.clip, self.fov, self.height)

    def set_known(self, fov: float | None, height: float | None) -> None:
        """Each is empty or 0 where it is not known."""
        self.fov, self.height = fov or None, height or None

    def use_first_tab(self, *known: float | None) -> None:
        self.first_tab.require_result()
        self._change_source(None, known)

    def open(self, file: Path, *known: float | None) -> None:
        clip = open_clip(file, self.session)
        _require_motion(clip, clip.default_trim.frames)
        self._change_source(clip, known)

    def open_example(self, *known: float | None) -> None:
        self._change_source(example_clip(EXAMPLE), known)

    def find(self, *known: float | None) -> None:
        """In the chosen clip, or else in the first tab's, or else in the example."""
        if self.clip:
            self._change_source(self.clip, known)
        elif self.first_tab.editor:
            self.use_first_tab(*known)
        else:
            self.open_example(*known)

    def cancel(self) -> None:
        self.session.cancel_all()

    def _change_source(self, clip: Clip | None, known: tuple[float | None, ...]) -> None:
        def change() -> None:
            self.session.cancel(self._find_path, running=clip != self.clip)
            earlier, self.clip = self.clip, clip
            TrajectorySettings(fov=self.fov, height=self.height)  # It refuses values that are out of range.
            self.session.submit(
                self._find_path, self.inputs, earlier, waits_while=lambda: not clip and self.first_tab.is_making()
            )

        self.set_known(*known)
        running = clip != self.clip and self.session.count(self._find_path)
        self.session.confirm(["stop the path that is being found"] if running else [], change)

    def _find_path(self, progress: Progress, inputs: PathInputs, earlier_clip: Clip | None) -> None:
        output = self.session.folder / "output"
        if isinstance(inputs.source, Clip):
            try:
                self._rig_clip(inputs.source, inputs.fov, output, progress)
            except InputError:
                self.clip = earlier_clip if self.clip == inputs.source else self.clip
                raise
        else:
            meshes = self.first_tab.current_result()
            _require_motion(meshes.inputs.clip, len(meshes.report.times))
            inputs = replace(inputs, source=meshes.inputs, skeleton=self.first_tab.assets.skeleton)
            self._rigged = None
            shutil.rmtree(output, ignore_errors=True)
            shutil.copytree(meshes.output, output)  # A copy, since a height would rescale the first tab's exports.
            add_rig(output, progress=progress, skeleton=inputs.skeleton)
        earlier, self.result = self.result, make_result(inputs, output, self.session.new_folder("path"), progress)
        if earlier:
            self.session.discard(earlier.folder)
        frames = counted(len(self.result.pictures), "frame")
        self.session.say(f"Found the path through {frames}. Drag the scene to turn it.")

    def _rig_clip(self, clip: Clip, fov: float | None, output: Path, progress: Progress) -> None:
        if self._rigged != (clip, fov):
            self._rigged = None
            make_meshes(clip.path, output, clip.default_trim.settings(fov=fov), progress)
            add_rig(output, progress=progress)
            self._rigged = clip, fov


def _require_motion(clip: Clip, frames: int) -> None:
    if frames < 2:
        raise InputError(f"{clip.path.name} gives one picture, and a path takes several: choose a video.")
