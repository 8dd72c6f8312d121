"""One fine-tune, from opened inputs to an adapter. It can be inspected, or stopped, after any step."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import torch
from accelerate import Accelerator

from fourd_core.backbones.registry import announce_backbone, backbone_name, backbone_spec, load_backbone
from fourd_core.finetuning.datasets import ClipDataset
from fourd_core.finetuning.inputs import FinetuneInput, VideoInput
from fourd_core.finetuning.preparation import build_datasets
from fourd_core.finetuning.recipes import FinetuneRecipe, finetune_recipe
from fourd_core.finetuning.trainer import AdapterTrainer
from fourd_core.joints.storage import JOINTS_FILE, has_joint_head, read_joint_head
from fourd_core.pipelines.sampling import choose_sampling, stack_adapter
from fourd_core.progress import Progress
from fourd_core.runs.output import OutputFolder
from fourd_core.runtime.devices import choose_device, choose_dtype
from fourd_core.settings import FinetuneSettings, GenerateSettings
from fourd_core.swit.adapter import Adapter
from fourd_core.swit.sampling import SamplingConfig
from fourd_core.training.checkpoint import TrainingHistory

SILHOUETTE_RESOLUTION = 48
"""A fine-tune makes TripoSG's surfaces only to score them and compare their silhouettes."""
MAX_SCORED_INPUTS = 4


def backbone_settings(settings: FinetuneSettings) -> GenerateSettings:
    """Training is never in TripoSG's own float16, which would need loss scaling."""
    mixed = choose_dtype(settings.dtype, choose_device(settings.device)) == torch.bfloat16
    return replace(settings.for_clips(), backbone=backbone_name(settings), dtype="bfloat16" if mixed else "float32")


def _is_video_alone(source: FinetuneInput) -> bool:
    return isinstance(source, VideoInput) and source.truth is None


class FinetuneRun:
    def __init__(
        self,
        inputs: Sequence[FinetuneInput],
        settings: FinetuneSettings,
        folder: OutputFolder,
        progress: Progress,
        resumed: FinetuneRecipe | None = None,
    ) -> None:
        """`resumed` is the recipe of a run that has begun."""
        self.settings, loading = settings, backbone_settings(settings)
        self.backbone = load_backbone(replace(loading, resolution=SILHOUETTE_RESOLUTION), progress)
        announce_backbone(self.backbone, settings)

        defaults = backbone_spec(loading).finetune
        self.recipe = resumed or finetune_recipe(settings, defaults, has_truth=True)
        self.datasets: list[ClipDataset] = []
        pseudo_labelled = []
        scored = [each for each in inputs if not _is_video_alone(each)]
        scored = scored[:: math.ceil(len(scored) / MAX_SCORED_INPUTS) or 1]
        for each in inputs:
            recipe = self.recipe if any(each is other for other in scored) else replace(self.recipe, held_out=0)
            self.datasets += build_datasets(each, self.backbone, recipe, folder, progress)
            pseudo_labelled += [each.path] if _is_video_alone(each) and not self.datasets[-1].rig else []
        self.held_out = [clip for dataset in self.datasets for clip in dataset.held_out]
        if len(pseudo_labelled) == len(inputs):
            self.recipe = resumed or finetune_recipe(settings, defaults, has_truth=False)
        self.warnings = tuple(
            f"{path.name} has no true meshes, and no skeleton of a person or a quadruped could be fitted to it, so "
            "the model learns from its own predictions (pseudo-labels). Expect only a small gain."
            for path in pseudo_labelled
        )

        self.base_sampling = choose_sampling(self.backbone, settings.for_clips())
        window = self.base_sampling.window
        if settings.self_blocks != "auto":
            window = replace(window, self_blocks=settings.self_blocks)
        elif settings.preset == "paper":
            window = replace(window, self_blocks="half")
        head = None
        if self.recipe.joint_weight and any(dataset.rig for dataset in self.datasets) and has_joint_head(self.backbone):
            head = read_joint_head(self.backbone.folder / JOINTS_FILE, self.backbone.digest).to(self.backbone.device)
        self._trainer = AdapterTrainer(
            self.backbone, self.base_sampling.adapters, window, self.recipe, loading.dtype == "bfloat16", head
        )
        self.history = TrainingHistory([], 0.0)

    @property
    def position(self) -> tuple[str, int, int]:
        """The arguments for a progress callback."""
        if self.settings.minutes and not self.settings.steps:
            seconds = math.ceil(60 * self.settings.minutes)
            return "Training (s)", min(int(self.history.seconds), seconds), seconds
        return "Training", len(self.history.losses), self.recipe.steps

    def train(self, folder: Path, accelerator: Accelerator) -> Iterator[TrainingHistory]:
        """Yields before the first step, and after each."""
        seconds = 60 * (self.settings.minutes or math.inf)
        for history in self._trainer.train(self.datasets, seconds, folder, accelerator):
            self.history = history
            yield history

    def adapter(self) -> Adapter:
        return self._trainer.adapter(steps=len(self.history.losses))

    def tuned_sampling(self) -> SamplingConfig:
        """What `generate` would sample with, given the adapter as it is now."""
        return stack_adapter(self.base_sampling, self.adapter())
