"""One dataclass for each command, which tyro turns into its flags. Heavy imports wait until a command runs.

A field that is declared again only to say how it is parsed keeps the help that settings.py gives it.
"""

import json
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Annotated, Any

from tyro.conf import Positional, UseAppendAction, arg
from tyro.constructors import PrimitiveConstructorSpec

import fourd_core
from fourd_core.cli.terminal import console, progress_bars
from fourd_core.cli.wildcards import expand_wildcards
from fourd_core.errors import InputError
from fourd_core.settings import (
    BenchmarkSettings,
    EvaluateSettings,
    ExportSettings,
    FinetuneSettings,
    GenerateSettings,
    RecognizeSettings,
    RigSettings,
    TrajectorySettings,
)


def _parse_point(words: list[str]) -> tuple[float, float]:
    if len(parts := words[0].split(",")) != 2:
        raise ValueError("give two numbers with a comma between them, such as 320,240")
    return float(parts[0]), float(parts[1])


POINT: Any = PrimitiveConstructorSpec(1, "X,Y", _parse_point, lambda _: True, lambda point: [str(point)])


def _options(command: object, settings: type) -> dict[str, Any]:
    return {option.name: getattr(command, option.name) for option in fields(settings)}


@dataclass(frozen=True, kw_only=True)
class Generate(GenerateSettings):
    """Turn a video of one subject into an animated 3D asset."""

    inputs: Annotated[Positional[tuple[Path, ...]], arg(metavar="INPUT")]
    """A video, an animated GIF or WebP, a folder or zip of frames, or one image. Several get a folder each in DIR."""
    output: Annotated[Path, arg(aliases=["-o"], metavar="DIR")]
    """The folder to write: a new one, an empty one, or an earlier run's."""
    point: Annotated[tuple[float, float] | None, POINT] = None
    backbone: str = "auto"
    """compact, triposg, or a folder with either's weights. auto is triposg on a GPU with enough memory."""

    def run(self) -> None:
        clips, options, failed = expand_wildcards(self.inputs), _options(self, GenerateSettings), []
        with progress_bars() as progress:
            for clip, result in fourd_core.generate_many(clips, self.output, progress=progress, **options):
                if not isinstance(result, InputError):
                    _print_generation(result)
                elif len(clips) == 1:
                    raise result
                else:
                    console.print(str(result))
                    failed.append(str(clip))
        if failed:
            raise InputError(f"Nothing was made of {', '.join(failed)}.")


def _print_generation(result: "fourd_core.Generation") -> None:
    if result.quality:
        print(result.quality.headline, *(f"- {reason}" for reason in result.quality.reasons), sep="\n")
    for x, y in result.other_subjects:
        print(f"There is another person or animal in the picture: --point {x},{y} picks that one.")
    meshes = "1 mesh" if len(result.times) == 1 else f"{len(result.times)} meshes"
    print(f"Wrote {meshes}, animation.glb and preview.mp4 to {result.folder}")
    print(
        f"Body plan: {result.body_plan}, "
        + ("with no named joints." if result.body_plan == "generic" else "with its joints in joints.csv.")
    )
    if result.framing != "whole":
        print(
            f"Only the {result.framing} is seen, so the asset is a bust, and the other joints rest in a standing pose."
        )
    if result.rig:
        _print_rig(result.rig)
    if result.trajectory:
        _print_path(result.trajectory, result.folder)


@dataclass(frozen=True, kw_only=True)
class AddRig(RigSettings):
    """Turn an earlier run's meshes into one textured, skinned mesh, or do so again at another size."""

    folder: Annotated[Positional[Path], arg(metavar="DIR")]
    """What `fourd generate` wrote."""

    def run(self) -> None:
        with progress_bars() as progress:
            _print_rig(fourd_core.add_rig(self.folder, progress=progress, **_options(self, RigSettings)))


def _print_rig(rig: "fourd_core.Rig") -> None:
    print(f"animation.glb has {rig.faces:,} triangles on {rig.joints} joints.")
    print(f"Skeleton: {rig.skeleton}. {rig.reason}")


