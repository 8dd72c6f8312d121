"""What is known of a backbone before its weights are loaded."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fourd_core.progress import Progress
from fourd_core.runtime.hub import HubModel
from fourd_core.settings import FinetuneSettings, GenerateSettings
from fourd_core.swit.backbone import Backbone

Job = GenerateSettings | FinetuneSettings


@dataclass(frozen=True)
class FinetuneDefaults:
    """The fields of `FinetuneRecipe` in which a backbone departs from the paper's recipe."""

    lora: Mapping[str, Any] = field(default_factory=dict)
    full: Mapping[str, Any] = field(default_factory=dict)
    """Further changes, for training every weight."""
    pseudo_labels: Mapping[str, Any] = field(default_factory=dict)
    """Further changes, for a LoRA that has no true meshes to learn from."""


@dataclass(frozen=True, kw_only=True)
class BackboneSpec:
    """In the functions, the path is the folder that `--backbone` names, or None for the default weights."""

    name: str
    """As `--backbone` and adapters spell it."""
    label: str
    """As people read it."""
    load: Callable[[Path | None, GenerateSettings, Progress], Backbone[Any]]
    is_checkpoint: Callable[[Path], bool] = lambda folder: False
    """Whether a folder holds this backbone's weights."""
    cpu_warning: Callable[[Path | None, GenerateSettings, int], str | None] = lambda folder, settings, frames: None
    """What to say before so many frames are made without a GPU."""
    download: HubModel | None = None
    """The default weights, unless they ship with fourd."""
    min_gpu_memory: float = 0.0
    """In bytes, to generate with the default settings. 0 means that it is quick on a CPU too."""
    memory_ratio: Callable[[Job], float] = lambda job: 1.0
    """A job's need, as a multiple of that."""
    gpu_startup_seconds: float = 8.0
    gpu_frame_seconds: float = 0.4
    """Estimates for the image features, the meshes and their baseline, for booking a shared GPU."""
    options: tuple[str, ...] = ()
    """The fields of `GenerateSettings` that it reads and that other backbones may not."""
    finetune: FinetuneDefaults = FinetuneDefaults()

    @property
    def needs_gpu(self) -> bool:
        """Whether it is too slow on a CPU to run without asking first."""
        return self.min_gpu_memory > 0

    def gpu_seconds(self, frames: int) -> float:
        return self.gpu_startup_seconds + self.gpu_frame_seconds * frames
