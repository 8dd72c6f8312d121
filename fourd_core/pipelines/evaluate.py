"""Scoring a sequence against the truth, or a folder of them into a table."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from fourd_core.errors import InputError, writing
from fourd_core.formats.gltf_writer import write_flip_book
from fourd_core.formats.sequences import AnimatedMeshSequence, list_sequences, open_surfaces
from fourd_core.formats.surfaces import BakedSequence
from fourd_core.formats.tables import write_table
from fourd_core.geometry.mesh import Mesh, Points, Vector
from fourd_core.geometry.point_cloud import Surface
from fourd_core.messages import naming_settings
from fourd_core.metrics.alignment import PointSequence, SequenceTransform, fit_alignment, sample_surfaces
from fourd_core.metrics.figures import error_coloured, write_curves
from fourd_core.metrics.motion import QUERIES, motion_scores
from fourd_core.metrics.sequences import Scores, compare, sampling_floor
from fourd_core.progress import Progress, silent, with_progress
from fourd_core.settings import EvaluateSettings

log = logging.getLogger(__name__)

FIGURE_FPS = 12.0


def evaluate(predicted: str | Path, truth: str | Path, *, progress: Progress = silent, **options: Any) -> Scores:
    """Score one sequence of meshes or point clouds against another. `options` are the fields of `EvaluateSettings`."""
    settings = EvaluateSettings(**options)
    prediction, reference = _open_pair(Path(predicted), Path(truth), settings.animation)
    samples = [
        sample_surfaces(with_progress(meshes, f"Sampling the {name}", len(meshes), progress), settings.points, seed)
        for seed, (name, meshes) in enumerate({"prediction": prediction, "truth": reference}.items())
    ]
    transform, true_transform = fit_alignment(samples[0], samples[1], settings.align)
    true_clouds = true_transform(samples[1].points)
    comparison = compare(list(transform(samples[0].points)), list(true_clouds))
    if settings.figures is not None:
        with writing(settings.figures / "curves.png"):
            write_curves(settings.figures / "curves.png", comparison)
            _write_errors(settings.figures / "errors.glb", prediction, transform, true_clouds, progress)
    motion = motion_scores(prediction, reference, min(settings.points, QUERIES), progress)
    return replace(comparison.scores, **asdict(motion), sampling_floor=sampling_floor(list(true_clouds)))


def evaluate_folder(
    predicted: str | Path, truth: str | Path, table: str | Path, *, progress: Progress = silent, **options: Any
) -> dict[str, Scores | InputError]:
    """Score each sequence in one folder against the one of the same name in another, into a row of the CSV `table`.

    One that cannot be scored has the cause in place of its scores, and the rest go on.
    """
    settings, predicted, truth = EvaluateSettings(**options), Path(predicted), Path(truth)
    predictions, references = list_sequences(predicted), list_sequences(truth)
    if predictions is None or references is None:
        for path in (predicted, truth):
            open_surfaces(path, settings.animation)
        predictions, references = {predicted.stem: predicted}, {predicted.stem: truth}
    if not predictions.keys() & references.keys():
        raise InputError(f"No sequence in {predicted} has a namesake in {truth}.")
    results: dict[str, Scores | InputError] = {}

    def score_one(name: str) -> Scores:
        if name not in predictions or name not in references:
            raise InputError(f"{truth if name in predictions else predicted} has no sequence named {name}.")
        figures = settings.figures and settings.figures / name
        return evaluate(predictions[name], references[name], **asdict(replace(settings, figures=figures)))

    def rows() -> Iterator[dict[str, object]]:
        for name in with_progress(names := list(predictions | references), "Scoring sequences", len(names), progress):
            try:
                results[name] = scores = score_one(name)
                yield {"sequence": name} | asdict(scores)
            except InputError as error:
                log.warning(str(error))
                results[name] = error
                yield {"sequence": name, "problem": str(error)}

    with writing(Path(table)):
        write_table(Path(table), ["sequence", *(field.name for field in fields(Scores)), "problem"], rows())
    return results


def _write_errors(
    path: Path, prediction: Sequence[Surface], transform: SequenceTransform, truth: PointSequence, progress: Progress
) -> None:
    def coloured(surface: Surface, translation: Vector, true_points: Points) -> Mesh:
        if not isinstance(surface, Mesh):
            raise InputError(
                naming_settings("{figures} colours the predicted meshes, but the prediction is a point cloud.")
            )
        return error_coloured(surface.transformed(transform.linear, translation), true_points)

    count, times = len(prediction), _times(prediction)
    times = np.arange(count) / FIGURE_FPS if times is None else times - times[0]
    meshes = map(coloured, prediction, transform.translations, truth)
    write_flip_book(path, with_progress(meshes, "Colouring the errors", count, progress), times.tolist())


def _times(sequence: Sequence[Surface]) -> np.ndarray | None:
    return sequence.times if isinstance(sequence, AnimatedMeshSequence | BakedSequence) else None


def _open_pair(predicted: Path, truth: Path, animation: str | None) -> tuple[Sequence[Surface], Sequence[Surface]]:
    """The two sequences, with equally many frames. A GLB is posed at the other's times, where that has any."""
    prediction, reference = open_surfaces(predicted, animation), open_surfaces(truth, animation)
    if isinstance(reference, AnimatedMeshSequence) and (times := _times(prediction)) is not None:
        return prediction, replace(reference, times=times)
    if isinstance(prediction, AnimatedMeshSequence) and (times := _times(reference)) is not None:
        return replace(prediction, times=times), reference
    if isinstance(reference, AnimatedMeshSequence):
        return prediction, _resample(reference, len(prediction))
    if isinstance(prediction, AnimatedMeshSequence):
        return _resample(prediction, len(reference)), reference
    if len(prediction) != len(reference):
        raise InputError(f"{predicted} has {len(prediction)} frames but {truth} has {len(reference)}.")
    return prediction, reference


def _resample(poses: AnimatedMeshSequence, count: int) -> AnimatedMeshSequence:
    """At its own keys where they are `count`; otherwise at that many moments from its first key to its last."""
    if len(poses) == count:
        return poses
    log.warning(
        "%s has %d keys for %d frames, so it is sampled evenly from start to end.", poses.path, len(poses), count
    )
    return replace(poses, times=np.linspace(poses.times[0], poses.times[-1], count))
