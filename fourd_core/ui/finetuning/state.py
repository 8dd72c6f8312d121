"""One visitor's fine-tuning tab. The public methods answer its controls, and submit the private ones as jobs."""

import shutil
import threading
import time
from collections.abc import Callable
from pathlib import Path

from fourd_core.backbones.registry import load_backbone
from fourd_core.errors import InputError
from fourd_core.finetuning.holdout import MIN_FRAMES, HoldoutSplit, example_split, glb_split, video_split
from fourd_core.finetuning.run import FinetuneRun, backbone_settings
from fourd_core.formats.sequences import is_glb
from fourd_core.pipelines.mask_editing import prepare_frames
from fourd_core.progress import Progress
from fourd_core.runs.output import OutputFolder
from fourd_core.settings import FinetuneSettings
from fourd_core.swit.sampling import SamplingConfig
from fourd_core.training.accelerator import make_accelerator
from fourd_core.ui.clips import Clip, open_clip
from fourd_core.ui.finetuning.previews import Preview, reference_previews, render_preview
from fourd_core.ui.finetuning.results import (
    FinetuneResult,
    Subject,
    TrainedAdapter,
    save_adapter,
    write_held_out_clip,
    write_result,
)
from fourd_core.ui.session import STOPPED, Session
from fourd_core.ui.video.state import VideoTabState
from fourd_core.ui.widgets import counted
from fourd_core.ui.zero_gpu import find_masks

OPENING_EXAMPLE = "crab"
DEFAULT_MINUTES = 5
PREVIEW_SECONDS = 12.0

Splitter = Callable[[Path, Progress], HoldoutSplit]
"""Splits a subject, given a folder for its files."""


