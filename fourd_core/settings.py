"""Every option and its default, for Python, the command line and the app alike. Imports nothing heavy."""

import math
from dataclasses import dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from fourd_core.errors import InputError
from fourd_core.messages import naming_settings

Alignment = Literal["clip", "none", "icp"]
Segmenter = Literal["auto", "sam", "rembg"]
Dtype = Literal["auto", "float32", "bfloat16", "float16"]
PresetName = Literal["fast", "paper"]
SelfBlocks = Literal["auto", "half", "full"]
BaselineKind = Literal["per-frame", "shared-noise", "smoothed"]
Skeleton = Literal["auto", "human", "quadruped", "generic"]
Axes = Literal["y-up", "y-down", "z-up"]
QuarterTurn = Literal[0, 90, 180, 270]
Layout = Literal["folders", "msr", "utd", "ntu", "hoi4d", "nvgesture", "shrec14", "shrec28"]

MAX_WINDOW = 31
MAX_STEPS = 1000
MAX_FPS = 240
MAX_TOKENS = 16_384
MAX_RESOLUTION = 768
MAX_POINTS = 1_000_000
MAX_TRAINING_STEPS = 1_000_000
MAX_RANK = 512
MAX_CHUNK = 256
MAX_FOCAL = 100_000
MAX_FACES = 50_000
DEFAULT_BONES, MAX_BONES = 28, 64
MAX_TEXTURE = 2048
KIND_NAMES = {int: "a whole number", float: "a number", bool: "true or false", Path: "a path"}


@dataclass(frozen=True, kw_only=True)
class _ClipOptions:
    point: tuple[float, float] | None = None
    """A pixel on the subject in the first frame, from the top left of the upright, full-size picture."""
    fps: float | None = None
    """The rate of a frame folder (24 if not given), or the rate to resample a video to."""
    max_frames: int | None = None
    """Use no more of a video's frames than this."""
    start: float = 0.0
    """Skip to this time in a video, in seconds."""
    end: float | None = None
    """Stop at this time in a video, in seconds."""
    fov: float | None = None
    """The camera's vertical field of view in degrees, where it is known."""


@dataclass(frozen=True, kw_only=True)
class _SamplingOptions:
    backbone: Any = "auto"
    """compact, triposg, a folder of weights, or a `CustomBackbone`. auto is triposg if checked, on a large GPU."""
    preset: PresetName = "fast"
    """TripoSG's steps and resolution: 20 and 256 for fast, 50 and 512 for paper."""
    window: int = 5
    """Frames that attention sees at once; odd. 1 is the per-frame baseline."""
    self_blocks: SelfBlocks = "auto"
    """Window self-attention in every second block, or in all. auto is full for compact, and else the paper's half."""
    adapter: Path | None = None
    """An adapter to stack on the shipped one."""
    seed: int = 0
    """Seeds the noise."""
    steps: int | None = None
    """Sampling steps; the backbone's own number if not given."""
    device: str = "auto"
    """auto, cpu, cuda, cuda:1 and so on."""
    dtype: Dtype = "auto"
    """The precision of TripoSG and of the image models."""


@dataclass(frozen=True, kw_only=True)
class _RigOptions:
    faces: int = 6000
    """Triangles in the rigged mesh, at most."""
    bones: int | None = None
    """Bones in a generic skeleton, which giving this chooses; 28 if not given. Each limb's tip gets one more joint."""
    texture_size: int = 1024
    """Pixels across its texture."""


@dataclass(frozen=True, kw_only=True)
class RigSettings(_RigOptions):
    skeleton: Skeleton | None = None
    """The rig's body plan; that of the run if not given. auto asks the model, and generic is found from the motion."""

    def __post_init__(self) -> None:
        _normalise(self)
        if self.bones is not None and self.skeleton in ("human", "quadruped"):
            conflict = "{bones} is for a generic rig, so it cannot go with {skeleton} {}."
            raise InputError(naming_settings(conflict, self.skeleton))
        require_within(self, faces=(500, MAX_FACES), bones=(1, MAX_BONES), texture_size=(128, MAX_TEXTURE))

    @property
    def generic(self) -> bool:
        """Whether a generic rig was asked for."""
        return self.bones is not None or self.skeleton == "generic"


