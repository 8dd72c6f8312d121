"""One dataclass for each command, which tyro turns into its flags. Heavy imports wait until a command runs."""

import json
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Annotated, Any

from tyro.conf import OmitArgPrefixes, Positional, arg
from tyro.constructors import PrimitiveConstructorSpec

import fourd_core
from fourd_core.cli.terminal import progress_bars
from fourd_core.errors import InputError
from fourd_core.settings import Dtype, EvaluateSettings, GenerateSettings, TrajectorySettings
from fourd_core.training.recipes import BaseRecipe, Run, TemporalRecipe

SCORE_NAMES = {
    "cd": "CD",
    "f_score": "F-score",
    "precision": "Precision",
    "recall": "Recall",
    "delta_cd": "ΔCD",
    "occupancy_kl": "Occupancy KL",
}


def _point(words: list[str]) -> tuple[float, float]:
    if len(parts := words[0].split(",")) != 2:
        raise ValueError("give two numbers with a comma between them, such as 320,240")
    return float(parts[0]), float(parts[1])


POINT: Any = PrimitiveConstructorSpec(1, "X,Y", _point, lambda _: True, lambda point: [str(point)])


def _options(command: object, settings: type) -> dict[str, Any]:
    return {option.name: getattr(command, option.name) for option in fields(settings)}


@dataclass(frozen=True, kw_only=True)
class Generate(GenerateSettings):
    """Turn a video of one subject into an animated 3D asset."""

    input: Annotated[Positional[Path], arg(metavar="INPUT")]
    """A video, an animated GIF or WebP, a folder or zip of frames, or one image."""
    output: Annotated[Path, arg(aliases=["-o"], metavar="DIR")]
    """The folder to write: a new one, an empty one, or an earlier run's."""
    point: Annotated[tuple[float, float] | None, POINT] = None
    """A pixel on the subject in the first frame, from the top left of the upright, full-size picture."""

    def run(self) -> None:
        with progress_bars() as progress:
            result = fourd_core.generate(self.input, self.output, progress=progress, **_options(self, GenerateSettings))
        meshes = "1 mesh" if len(result.times) == 1 else f"{len(result.times)} meshes"
        print(f"Wrote {meshes}, animation.glb and preview.mp4 to {result.folder}")
        if result.trajectory:
            _print_path(result.trajectory, result.folder)


@dataclass(frozen=True, kw_only=True)
class RecoverTrajectory(TrajectorySettings):
    """Add the subject's path through the world to an earlier run, or work it out again."""

    folder: Annotated[Positional[Path], arg(metavar="DIR")]
    """What `fourd generate` wrote."""

    def run(self) -> None:
        with progress_bars() as progress:
            path = fourd_core.recover_trajectory(self.folder, progress=progress, **_options(self, TrajectorySettings))
        _print_path(path, self.folder)


def _print_path(path: "fourd_core.Trajectory", folder: Path) -> None:
    print(f"Wrote trajectory.csv, world.glb and overlay.mp4 to {folder}")
    print(f"Mean overlap {path.mean_overlap:.2f}; field of view {path.fov:.0f}° ({path.fov_source}).")


@dataclass(frozen=True, kw_only=True)
class Evaluate(EvaluateSettings):
    """Score a mesh sequence against the truth."""

    predicted: Annotated[Positional[Path], arg(metavar="PREDICTED")]
    """A folder of meshes in natural order, or an animated GLB."""
    truth: Annotated[Positional[Path], arg(metavar="TRUTH")]
    """The same, for the true shapes."""
    json: bool = False
    """Print one JSON object."""

    def run(self) -> None:
        with progress_bars() as progress:
            options = _options(self, EvaluateSettings)
            scores = asdict(fourd_core.evaluate(self.predicted, self.truth, progress=progress, **options))
        if self.json:
            print(json.dumps(scores | {"feature_cosine": None, "feature_dtw": None}))
        else:
            print("\n".join(f"{SCORE_NAMES[name]:<14}{value:.4f}" for name, value in scores.items()))


@dataclass(frozen=True)
class Check:
    """Check a backbone's weights: make one demo frame, and score its silhouette against the mask."""

    backbone: str = "triposg"
    """triposg, compact, or a folder with either's weights."""
    steps: int | None = GenerateSettings.steps
    """Sampling steps; the backbone's own number if not given."""
    device: str = GenerateSettings.device
    """auto, cpu, cuda, cuda:1 and so on."""
    dtype: Dtype = GenerateSettings.dtype
    """The models' precision."""

    def run(self) -> None:
        from fourd_core.pipelines.check import PASSING_OVERLAP, demo_overlap

        with progress_bars() as progress:
            overlap = demo_overlap(progress, **asdict(self))
        print(f"Silhouette IoU {overlap:.2f}; {PASSING_OVERLAP} passes.")
        if overlap < PASSING_OVERLAP:
            raise InputError(f"The weights of {self.backbone} load, but the shape that they make is not the horse's.")


@dataclass(frozen=True)
class _Training:
    place: OmitArgPrefixes[Run] = field(default_factory=Run)
    data_only: bool = False
    """Only film the data. Run beside the training, this keeps it from waiting."""


@dataclass(frozen=True)
class TrainBase(_Training):
    """Train the compact backbone on single frames."""

    recipe: OmitArgPrefixes[BaseRecipe] = field(default_factory=BaseRecipe)

    def run(self) -> None:
        from fourd_core.training.compact import film_ahead, train_base

        with progress_bars() as progress:
            written = (film_ahead if self.data_only else train_base)(self.recipe, self.place, progress)
        print(f"Wrote {written}")


@dataclass(frozen=True)
class TrainTemporal(_Training):
    """Train the temporal adapter for the compact backbone in the same folder."""

    recipe: OmitArgPrefixes[TemporalRecipe] = field(default_factory=TemporalRecipe)

    def run(self) -> None:
        from fourd_core.training.compact import film_ahead, train_temporal

        with progress_bars() as progress:
            written = (film_ahead if self.data_only else train_temporal)(self.recipe, self.place, progress)
        print(f"Wrote {written}")


@dataclass(frozen=True)
class App:
    """Open the app in a browser."""

    host: str | None = None
    """The address to listen on; this machine only, if not given."""
    port: int | None = None
    """The first free one from 7860, if not given."""
    share: bool = False
    """Also make a public link through Gradio."""

    def run(self) -> None:
        from fourd_core.ui.app import launch

        launch(self.host, self.port, self.share)
