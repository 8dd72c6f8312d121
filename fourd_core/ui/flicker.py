"""Flicker at every vertex and in every frame, for the viewer to colour flip-books by."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Float16

from fourd_core.formats.glb import Glb
from fourd_core.geometry.mesh import Points
from fourd_core.metrics.sequences import flicker_samples, point_tree
from fourd_core.progress import Progress, with_progress
from fourd_core.runtime.threads import thread_map

FLICKER_SUFFIX = ".flicker"
"""Beside a flip-book: one byte for each vertex of each mesh in turn, where 255 is the scale's top."""
NEIGHBOURS = 4
"""A vertex takes the mean of this many samples."""
TOP_QUANTILE = 0.95


@dataclass(frozen=True)
class FlickerCurves:
    top: float
    """Of the colour scale, which all the flip-books share."""
    curves: list[list[float]]
    """For each flip-book, the mean in every frame."""


@dataclass(frozen=True)
class FlickerField:
    """One flip-book's. The first and the last frame repeat their neighbours'."""

    at_vertices: Float16[np.ndarray, " vertex"]
    """Of each mesh in turn."""
    top: float
    curve: list[float]

    @property
    def mean(self) -> float:
        return float(np.mean(self.curve[1:-1]))


def measure_flicker(flip_book: Path, progress: Progress) -> FlickerField | None:
    """None for under three frames."""
    if len(frames := _vertices(flip_book)) < 3:
        return None
    inner = list(flicker_samples(frames))
    points, values = zip(inner[0], *inner, inner[-1], strict=True)
    fields = with_progress(
        thread_map(_interpolated, points, values, frames), "Measuring flicker", len(frames), progress
    )
    top, curve = float(np.quantile(np.concatenate(values), TOP_QUANTILE)), [float(each.mean()) for each in values]
    return FlickerField(np.concatenate(list(fields)).astype(np.float16), top, curve)


def write_flicker(fields: Mapping[Path, FlickerField]) -> FlickerCurves:
    """Beside each flip-book, on one scale."""
    top = max(field.top for field in fields.values()) or 1.0
    for path, field in fields.items():
        levels = (field.at_vertices / np.float32(top)).clip(0, 1) * 255
        levels.round().astype(np.uint8).tofile(path.with_suffix(FLICKER_SUFFIX))
    return FlickerCurves(top, [np.round(field.curve, 5).tolist() for field in fields.values()])


def _vertices(flip_book: Path) -> list[Points]:
    glb = Glb(flip_book.read_bytes())
    return [glb.array(mesh["primitives"][0]["attributes"]["POSITION"]) for mesh in glb.document["meshes"]]


def _interpolated(points: Points, values: np.ndarray, vertices: Points) -> np.ndarray:
    nearest = point_tree(points).query(vertices, k=range(1, min(NEIGHBOURS, len(points)) + 1))[1]
    return values[nearest].mean(axis=1)