@dataclass(frozen=True, kw_only=True)
class ExportSettings:
    loop: bool = False
    """Keep one cycle of a motion that repeats, blended so that its last frame matches its first."""
    floor: bool = False
    """Stand the subject on y = 0, level. A person or quadruped travels from the origin, with its feet planted."""
    in_place: bool = False
    """As --floor, with the travel and the turning taken out. A person or quadruped faces +Z."""
    start: float = 0.0
    """Skip to this time, in seconds."""
    end: float | None = None
    """Stop at this time, in seconds."""
    height: float | None = None
    """As --floor, in metres, for a subject of this height."""
    onto: Path | None = None
    """A GLB of a person or quadruped, with or without a skeleton, to play the motion on."""
    backbone: str | None = None
    """Play the motion on one mesh that this backbone makes from one frame: triposg, or a folder with its weights."""
    device: str = "auto"
    """For --backbone, and for rigging a character: auto, cpu, cuda, cuda:1 and so on."""

    def __post_init__(self) -> None:
        _normalise(self)
        require(self, "backbone", not (self.backbone and self.onto), "left out with {onto}")
        require(self, "height", not (self.height and self.onto), "left out with {onto}, whose character keeps its size")
        GenerateSettings(start=self.start, end=self.end, height=self.height)


@dataclass(frozen=True, kw_only=True)
class GenerateSettings(_RigOptions, _SamplingOptions, _ClipOptions):
    masks: Path | None = None
    """A folder or zip with one mask for each frame."""
    key_masks: Path | None = None
    """A folder of masks for a few frames, named by frame number (12.png). SAM tracks them through the rest."""
    segmenter: Segmenter = "auto"
    """How to find the subject without masks. auto tries transparency, then a plain backdrop, then SAM 2.1."""
    guidance: float | None = None
    """Classifier-free guidance, for backbones that have it. The compact backbone does not."""
    tokens: int | None = None
    """TripoSG's latent tokens a frame. It was trained with 2,048, the default; fewer need less memory."""
    resolution: int | None = None
    """Cells across the grid on which TripoSG's surface is found; the preset's if not given."""
    key_cache: float = 2.0
    """Gigabytes of TripoSG's image keys and values to keep between steps. The rest are recomputed."""
    slow_motion: float | None = None
    """How many times slower than life the clip plays; as its file says if not given."""
    baseline: bool = False
    """Also run the backbone frame by frame: window 1, no adapter, independent noise."""
    baseline_kind: BaselineKind = "per-frame"
    """Give the baseline one noise for all its frames; or that, and latents smoothed over time."""
    rig: bool = True
    """Make one textured, skinned mesh. Without it, the GLB files are flip-books of every frame's own mesh."""
    trajectory: bool = True
    """Recover the subject's path through the world."""
    height: float | None = None
    """The subject's height in metres, which puts its path in metres."""
    skeleton: Skeleton = "auto"
    """The body plan of the joints and the rig. auto asks the model, and generic has no named joints."""

    def __post_init__(self) -> None:
        _normalise(self)
        require(self, "window", self.window in range(1, MAX_WINDOW + 1, 2), f"an odd number from 1 to {MAX_WINDOW}")
        require(self, "seed", 0 <= self.seed < 2**63, "a whole number from 0")
        require(self, "fps", self.fps is None or 0 < self.fps <= MAX_FPS, f"above 0 and at most {MAX_FPS}")
        require(self, "start", 0 <= self.start < math.inf, "0 or more")
        require(self, "end", self.end is None or self.end > self.start, "later than {start}")
        require_within(self, steps=(1, MAX_STEPS), guidance=(0, 100), tokens=(16, MAX_TOKENS), key_cache=(0, math.inf))
        require_within(self, resolution=(16, MAX_RESOLUTION), max_frames=(1, math.inf), slow_motion=(0.001, 1000))
        TrajectorySettings(fov=self.fov, height=self.height)
        self.for_rig()

    def for_rig(self) -> RigSettings:
        return RigSettings(faces=self.faces, bones=self.bones, texture_size=self.texture_size, skeleton=self.skeleton)

    @property
    def coarse(self) -> bool:
        """Whether one person's joints are all that is wanted, for which coarser masks and fewer readings do."""
        return False


class PoseSettings(GenerateSettings):
    coarse = True


