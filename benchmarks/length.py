"""Time and peak memory of all of `generate`, for a short clip and a long one: `python -m benchmarks.length`.

Each length runs in a process of its own, after two frames that load the models. Times are processor time: set
OMP_NUM_THREADS=1, so that it does not count idle threads spinning. For Linux.
"""

import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Literal

import numpy as np
import tyro

import fourd_core
from benchmarks.memory import megabytes
from benchmarks.table import print_table
from fourd_core.formats.clips import FrameSelection, read_frames
from fourd_core.formats.images import IMAGE_SUFFIXES, list_files
from fourd_core.formats.output_layout import frame_path
from fourd_core.formats.video import write_video
from fourd_core.runtime.hub import data_folder
from fourd_core.runtime.process import keep_freed_memory
from fourd_core.synthetic.motion.sampling import ping_pong

CLIP, FPS = "davis_camel", 24


def write_clip(folder: Path, frames: int, stretch: int) -> None:
    """The first `stretch` frames of a real clip and its masks, played there and back."""
    source = data_folder() / "videos" / CLIP
    pictures = [frame.pixels[..., :3] for frame in read_frames(source / "video.mp4", FrameSelection(), print)]
    masks, order = list_files(source / "masks", IMAGE_SUFFIXES, "masks"), ping_pong(np.arange(frames), stretch - 1)
    write_video(folder / "clip.mp4", ((index / FPS, pictures[shown]) for index, shown in enumerate(order)))
    for index, shown in enumerate(order):
        frame_path(folder, index, ".png").write_bytes(masks[shown].read_bytes())


def measure(folder: Path, frames: int, masks: Path | None, as_command: bool) -> tuple[float, float]:
    if as_command:
        keep_freed_memory()
    for count in (2, frames):
        start = time.process_time()
        with tempfile.TemporaryDirectory() as output:
            fourd_core.generate(folder / "clip.mp4", output, masks=masks, max_frames=count, backbone="compact")
    return time.process_time() - start, megabytes("VmHWM")


def main(
    short: int = 48,
    long: int = 480,
    masks: tuple[Literal["given", "sam"], ...] = ("given", "sam"),
    as_command: bool = True,
) -> None:
    """`as_command` sets the allocator as the command and the app do. A program that imports fourd keeps its own."""
    rows = []
    with (
        tempfile.TemporaryDirectory() as scratch,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
    ):
        write_clip(folder := Path(scratch), long, short)
        for source in masks:
            given = folder if source == "given" else None
            runs = (pool.submit(measure, folder, frames, given, as_command) for frames in (short, long))
            seconds, memory = zip(*(run.result() for run in runs), strict=True)
            rows.append(
                [source, *map(round, seconds), seconds[1] / seconds[0], *map(round, memory), memory[1] / memory[0]]
            )
    header = ["Masks", f"{short} frames (s)", f"{long} (s)", "Ratio", f"{short} frames (MB)", f"{long} (MB)", "Ratio"]
    print_table(header, rows, digits=2)


if __name__ == "__main__":
    tyro.cli(main)
