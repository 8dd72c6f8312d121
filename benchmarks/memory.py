"""Peak memory of sampling, for a short clip and a long one: `python -m benchmarks.memory`. For Linux.

Each length runs in a process of its own, and reads its conditions from disk as `generate` does.
"""

import re
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import torch
import tyro

from benchmarks.random_triposg import random_checkpoint
from benchmarks.table import print_table
from fourd_core.backbones.registry import load_backbone
from fourd_core.backbones.triposg.backbone import TripoSG
from fourd_core.backbones.triposg.presets import SamplingPreset
from fourd_core.pipelines.sampling import choose_sampling
from fourd_core.runs.stores import CropStore
from fourd_core.settings import GenerateSettings
from fourd_core.swit.backbone import Backbone
from fourd_core.swit.sampling import SamplingResources, sample
from fourd_core.synthetic.bodies.creatures import creature
from fourd_core.synthetic.rendering.clean import CameraSetup, looped_poses, render_clip

POSES = 12
NARROWING = 32
SETTINGS = GenerateSettings(backbone="compact", device="cpu", steps=2)


def megabytes(name: str) -> float:
    return int(re.findall(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def measure(name: str, frames: int) -> tuple[float, float]:
    """The process's peak, and how much of that sampling added, in megabytes."""
    backbone: Backbone[Any]
    if name == "Compact":
        backbone = load_backbone(SETTINGS)
    else:
        backbone = TripoSG(
            random_checkpoint(torch.device("cpu"), torch.float32, NARROWING), SamplingPreset(2, 256, tokens=64)
        )
    horse, setup = creature("horse", cells=50), CameraSetup()
    with tempfile.TemporaryDirectory() as scratch:
        store = CropStore(Path(scratch))
        for index, (picture, _) in enumerate(render_clip(looped_poses(horse, horse.animations[0], POSES, 15), setup)):
            crop = backbone.crop(picture[..., :3], picture[..., 3] > 127, setup.camera)
            store.write(index, crop, backbone.encode_images([crop])[0])
        conditions = store.conditions([i % POSES for i in range(frames)], backbone.condition_type, "cpu")
        # The same share of the clip is kept as at full size, where the values are half as large.
        workspace = SamplingResources(kv_cache_bytes=SETTINGS.key_cache * 1e9 * 2 / NARROWING)
        Path("/proc/self/clear_refs").write_text("5")  # Forget the peak so far.
        before = megabytes("VmRSS")
        for _ in sample(backbone, conditions, choose_sampling(backbone, SETTINGS), workspace):
            pass
    return megabytes("VmHWM"), megabytes("VmHWM") - before


def main(short: int = 48, long: int = 480) -> None:
    rows = []
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for name in ("Compact", "TripoSG, narrowed"):
            (peak, added), (long_peak, long_added) = pool.map(measure, [name] * 2, [short, long])
            cells = f"{peak:.0f} ({added:.0f})", f"{long_peak:.0f} ({long_added:.0f})"
            rows.append([name, *cells, long_peak / peak])
    print_table(["Backbone", f"{short} frames (MB)", f"{long} frames (MB)", "Ratio"], rows, digits=2)


if __name__ == "__main__":
    tyro.cli(main)
