"""Training settings. The defaults made the shipped weights."""

import math
from dataclasses import dataclass

from fourd_core.actions.model.config import STRIDE, MaskingStrategy, ModelPreset, Objective, SupervisedTarget
from fourd_core.errors import InputError
from fourd_core.settings import MAX_TRAINING_STEPS, require, require_within

SYNTHETIC_CLIPS = 24_576
LEARNING_RATE = 3e-3
SYNTHETIC_STARTS = ("synthetic", "msr", "utd")
"""The shipped weights that come from supervised pre-training, which a long run at a high rate would undo."""
FINE_TUNING = {"steps": 500, "learning_rate": 5e-4, "start_share": 0.5, "rejection_cosine": 0.58, "temperature": 0.5}
WHOLE_ACTIONS = FINE_TUNING | {"steps": 300, "learning_rate": 1e-3, "frames": 32, "anchors": 16, "readout": True}
NO_TRAINING = FINE_TUNING | {"rejection_cosine": 0.61, "temperature": 0.2}
FULL_TRAINING = {"steps": 2000, "learning_rate": LEARNING_RATE, "temperature": 0.65}


@dataclass(frozen=True, kw_only=True)
class ActionRecipe:
    steps: int
    learning_rate: float = LEARNING_RATE
    clips: int = 16
    """The batch size."""
    preset: ModelPreset = "small"
    """The size of a new encoder. The long ones are PPTr, and the others P4Transformer."""
    causal: bool = True
    """Use ACTA's causal mask in a new encoder."""
    motion_bias: bool = True
    """Use ACTA's motion bias in a new encoder."""
    held_out: tuple[int, ...] = ()
    """Training subjects to set aside, for choosing settings and calibrating."""
    seed: int = 0

    def __post_init__(self) -> None:
        least = 0 if isinstance(self, RecogniserRecipe) and not self.needs_steps else 1
        require_within(self, steps=(least, MAX_TRAINING_STEPS), clips=(2, 4096))
        require(self, "learning_rate", 0 < self.learning_rate <= 1, "above 0, and at most 1")
        require(self, "seed", self.seed >= 0, "0 or more")


@dataclass(frozen=True, kw_only=True)
class EncoderRecipe(ActionRecipe):
    steps: int = 2000
    masking: MaskingStrategy = "adaptive"
    """Which tubes are masked: mostly those in and near moving regions, any at random, or the fastest."""
    mask_share: float = 0.75
    """The mask ratio: the share of the tubes that are masked."""
    objectives: tuple[Objective, ...] = ("geometry", "alignment", "motion")
    """The losses, each with its own kind of token in the decoder."""
    momentum: float = 0.99
    """The EMA decay of the momentum encoder, which gives the alignment targets. A long run suits 0.999."""
    anchor_noise: float = 0.0
    """Tell the decoder each masked anchor's place only to this standard deviation, in subject heights. The exact
    places give the pose away."""
    distinct_views: bool = False
    """Give the momentum encoder the clip at another pace and with other noise, as well as turned and stretched; or
    another performance of a synthetic action."""
    loss_weights: tuple[float, float, float] = (1.0, 1.0, 1.0)
    """Of geometry, alignment and motion."""
    sparse_share: float = 0.0
    """Take this share of the steps, from the first, with 60% of the anchors, which saves time."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self, "mask_share", 0 < self.mask_share < 1, "between 0 and 1")
        require(self, "momentum", 0 <= self.momentum <= 1, "from 0 to 1")
        require_within(self, anchor_noise=(0, 1), sparse_share=(0, 1))
        require(self, "loss_weights", all(0 < weight < math.inf for weight in self.loss_weights), "above 0")
        if not self.objectives or len(set(self.objectives)) < len(self.objectives):
            raise InputError("--objectives must name one or more losses, each once.")


@dataclass(frozen=True, kw_only=True)
class SupervisedRecipe(ActionRecipe):
    steps: int = 6000
    clips: int = 32
    """The batch size."""
    preset: ModelPreset = "medium"
    """The size of the encoder."""
    targets: tuple[SupervisedTarget, ...] = ("parts", "motion", "joints", "action")
    """What is predicted: each tube's body part and true motion, each step's joints, and which action it is."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.targets or len(set(self.targets)) < len(self.targets):
            raise InputError("--targets must name one or more, each once.")


