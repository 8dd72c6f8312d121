"""Training settings. The defaults made the shipped weights, with the `start` that the model card names."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from fourd_core.runtime.hub import data_folder


@dataclass(frozen=True)
class RunConfig:
    """Where and how a recipe runs."""

    folder: Path = Path("runs/compact")
    """Receives the rendered data, the checkpoint, the loss plot and the weights. Give it again to resume."""
    data: Path = field(default_factory=data_folder)
    """Holds animated/index.csv with its characters, and optionally people/ with mocap/, animals/ and static/."""
    bfloat16: bool = True
    """Mixed precision, where there is hardware for it."""
    compile: bool = False
    """Fuse the layers with torch.compile, which needs a C++ compiler."""


@dataclass(frozen=True, kw_only=True)
class Recipe:
    steps: int
    learning_rate: float
    clips: int
    """Clips in a batch."""
    frames: int
    """Frames in a clip."""
    shards: int
    """Shards of data to render."""
    batches: int = 16
    """Batches in a shard."""
    visits_per_shard: float = 3.5
    """A new shard joins after this many passes over a shard."""
    shared_noise: float = 0.0
    """The share of the noise's variance that a clip's frames have in common."""
    pure_noise: float = 0.0
    """The share of clips that are nothing but noise."""
    token_share: float = 1.0
    """Of a frame's latent tokens, that a step trains on."""
    step_batches: int = 1
    """Batches in a step; or one for each device, if that is more."""
    seed: int = 0
    first_shard = 0
    """The index that seeds and names its first shard. It is an option only of a `CompactRecipe`."""


@dataclass(frozen=True, kw_only=True)
class CompactRecipe(Recipe):
    first_shard: int = 160
    """The index of the first shard. A run that goes on from another one needs data that the other has not seen."""


@dataclass(frozen=True, kw_only=True)
class BaseRecipe(CompactRecipe):
    """The network and its joint head, mostly on single frames."""

    steps: int = 2400
    learning_rate: float = 9e-4
    clips: int = 32
    frames: int = 1
    shards: int = 60
    visits_per_shard: float = 1.8
    pure_noise: float = 0.9
    """Any trace of a few thousand clean pixels gives the overall shape away, so only pure noise teaches it."""
    token_share: float = 0.5
    """Of a frame's latent tokens, that a step trains on. The last steps train on them all."""
    step_batches: int = 2
    start: Path | None = None
    """A file of weights to go on from. Its size then replaces --width and --blocks."""
    width: int = 192
    blocks: int = 6
    joint_head: bool = True
    """Train the head that finds named joints too."""
    hidden_parts: bool = True
    """Give it tokens in the mask's narrow gaps, so that it can restore what is hidden there."""
    windowed_every: int = 4
    """One batch in this many is of clips, through the window, so that the network learns to use it; 0 for none."""

    def batch_cycle(self) -> list[Recipe]:
        """The recipe of each batch in turn. The clips are those that the temporal adapter goes on to train on."""
        if not self.windowed_every:
            return [self]
        usual = TemporalRecipe()
        clips = max(self.clips // usual.frames, 1)
        shards = min(self.shards, max(usual.shards, self.shards // max(self.windowed_every - 1, 1)))
        same = {name: getattr(self, name) for name in ("batches", "first_shard", "visits_per_shard", "seed")}
        windowed = replace(usual, clips=clips, shards=shards, **same)
        return [self] * (self.windowed_every - 1) + [windowed]


@dataclass(frozen=True, kw_only=True)
class TemporalRecipe(CompactRecipe):
    """The adapter that specialises the network for the window."""

    steps: int = 256
    learning_rate: float = 4e-4
    clips: int = 6
    frames: int = 5
    shards: int = 12
    visits_per_shard: float = 1.0
    token_share: float = 0.5
    shared_noise: float = 0.5
    pure_noise: float = 0.7
    rank: int = 32
    window: int = 5
    self_blocks: Literal["half", "full"] = "full"
    """The blocks whose self-attention is windowed. The paper's is half, which leaves this network more flicker."""

    def batch_cycle(self) -> list[Recipe]:
        return [self]


@dataclass(frozen=True, kw_only=True)
class PointNetRecipe:
    """The encoder behind the feature metrics."""

    steps: int = 1500
    learning_rate: float = 1e-3
    poses: int = 3000
    """Shapes to sample. Each is rotated and stretched afresh whenever it is drawn."""
    seed: int = 0
