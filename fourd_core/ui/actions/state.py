"""One visitor's actions tab. The public methods answer its controls at once, and submit the private ones as jobs."""

from dataclasses import astuple, replace
from pathlib import Path

from fourd_core.actions.model.storage import read_recogniser, resolve_weights
from fourd_core.actions.recognize import model_for
from fourd_core.errors import InputError
from fourd_core.progress import Progress, with_progress
from fourd_core.settings import Axes, QuarterTurn, RecordingSettings
from fourd_core.ui.actions import few_shot
from fourd_core.ui.actions.demos import OPENING_DEMO, demos, opened_demo
from fourd_core.ui.actions.few_shot import MAX_NAME, MAX_RECORDINGS, SupportExample, by_action
from fourd_core.ui.actions.results import ActionControls, ActionResult, OpenedRecording, RecogniserChoice, make_result
from fourd_core.ui.controls import Range, Typed
from fourd_core.ui.session import Session
from fourd_core.ui.video.state import VideoTabState
from fourd_core.ui.widgets import counted
from fourd_core.ui.wording import in_page_words

AUTOMATIC = ("Automatic", "auto")
SHIPPED = {"everyday": "Everyday: 16 actions", "msr": "MSR: 20 actions", "utd": "UTD: 27 actions"}
DESCRIPTIONS = {
    "everyday": "Trained on motion capture and written motion, for colour video and depth. It is free for any use.",
    "msr": "Trained on MSR-Action3D, a research data set of people who make game gestures in front of a depth camera.",
    "utd": "Trained on UTD-MHAD, a research data set of gestures, sports and exercises in front of a Kinect.",
}
NOISE, DROPPED = Range(0, 8, 0.5), Range(0, 95, 5)
UNSEEN_PERSON = "Synthetic: a procedural person who is not among those that it was taught from."
OUT_OF_DOMAIN = (
    "This is the first tab's result, seen as a depth camera would see it. It is unlike the training data, which is "
    "people who face a Kinect, so take the label lightly."
)


def _action_name(typed: str) -> str:
    return " ".join(typed.split())[:MAX_NAME]