@dataclass(frozen=True, kw_only=True)
class RecogniserRecipe(ActionRecipe):
    steps: int | None = None  # type: ignore[assignment]
    """300 from synthetic, msr or utd (500 for windows), and 2,000 from any other start. With 0, the encoder is left
    as it is."""
    learning_rate: float | None = None  # type: ignore[assignment]
    """0.001 from synthetic, msr or utd (0.0005 for windows and segmenters), and 0.003 from any other start."""
    start: str = "synthetic"
    """The shipped synthetic, encoder, msr or utd; the file of an encoder or a recogniser; or scratch."""
    frames: int | None = None
    """In a clip. 32 to train on whole actions from synthetic, msr or utd, and otherwise as many as the start takes."""
    anchors: int | None = None
    """In every second frame. 16 with those 32 frames, and otherwise as many as the start takes."""
    readout: bool | None = None
    """After training on whole actions, also fit a linear classifier to the last layers. On from synthetic, msr or
    utd."""
    rejection_cosine: float | None = None
    """Be unsure of a clip whose embedding is less similar than this to every class's mean. 0.58 from synthetic, msr or
    utd, or 0.61 with no steps. It is fitted instead, if enough recordings are set aside."""
    start_share: float | None = None
    """After training, move the encoder's weights this far back to the start's. 0.5 from synthetic, msr or utd."""
    label_share: float = 1.0
    """Train on this share of each class."""
    shots: int | None = None
    """Train on this many recordings of each class."""
    ways: int | None = None
    """Train on this many classes, drawn at random."""
    held_share: float = 0.0
    """Set aside this share of each class, where there are no subjects to hold out."""
    temperature: float | None = None
    """Divides the logits. 0.5 from synthetic, msr or utd, or 0.2 with no steps; and 0.65 from any other start. It is
    fitted instead, if enough recordings are set aside."""
    either_hand: bool = False
    """Take an action's mirror image for the same action, as msr and utd always do. Not for windows or segmenters."""
    window: int | None = None
    """Train on windows of this many consecutive frames, as the papers do with 24, instead of on whole actions."""

    @property
    def needs_steps(self) -> bool:
        """Class means are of whole actions, so they cannot stand in for training on anything else."""
        return bool(self.window)

    def __post_init__(self) -> None:
        from_synthetic = NO_TRAINING if self.steps == 0 else FINE_TUNING if self.needs_steps else WHOLE_ACTIONS
        for name, value in (from_synthetic if self.start in SYNTHETIC_STARTS else FULL_TRAINING).items():
            if getattr(self, name) is None:
                object.__setattr__(self, name, value)
        super().__post_init__()
        require_within(self, rejection_cosine=(-1, 1), start_share=(0, 1), temperature=(0.01, 100))
        require(self, "label_share", 0 < self.label_share <= 1, "above 0, and at most 1")
        require(self, "held_share", 0 <= self.held_share < 1, "at least 0, and under 1")
        require_within(
            self, shots=(1, math.inf), ways=(2, math.inf), window=(2, 4096), frames=(4, 256), anchors=(8, 128)
        )
        require(self, "frames", not (self.frames or 0) % STRIDE, "even")
        require(self, "readout", not (self.readout and self.needs_steps), "off for windows and segmenters")


@dataclass(frozen=True, kw_only=True)
class SegmenterRecipe(RecogniserRecipe):
    steps: int = 1200
    clips: int = 8
    preset: ModelPreset = "small-long"
    start: str = "scratch"
    """The shipped synthetic, encoder, msr or utd; the file of an encoder or a recogniser; or scratch."""
    seconds: float = 6.4
    """How much of a recording the model sees at once."""

    @property
    def needs_steps(self) -> bool:
        return True

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self, "seconds", 0.1 <= self.seconds <= 600, "from 0.1 to 600")


FEW_SHOT = RecogniserRecipe(steps=0)
"""Learns from a few recordings of each action, and takes seconds."""
