"""One visitor's first tab. The public methods answer its controls at once, and submit the private ones as jobs."""

from dataclasses import asdict, replace
from pathlib import Path

from fourd_core.backbones.registry import BACKBONES, backbone_spec, cost_warning
from fourd_core.errors import InputError
from fourd_core.formats.weights import read_weights
from fourd_core.pipelines.mask_editing import Click
from fourd_core.pipelines.rig import add_rig
from fourd_core.progress import Progress
from fourd_core.runtime.devices import on_zero_gpu
from fourd_core.settings import BaselineKind, GenerateSettings, Skeleton
from fourd_core.ui.clips import EXAMPLES, Trim, example_clip, open_clip
from fourd_core.ui.session import Session
from fourd_core.ui.video.assets import AssetDownloads, make_asset, make_character, write_example_character
from fourd_core.ui.video.editor import MaskEditor, TrimmedClip
from fourd_core.ui.video.live import LiveRun
from fourd_core.ui.video.results import CharacterResult, ModelChoice, VideoInputs, VideoResult, make_result
from fourd_core.ui.widgets import counted
from fourd_core.ui.zero_gpu import affordable_frames

METHODS = {"alpha": "from its transparency", "backdrop": "against its plain backdrop", "sam": "with SAM 2.1"}
STAGE_COSTS = {
    "Reading image features": 6,
    "Finding joints": 8,
    "Making shapes": 12,
    "Making shapes frame by frame": 15,
    "Writing meshes": 4,
    "Drawing the preview": 4,
    "Measuring flicker": 3,
    "Fitting the body|Choosing the clearest frame": 10,
    "Fusing the frames|Tracking the mesh": 10,
    "Fitting the poses|Posing the skeleton": 10,
    "Painting the texture": 5,
    "Checking the rig": 2,
    "Drawing the turntable": 11,
}
"""Percentages of a run of the compact model on a CPU. A named rig's stages are paired with a generic one's."""


