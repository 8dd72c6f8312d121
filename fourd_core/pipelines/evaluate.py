"""Scoring a mesh sequence against the truth."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fourd_core.errors import InputError
from fourd_core.formats.gltf_reader import choose_animation, read_character
from fourd_core.formats.images import File
from fourd_core.formats.meshes import list_meshes, read_mesh
from fourd_core.formats.output import REPORT
from fourd_core.geometry.animation import Animation, Character
from fourd_core.geometry.mesh import Mesh
from fourd_core.metrics.alignment import aligned, sampled
from fourd_core.metrics.sequences import Scores, score
from fourd_core.progress import Progress, silent, tracked
from fourd_core.settings import EvaluateSettings

log = logging.getLogger(__name__)


def evaluate(predicted: str | Path, truth: str | Path, *, progress: Progress = silent, **options: Any) -> Scores:
    """Score one folder of meshes or animated GLB against another. `options` are the fields of `EvaluateSettings`."""
    settings = EvaluateSettings(**options)
    ours, theirs = _open(Path(predicted), settings.animation), _open(Path(truth), settings.animation)
    counts = [len(side) for side in (ours, theirs) if isinstance(side, list)]
    if len(set(counts)) > 1:
        raise InputError(f"{predicted} has {counts[0]} meshes but {truth} has {counts[1]}.")

    if isinstance(ours, _Animated) and isinstance(theirs, _Animated):
        times = [ours.animation.key_times] * 2
    else:
        times = [
            side.times(counts[0]) if isinstance(side, _Animated) else np.zeros(len(side)) for side in (ours, theirs)
        ]
    samples = [
        sampled(tracked(_meshes(side, when), f"Sampling the {name}", len(when), progress), settings.points, seed)
        for seed, (name, side, when) in enumerate(zip(("prediction", "truth"), (ours, theirs), times, strict=True))
    ]
    return score(*(list(clouds) for clouds in aligned(samples[0], samples[1], settings.align)))


@dataclass(frozen=True)
class _Animated:
    path: Path
    character: Character
    animation: Animation

    def times(self, count: int) -> np.ndarray:
        """Its own keys where they are `count`; otherwise that many moments from its first key to its last."""
        keys = self.animation.key_times
        if len(keys) == count:
            return keys
        log.warning(
            "%s has %d keys for %d meshes, so it is sampled evenly from start to end.", self.path, len(keys), count
        )
        return np.linspace(keys[0], keys[-1], count)


def _open(path: Path, name: str | None) -> list[File] | _Animated:
    if path.suffix.lower() != ".glb":
        if (path / "work").is_dir() and not (path / REPORT).exists():
            raise InputError(f"{path} holds a run that did not finish.")
        return list_meshes(path / "meshes" if (path / REPORT).exists() else path)
    character = read_character(path)
    animation = choose_animation(character, name if len(character.animations) > 1 else None, path)
    if len(character.animations) > 1:
        log.info("Using the animation '%s' of %s.", animation.name, path)
    return _Animated(path, character, animation)


def _meshes(side: list[File] | _Animated, times: np.ndarray) -> Iterator[Mesh]:
    if isinstance(side, list):
        yield from map(read_mesh, side)
        return
    for time in times:
        mesh = side.character.pose(side.animation, float(time))
        if not mesh.face_vectors().any():
            raise InputError(f"{side.path} has no surface at {time:g} s.")
        yield mesh