@dataclass(frozen=True, kw_only=True)
class TrajectorySettings:
    fov: float | None = None
    """The camera's vertical field of view in degrees, where it is known."""
    height: float | None = None
    """The subject's height in metres, which puts its path in metres."""
    device: str = "auto"
    """auto, cpu, cuda, cuda:1 and so on."""

    def __post_init__(self) -> None:
        _normalise(self)
        require(self, "fov", self.fov is None or 1 <= self.fov <= 150, "from 1 to 150 degrees")
        require(self, "height", self.height is None or 1e-4 <= self.height <= 1000, "from 0.0001 to 1000 metres")


@dataclass(frozen=True, kw_only=True)
class FinetuneSettings(_ClipOptions):
    animation: tuple[str, ...] = ()
    """Part of the name of a GLB's animation to learn from. Give it again for more; without it, all are used."""
    meshes: tuple[Path, ...] = ()
    """A video's true meshes, one for each frame, in the camera's axes. Give it once for each video."""
    masks: tuple[Path, ...] = ()
    """A folder or zip with one mask for each frame. Give it once for each video."""
    full: bool = False
    """Train every weight, in place of a low-rank adapter (LoRA)."""
    preset: PresetName = "fast"
    """The recipe: ours, or the paper's."""
    backbone: str = "auto"
    """compact, triposg, or a folder with either's weights. auto is triposg on a large GPU, after `fourd check`."""
    window: int = 5
    """Frames that attention sees at once; odd."""
    self_blocks: SelfBlocks = "auto"
    """The blocks whose self-attention is windowed. auto is those that `generate` windows, or the paper's half."""
    steps: int | None = None
    """Training steps; the recipe's own number if not given."""
    minutes: float | None = None
    """Train for this long, however many steps that is. Given --steps too, the first to run out ends the run."""
    learning_rate: float | None = None
    """The recipe's own if not given."""
    rank: int | None = None
    """The LoRA's rank; the recipe's own if not given."""
    batch: int = 1
    """Batches in a step, shared between the devices. With more devices than this, each has one."""
    chunk: int | None = None
    """Frames in a training clip; the recipe's own number if not given. Fewer need less memory."""
    held_out: float = 0.15
    """The share, at the end of each animation or video with a truth, to score on. 0 learns from all, unscored."""
    seed: int = 0
    """Seeds the rendered views, the noise and the adapter's initial weights."""
    tokens: int | None = None
    """TripoSG's latent tokens a frame. Fewer than its 2,048 need less memory."""
    device: str = "auto"
    """auto, cpu, cuda, cuda:1 and so on."""
    dtype: Literal["auto", "float32", "bfloat16"] = "auto"
    """bfloat16 is mixed precision: what is trained stays in float32. auto chooses it where there is hardware for it."""

    def __post_init__(self) -> None:
        if not isinstance(self.backbone, str | Path):
            raise InputError(f"Fine-tuning takes a backbone's name or folder, not a {type(self.backbone).__name__}.")
        _normalise(self)
        require_within(
            self, steps=(1, MAX_TRAINING_STEPS), rank=(1, MAX_RANK), batch=(1, MAX_CHUNK), chunk=(1, MAX_CHUNK)
        )
        for name in ("minutes", "learning_rate"):
            require(self, name, getattr(self, name) is None or 0 < getattr(self, name) < math.inf, "above 0")
        require(self, "held_out", 0 <= self.held_out <= 0.5, "from 0 to 0.5")
        require(self, "rank", self.rank is None or not self.full, "left out with {full}")
        self.for_clips()

    def for_clips(self) -> GenerateSettings:
        """How the backbone is loaded, and how videos are read."""
        backbone = ("backbone", "window", "seed", "tokens", "device", "dtype")
        return GenerateSettings(**{name: getattr(self, name) for name in (*backbone, *_ClipOptions.__annotations__)})


@dataclass(frozen=True, kw_only=True)
class EvaluateSettings:
    align: Alignment = "clip"
    """What is fitted before scoring: a scale and each frame's translation, nothing, or one similarity transform."""
    points: int = 10_000
    """Surface samples a frame. ActionBench's scores take ten times as many, up to its own 100,000."""
    animation: str | None = None
    """Part of the name of the animation to use in a GLB that has several."""
    figures: Path | None = None
    """A folder for curves.png, the scores frame by frame, and errors.glb, the prediction coloured by its error."""

    def __post_init__(self) -> None:
        _normalise(self)
        require_within(self, points=(10, MAX_POINTS))


