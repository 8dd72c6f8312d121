"""One visitor's first tab. The public methods answer its controls at once, and submit the private ones as jobs."""

import filecmp
from collections.abc import Callable
from dataclasses import asdict, astuple, replace
from pathlib import Path
from typing import Any

from fourd_core.backbones.registry import BACKBONES, backbone_spec, cost_warning
from fourd_core.errors import InputError
from fourd_core.formats.weights import read_weights
from fourd_core.pipelines.mask_editing import Click
from fourd_core.progress import Progress
from fourd_core.runtime.devices import on_zero_gpu
from fourd_core.runtime.hub import shipped
from fourd_core.settings import BaselineKind, GenerateSettings, Skeleton
from fourd_core.ui.clips import EXAMPLES, Clip, Trim, example_clip, open_clip
from fourd_core.ui.controls import Range, Typed
from fourd_core.ui.session import Session
from fourd_core.ui.video.asset_maker import AssetMaker
from fourd_core.ui.video.assets import write_example_character
from fourd_core.ui.video.editor import MaskEditor, TrimmedClip
from fourd_core.ui.video.history import ResultHistory
from fourd_core.ui.video.results import ModelChoice, VideoInputs, VideoResult
from fourd_core.ui.widgets import counted
from fourd_core.ui.wording import in_page_words
from fourd_core.ui.zero_gpu import affordable_frames

METHODS = {"alpha": "from its transparency", "backdrop": "against its plain backdrop", "sam": "with SAM 2.1"}
WINDOW = Range(1, 11, 2)
OPENING_EXAMPLE, OPENING_TRIM = EXAMPLES[0], Trim(0.0, 2.0, 12.0)


