"""The time, memory and masks of `fourd generate` on 48 frames, from a cold process: `python -m benchmarks.speed`.

With `--earlier`, another checkout of fourd runs beside this one. Times are by the clock, so the machine must be idle.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import torch
import tyro

from benchmarks.table import print_table
from fourd_core.backbones.compact.condition import BATCH, CROP_SIZE
from fourd_core.formats.images import IMAGE_SUFFIXES, list_files, read_image, read_mask
from fourd_core.formats.json_files import read_json
from fourd_core.formats.output_layout import REPORT
from fourd_core.geometry.crop import mask_iou
from fourd_core.runtime.devices import choose_dtype
from fourd_core.runtime.features import LAYERS, load_dinov2
from fourd_core.runtime.hub import data_folder

FRAMES = 48
STAGES = ("masks", "features", "joints", "shapes", "rig", "preview", "trajectory")


def measure(checkout: Path, clip: Path, *options: str) -> list[float]:
    """The stages' seconds, which may overlap; the command's; its peak memory in GB; and the masks' mean IoU."""
    with tempfile.TemporaryDirectory() as output:
        command = [sys.executable, "-m", "fourd_core", "generate", str(clip / "video.mp4"), "-o", output, *options]
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=checkout, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        assert process.stderr
        errors, (_, status, usage) = process.stderr.read(), os.wait4(process.pid, 0)
        if status:
            sys.exit(errors)
        total, timings = time.perf_counter() - start, read_json(Path(output, REPORT))["timings"]
        found, truth = (list_files(folder / "masks", IMAGE_SUFFIXES, "masks") for folder in (Path(output), clip))
        size = read_image(found[0]).size
        ious = [mask_iou(read_mask(a, *size), read_mask(b, *size)) for a, b in zip(found, truth, strict=False)]
    gigabytes = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    return [*(timings.get(stage, 0.0) for stage in STAGES), total, gigabytes, float(np.mean(ious))]


def two_at_once(checkout: Path, clip: Path, *options: str) -> list[float]:
    """The slower one's figures."""
    with ThreadPoolExecutor(2) as pool:
        return max(pool.map(lambda _: measure(checkout, clip, *options), range(2)), key=lambda row: row[len(STAGES)])


def dinov2_seconds(dtype: torch.dtype) -> float:
    """The whole network on every frame's crop."""
    dinov2, images = load_dinov2(torch.device("cpu"), dtype), np.zeros((BATCH, CROP_SIZE, CROP_SIZE, 3), np.uint8)
    dinov2.tokens(images, (LAYERS,))
    start = time.perf_counter()
    for _ in range(FRAMES // BATCH):
        dinov2.tokens(images, (LAYERS,))
    return time.perf_counter() - start


def main(clip: str = "davis_camel", earlier: Path | None = None, repeats: int = 3, together: bool = False) -> None:
    """Medians of the `repeats`. Each checkout should have been run before, so that Numba's kernels are compiled.

    With `together`, two commands run at once.
    """
    folder, precision = (data_folder() / "videos" / clip).resolve(), choose_dtype("auto", torch.device("cpu"))
    here, options = Path(__file__).parents[1], ("--max-frames", str(FRAMES), "--device", "cpu")
    timed = two_at_once if together else measure
    runs = {"Earlier": partial(timed, earlier, folder, *options)} if earlier else {}
    runs["Now"] = partial(timed, here, folder, *options)
    if not together:
        runs["Now, in float32"] = partial(measure, here, folder, *options, "--dtype", "float32")
    medians = np.median([[run() for run in runs.values()] for _ in range(repeats)], axis=0)
    rows = [[name, *values] for name, values in zip(runs, medians, strict=True)]
    print(f"{clip}, {torch.get_num_threads()} threads, {precision}. DINOv2 alone: {dinov2_seconds(precision):.1f} s\n")
    print_table(["Version", *STAGES, "All"], [row[:-2] for row in rows], digits=1)
    print_table(["Version", "Peak memory (GB)", "IoU"], [[row[0], *row[-2:]] for row in rows], digits=3)


if __name__ == "__main__":
    tyro.cli(main)