@dataclass(frozen=True, kw_only=True)
class BenchmarkSettings(_SamplingOptions):
    animation: tuple[str, ...] = ()
    """Part of the name of an animation to film. Give it again for more."""
    clips: int = 2
    """Without --animation, so many of each character's animations are filmed: its gaits first."""
    azimuth: tuple[float, ...] = (90.0, 45.0)
    """The views, in degrees round from a character's front."""
    frames: int = 16
    """Frames in a clip, at 15 a second."""

    def __post_init__(self) -> None:
        _normalise(self)
        require(self, "azimuth", bool(self.azimuth) and all(map(math.isfinite, self.azimuth)), "one angle or more")
        require_within(self, clips=(1, math.inf), frames=(2, MAX_CHUNK))
        self.for_clips()

    def for_clips(self) -> GenerateSettings:
        """How the backbone is loaded and sampled."""
        return GenerateSettings(**{name: getattr(self, name) for name in _SamplingOptions.__annotations__})


@dataclass(frozen=True, kw_only=True)
class RecordingSettings:
    axes: Axes = "y-up"
    """Of files of points. y-up looks along -Z, as glTF; y-down along +Z, as OpenCV; z-up along +Y, as Blender."""
    fps: float | None = None
    """Frames a second. If not given, 15 for MSR-Action3D's files and for meshes, and 30 for the rest."""
    rotate: QuarterTurn = 0
    """Degrees clockwise that stand depth images or points upright, for a camera that was held on its side."""
    focal: float | None = None
    """Of depth images, in pixels; the data set's, or else a Kinect's, if not given."""
    animation: str | None = None
    """Part of the name of the animation to use in a GLB that has several."""

    def __post_init__(self) -> None:
        _normalise(self)
        require(self, "fps", self.fps is None or 1 <= self.fps <= MAX_FPS, f"from 1 to {MAX_FPS}")
        require(self, "focal", self.focal is None or 1 <= self.focal <= MAX_FOCAL, f"from 1 to {MAX_FOCAL:,} pixels")


@dataclass(frozen=True, kw_only=True)
class RecognizeSettings(RecordingSettings):
    model: str | Path = "auto"
    """everyday, msr, utd, or a recogniser's or segmenter's file. auto is everyday for colour video, and else msr."""
    top: int = 5
    """How many labels to list."""
    timeline: bool = False
    """Look for several actions even in a recording that is short enough to be one."""
    device: str = "cpu"
    """cpu, cuda, cuda:1 and so on."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self, "top", self.top >= 1, "at least 1")


def _normalise(settings: Any) -> None:
    """Give each field the type that it declares, so that equal settings behave alike, and check its choices."""
    for name, declared in get_type_hints(type(settings)).items():
        kind, *others = get_args(declared) if get_origin(declared) in (Union, UnionType) else [declared]
        if (value := getattr(settings, name)) is None and NoneType in others:
            continue
        if get_origin(kind) is Literal:
            require(settings, name, value in get_args(kind), " or ".join(map(str, get_args(kind))))
            kind = type(get_args(kind)[0])
        try:
            object.__setattr__(settings, name, _converted(value, kind))
        except (TypeError, ValueError, OverflowError):
            require(settings, name, False, KIND_NAMES.get(kind, "one value or several, of the right kind"))


def _converted(value: Any, kind: Any) -> Any:
    if get_origin(kind) is tuple:
        values = [value] if isinstance(value, str | Path | int | float) else [] if value is None else list(value)
        kinds = get_args(kind)[:1] * len(values) if ... in get_args(kind) else get_args(kind)
        return tuple(_converted(*pair) for pair in zip(values, kinds, strict=True))
    if kind in (int, float, bool) and (isinstance(value, str) or (kind is int and value != int(value))):
        raise ValueError
    return kind(value) if kind in KIND_NAMES and not (kind is float and type(value) is int) else value


def require_within(settings: object, **limits: tuple[float, float]) -> None:
    for name, (least, most) in limits.items():
        expected = f"at least {least:,}" if most == math.inf else f"from {least:,} to {most:,}"
        require(settings, name, (value := getattr(settings, name)) is None or least <= value <= most, expected)


def require(settings: object, name: str, valid: bool, expected: str) -> None:
    """`expected` may name other settings, in braces."""
    if not valid:
        raise InputError(naming_settings(f"{{{name}}} must be {expected}, not {{}}.", getattr(settings, name)))
