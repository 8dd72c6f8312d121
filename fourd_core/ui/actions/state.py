"""One visitor's actions tab. The public methods answer its controls at once, and submit the private ones as jobs."""

from dataclasses import replace
from pathlib import Path

from fourd_core.actions.model.storage import read_recogniser, resolve_weights
from fourd_core.errors import InputError
from fourd_core.progress import Progress, with_progress
from fourd_core.runtime.hub import shipped
from fourd_core.settings import Axes
from fourd_core.ui.actions import few_shot
from fourd_core.ui.actions.few_shot import MAX_NAME, MAX_RECORDINGS, SupportExample, by_action
from fourd_core.ui.actions.results import ActionControls, ActionResult, OpenedRecording, RecogniserChoice, make_result
from fourd_core.ui.session import Session
from fourd_core.ui.video.state import VideoTabState
from fourd_core.ui.widgets import counted

SHIPPED = {"msr": "MSR: 20 actions", "utd": "UTD: 27 actions"}
DESCRIPTIONS = {
    "msr": "Trained on MSR-Action3D, a research data set of people who make game gestures in front of a depth camera.",
    "utd": "Trained on UTD-MHAD, a research data set of gestures, sports and exercises in front of a Kinect.",
}
SYNTHETIC = "Synthetic: our procedural person before a virtual depth camera. No shipped model was trained on it."
UNSEEN_PERSON = "Synthetic: a procedural person who is not among those that it was taught from."
OUT_OF_DOMAIN = (
    "This is the first tab's result, seen as a depth camera would see it. It is unlike the training data, which is "
    "people who face a Kinect, so take the label lightly."
)


def demos() -> dict[str, Path]:
    return {path.stem.replace("-", " "): path for path in sorted((shipped("demos") / "actions").glob("*.npz"))}


class ActionTabState:
    hint = "Choose a demo, or a video or depth recording of one person."

    def __init__(self, session: Session, first_tab: VideoTabState) -> None:
        self.session, self.first_tab, self.controls = session, first_tab, ActionControls()
        self.recognisers = {
            name: RecogniserChoice(label, resolve_weights(name), description=DESCRIPTIONS[name])
            for name, label in SHIPPED.items()
        }
        """Each one that is taught or uploaded is added, and none is replaced."""
        self.support_set: tuple[SupportExample, ...] = ()
        self.opened: OpenedRecording | None = None
        self.result: ActionResult | None = None

    @property
    def demo(self) -> str | None:
        """The one that is open."""
        return self.opened.path.stem.replace("-", " ") if self.opened and self.opened.note == SYNTHETIC else None

    def open_demo(self, name: str) -> None:
        self._open(OpenedRecording(demos()[name], f"The demo “{name}”", SYNTHETIC))

    def open(self, file: Path) -> None:
        self._open(OpenedRecording(self.session.keep(file), file.name))

    def use_first_tab(self) -> None:
        if (result := self.first_tab.result) is None:
            raise InputError("The first tab has no result yet: make one there, or choose a recording here.")
        copy = self.session.keep(result.folder / "flip-book.glb")
        self._open(OpenedRecording(copy, "The first tab's result", OUT_OF_DOMAIN, result.inputs))

    def set_controls(self, controls: ActionControls) -> None:
        earlier, self.controls = self.controls, controls
        if self.opened and controls != earlier:
            self._open(self.opened)

    def open_recogniser(self, file: Path) -> None:
        actions = counted(len(read_recogniser(file).labels), "action")
        self._add_recogniser(RecogniserChoice(file.stem, self.session.keep(file)))
        self.session.submit(self._recognise, f"This recogniser knows {actions}.")

    def add_examples(self, files: list[Path], name: str) -> None:
        if not 0 < len(name := " ".join(name.split())) <= MAX_NAME:
            raise InputError(f"First give the action a name, of up to {MAX_NAME} letters. Then add its recordings.")
        self.session.submit(self._read_examples, name, files, self.controls.axes)

    def remove_example(self, example_id: str) -> None:
        self.support_set = tuple(each for each in self.support_set if each.id != example_id)

    def start_over(self) -> None:
        def forget() -> None:
            self.support_set = ()
            self.session.say("Name an action, and add its recordings.")

        count = len(self.support_set)
        self.session.confirm([f"discard your {counted(count, 'recording')}"] if count else [], forget)

    def teach(self) -> None:
        if not self.session.count(self._teach):
            self.session.submit(self._teach)

    def teach_synthetic(self) -> None:
        if not self.session.count(self._teach_synthetic):
            self.session.submit(self._teach_synthetic)

    def cancel(self) -> None:
        self.session.cancel_all()

    def _open(self, recording: OpenedRecording) -> None:
        self.opened = recording
        self.session.cancel(self._recognise)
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
        """A recording that is refused clears the result, whose label would be taken for its own."""
        if (opened := self.opened) is None:
            return self.session.say(" ".join([*notes, "Choose a recording to try it on."]))
        earlier, controls, folder = self.result, self.controls, self.session.new_folder("result")
        try:
            self.result = result = make_result(
                opened, controls, self.recognisers[controls.recogniser], folder, progress
            )
        except InputError:
            self.result = None
            raise
        if earlier:
            self.session.discard(earlier.folder)
        return self.session.say(" ".join([*notes, result.summary]))

    def _read_examples(self, progress: Progress, name: str, files: list[Path], axes: Axes) -> None:
        """A file that cannot be read does not keep the others out."""
        if len(files) + len(self.support_set) > MAX_RECORDINGS:
            raise InputError(f"The app learns from up to {MAX_RECORDINGS} recordings: `fourd train` takes more.")
        failures = []
        for file in with_progress(files, "Reading recordings", len(files), progress):
            try:
                example = few_shot.read_example(name, file, axes, progress)
            except InputError as error:
                failures.append(str(error))
            else:
                self.support_set += (example,)
        if failures:
            raise InputError(f"{failures[0]} Added {len(files) - len(failures)} of {len(files)}.")
        advice = "Add more, or teach it." if len(by_action(self.support_set)) > 1 else "Now add another action."
        self.session.say(f"Added {len(files)} to “{name}”. {advice}")

    def _teach(self, progress: Progress) -> None:
        examples = self.support_set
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
