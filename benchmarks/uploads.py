"""Clips like those that strangers bring, with the default settings: `python -m benchmarks.uploads`.

They have no truth, so this prints each run's own verdict, and draws a sheet to judge by eye: two frames with their
masks and joints, and the asset from four sides, levelled as the app shows it.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tyro

from benchmarks.real import write_sheet
from benchmarks.real_rig import TILE, four_sides
from benchmarks.table import print_table
from fourd_core import ExportSettings, generate
from fourd_core.geometry.crop import Image
from fourd_core.pipelines.export import edited
from fourd_core.render.preview import letterbox
from fourd_core.render.skeleton import draw_skeleton
from fourd_core.runs.opening import open_run
from fourd_core.runs.run import Run
from fourd_core.runtime.hub import data_folder

FPS, FRAMES = 8, 14
COLUMNS = ("Clip", "Rig", "Framing", "Confidence", "Flagged frames", "Others", "Grade", "Reasons")


def upload_fps(name: str) -> float | None:
    return None if name.endswith("5fps") else FPS


def tiles(run: Run) -> Iterator[Image]:
    present = run.masks.present
    for frame in (present[0], middle := present[len(present) // 2]):
        image = np.where(run.masks.mask(frame)[..., None], run.frames.image(frame), run.frames.image(frame) // 3)
        if tracks := run.tracks:
            image = draw_skeleton(image, tracks.plan, tracks.pixels[frame], tracks.confidences[frame])
        yield letterbox(image, TILE.width, TILE.height)
    yield from four_sides(edited(run, run.on_floor, ExportSettings()), run.world.rays[middle] * (1, 0, 1), middle)


def row(name: str, run: Run) -> list[object]:
    report, confidence = run.report, float(run.tracks.mean_confidences.mean()) if run.tracks else ""
    assert report.rig and report.quality
    reasons = "; ".join(reason.partition(":")[0][:48] for reason in report.quality.reasons)
    found = report.rig.skeleton, report.framing, confidence, len(report.rig.lost_frames), len(report.other_subjects)
    return [name, *found, report.quality.grade, reasons]


def main(clips: tuple[str, ...] = (), backbone: str = "compact", work: Path = Path("runs/uploads")) -> None:
    """All the clips, unless some are named. `work` keeps their runs, and receives sheet.png."""
    folder, rows, pictures = data_folder() / "uploads", [], []
    for name in clips or sorted(path.stem for path in folder.glob("*.mp4")):
        fps = upload_fps(name)
        generate(folder / f"{name}.mp4", work / name, backbone=backbone, fps=fps, max_frames=FRAMES, trajectory=False)
        with open_run(work / name) as run:
            rows.append(row(name, run))
            pictures.append(np.hstack(list(tiles(run))))
    print_table(list(COLUMNS), rows, digits=2)
    write_sheet(work / "sheet.png", pictures, columns=2)


if __name__ == "__main__":
    tyro.cli(main)