class VideoTabState:
    hint = "Choose a clip, or an example, to make your own."

    def __init__(self, session: Session) -> None:
        self.session, self.trim, defaults = session, Trim(), GenerateSettings()
        self.model = ModelChoice(backbone_spec(defaults).name, defaults.window, defaults.baseline_kind)
        self.adapter: Path | None = None
        """The one that was given last. It is in use only while it is also `model.adapter`."""
        self.editor: MaskEditor | None = None
        self.result: VideoResult | None = None
        """It stays until a new one is finished, even if the inputs change."""
        self.live: LiveRun | None = None
        """Of the latest run, finished or not."""
        self.example: str | None = None
        """The clip's name, if it is one of the examples."""
        self.skeleton: Skeleton = "auto"
        self.character: CharacterResult | None = None
        self._rigging = False

    @property
    def inputs(self) -> VideoInputs | None:
        editor = self.editor
        return VideoInputs(editor.clip, self.trim, editor.corrections, self.model) if editor else None

    def open_example(self, name: str) -> None:
        self.open(example_clip(name), name)

    def open(self, file: Path, example: str | None = None) -> None:
        clip = open_clip(file, self.session)

        def replace_clip() -> None:
            self.session.cancel_all()
            notes = []
            if self.editor:
                self.session.discard(self.editor.output)
                if self.model.adapter:
                    notes.append(f"{self.model.adapter.name} is switched off: tick it if this is the same subject.")
                    self.model = replace(self.model, adapter=None)
            self.editor, self.trim, self.skeleton = MaskEditor(clip, self.session), clip.default_trim, "auto"
            self.example = example
            self.session.submit(self._segment, self.editor, *notes, *self._fit_trim_to_quota())
            self.session.refresh_controls()

        clicks = len(self.editor.corrections) if self.editor else 0
        losses = [f"discard your {counted(clicks, 'click')}"] if clicks else []
        self.session.confirm([*self._run_at_stake(), *losses], replace_clip)

    def set_trim(self, trim: Trim) -> None:
        def change_trim() -> None:
            self.trim = trim
            self.session.cancel(self._segment, self._generate)
            if self.editor:
                self.session.submit(self._segment, self.editor)

        if trim != self.trim:
            self.session.confirm(self._run_at_stake(), change_trim)
        if trim != self.trim:  # The sliders go back until the answer is yes.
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

    def choose_model(self, backbone: str, window: int, baseline_kind: BaselineKind, use_adapter: bool) -> None:
        """If the model is all that has changed, the result is made again at once, unless that could take long."""
        earlier, self.model = self.model, self._model(backbone, window, baseline_kind, use_adapter)
        if self.model == earlier:
            return
        settings, result = GenerateSettings(**asdict(self.model), baseline=True), self.result
        only_the_model_changed = result and replace(result.inputs, model=self.model) == self.inputs
        if self.editor and backbone != earlier.backbone and (notes := self._fit_trim_to_quota()):
            self.session.submit(self._segment, self.editor, *notes)
        elif not on_zero_gpu() and (warning := cost_warning(settings, self.trim.frames)):
            self.session.say(f"{warning} Make it 4D to go ahead.", is_error=True)
        elif not BACKBONES[backbone].needs_gpu and (only_the_model_changed or self.session.count(self._generate)):
            self._submit_run()
        else:
            self.session.say("Make it 4D to see the result.")

    def use_adapter(self, file: Path) -> None:
        read_weights(file, "adapter")
        self.adapter, model = self.session.keep(file), self.model
        self.choose_model(model.backbone, model.window, model.baseline_kind, use_adapter=True)
        self.session.refresh_controls()

    def make(self, trim: Trim, backbone: str, window: int, baseline_kind: BaselineKind, use_adapter: bool) -> None:
        """It is given every control, since a box that was just typed in may not have reported yet."""
        if self.editor is None:  # The page is still showing its example.
            self.open_example(EXAMPLES[0])
            trim = self.trim
        self.trim, self.model = trim, self._model(backbone, window, baseline_kind, use_adapter)
        self._submit_run()

    def choose_skeleton(self, skeleton: Skeleton) -> None:
        """A result that is there is rigged again at once."""
        self.skeleton = skeleton
        if self.result and not self.session.count(self._generate):
            self.session.cancel(self._rig_again)
            self.session.submit(self._rig_again)

    def use_character(self, character: Path | str) -> None:
        """A GLB, or the name of an example."""
        if self.result is None and not self.session.count(self._generate):
            raise InputError("There is no motion to put on a character yet: choose a clip, and make it 4D.")
        self.session.cancel(self._put_on)
        self.session.submit(self._put_on, self.session.keep(character) if isinstance(character, Path) else character)

    def cancel(self) -> None:
        self.session.cancel_all()

    def _model(self, backbone: str, window: int, baseline_kind: BaselineKind, use_adapter: bool) -> ModelChoice:
        return ModelChoice(backbone, window, baseline_kind, self.adapter if use_adapter else None)

    def _open_editor(self) -> MaskEditor:
        if self.editor is None:
            raise InputError("Choose a clip first.")
        return self.editor

    def _run_at_stake(self) -> list[str]:
        return ["stop the run that is making it 4D"] if self.session.count(self._generate) else []

    def _fit_trim_to_quota(self) -> list[str]:
        """Returns a note for the visitor, if the trim had to be shortened."""
        backbone = BACKBONES[self.model.backbone]
        if (frames := affordable_frames(backbone)) is None or self.trim.frames <= frames:
            return []
        self.trim = self.trim.at_most(frames)
        self.session.refresh_controls()
        return [f"The trim was shortened so that {backbone.label} fits a day's free GPU time."]

    def _submit_run(self) -> None:
        """Meshes that are under way are finished first. The rig of a result that is about to be replaced is not."""
        editor, outdated = self._open_editor(), self.result is not None and self.result.inputs != self.inputs
        self.session.cancel(self._generate, self._rig_again, running=self._rigging and outdated)
        self.session.submit(self._generate, editor, self.trim, self.model)

    def _segment(self, progress: Progress, editor: MaskEditor, *notes: str) -> None:
        trim = self.trim
        masks = editor.segment(trim, progress).masks
        if outside := editor.clicks_outside(trim):
            notes = (*notes, f"Kept but not used: {counted(outside, 'click')} outside the trim.")
        frames = counted(len(masks.areas), "frame")
        found = f"The subject was found {METHODS[masks.method]} in {len(masks.present)} of {frames}."
        self.session.say(" ".join([found, *notes, "Click to correct it, or make it 4D."]))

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

    def _generate(self, progress: Progress, editor: MaskEditor, trim: Trim, model: ModelChoice) -> None:
        inputs = VideoInputs(editor.clip, trim, editor.corrections, model)
        if (result := self.result) is None or result.inputs != inputs:
            live = LiveRun(self.session.new_folder("live"), editor.segment(trim, progress).masks)
            if self.live and not (result and result.live is self.live):
                self.session.discard(self.live.folder)
            self.live = live
            if not BACKBONES[model.backbone].needs_gpu:
                self.session.expect(STAGE_COSTS)
            earlier, result = result, make_result(editor, inputs, live, self.session, progress)
            self.result = result
            if earlier:
                self.session.discard(earlier.folder)
                self.session.discard(earlier.live.folder)
        self.live = result.live
        frames = len(result.generation.times)
        made = f"Made {counted(frames, 'mesh', 'es')}"
        if self.session.count(self._generate) > 1:
            return
        self.session.say(f"{made}. Drag to turn {'it' if frames == 1 else 'them'} while the asset is rigged.")
        self._update_asset(progress)
        self.session.say(f"{made}, and the asset. Compare the meshes in step 3, and download it in step 4.")

    def _rig_again(self, progress: Progress) -> None:
        self._update_asset(progress)
        self.session.say("The asset has its new skeleton.")

    def _put_on(self, progress: Progress, character: Path | str) -> None:
        self._rig(progress)
        if isinstance(character, str):
            progress("Modelling the example", 0, None)
            character = write_example_character(self.session.new_folder("example"), character)
        self._retarget(progress, character)
        self.session.say(f"{character.name} now plays the clip's motion.")

    def _update_asset(self, progress: Progress) -> None:
        """The character gets the new motion too, if that has the same body plan."""
        asset, character = self._rig(progress), self.character
        earlier = character.result.asset if character else None
        if character and earlier and earlier is not asset and earlier.rig.skeleton == asset.rig.skeleton:
            self._retarget(progress, character.downloads.source)

    def _rig(self, progress: Progress) -> AssetDownloads:
        """The skeleton may be changed while this runs, and the last choice holds."""
        if (result := self.result) is None:
            raise InputError("Make it 4D first.")
        self._rigging = True
        try:
            while result.asset is None or result.asset.skeleton != self.skeleton:
                skeleton = self.skeleton
                rig = add_rig(result.output, progress=progress, skeleton=skeleton)
                result.live.add_character(result.output / "animation.glb", skeleton)
                asset = make_asset(result.output, rig, result.folder / f"asset-{skeleton}", skeleton, progress)
                self.result = result = replace(result, asset=asset)
        finally:
            self._rigging = False
        return result.asset

    def _retarget(self, progress: Progress, source: Path) -> None:
        assert self.result and self.result.asset
        downloads = make_character(self.result.asset, source, self.session.new_folder("character"), progress)
        if self.character:
            self.session.discard(self.character.downloads.folder)
        self.character = CharacterResult(downloads, self.result)