@dataclass(frozen=True, kw_only=True)
class Export(ExportSettings):
    """Write an earlier run's rigged asset in another format, or play its motion on another character."""

    folder: Annotated[Positional[Path], arg(metavar="DIR")]
    """What `fourd generate` wrote."""
    output: Annotated[Path, arg(aliases=["-o"], metavar="FILE")]
    """A .glb, a .bvh, a .usdz, a .zip of OBJ files, an .npz of vertices, or an .mp4 of a turntable."""

    def run(self) -> None:
        with progress_bars() as progress:
            file = fourd_core.export(self.folder, self.output, progress=progress, **_options(self, ExportSettings))
        print(f"Wrote {file}")


@dataclass(frozen=True, kw_only=True)
class RecoverTrajectory(TrajectorySettings):
    """Add the subject's path through the world to an earlier run, or fit it again."""

    folder: Annotated[Positional[Path], arg(metavar="DIR")]
    """What `fourd generate` wrote."""

    def run(self) -> None:
        with progress_bars() as progress:
            path = fourd_core.recover_trajectory(self.folder, progress=progress, **_options(self, TrajectorySettings))
        _print_path(path, self.folder)


def _print_path(path: "fourd_core.Trajectory", folder: Path) -> None:
    unit = "m" if path.unit == "metre" else "heights"
    print(f"Wrote trajectory.csv, path.csv, world.glb and overlay.mp4 to {folder}")
    if path.is_measured("distance"):
        top = f" (top speed {path.top_speed:.2f})" if path.is_measured("top_speed") else ""
        error = path.typical_errors["distance"]
        print(f"Travelled {path.distance:.2f} {unit} ± {error:.0f}% at {path.mean_speed:.2f} {unit}/s{top}.")
    elif path.distance is not None:
        print("Any travel is too small or too uncertain to measure.")
    print(
        path.no_stride_reason or f"Stride {path.stride_length:.2f} {unit}; cadence {path.cadence:.0f} steps a minute."
    )
    if path.unit != "metre":
        print("Lengths here, in path.csv and in world.glb are in the subject's own heights; --height gives metres.")
    print(f"Field of view {path.fov:.0f}° ({path.fov_source}).")


@dataclass(frozen=True, kw_only=True)
class Finetune(FinetuneSettings):
    """Adapt the model to a subject, from a GLB, a video with its true meshes, or a video alone."""

    inputs: Annotated[Positional[tuple[Path, ...]], arg(metavar="CLIP|GLB")]
    """One or more clips, GLBs with or without animations, or folders of GLBs."""
    output: Annotated[Path, arg(aliases=["-o"], metavar="FILE")]
    """The adapter to write, such as horse.safetensors."""
    animation: Annotated[UseAppendAction[tuple[str, ...]], arg(metavar="NAME")] = ()
    meshes: Annotated[UseAppendAction[tuple[Path, ...]], arg(metavar="TRUTH")] = ()
    masks: Annotated[UseAppendAction[tuple[Path, ...]], arg(metavar="DIR")] = ()
    point: Annotated[tuple[float, float] | None, POINT] = None

    def run(self) -> None:
        inputs, options = expand_wildcards(self.inputs), _options(self, FinetuneSettings)
        with progress_bars() as progress:
            result = fourd_core.finetune(inputs, self.output, progress=progress, **options)
        if result.written:
            steps = "1 step" if len(result.losses) == 1 else f"{len(result.losses)} steps"
            advice = " Use it with `fourd generate --adapter`." if not result.score or result.score.improved else ""
            print(f"Wrote {result.adapter} after {steps}.{advice}")
            print(result.score or "It is not scored, since no frame with a truth was held out.")


