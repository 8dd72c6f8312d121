"""What the action benchmarks share: training a model once, and scoring it on test subjects."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fourd_core.actions.data.datasets import LabelledRecording
from fourd_core.actions.model.preprocessing import PointFrames
from fourd_core.actions.model.recogniser import Probabilities, Recogniser
from fourd_core.actions.model.storage import read_recogniser, resolve_weights, write_recogniser
from fourd_core.actions.training.finetuning import train_recogniser
from fourd_core.actions.training.pretraining import OnStep, SyntheticSource, pretrain
from fourd_core.actions.training.recipes import SYNTHETIC_CLIPS, EncoderRecipe, RecogniserRecipe
from fourd_core.actions.training.splits import open_source, split_dataset
from fourd_core.actions.training.trainer import ActionTrainer, make_trainer
from fourd_core.progress import silent
from fourd_core.runtime.hashing import settings_hash
from fourd_core.runtime.hub import data_folder
from fourd_core.settings import RecordingSettings
from fourd_core.synthetic.motion.performances import Performers

source = cache(open_source)
MASKED_AT_SCALE = EncoderRecipe(
    preset="medium", steps=6000, clips=32, momentum=0.996, anchor_noise=0.1, distinct_views=True, sparse_share=0.75
)
"""The size and the budget of the supervised pre-training, with the repairs that helped in short runs."""


@dataclass(frozen=True)
class Study:
    folder: Path = Path("runs/dynamic4d")
    """Keeps the models, so that tables share them and a killed run goes on. Empty it to train afresh."""
    seeds: tuple[int, ...] = (0, 1, 2)

    @cached_property
    def trainer(self) -> ActionTrainer:
        return make_trainer(self.folder, RecordingSettings(), silent)

    def encoder(self, **options: Any) -> str:
        """Pre-trained on MSR-Action3D's training subjects alone."""
        recipe = EncoderRecipe(**options)
        if not (path := self.folder / f"encoder-{settings_hash(asdict(recipe))}.safetensors").exists():
            pretrain([source("msr")], recipe, self.trainer, path)
        return str(path)

    @cached_property
    def synthetic(self) -> SyntheticSource:
        return SyntheticSource(Performers.of(data_folder()), SYNTHETIC_CLIPS)

    @cached_property
    def with_library(self) -> SyntheticSource:
        return SyntheticSource(Performers.of(data_folder(), library=True), SYNTHETIC_CLIPS)

    def masked_at_scale(self, on_step: OnStep = lambda step, encoder: None) -> str:
        """The paper's objectives at the shipped size, on the clips of `with_library` and the real training videos."""
        if not (path := self.folder / "masked-at-scale.safetensors").exists():
            pretrain([source("msr"), source("utd")], MASKED_AT_SCALE, self.trainer, path, self.with_library, on_step)
        return str(path)

    def trained(self, data: str, recipe: RecogniserRecipe) -> Path:
        if not (path := self.folder / f"{data}-{settings_hash(asdict(recipe))}.safetensors").exists():
            write_recogniser(path, train_recogniser(split_dataset(source(data), recipe), recipe, self.trainer))
        return path

    def probabilities(
        self,
        model: str | Path,
        examples: Sequence[LabelledRecording],
        transform: Callable[[PointFrames], PointFrames] = np.asarray,
    ) -> Probabilities:
        recogniser = load(model)
        recogniser.network.to(self.trainer.accelerator.device)
        frames = (transform(self.frames(recogniser, example)) for example in examples)
        return recogniser.probabilities(torch.stack([recogniser.clip_logits(each)[-1] for each in frames]))

    def frames(self, recogniser: Recogniser, example: LabelledRecording) -> PointFrames:
        return self.trainer.cache.recording(example, recogniser.model_config.pool).points

    def accuracy(
        self, model: str | Path, data: str = "msr", transform: Callable[[PointFrames], PointFrames] = np.asarray
    ) -> float:
        return percent_correct(self.probabilities(model, test_split(data), transform), test_split(data))

    def over_seeds(self, data: str = "msr", **options: Any) -> str:
        recipes = (RecogniserRecipe(seed=seed, **options) for seed in self.seeds)
        return mean_and_std([self.accuracy(self.trained(data, recipe), data) for recipe in recipes])


def load(model: str | Path) -> Recogniser:
    return read_recogniser(resolve_weights(model))


def test_split(data: str) -> list[LabelledRecording]:
    return [example for example in source(data).dataset.examples if example.test]


def percent_correct(probabilities: Probabilities, examples: Sequence[LabelledRecording]) -> float:
    return 100 * float(np.mean(probabilities[:, :-1].argmax(axis=1) == [example.label for example in examples]))


def mean_and_std(scores: Sequence[float]) -> str:
    return f"{np.mean(scores):.1f} ± {np.std(scores, ddof=1):.1f}" if len(scores) > 1 else f"{scores[0]:.1f}"
