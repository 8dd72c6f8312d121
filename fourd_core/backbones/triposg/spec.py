"""How TripoSG is found, loaded and fine-tuned, and what it costs."""

from functools import lru_cache
from pathlib import Path

import torch

from fourd_core.backbones.spec import BackboneSpec, FinetuneDefaults, Job
from fourd_core.backbones.triposg.backbone import TripoSG
from fourd_core.backbones.triposg.checkpoint import is_checkpoint, read_checkpoint, read_config
from fourd_core.backbones.triposg.dit import DitConfig
from fourd_core.backbones.triposg.presets import SamplingPreset, choose_preset, flops_per_second, sampling_flops
from fourd_core.progress import Progress
from fourd_core.runtime.devices import choose_device, choose_dtype
from fourd_core.runtime.features import loading_lock
from fourd_core.runtime.hub import TRIPOSG, fetch, local_folder
from fourd_core.settings import GenerateSettings
from fourd_core.swit.window import AttentionWindow

GPU_MEMORY = 14e9
FINETUNE = FinetuneDefaults(
    lora={
        "steps": 500, "learning_rate": 3e-4, "warm_up": 20, "falling_share": 0.5, "frames": 8, "hop": 4,
        "shards": 256, "shared_noise": 0.5, "pose_jitter": 1.0, "render_truth": True,
    },
    full={"steps": 4000, "learning_rate": 2e-5, "shards": 4096},
)  # fmt: skip

_cached_checkpoint = lru_cache(1)(lambda folder, mtimes, device, dtype: read_checkpoint(folder, device, dtype))


def _load(folder: Path | None, settings: GenerateSettings, progress: Progress) -> TripoSG:
    device, folder = choose_device(settings.device), folder or fetch(TRIPOSG, progress)
    progress("Loading TripoSG", 0, None)
    mtimes = tuple(file.stat().st_mtime_ns for file in sorted(folder.glob("*/*.*")))
    with loading_lock:
        return TripoSG(_cached_checkpoint(folder.resolve(), mtimes, device, _dtype(settings)), choose_preset(settings))


def _cpu_warning(folder: Path | None, settings: GenerateSettings, frames: int) -> str:
    folder = folder or local_folder(TRIPOSG)
    config, preset = read_config(folder / "transformer", DitConfig) if folder else DitConfig(), choose_preset(settings)
    windows = [AttentionWindow(settings.window)] + [AttentionWindow(1)] * settings.baseline
    flops = frames * sum(sampling_flops(config, preset, window) for window in windows)
    minutes = flops / flops_per_second(_dtype(settings)) / 60
    wait = f"{minutes / 60:.0f} hours" if minutes > 120 else f"{max(minutes, 2):.0f} minutes"
    download = f"a download of {TRIPOSG.megabytes / 1000:.1f} GB{', which is already here,' if folder else ''}"
    clip = "1 frame" if frames == 1 else f"{frames} frames"
    return f"TripoSG is {download} and has no GPU to run on: expect about {wait} for {clip}."


def _memory_ratio(job: Job) -> float:
    """Training's is `benchmarks.training_memory`'s count, and 7 GB for the other networks and the GPU's workspaces."""
    tokens = (job.tokens or SamplingPreset.tokens) / SamplingPreset.tokens
    if isinstance(job, GenerateSettings):
        window = max(1, tokens * job.window / GenerateSettings.window)
        return (
            window * (2 if job.dtype == "float32" else 1)
            + max(0, job.key_cache - GenerateSettings.key_cache) * 1e9 / GPU_MEMORY
        )
    frames = job.chunk or (48 if job.preset == "paper" else FINETUNE.lora["frames"])
    gigabytes = (30 if job.full else 11) + 0.625 * frames * tokens
    return gigabytes * 1e9 * choose_dtype(job.dtype, choose_device(job.device)).itemsize / 2 / GPU_MEMORY


def _dtype(settings: GenerateSettings) -> torch.dtype:
    """On CUDA `auto` is float16, as in the original code."""
    device = choose_device(settings.device)
    return torch.float16 if (settings.dtype, device.type) == ("auto", "cuda") else choose_dtype(settings.dtype, device)


TRIPOSG_SPEC = BackboneSpec(
    name=TripoSG.name,
    label=TripoSG.label,
    load=_load,
    is_checkpoint=is_checkpoint,
    cpu_warning=_cpu_warning,
    download=TRIPOSG,
    min_gpu_memory=GPU_MEMORY,
    memory_ratio=_memory_ratio,
    gpu_startup_seconds=15.0,
    gpu_frame_seconds=5.0,
    options=("guidance", "preset", "tokens", "resolution"),
    finetune=FINETUNE,
)