class FinetuneTabState:
    hint = "Choose a subject to train the model on."
    example_outdated = False

    def __init__(self, session: Session, first_tab: VideoTabState) -> None:
        self.session, self.first_tab = session, first_tab
        self.minutes: float = DEFAULT_MINUTES
        self.subject: Subject | None = None
        self.example: str | None = None
        """The subject's name, if it is one of the examples."""
        self.previews: dict[str, Preview] = {}
        self.losses: list[float] = []
        self.result: FinetuneResult | None = None
        self.adapters: tuple[TrainedAdapter, ...] = ()
        """All of them, oldest first, so that none is lost."""
        self._stop_requested: threading.Event | None = None
        """Exists from the first step until the comparison is ready."""

    @property
    def shows_example(self) -> bool:
        return self.subject is None or self.example == OPENING_EXAMPLE

    @property
    def training(self) -> bool:
        return self.session.count(self._train) > 0

    def open_example(self, species: str) -> None:
        self._choose(lambda folder, progress: example_split(species, folder), example=species)

    def open(self, file: Path) -> None:
        """The file is read at once, so that one that is refused stops no training."""
        if is_glb(file):
            split = glb_split(self.session.keep(file), self.session.new_folder("subject"))
            self._choose(lambda folder, progress: split)
        elif (clip := open_clip(file, self.session)).default_trim.frames >= MIN_FRAMES:
            self._choose(lambda folder, progress: _split_clip(clip, folder, progress), clip.path)
        else:
            raise InputError(f"{file} gives fewer than {MIN_FRAMES} frames, which leaves none to judge on.")

    def set_budget(self, minutes: float) -> None:
        self.minutes = minutes

    def start(self, minutes: float) -> None:
        self.minutes = minutes
        if self.subject is None and not self.session.count(self._open):
            self.open_example(OPENING_EXAMPLE)
        if not self.training:
            self.session.submit(self._train, minutes)

    def stop_and_keep(self) -> None:
        if not self.training:
            self.session.say("Nothing is being trained.")
        elif stop_requested := self._stop_requested:
            stop_requested.set()
            self.session.say("Stopping, and keeping what it has learnt. The comparison comes next.")
        else:
            self.session.cancel(self._train)
            self.session.say("Stopped before it had learnt anything.")

    def cancel(self) -> None:
        """At once, with no comparison."""
        learning = self.training and self._stop_requested
        self.session.cancel_all()
        if learning:
            self.session.say(f"{STOPPED} What it had learnt is listed under step 4, with no comparison.")

    def send_to_first_tab(self) -> None:
        if (result := self.result) is None:
            raise InputError("There is no adapter yet: train one first.")
        with self.first_tab.session.lock:
            self.first_tab.open_adapted(result.subject.clip, result.adapter.path)

    def _choose(self, splitter: Splitter, clip: Path | None = None, example: str | None = None) -> None:
        def change_subject() -> None:
            if self.training:
                self.stop_and_keep()
            self.session.cancel(self._open)
            self.session.submit(self._open, splitter, clip, example)

        self.session.confirm(["end the training early, keeping what it has learnt"] * self.training, change_subject)

    def _open(self, progress: Progress, splitter: Splitter, clip: Path | None, example: str | None) -> None:
        """A subject that cannot be used changes nothing."""
        progress("Preparing the subject", 0, None)
        split = splitter(self.session.new_folder("subject"), progress)
        validation = split.validation(load_backbone(backbone_settings(FinetuneSettings()), progress), progress)
        previews = reference_previews(validation, split.folder)
        clip = clip or write_held_out_clip(validation, self.session.new_folder("file") / f"{split.name}.webp")
        if self.subject:
            self.session.discard(self.subject.split.folder)
        self.subject, self.previews, self.losses, self.example = Subject(split, validation, clip), previews, [], example
        self.session.say(f"{split.summary}{' Choose a time, and start.' * (not self.training)}")

    def _train(self, progress: Progress, minutes: float) -> None:
        if (subject := self.subject) is None:
            return  # The subject was refused, and that error stays.
        settings = FinetuneSettings(minutes=minutes, held_out=0)  # The subject has been split already.
        folder = OutputFolder(self.session.new_folder("training"))
        self.losses, self.previews = [], {name: each for name, each in self.previews.items() if name != "Now"}
        try:
            folder.work.mkdir()
            run = FinetuneRun(subject.split.inputs(settings, folder, progress), settings, folder, progress)
            try:
                self._take_steps(run, subject, folder.path, progress)
            finally:
                if self.losses:
                    self.adapters += (save_adapter(run, subject, self.session.new_folder("adapter")),)
            progress("Drawing the last preview", 0, None)
            self._preview("Now", run.tuned_sampling(), subject)
            result = write_result(run, self.adapters[-1], subject, self.session.new_folder("result"), progress)
        finally:
            self._stop_requested = None
            shutil.rmtree(folder.path, ignore_errors=True)
        if self.result:
            self.session.discard(self.result.folder)
        self.result, steps = result, counted(len(self.losses), "step")
        self.session.say(f"Trained for {steps}. Step 4 shows whether that helped.")

    def _take_steps(self, run: FinetuneRun, subject: Subject, folder: Path, progress: Progress) -> None:
        self._preview("Before", run.base_sampling, subject)
        stop_requested, next_preview = threading.Event(), 0.0
        for history in run.train(folder, make_accelerator()):
            self.losses = list(history.losses)
            self._stop_requested = stop_requested if history.losses else None
            progress(*run.position)
            if stop_requested.is_set():
                break
            if history.losses and time.monotonic() > next_preview:
                self._preview("Now", run.tuned_sampling(), subject)
                next_preview = time.monotonic() + PREVIEW_SECONDS

    def _preview(self, name: str, sampling: SamplingConfig, subject: Subject) -> None:
        self.previews = self.previews | {name: render_preview(subject.validation, sampling, subject.split.folder)}


def _split_clip(clip: Clip, folder: Path, progress: Progress) -> HoldoutSplit:
    stages = clip.path, folder / "output", clip.default_trim.settings(), progress
    return video_split(clip.path, prepare_frames(*stages), find_masks(*stages), clip.default_trim.fps, folder)
