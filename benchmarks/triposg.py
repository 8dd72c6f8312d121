"""TripoSG's time and memory at full size, with random weights, on a GPU: `python -m benchmarks.triposg`.

Random weights give a field of noise. So the decoder answers every query, at its full cost, but the search is told a
horse's values instead, and asks what it would ask of a real shape.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise, product

import torch
import tyro

from benchmarks.random_triposg import random_checkpoint
from benchmarks.surface import SolidField
from benchmarks.table import print_table
from fourd_core.backbones.triposg.backbone import TripoSG
from fourd_core.backbones.triposg.dit import DitCondition
from fourd_core.backbones.triposg.presets import PRESETS
from fourd_core.backbones.triposg.vae import BOX, BatchedField, VaeLatents
from fourd_core.pipelines.sampling import choose_sampling
from fourd_core.runtime.devices import choose_device
from fourd_core.settings import GenerateSettings
from fourd_core.swit.backbone import Latents
from fourd_core.swit.sampling import SamplingResources, initial_noise, sample
from fourd_core.swit.window import AttentionWindow
from fourd_core.synthetic.bodies.creatures import creature
from fourd_core.synthetic.rendering.clean import CameraSetup, looped_poses, render_clip


def windowed(backbone: TripoSG, conditions: Sequence[DitCondition]) -> Iterator[Latents]:
    settings = GenerateSettings()
    return sample(
        backbone,
        conditions,
        choose_sampling(backbone, settings),
        SamplingResources(kv_cache_bytes=settings.key_cache * 1e9),
    )


@torch.no_grad()
def plain_loop(backbone: TripoSG, conditions: Sequence[DitCondition]) -> Iterator[Latents]:
    """Frame by frame, with both branches in one batch and nothing kept between steps."""
    for frame, condition in enumerate(conditions):
        latents, both = (
            initial_noise(backbone, condition, 0, frame),
            DitCondition(torch.cat([condition.tokens, 0 * condition.tokens])),
        )
        for sigma, following in pairwise(backbone.sigmas(backbone.steps)):
            seeing, blind = backbone.network(
                latents.expand(2, -1, -1, -1), latents.new_full((2,), sigma), both, AttentionWindow(1)
            )
            latents = latents + (sigma - following) * torch.lerp(blind, seeing, backbone.guidance or 1)
        yield latents


def _answering_for(
    solid: SolidField, decode: Callable[[VaeLatents], BatchedField], latents: VaeLatents
) -> BatchedField:
    field = decode(latents)
    return lambda points: 0 * field(points).nan_to_num() + points.new_tensor(solid(points[0].cpu().numpy() / BOX))


def main(frames: int = 16, device: str = "cuda", narrowing: int = 1, tokens: int = 2048, shrinking: int = 1) -> None:
    """To try the benchmark on a small machine, `narrowing` divides the widths and `shrinking` the steps and grids."""
    torch_device, horse, setup = choose_device(device), creature("horse", cells=70), CameraSetup()
    on_gpu, poses = torch_device.type == "cuda", looped_poses(horse, horse.animations[0], frames, 15)
    checkpoint = random_checkpoint(torch_device, torch.float16 if on_gpu else torch.float32, narrowing)
    solid = SolidField(poses[0], PRESETS["fast"].resolution // shrinking)
    checkpoint.vae.decode = partial(_answering_for, solid, checkpoint.vae.decode)  # type: ignore[method-assign]
    crops = [checkpoint.preprocessor.crop(picture, setup.camera) for picture, _ in render_clip(poses, setup)]

    rows = []
    for (name, preset), method in product(PRESETS.items(), (windowed, plain_loop)):
        preset = replace(
            preset, steps=preset.steps // shrinking, resolution=preset.resolution // shrinking, tokens=tokens
        )
        backbone = TripoSG(checkpoint, preset)
        list(method(TripoSG(checkpoint, replace(preset, steps=1)), backbone.encode_images(crops[:1])))  # Warm up.
        if on_gpu:
            torch.cuda.reset_peak_memory_stats(torch_device)
        start, shape = time.perf_counter(), None
        conditions = backbone.encode_images(crops)
        for crop, condition, latents in zip(crops, conditions, method(backbone, conditions), strict=True):
            shape = backbone.decode(latents, crop, condition, shape)
        peak = torch.cuda.max_memory_allocated(torch_device) / 1e9 if on_gpu else ""
        rows.append([name, method.__name__.replace("_", " "), time.perf_counter() - start, peak])
    print_table(["Preset", "Method", f"{frames} frames (s)", "Peak GPU memory (GB)"], rows, digits=1)


if __name__ == "__main__":
    tyro.cli(main)
