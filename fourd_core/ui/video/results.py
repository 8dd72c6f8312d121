"""The first tab's results, and what they were made from."""

import shutil
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from fourd_core.backbones.registry import BACKBONES
from fourd_core.pipelines.mask_editing import Correction
from fourd_core.pipelines.results import write_animation
from fourd_core.pipelines.shapes import draft_mesh, prepare_joints
from fourd_core.pipelines.stages import MAKING_SHAPES, MAKING_SINGLE_SHAPES
from fourd_core.progress import Progress
from fourd_core.runs.opening import read_run
from fourd_core.runs.report import Report
from fourd_core.runtime.devices import on_zero_gpu
from fourd_core.settings import BaselineKind, GenerateSettings, Skeleton
from fourd_core.ui.clips import Clip, Trim
from fourd_core.ui.session import Session
from fourd_core.ui.video.editor import MaskEditor
from fourd_core.ui.video.live import LiveRun, watching
from fourd_core.ui.widgets import counted
from fourd_core.ui.zero_gpu import make_meshes

STAGE_COSTS = {
    "Reading image features": 10,
    "Finding joints": 8,
    "Making shapes": 22,
    "Writing the animation": 4,
    "Fitting the body|Choosing the clearest frame": 14,
    "Fusing the frames|Tracking the mesh": 14,
    "Fitting the poses|Posing the skeleton": 14,
    "Painting the texture": 10,
    "Checking the rig": 4,
}
"""Percentages of the wait for the character, with the compact model on a CPU. A named rig's stages are paired with a
generic one's."""


@dataclass(frozen=True)
class ModelChoice:
    backbone: str
    window: int
    baseline_kind: BaselineKind
    adapter: Path | None = None


@dataclass(frozen=True)
class VideoInputs:
    """Everything that a result depends on."""

    clip: Clip
    trim: Trim
    corrections: tuple[Correction, ...]
    model: ModelChoice

    def __str__(self) -> str:
        clicks = [counted(len(self.corrections), "click")] if self.corrections else []
        model = [BACKBONES[self.model.backbone].label, f"window {self.model.window}"]
        if (kind := self.model.baseline_kind) != GenerateSettings.baseline_kind:
            model.append(f"{kind} baseline")
        adapter = [f"adapter {self.model.adapter.name}"] if self.model.adapter else []
        return ", ".join([self.clip.path.name, str(self.trim), *clicks, *model, *adapter])


@dataclass(frozen=True, eq=False)
class VideoResult:
    inputs: VideoInputs
    settings: GenerateSettings
    report: Report
    pictures: list[Path]
    folder: Path
    """Holds flip-book.glb."""
    live: LiveRun

    @property
    def output(self) -> Path:
        """Its own copy of the output folder, for the rig. Finishing that deletes every other stage."""
        return self.folder / "output"


def skeleton_note(skeleton: Skeleton) -> str:
    """To follow the inputs of whatever depends on the rig."""
    return "" if skeleton == "auto" else f", {skeleton} skeleton"


def make_result(
    editor: MaskEditor, inputs: VideoInputs, live: LiveRun, session: Session, progress: Progress
) -> VideoResult:
    """The baseline is left for later, unless that would take a second booking of a GPU."""
    settings = replace(editor.segment(inputs.trim, progress).settings, **asdict(inputs.model), baseline=on_zero_gpu())
    trimmed, clip, first = editor.read(inputs.trim, progress), inputs.clip.path, live.masks.present[0]
    if not BACKBONES[settings.backbone].needs_gpu:
        session.expect(STAGE_COSTS)
        live.add_draft(draft_mesh(trimmed.frames.image(first), live.masks.mask(first), progress))
    if not on_zero_gpu():  # There, the GPU reads the image features together with the shapes.
        live.add_joints(*prepare_joints(clip, editor.output, settings, progress))
    label = MAKING_SHAPES if settings.window > 1 else MAKING_SINGLE_SHAPES
    watched = watching(editor.output, "shapes", label, live.add_mesh, progress)
    report = make_meshes(clip, editor.output, settings, watched)
    if on_zero_gpu():
        live.add_joints(*prepare_joints(clip, editor.output, settings, progress))

    folder = session.new_folder("result")
    shutil.copytree(editor.output, output := folder / "output")
    with read_run(output) as run:
        write_animation(folder / "flip-book.glb", run.meshes, None, progress)
    return VideoResult(inputs, settings, report, trimmed.pictures, folder, live)