class ActionTabState:
    shows_example = True
    hint = "Record three seconds of a wave, or choose a demo, a video or a depth recording of one person."

    def __init__(self, session: Session, first_tab: VideoTabState) -> None:
        self.session, self.first_tab, self.controls = session, first_tab, ActionControls()
        self.recognisers = {
            name: RecogniserChoice(
                label, resolve_weights(name), description=DESCRIPTIONS[name], for_depth=name != "everyday"
            )
            for name, label in SHIPPED.items()
        }
        """Each one that is taught or uploaded is added, and none is replaced."""
        self.support_set: tuple[SupportExample, ...] = ()
        self.opened = opened_demo(OPENING_DEMO)
        self.result: ActionResult | None = None
        self._refused: OpenedRecording | None = None
        """The last recording, if it could not be read. Other axes may mend that."""

    @property
    def demo(self) -> str | None:
        """The one that is open."""
        return next((name for name, path in demos().items() if path == self.opened.path), None)

    @property
    def recogniser(self) -> RecogniserChoice:
        """The one that is chosen, or that suits the recording."""
        return self.recognisers[str(model_for(self.controls.recogniser, self.opened.path))]

    @property
    def example_outdated(self) -> bool:
        return (self.demo, self.controls) != (OPENING_DEMO, ActionControls())

    def open_demo(self, name: str) -> None:
        self._open(opened_demo(name))

    def open(self, file: Path) -> None:
        self._open(OpenedRecording(self.session.keep(file), file.name))

    def use_first_tab(self) -> None:
        self.first_tab.require_result()
        self.session.cancel(self._recognise, self._recognise_first_tab)
        self.session.submit(self._recognise_first_tab, waits_while=self.first_tab.is_making)

    def set_controls(self, recogniser: str, noise: Typed, dropped: Typed, axes: Axes, rotate: QuarterTurn) -> None:
        earlier = self.controls
        corruption = NOISE.nearest(noise, earlier.noise), DROPPED.nearest(dropped, earlier.dropped)
        chosen = recogniser if recogniser in ("auto", *self.recognisers) else earlier.recogniser
        self.controls = ActionControls(chosen, *corruption, axes, rotate)
        if (recogniser, noise, dropped, axes, rotate) != astuple(self.controls):
            self.session.refresh_controls()
        if self._refused and self.controls.settings != earlier.settings:
            self._open(self._refused)
        elif self.controls != earlier:
            self.session.cancel(self._recognise)
            self.session.submit(self._recognise)

    def open_recogniser(self, file: Path) -> None:
        actions = counted(len(read_recogniser(file).labels), "action")
        self._add_recogniser(RecogniserChoice(file.stem, self.session.keep(file)))
        self.session.submit(self._recognise, f"This recogniser knows {actions}.")

    def add_examples(self, files: list[Path], name: str) -> None:
        """Without a name, they wait for one."""
        self.session.submit(self._read_examples, _action_name(name), files, self.controls.settings)

    def name_examples(self, name: str) -> None:
        """As a job, so that it also names the files that are still being read."""
        if _action_name(name) and ("" in by_action(self.support_set) or self.session.count(self._read_examples)):
            self.session.submit(self._name_examples, _action_name(name))

    def remove_example(self, example_id: str) -> None:
        def remove() -> None:
            self.support_set = tuple(each for each in self.support_set if each.id != example_id)

        losses = [f"discard {each.file_name}" for each in self.support_set if each.id == example_id]
        self.session.confirm(losses, remove)

    def start_over(self) -> None:
        def forget() -> None:
            self.support_set = ()
            self.session.say("Name an action, and add its recordings.")

        count = len(self.support_set)
        self.session.confirm([f"discard your {counted(count, 'recording')}"] if count else [], forget)

    def teach(self, name: str) -> None:
        self.name_examples(name)
        if not self.session.count(self._teach):
            self.session.submit(self._teach)

    def teach_synthetic(self) -> None:
        if not self.session.count(self._teach_synthetic):
            self.session.submit(self._teach_synthetic)

    def cancel(self) -> None:
        self.session.cancel_all()

    def _open(self, recording: OpenedRecording) -> None:
        self.opened, self._refused = recording, None
        self.session.cancel(self._recognise, self._recognise_first_tab)
        self.session.submit(self._recognise)

    def _add_recogniser(self, choice: RecogniserChoice) -> None:
        """And choose it."""
        labels, label, number = {each.label for each in self.recognisers.values()}, choice.label, 1
        while label in labels:
            label = f"{choice.label} {(number := number + 1)}"
        name = f"added-{len(self.recognisers)}"
        self.recognisers = self.recognisers | {name: replace(choice, label=label)}
        self.controls = replace(self.controls, recogniser=name)
        self.session.refresh_controls()

    def _recognise(self, progress: Progress, *notes: str) -> None:
        """A recording that is refused gives way to the one before it, whose result stays."""
        opened, earlier, controls, folder = self.opened, self.result, self.controls, self.session.new_folder("result")
        choice = self.recognisers[str(model_for(controls.recogniser, opened.path))]
        try:
            self.result = make_result(opened, controls, choice, folder, progress)
        except InputError:
            if self.opened is opened:
                self.opened, self._refused = earlier.recording if earlier else opened_demo(OPENING_DEMO), opened
            raise
        if earlier:
            self.session.discard(earlier.folder)
        self.session.say(" ".join([*notes, self.result.summary]))

    def _recognise_first_tab(self, progress: Progress) -> None:
        progress("Reading the recording", 0, None)
        result = self.first_tab.current_result()
        copy = self.session.keep(result.folder / "flip-book.glb")
        self.opened, self._refused = OpenedRecording(copy, "The first tab's result", OUT_OF_DOMAIN, result.inputs), None
        self._recognise(progress)

    def _read_examples(self, progress: Progress, name: str, files: list[Path], settings: RecordingSettings) -> None:
        """A file that cannot be read does not keep the others out."""
        if len(files) + len(self.support_set) > MAX_RECORDINGS:
            raise InputError(f"The app learns from up to {MAX_RECORDINGS} recordings: `fourd train` takes more.")
        failures = []
        for file in with_progress(files, "Reading recordings", len(files), progress):
            try:
                example = few_shot.read_example(name, file, settings, progress)
            except InputError as error:
                failures.append(in_page_words(error))
            else:
                self.support_set += (example,)
        if failures:
            raise InputError(f"{failures[0]} Added {len(files) - len(failures)} of {len(files)}.")
        self._say_added(len(files), name)

    def _name_examples(self, progress: Progress, name: str) -> None:
        if unnamed := by_action(self.support_set).get(""):
            self.support_set = tuple(each if each.action else replace(each, action=name) for each in self.support_set)
            self._say_added(len(unnamed), name)

    def _say_added(self, count: int, name: str) -> None:
        advice = "Add more, or teach it." if len(by_action(self.support_set)) > 1 else "Now add another action."
        self.session.say(f"Added {count} to “{name}”. {advice}" if name else f"Added {count}. Now name the action.")

    def _teach(self, progress: Progress) -> None:
        if "" in by_action(examples := self.support_set):
            raise InputError("Some recordings have no action yet: type its name.")
        if (actions := len(by_action(examples))) < 2:
            raise InputError("Add recordings of at least two actions first.")
        path = few_shot.teach(examples, self.session.new_folder("recogniser"), progress)
        self._add_recogniser(RecogniserChoice("Yours", path, examples, taught=True))
        self._recognise(progress, f"Taught {actions} actions.")

    def _teach_synthetic(self, progress: Progress) -> None:
        folder = self.session.new_folder("recogniser")
        examples = list(few_shot.synthetic_examples(folder, progress))
        self._add_recogniser(RecogniserChoice("Example", few_shot.teach(examples, folder, progress), taught=True))
        query = few_shot.write_synthetic_query(folder)
        self.opened = OpenedRecording(query, f"Another person's {query.stem}", UNSEEN_PERSON)
        taught = f"Taught {', '.join(by_action(examples))} from {few_shot.SYNTHETIC_PEOPLE} synthetic recordings each."
        self._recognise(progress, taught)
