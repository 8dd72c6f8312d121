"""What pre-training and fine-tuning share: the optimisers, the precision and the checkpoint's folder."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import torch
from accelerate import Accelerator
from torch import Tensor, nn
from torch.optim import AdamW

from fourd_core.actions.data.datasets import LabelledRecording
from fourd_core.actions.model.config import PRESETS, ModelConfig
from fourd_core.actions.training.cache import RecordingCache
from fourd_core.actions.training.recipes import ActionRecipe, EncoderRecipe
from fourd_core.formats.migrations import find_action_run
from fourd_core.formats.weights import WeightFile
from fourd_core.progress import Progress
from fourd_core.runtime.devices import choose_dtype
from fourd_core.runtime.hashing import fingerprint, settings_hash
from fourd_core.settings import RecordingSettings
from fourd_core.training.accelerator import make_accelerator
from fourd_core.training.loop import Loss, TrainingSchedule, train_steps
from fourd_core.training.muon import Muon

WEIGHT_DECAY = 0.4
MIN_MATRIX_SIDE = 32
AFTER_TRAINING = ("rejection_cosine", "start_share", "readout")
"""Settings that a checkpoint does not depend on."""


@dataclass(frozen=True)
class ActionTrainer:
    cache: RecordingCache
    folder: Path
    """Each run keeps its checkpoint in a sub-folder named after its settings and data, so it resumes only itself."""
    accelerator: Accelerator
    progress: Progress

    def precision(self) -> torch.autocast:
        device = self.accelerator.device
        return torch.autocast(device.type, torch.bfloat16, enabled=choose_dtype("auto", device) == torch.bfloat16)

    def fit(
        self,
        model: nn.Module,
        loss: Loss,
        recipe: ActionRecipe,
        data: Sequence[object],
        ema_parameters: Mapping[str, Tensor] | None = None,
        folder: Path | None = None,
    ) -> Iterator[int]:
        """Train `model` in place. Yields the number of steps done, at the start and after each step.

        `data` identifies what it is trained on, as `fingerprints` does. A `folder` is that of a run to go on with.
        """
        settings = {name: value for name, value in asdict(recipe).items() if name not in AFTER_TRAINING}
        identity = settings, asdict(self.cache.settings), data, encoder_digest(model.get_submodule("encoder"))
        kind = "autoencoder" if isinstance(recipe, EncoderRecipe) else "network"
        folder = folder or find_action_run(self.folder, *identity) or self.folder / f"{kind}-{settings_hash(identity)}"
        schedule = TrainingSchedule(recipe.steps, warm_up=min(30, 1 + recipe.steps // 10), falling_share=0.7)
        for history in train_steps(
            model, _optimisers(model, recipe), loss, schedule, folder, self.accelerator, ema_parameters
        ):
            if self.accelerator.is_main_process:
                self.progress("Training", len(history.losses), recipe.steps)
            yield len(history.losses)


def fingerprints(examples: Sequence[LabelledRecording]) -> list[object]:
    return [(fingerprint(example.path), example.part, example.label) for example in examples]


def make_trainer(folder: Path, settings: RecordingSettings, progress: Progress) -> ActionTrainer:
    return ActionTrainer(RecordingCache(settings, folder / "recordings"), folder, make_accelerator(), progress)


def new_model_config(recipe: ActionRecipe) -> ModelConfig:
    return replace(PRESETS[recipe.preset], causal=recipe.causal, motion_bias=recipe.motion_bias)


def encoder_digest(encoder: nn.Module) -> str:
    return WeightFile(encoder.state_dict(), {}).digest


def _optimisers(model: nn.Module, recipe: ActionRecipe) -> list[torch.optim.Optimizer]:
    trained = {name: parameter for name, parameter in model.named_parameters() if parameter.requires_grad}
    matrices = {n: p for n, p in trained.items() if p.ndim == 2 and min(p.shape) >= MIN_MATRIX_SIDE and n != "classes"}
    others = [parameter for name, parameter in trained.items() if name not in matrices]
    return [
        Muon(list(matrices.values()), recipe.learning_rate, WEIGHT_DECAY),
        AdamW(others, recipe.learning_rate, weight_decay=0.0, fused=True),
    ]
