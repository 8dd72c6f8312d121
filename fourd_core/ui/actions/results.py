"""The actions tab's result, and what it was made from."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from fourd_core.actions.data.recordings import Recording, is_colour_video, read_colour_video, read_recording
from fourd_core.actions.data.rooms import NoPersonError
from fourd_core.actions.inspection import corrupt_recording
from fourd_core.actions.model.storage import read_recogniser
from fourd_core.actions.predictions import describe
from fourd_core.actions.recognize import RecordingPrediction, axes_advice, predict_actions
from fourd_core.errors import InputError
from fourd_core.formats.clips import probe_clip
from fourd_core.progress import Progress
from fourd_core.settings import Axes, QuarterTurn, RecognizeSettings
from fourd_core.ui.actions.few_shot import MAX_VIDEO_SECONDS, SupportExample
from fourd_core.ui.actions.scene import scene_json
from fourd_core.ui.actions.video import write_pictures
from fourd_core.ui.video.results import VideoInputs
from fourd_core.ui.wording import in_page_words

MAX_SECONDS = 30
DEPTH_MODEL = "{} learnt from a depth camera's recordings, so take its label for a colour video lightly."


@dataclass(frozen=True)
class OpenedRecording:
    path: Path
    name: str
    note: str | None = None
    """Why it is not a real recording. Then its axes are ours, whatever the control says."""
    video_inputs: VideoInputs | None = None
    """If it is the first tab's result."""
    _videos: dict[int, Recording] = field(default_factory=dict, compare=False)

    def read(self, settings: RecognizeSettings, pool: int, progress: Progress) -> Recording:
        """A colour video is slow to read, so that is done once, whichever controls change afterwards."""
        if not is_colour_video(self.path):
            return read_recording(self.path, settings, pool)
        if pool not in self._videos:
            self._videos[pool] = read_colour_video(self.path, pool, progress, MAX_VIDEO_SECONDS)
        return self._videos[pool]


@dataclass(frozen=True)
class RecogniserChoice:
    label: str
    path: Path
    examples: tuple[SupportExample, ...] = ()
    """The visitor's recordings that it was taught from."""
    taught: bool = False
    description: str = ""
    for_depth: bool = False

    @cached_property
    def actions(self) -> tuple[str, ...]:
        return read_recogniser(self.path).labels


@dataclass(frozen=True)
class ActionControls:
    """The tab's controls, in order."""

    recogniser: str = "auto"
    noise: float = 0.0
    """In percent of the subject's height."""
    dropped: float = 0.0
    """In percent."""
    axes: Axes = "y-up"
    rotate: QuarterTurn = 0

    @property
    def settings(self) -> RecognizeSettings:
        return RecognizeSettings(axes=self.axes, rotate=self.rotate)


@dataclass(frozen=True)
class ActionResult:
    recording: OpenedRecording
    controls: ActionControls
    origin: str
    prediction: RecordingPrediction
    notes: tuple[str, ...]
    folder: Path
    """Holds scene.json; and for a colour video, skeleton.json and the `pictures`."""
    pictures: tuple[Path, ...]

    @property
    def summary(self) -> str:
        if self.prediction.searched and len(self.prediction.segments) > 1:
            return f"{self.recording.name}: {len(self.prediction.segments)} actions found."
        return f"{self.recording.name}: {describe(self.prediction.verdict, self.prediction.repetitions)}."


def make_result(
    opened: OpenedRecording, controls: ActionControls, choice: RecogniserChoice, folder: Path, progress: Progress
) -> ActionResult:
    progress("Reading the recording", 0, None)
    recogniser, settings = read_recogniser(choice.path), RecognizeSettings() if opened.note else controls.settings
    try:
        whole = opened.read(settings, recogniser.model_config.pool, progress)
    except NoPersonError as error:
        raise InputError(axes_advice(recogniser, opened.path, settings, None) or error.args[0]) from error
    recording = corrupt_recording(whole, MAX_SECONDS, controls.noise / 100, controls.dropped / 100)
    prediction = predict_actions(recogniser, recording, settings, progress)
    (folder / "scene.json").write_text(scene_json(recording, prediction, recogniser), encoding="utf-8")
    pictures = write_pictures(opened.path, recording, recording.person, folder) if recording.person else ()

    seconds, limit = (probe_clip(opened.path).seconds, MAX_VIDEO_SECONDS) if pictures else (whole.seconds, MAX_SECONDS)
    mismatch = DEPTH_MODEL.format(choice.label.partition(":")[0]) if pictures and choice.for_depth else None
    cut = f"Only the first {limit} s are used here; `fourd recognize` takes it all."
    unsure = not opened.note and all(segment.unsure for segment in prediction.segments)
    advice = axes_advice(recogniser, opened.path, settings, whole) if unsure else None
    advice = advice and in_page_words(advice).replace(str(opened.path), opened.name)
    notes = filter(None, (opened.note, mismatch, *prediction.warnings, cut if seconds > limit else None, advice))
    source = f"{opened.name} ({opened.video_inputs})" if opened.video_inputs else opened.name
    origin = f"{source}, {choice.label}, noise {controls.noise:g}%, {controls.dropped:g}% dropped, {settings.axes}"
    origin += f", turned {settings.rotate}°" if settings.rotate else ""
    return ActionResult(opened, controls, origin, prediction, tuple(notes), folder, pictures)
