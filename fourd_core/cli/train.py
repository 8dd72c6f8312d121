"""The commands under `fourd train`, one for each shipped weight file."""

from dataclasses import dataclass, field
from pathlib import Path

from tyro.conf import OmitArgPrefixes

from fourd_core.cli.terminal import progress_bars
from fourd_core.runtime.hub import data_folder
from fourd_core.training.recipes import BaseRecipe, PointNetRecipe, RunConfig, TemporalRecipe


@dataclass(frozen=True)
class _Training:
    place: OmitArgPrefixes[RunConfig] = field(default_factory=RunConfig)
    data_only: bool = False
    """Only render the data. Run beside the training, once for each spare core, this keeps it from waiting."""


@dataclass(frozen=True)
class TrainBase(_Training):
    """Train the compact backbone on single frames."""

    recipe: OmitArgPrefixes[BaseRecipe] = field(default_factory=BaseRecipe)

    def run(self) -> None:
        from fourd_core.training.compact import prerender_shards, train_base

        with progress_bars() as progress:
            written = (prerender_shards if self.data_only else train_base)(self.recipe, self.place, progress)
        print(f"Wrote {written}")


@dataclass(frozen=True)
class TrainTemporal(_Training):
    """Train the temporal adapter for the compact backbone in the same folder."""

    recipe: OmitArgPrefixes[TemporalRecipe] = field(default_factory=TemporalRecipe)

    def run(self) -> None:
        from fourd_core.training.compact import prerender_shards, train_temporal

        with progress_bars() as progress:
            written = (prerender_shards if self.data_only else train_temporal)(self.recipe, self.place, progress)
        print(f"Wrote {written}")


@dataclass(frozen=True)
class TrainBody:
    """Average the training people into the body that a person's rig starts from."""

    folder: Path = Path("runs/body")
    """Receives it."""
    data: Path = field(default_factory=data_folder)
    """Holds people/index.csv with its people."""

    def run(self) -> None:
        from fourd_core.training.mean_body import make_mean_body

        with progress_bars() as progress:
            written = make_mean_body(self.data, self.folder, progress)
        print(f"Wrote {written}")


@dataclass(frozen=True)
class TrainPointNet:
    """Train the encoder behind the feature metrics."""

    folder: Path = Path("runs/pointnet")
    """Receives the checkpoint, the loss plot and the weights. Give it again to resume."""
    data: Path = field(default_factory=data_folder)
    """Holds animated/index.csv with its characters, and optionally static/*.glb."""
    recipe: OmitArgPrefixes[PointNetRecipe] = field(default_factory=PointNetRecipe)

    def run(self) -> None:
        from fourd_core.training.pointnet import train_pointnet

        with progress_bars() as progress:
            written = train_pointnet(self.recipe, RunConfig(self.folder, self.data), progress)
        print(f"Wrote {written}")