@dataclass(frozen=True, kw_only=True)
class Evaluate(EvaluateSettings):
    """Score a mesh sequence against the truth."""

    predicted: Annotated[Positional[Path], arg(metavar="PREDICTED")]
    """A folder of meshes in natural order, an output folder or its baseline/, an animated GLB, or an exported .npz."""
    truth: Annotated[Positional[Path], arg(metavar="TRUTH")]
    """The same, for the true shapes; or point clouds, as a folder of PLY or NPY files, an .npy or an .npz."""
    json: bool = False
    """Print one JSON object."""
    csv: Annotated[Path | None, arg(metavar="FILE")] = None
    """Take both for folders of sequences, pair those by name, and write a row for each pair to this file."""

    def run(self) -> None:
        if self.csv is None:
            self._run_one()
        else:
            self._run_folder(self.csv)

    def _run_one(self) -> None:
        with progress_bars() as progress:
            options = _options(self, EvaluateSettings)
            scores = fourd_core.evaluate(self.predicted, self.truth, progress=progress, **options)
        if self.json:
            print(json.dumps(asdict(scores)))
        else:
            print(*(f"{name:<16}{value:.4f}" for name, value in scores.named().items()), sep="\n")
            print(f"{'Sampling floor':<16}{scores.sampling_floor:.4f}, the CD of a perfect prediction")
            print(f"{'Features from':<16}{scores.feature_weights}")
            for name, value in {"CD-3D": scores.cd_3d, "CD-4D": scores.cd_4d, "CD-M": scores.cd_m}.items():
                print(f"{name:<16}{'needs tracked points or one moving mesh' if value is None else f'{value:.4f}'}")

    def _run_folder(self, table: Path) -> None:
        with progress_bars() as progress:
            options = _options(self, EvaluateSettings)
            results = fourd_core.evaluate_folder(self.predicted, self.truth, table, progress=progress, **options)
        scored = {name: asdict(scores) for name, scores in results.items() if not isinstance(scores, InputError)}
        print(json.dumps(scored) if self.json else f"Wrote {table}")
        if failed := len(results) - len(scored):
            raise InputError(f"{failed} of {len(results)} sequences could not be scored; {table} has the causes.")


@dataclass(frozen=True, kw_only=True)
class Benchmark(BenchmarkSettings):
    """Film animated characters, run each baseline and the model, and write the paper's table with plots."""

    inputs: Annotated[Positional[tuple[Path, ...]], arg(metavar="GLB")]
    """One or more animated GLBs, or folders of them."""
    output: Annotated[Path, arg(aliases=["-o"], metavar="DIR")]
    """The folder to write: a new one, an empty one, or an earlier benchmark's."""
    animation: Annotated[UseAppendAction[tuple[str, ...]], arg(metavar="NAME")] = ()
    backbone: str = "auto"
    """compact, triposg, or a folder with either's weights. auto is triposg on a GPU with enough memory."""

    def run(self) -> None:
        inputs, options = expand_wildcards(self.inputs), _options(self, BenchmarkSettings)
        with progress_bars() as progress:
            result = fourd_core.benchmark(inputs, self.output, progress=progress, **options)
        print(f"{result.table}\n\nWrote table.md, scores.csv, scores.png and curves.png to {result.folder}")


@dataclass(frozen=True, kw_only=True)
class Recognize(RecognizeSettings):
    """Name the action in point-cloud, depth or ordinary video of one person."""

    files: Annotated[Positional[tuple[str, ...]], arg(metavar="FILE")]
    """A video; .npy, .npz or .mat; a folder or zip of PLY, PCD, XYZ or depth PNGs; an output folder; or a GLB."""
    model: str = "auto"
    json: bool = False
    """Print a JSON list, with one object for each file."""

    def run(self) -> None:
        from fourd_core.actions.recognize import load_recognisers, recognize_file

        if not self.files:
            raise InputError("Give at least one recording.")
        files, rows, failures = list(expand_wildcards(self.files)), [], []
        recognisers = load_recognisers(self, files)
        for file in files:
            try:
                with progress_bars() as progress:
                    result = recognize_file(recognisers[file], file, self, progress)
            except InputError as error:
                failures.append(error)
                rows.append({"file": file, "error": str(error)})
            else:
                rows.append({"file": file} | asdict(result))
                if not self.json:
                    _print_actions(result)
        if self.json:
            print(json.dumps(rows))
        for failure in failures[:-1]:
            console.print(str(failure))
        if failures:
            raise failures[-1]


def _print_actions(result: "fourd_core.Recognition") -> None:
    from fourd_core.actions.predictions import describe

    several = len(result.segments) > 1
    print(f"{result.file}: {f'{len(result.segments)} actions' if several else describe(result, result.repetitions)}")
    if result.none_fits and not several:
        print(f"  nearest are {', '.join(map(describe, result.top))}")
    elif len(result.top) > 1 and not several:
        print(f"  then {', '.join(map(describe, result.top[1:]))}")
    for segment in result.segments if result.searched else ():
        print(f"  {segment.start:6.1f} to {segment.end:6.1f} s  {describe(segment, segment.repetitions)}")
