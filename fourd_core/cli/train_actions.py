"""The commands under `fourd train` for Dynamic4D."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from tyro.conf import OmitArgPrefixes, arg

from fourd_core.actions.training.everyday_recipe import EverydayRecipe
from fourd_core.actions.training.recipes import (
    SYNTHETIC_CLIPS,
    EncoderRecipe,
    RecogniserRecipe,
    SegmenterRecipe,
    SupervisedRecipe,
)
from fourd_core.cli.terminal import progress_bars
from fourd_core.progress import Progress
from fourd_core.runtime.hub import data_folder
from fourd_core.settings import Layout, RecordingSettings, require

if TYPE_CHECKING:
    from fourd_core.actions.training.pretraining import SyntheticSource
    from fourd_core.actions.training.trainer import ActionTrainer


@dataclass(frozen=True, kw_only=True)
class _Training:
    layout: Layout = "folders"
    """How a folder of data is laid out: a sub-folder of recordings for each class, or as a public data set."""
    folder: Path = Path("runs/dynamic4d")
    """Receives the decoded recordings, the checkpoint and the loss plot. The same command again resumes."""
    output: Annotated[Path | None, arg(aliases=["-o"], metavar="FILE")] = None
    """The weights to write; in the folder, if not given."""
    reading: OmitArgPrefixes[RecordingSettings] = field(default_factory=RecordingSettings)

    def trainer(self, progress: Progress) -> "ActionTrainer":
        from fourd_core.actions.training.trainer import make_trainer

        return make_trainer(self.folder, self.reading, progress)

    def destination(self, kind: str) -> Path:
        from fourd_core.actions.model.storage import check_destination

        return check_destination(self.output or self.folder / f"{kind}.safetensors")


@dataclass(frozen=True, kw_only=True)
class _Pretraining(_Training):
    synthetic_clips: int = SYNTHETIC_CLIPS
    """How many depth clips to render, of the training people and motions in the folder that FOURD_DATA names."""
    motion_library: bool = False
    """Take a quarter of those clips' actions from that folder's motion library."""

    def synthetic(self) -> "SyntheticSource":
        from fourd_core.actions.training.pretraining import SyntheticSource
        from fourd_core.synthetic.motion.performances import Performers

        require(self, "synthetic_clips", self.synthetic_clips >= 1, "at least 1")
        return SyntheticSource(Performers.of(data_folder(), library=self.motion_library), self.synthetic_clips)


@dataclass(frozen=True, kw_only=True)
class TrainEncoder(_Pretraining):
    """Pre-train Dynamic4D's encoder on point-cloud video, without labels."""

    data: tuple[str, ...] = ("msr", "utd")
    """One or more of msr, utd, synthetic, or a folder. Their test subjects are left out."""
    recipe: OmitArgPrefixes[EncoderRecipe] = field(default_factory=EncoderRecipe)

    def run(self) -> None:
        from fourd_core.actions.training.pretraining import pretrain
        from fourd_core.actions.training.splits import open_source

        rendered = "synthetic" in self.data and not Path("synthetic").is_dir()
        sources = [open_source(data, self.layout) for data in self.data if not (rendered and data == "synthetic")]
        synthetic, output = self.synthetic() if rendered else None, self.destination("encoder")
        with progress_bars() as progress:
            pretrain(sources, self.recipe, self.trainer(progress), output, synthetic)
        print(f"Wrote {output}")


@dataclass(frozen=True, kw_only=True)
class TrainSyntheticEncoder(_Pretraining):
    """Pre-train that encoder on synthetic depth clips alone, to predict their true joints, motion and actions."""

    recipe: OmitArgPrefixes[SupervisedRecipe] = field(default_factory=SupervisedRecipe)

    def run(self) -> None:
        from fourd_core.actions.training.pretraining import pretrain_supervised

        synthetic, output = self.synthetic(), self.destination("synthetic")
        with progress_bars() as progress:
            pretrain_supervised(synthetic, self.recipe, self.trainer(progress), output)
        print(f"Wrote {output}")


@dataclass(frozen=True, kw_only=True)
class TrainEveryday:
    """Train the recogniser of everyday actions, on written motion and on the motion library under FOURD_DATA."""

    folder: Path = Path("runs/everyday")
    """Receives the checkpoint, the loss plot and the weights. The same command again resumes."""
    recipe: OmitArgPrefixes[EverydayRecipe] = field(default_factory=EverydayRecipe)

    def run(self) -> None:
        from fourd_core.actions.model.storage import check_destination, write_recogniser
        from fourd_core.actions.training.everyday import train_everyday
        from fourd_core.actions.training.trainer import make_trainer

        output = check_destination(self.folder / "dynamic4d-everyday.safetensors")
        with progress_bars() as progress:
            trainer = make_trainer(self.folder, RecordingSettings(), progress)
            recogniser = train_everyday(data_folder(), self.recipe, trainer)
        if trainer.accelerator.is_main_process:
            write_recogniser(output, recogniser)
            print(f"Wrote {output}")


@dataclass(frozen=True, kw_only=True)
class TrainRecogniser(_Training):
    """Fine-tune an encoder to name actions: on all of the labels, a share of them, a few shots, or other data."""

    data: str = "msr"
    """msr, utd, or a folder."""
    recipe: OmitArgPrefixes[
        RecogniserRecipe
    ]  # With a default instance, every start would get the default start's settings.

    def run(self) -> None:
        from fourd_core.actions.model.storage import write_recogniser
        from fourd_core.actions.training.evaluation import summary
        from fourd_core.actions.training.finetuning import train_recogniser
        from fourd_core.actions.training.splits import open_source, split_dataset

        split = split_dataset(open_source(self.data, self.layout), self.recipe)
        output = self.destination("segmenter" if isinstance(self.recipe, SegmenterRecipe) else "recogniser")
        with progress_bars() as progress:
            recogniser = train_recogniser(split, self.recipe, trainer := self.trainer(progress))
            if not trainer.accelerator.is_main_process:
                return
            write_recogniser(output, recogniser)
            name, examples = ("Held out", split.held_out) if split.held_out else ("Test", split.test)
            scores = [f"{name}: {summary(recogniser, examples, trainer)}"] if examples else []
        print(f"Wrote {output}. Use it with `fourd recognize --model`.", *scores, sep="\n")


@dataclass(frozen=True, kw_only=True)
class TrainSegmenter(TrainRecogniser):
    """Train a model that labels every frame. Recordings with one label each are joined end to end."""

    data: str = "utd"
    """msr, utd, or a folder."""
    recipe: OmitArgPrefixes[SegmenterRecipe]