class VideoTabState:
    """Until a clip is chosen, the controls are those of the opening example, and using one opens its clip."""

    hint = "Choose a clip, or an example, to make your own."

    def __init__(self, session: Session) -> None:
        self.session, self.trim, defaults = session, OPENING_TRIM, GenerateSettings()
        self.model = ModelChoice(backbone_spec(defaults).name, defaults.window, defaults.baseline_kind)
        self._opening_model = self.model
        self.adapter: Path | None = None
        """The one that was given last. It is in use only while it is also `model.adapter`."""
        self.editor: MaskEditor | None = None
        self.history, self.assets = ResultHistory(session), AssetMaker(session)
        self._meshing = False
        """Whether the running job has yet to finish its meshes."""
        session.when_idle(self._finish, self._is_unfinished)

    @property
    def result(self) -> VideoResult | None:
        return self.history.result

    @property
    def clip(self) -> Clip:
        return self.editor.clip if self.editor else example_clip(OPENING_EXAMPLE)

    @property
    def inputs(self) -> VideoInputs:
        return VideoInputs(self.clip, self.trim, self.editor.corrections if self.editor else (), self.model)

    @property
    def example(self) -> str | None:
        """The chosen clip's name, if it is one of the examples."""
        return self.clip.path.stem if self.editor and self.clip.path.parent == shipped("demos") else None

    @property
    def shows_example(self) -> bool:
        return self.editor is None or self.example == OPENING_EXAMPLE

    @property
    def example_outdated(self) -> bool:
        return self.inputs != VideoInputs(self.clip, OPENING_TRIM, (), self._opening_model)

    def is_making(self) -> bool:
        return self.session.count(self._generate) > 0

    def current_result(self) -> VideoResult:
        """For whatever builds on the result. One of a clip that has since been replaced will not do."""
        if (result := self.result) is None or not self._has_result():
            advice = f"make {self.clip.path.name} 4D" if self.editor else "choose a clip, and make it 4D"
            raise InputError(f"The first tab has no result for its clip yet: {advice}.")
        return result

    def require_result(self) -> None:
        """One that is being made counts."""
        if not self.is_making():
            self.current_result()

    def open_example(self, name: str) -> None:
        self._confirm_clip(lambda: self._replace_clip(example_clip(name)))

    def open(self, file: Path) -> None:
        clip = open_clip(file, self.session)
        self._confirm_clip(lambda: self._replace_clip(clip))

    def open_adapted(self, file: Path, adapter: Path) -> None:
        """Make a clip 4D with the adapter that was trained on it. If it is open already, its clicks and trim stay."""
        is_open = self.editor is not None and filecmp.cmp(file, self.clip.path, shallow=False)
        clip, adapter = self.clip if is_open else open_clip(file, self.session), self.session.keep(adapter)

        def make() -> None:
            self.model = replace(self.model, adapter=None)
            if not is_open:
                self._replace_clip(clip, f"{adapter.name} is switched on.")
            self.adapter, self.model = adapter, replace(self.model, adapter=adapter)
            self._submit_run()
            self.session.refresh_controls()

        if is_open:
            make()
        else:
            self._confirm_clip(make)

    def set_trim(self, start: Typed, end: Typed, fps: Typed) -> None:
        def change_trim() -> None:
            self.trim = trim
            self.session.cancel(self._segment, self._generate)
            self.session.submit(self._segment, self._open_editor())

        if (trim := self.trim.changed_to(start, end, fps, self.clip.seconds)) != self.trim:
            self.session.confirm(self._run_at_stake(), change_trim)
        if (start, end, fps) != astuple(self.trim):  # They also go back until a question's answer is yes.
            self.session.refresh_controls()

    def click(self, click: Click) -> None:
        editor = self._open_editor()
        if (trimmed := editor.trimmed) is None or not 0 <= click.frame < len(trimmed.frames):
            raise InputError("That frame is no longer within the trim.")

        def apply() -> None:
            self.session.cancel(self._generate, *([self._segment] if click.action == "pick" else []))
            self.session.submit(self._click, editor, click, trimmed)

        self.session.confirm(self._run_at_stake(), apply)

    def undo(self) -> None:
        def take_back() -> None:
            self.session.cancel(self._segment, self._generate)
            self.session.submit(self._undo, self._open_editor())

        self.session.confirm(self._run_at_stake(), take_back)

    def track(self) -> None:
        self.session.submit(self._segment, self._open_editor())

    def choose_model(self, backbone: str, window: Typed, baseline_kind: BaselineKind, use_adapter: bool) -> None:
        """If the model is all that has changed, the result is made again at once, unless that could take long."""
        earlier, shown = self.model, self.result.inputs if self.result else None
        self._set_model(backbone, window, baseline_kind, use_adapter)
        if self.model == earlier:
            return
        if self.editor is None and self.adapter is None:  # An adapter is for another subject than the example's.
            shown = self.inputs
        settings = GenerateSettings(**asdict(self.model), baseline=True)
        only_the_model_changed = shown and replace(shown, model=self.model) == self.inputs
        if self.editor and backbone != earlier.backbone and (notes := self._fit_trim_to_quota()):
            self.session.submit(self._segment, self.editor, *notes)
        elif not on_zero_gpu() and (warning := cost_warning(settings, self.trim.frames)):
            self.session.say(f"{in_page_words(warning)} Make it 4D to go ahead.", is_error=True)
        elif not BACKBONES[backbone].needs_gpu and (only_the_model_changed or self.is_making()):
            self._submit_run(compare_first=True)
        else:
            self.session.say(f"{'Make' if self.editor else 'Choose a clip, and make'} it 4D to see the result.")

    def use_adapter(self, file: Path) -> None:
        read_weights(file, "adapter")
        self.adapter, model = self.session.keep(file), self.model
        self.choose_model(model.backbone, model.window, model.baseline_kind, use_adapter=True)
        self.session.refresh_controls()

    def make(self, start: Typed, end: Typed, fps: Typed, *model: Any) -> None:
        """It is given the trim's and the model's controls, since a box that was just typed in may not have reported."""
        self.trim = self.trim.changed_to(start, end, fps, self.clip.seconds)
        self._set_model(*model)
        if self.editor is None:
            self._fit_trim_to_quota()
        self._submit_run()
        self.session.refresh_controls()

    def choose_skeleton(self, skeleton: Skeleton) -> None:
        """A result that is there is rigged again at once."""
        self.assets.skeleton = skeleton
        self.session.cancel(self._rig_again)
        if self.is_making() or self._has_result():
            self.session.submit(self._rig_again)

    def use_character(self, character: Path | str) -> None:
        """A GLB, or the name of an example."""
        self.require_result()
        self.session.cancel(self._put_on)
        self.session.submit(self._put_on, self.session.keep(character) if isinstance(character, Path) else character)

    def cancel(self) -> None:
        self.session.cancel_all()

    def _has_result(self) -> bool:
        return self.result is not None and self.result.inputs.clip == self.clip

    def _confirm_clip(self, action: Callable[[], None]) -> None:
        clicks = len(self.inputs.corrections) + self.session.count(self._click)
        self.session.confirm(self._run_at_stake() + [f"discard your {counted(clicks, 'click')}"] * (clicks > 0), action)

    def _replace_clip(self, clip: Clip, *notes: str) -> None:
        self.session.cancel_all()
        if self.editor:
            self.session.discard(self.editor.output)
            if self.model.adapter:
                notes += (f"{self.model.adapter.name} is switched off: tick it if this is the same subject.",)
            self.model, self.assets.skeleton = replace(self.model, adapter=None), "auto"
        self.editor, self.trim = MaskEditor(clip, self.session), clip.default_trim
        self.session.submit(self._segment, self.editor, *notes, *self._fit_trim_to_quota())
        self.session.refresh_controls()

    def _set_model(self, backbone: str, window: Typed, baseline_kind: BaselineKind, use_adapter: bool) -> None:
        frames, adapter = int(WINDOW.nearest(window, self.model.window)), self.adapter if use_adapter else None
        self.model = ModelChoice(BACKBONES[backbone].name, frames, baseline_kind, adapter)
        if frames != window:
            self.session.refresh_controls()

    def _open_editor(self) -> MaskEditor:
        self.editor = self.editor or MaskEditor(self.clip, self.session)
        return self.editor

    def _run_at_stake(self) -> list[str]:
        return ["stop the run that is making it 4D"] if self.is_making() else []

    def _fit_trim_to_quota(self) -> list[str]:
        """Returns a note for the visitor, if the trim had to be shortened."""
        backbone = BACKBONES[self.model.backbone]
        if (frames := affordable_frames(backbone)) is None or self.trim.frames <= frames:
            return []
        self.trim = self.trim.at_most(frames)
        self.session.refresh_controls()
        return [f"The trim was shortened so that {backbone.label} fits a day's free GPU time."]

    def _submit_run(self, compare_first: bool = False) -> None:
        """Meshes that are under way are finished first, unless the new ones were made before. The rig and the files of
        a result that is about to be replaced are not."""
        editor, outdated = self._open_editor(), self.result is not None and self.result.inputs != self.inputs
        running = self.inputs in self.history if self._meshing else outdated
        self.session.cancel(self._generate, self._rig_again, running=running)
        self.history.recall_comparison(self.inputs)
        self.session.submit(self._generate, editor, self.trim, self.model, compare_first)

    def _segment(self, progress: Progress, editor: MaskEditor, *notes: str) -> None:
        trim = self.trim
        masks = editor.segment(trim, progress).masks
        if outside := editor.clicks_outside(trim):
            notes = (*notes, f"Kept but not used: {counted(outside, 'click')} outside the trim.")
        frames = counted(len(masks.areas), "frame")
        found = f"The subject was found {METHODS[masks.method]} in {len(masks.present)} of {frames}."
        if others := len(masks.other_subjects):
            notes = (*notes, f"The first frame shows {counted(others, 'other subject')}: press “Pick” to switch.")
        self.session.say(" ".join([found, *notes, *["Click to correct it, or make it 4D."] * (not self.is_making())]))

    def _click(self, progress: Progress, editor: MaskEditor, click: Click, clicked: TrimmedClip) -> None:
        progress("Applying the click", 0, None)
        if editor.click(click, clicked, progress):
            self.session.say("This frame has changed. Click again, track the change through the clip, or make it 4D.")
        else:
            self.session.say(f"Nothing has changed: there is nothing to {click.action} at that point.")

    def _undo(self, progress: Progress, editor: MaskEditor) -> None:
        editor.corrections = editor.corrections[:-1]
        tracked = editor.read(self.trim, progress).segmentation
        if tracked is None or len(tracked.corrections) >= len(editor.corrections):
            self._segment(progress, editor, "The last click was undone.")
        else:
            self.session.say("The last click was undone.")

    def _generate(
        self, progress: Progress, editor: MaskEditor, trim: Trim, model: ModelChoice, compare_first: bool
    ) -> None:
        """The character comes before the baseline, unless the controls beside the comparison asked for this run."""
        self._meshing = True
        try:
            result = self.history.make(editor, VideoInputs(editor.clip, trim, editor.corrections, model), progress)
        finally:
            self._meshing = False
        frames = len(result.report.times)
        made = f"Made {counted(frames, 'mesh', 'es')}{f' with {model.adapter.name}' if model.adapter else ''}"
        if self.session.count(self._generate) > 1:
            return
        if compare_first:
            self.history.compare(editor, result, progress)
        self.session.say(f"{made}. Drag to turn {'it' if frames == 1 else 'them'} while the asset is rigged.")
        self.assets.update(result, progress)
        self.session.say(f"{made}, and the asset. Download it in step 4, and compare the meshes in step 3.")

    def _rig_again(self, progress: Progress) -> None:
        if self._has_result():  # The run before this may have been stopped, or have failed.
            self.assets.update(self.current_result(), progress)
            self.session.say("The asset has its new skeleton.")

    def _is_unfinished(self) -> bool:
        """Whether the result's comparison, or any of its asset's downloads, is still to be made."""
        asset, comparison = self.assets.asset, self.history.comparison
        compared = comparison and comparison.result is self.result
        return self._has_result() and bool(not compared or (asset and asset.result is self.result and asset.pending))

    def _finish(self, progress: Progress) -> None:
        comparison = self.history.compare(self._open_editor(), self.current_result(), progress)
        self.assets.finish_downloads(comparison, progress)

    def _put_on(self, progress: Progress, character: Path | str) -> None:
        result = self.current_result()
        if isinstance(character, str):
            progress("Modelling the example", 0, None)
            character = write_example_character(self.session.new_folder("example"), character)
        self.assets.put_on(result, character, progress)
        self.session.say(f"{character.name} now plays the clip's motion.")
