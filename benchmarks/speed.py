"""The time, memory and masks of `generate` on 48 frames, from a cold process: `python -m benchmarks.speed`.

With `--earlier`, another checkout of fourd runs beside this one. Times are by the clock, so the machine must be idle.
"""

import json
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import tyro

from benchmarks.table import print_table
from fourd_core.backbones.compact.condition import BATCH, CROP_SIZE
from fourd_core.formats.images import IMAGE_SUFFIXES, list_files, read_image, read_mask
from fourd_core.geometry.crop import mask_iou
from fourd_core.runtime.devices import choose_dtype
from fourd_core.runtime.features import LAYERS, load_dinov2
from fourd_core.runtime.hub import data_folder
from fourd_core.settings import Dtype

FRAMES = 48
STAGES = ("frames", "loading", "masks", "features", "shapes", "joints", "rig", "meshes", "preview", "trajectory")
PROGRAM = """
import json, resource, sys, fourd_core
result = fourd_core.generate(**json.loads(sys.argv[1]))
print(json.dumps([result.timings, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss]))
"""
"""It uses only the public interface, so that it runs in any checkout."""


def measure(checkout: Path, clip: Path, **options: Any) -> list[float]:
    """The stages' seconds, the process's, its peak memory in GB, and the masks' mean IoU."""
    with tempfile.TemporaryDirectory() as output:
        arguments = {"source": str(clip / "video.mp4"), "output": output, "max_frames": FRAMES, "device": "cpu"}
        command = [sys.executable, "-c", PROGRAM, json.dumps(arguments | options)]
        start = time.perf_counter()
        timings, peak = json.loads(subprocess.check_output(command, cwd=checkout))
        total = time.perf_counter() - start
        found, truth = (list_files(folder / "masks", IMAGE_SUFFIXES, "masks") for folder in (Path(output), clip))
        size = read_image(found[0]).size
        ious = [mask_iou(read_mask(a, *size), read_mask(b, *size)) for a, b in zip(found, truth, strict=False)]
    gigabytes = peak / (1e9 if sys.platform == "darwin" else 1e6)
    return [*(timings.get(stage, 0.0) for stage in STAGES), total, gigabytes, float(np.mean(ious))]


def dinov2_seconds(dtype: torch.dtype) -> float:
    """The whole network on every frame's crop."""
    dinov2, images = load_dinov2(torch.device("cpu"), dtype), np.zeros((BATCH, CROP_SIZE, CROP_SIZE, 3), np.uint8)
    dinov2.tokens(images, (LAYERS,))
    start = time.perf_counter()
    for _ in range(FRAMES // BATCH):
        dinov2.tokens(images, (LAYERS,))
    return time.perf_counter() - start


def main(clip: str = "davis_camel", dtype: Dtype = "auto", earlier: Path | None = None, repeats: int = 1) -> None:
    """Each checkout should have been run once before, so that Numba's kernels are compiled. Repeats are averaged."""
    folder, precision = (data_folder() / "videos" / clip).resolve(), choose_dtype(dtype, torch.device("cpu"))
    checkouts = ({"earlier": earlier} if earlier else {}) | {"now": Path(__file__).parents[1]}
    runs = {
        f"{source}, {name}": partial(measure, checkout, folder, masks=masks, dtype=dtype)
        for source, masks in (("SAM", None), ("Given", str(folder / "masks")))
        for name, checkout in checkouts.items()
    }
    means = np.mean([[run() for run in runs.values()] for _ in range(repeats)], axis=0)
    rows = [[name, *values] for name, values in zip(runs, means, strict=True)]
    print(f"{clip}, {torch.get_num_threads()} threads, {precision}. DINOv2 alone: {dinov2_seconds(precision):.1f} s\n")
    print_table(["Masks", *STAGES, "All"], [row[:-2] for row in rows], digits=1)
    print_table(["Masks", "Peak memory (GB)", "IoU"], [[row[0], *row[-2:]] for row in rows], digits=3)


if __name__ == "__main__":
    tyro.cli(main)
