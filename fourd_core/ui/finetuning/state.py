"""One visitor's fine-tuning tab. The public methods answer its controls, and submit the private ones as jobs."""

import shutil
import threading
import time
from collections.abc import Callable
from pathlib import Path

from fourd_core.backbones.registry import load_backbone
from fourd_core.errors import InputError
from fourd_core.finetuning.holdout import HoldoutSplit, example_split, glb_split, video_split
from fourd_core.finetuning.run import FinetuneRun, backbone_settings
from fourd_core.formats.sequences import is_glb
from fourd_core.pipelines.mask_editing import prepare_frames
from fourd_core.progress import Progress
from fourd_core.runs.output import OutputFolder
from fourd_core.settings import FinetuneSettings
from fourd_core.training.accelerator import make_accelerator
from fourd_core.ui.clips import Clip, open_clip
from fourd_core.ui.finetuning.previews import Preview, reference_previews, render_preview
from fourd_core.ui.finetuning.results import FinetuneResult, Subject, write_result
from fourd_core.ui.session import Session
from fourd_core.ui.video.state import VideoTabState
from fourd_core.ui.widgets import counted
from fourd_core.ui.zero_gpu import find_masks

DEFAULT_MINUTES = 5
PREVIEW_SECONDS = 12.0

Splitter = Callable[[Path, Progress], HoldoutSplit]
"""Splits a subject, given a folder for its files."""


class FinetuneTabState:
    hint = "Choose a subject to train the model on."

    def __init__(self, session: Session, first_tab: VideoTabState) -> None:
        self.session, self.first_tab = session, first_tab
        self.minutes: float = DEFAULT_MINUTES
        self.subject: Subject | None = None
        self.example: str | None = None
        """The subject's name, if it is one of the examples."""
        self.previews: dict[str, Preview] = {}
        self.losses: list[float] = []
        self.results: tuple[FinetuneResult, ...] = ()
        """All of them, oldest first, so that no adapter is lost."""
        self._stop_requested: threading.Event | None = None
        """Exists from the first step until the comparison is ready, so that stopping twice loses nothing."""

    @property
    def training(self) -> bool:
        return self.session.count(self._train) > 0

    def open_example(self, species: str) -> None:
        self._choose(lambda folder, progress: example_split(species, folder), species)

    def open(self, file: Path) -> None:
        if is_glb(file):
            kept = self.session.keep(file)
            self._choose(lambda folder, progress: glb_split(kept, folder))
        else:
            clip = open_clip(file, self.session)
            self._choose(lambda folder, progress: _split_clip(clip, folder, progress))

    def set_budget(self, minutes: float) -> None:
        self.minutes = minutes

    def start(self, minutes: float) -> None:
        self.minutes = minutes
        if not self.training:
            self.session.submit(self._train, minutes)

    def cancel(self) -> None:
        """End the training and keep what it has learnt; or, before it has begun, cancel."""
        if stop_requested := self._stop_requested:
            stop_requested.set()
        else:
            self.session.cancel_all()

    def send_to_first_tab(self) -> None:
        if not self.results:
            raise InputError("There is no adapter yet: train one first.")
        self.first_tab.use_adapter(self.results[-1].adapter)

    def _choose(self, splitter: Splitter, example: str | None = None) -> None:
        def change_subject() -> None:
            self.cancel()
            self.session.submit(self._open, splitter, example)

        self.session.confirm(["end the training early, keeping what it has learnt"] * self.training, change_subject)

    def _open(self, progress: Progress, splitter: Splitter, example: str | None) -> None:
        """A subject that cannot be used changes nothing."""
        progress("Preparing the subject", 0, None)
        split = splitter(self.session.new_folder("subject"), progress)
        validation = split.validation(load_backbone(backbone_settings(FinetuneSettings()), progress), progress)
        previews = reference_previews(validation, split.folder)
        if self.subject:
            self.session.discard(self.subject.split.folder)
        self.subject, self.previews, self.losses = Subject(split, validation), previews, []
        self.example = example
        self.session.say(f"{split.summary} Choose a time, and start.")

    def _train(self, progress: Progress, minutes: float) -> None:
        if (subject := self.subject) is None:
            raise InputError("Choose a subject first.")
        settings, folder = FinetuneSettings(minutes=minutes), OutputFolder(self.session.new_folder("training"))
        self.losses, self.previews = [], {name: each for name, each in self.previews.items() if name != "Now"}
        try:
            folder.work.mkdir()
            run = FinetuneRun(subject.split.inputs(settings, folder, progress), settings, folder, progress)
            self._take_steps(run, subject, folder.path, progress)
            self.results += (write_result(run, subject, self.session.new_folder("result"), progress),)
        finally:
            self._stop_requested = None
            shutil.rmtree(folder.path, ignore_errors=True)
        steps = counted(len(self.losses), "step")
        self.session.say(f"Trained for {steps}. Drag to turn the results, or use what it learnt in the first tab.")

    def _take_steps(self, run: FinetuneRun, subject: Subject, folder: Path, progress: Progress) -> None:
        def preview(name: str) -> None:
            sampling = run.base_sampling if name == "Before" else run.tuned_sampling()
            self.previews = self.previews | {name: render_preview(subject.validation, sampling, subject.split.folder)}

        preview("Before")
        self._stop_requested, next_preview = threading.Event(), 0.0
        for history in run.train(folder, make_accelerator()):
            progress(*run.position)
            self.losses = list(history.losses)
            if history.losses and self._stop_requested.is_set():
                break
            if history.losses and time.monotonic() > next_preview:
                preview("Now")
                next_preview = time.monotonic() + PREVIEW_SECONDS
        preview("Now")


def _split_clip(clip: Clip, folder: Path, progress: Progress) -> HoldoutSplit:
    stages = clip.path, folder / "output", clip.default_trim.settings(), progress
    return video_split(clip.path, prepare_frames(*stages), find_masks(*stages), clip.default_trim.fps, folder)
