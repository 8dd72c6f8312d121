"""Flow sampling, from a clip's conditions to an iterator of clean latents.

Each step is one streaming pass over the clip. Between steps the latents are kept on disk.
"""

import io
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
import torch

from fourd_core.swit.adapter import Adapter, apply_adapters, merge_adapters
from fourd_core.swit.backbone import Backbone, C, Latents, PixelAligned
from fourd_core.swit.stream import StreamingDenoiser, delayed
from fourd_core.swit.whole_clip import UnmodifiedTransformer, WholeClipDenoiser
from fourd_core.swit.window import AttentionWindow

SMOOTHING_WEIGHTS = (6.0, 4.0, 1.0)
MAX_MERGED_PARAMETERS = 25e6
"""A larger network keeps its adapters apart, since merging them copies its weights."""


@dataclass(frozen=True)
class SamplingConfig:
    """The settings that decide the result. The defaults are the per-frame baseline."""

    steps: int
    seed: int = 0
    window: AttentionWindow = AttentionWindow(1)
    shared_noise: bool = False
    smooth_latents: bool = False
    adapters: tuple[Adapter, ...] = ()
    guidance: float = 1.0

    @property
    def decode_options(self) -> dict[str, Any]:
        """What the adapters ask of their backbone's `decode`."""
        return {} if all(adapter.smooth for adapter in self.adapters) else {"smooth": False}


@dataclass(frozen=True)
class SamplingResources:
    """The settings that affect only time, memory and progress."""

    folder: Path | None = None
    """Where latents are kept between steps; the system's temporary folder by default."""
    kv_cache_bytes: float = 0.0
    """Bytes of image keys and values to keep between steps."""
    on_step: Callable[[], None] = lambda: None
    """Called whenever a frame finishes a step."""
    first_predictions: Sequence[np.ndarray] | None = None
    """Each frame's clean latents as the first step would predict them, for a network that ignores pure noise."""


def shifted_sigmas(steps: int, shift: float) -> list[float]:
    """Evenly spaced noise levels from 1 to 0, which a `shift` above 1 moves towards noise."""
    return [shift * level / (1 + (shift - 1) * level) for level in (1 - step / steps for step in range(steps + 1))]


def initial_noise(backbone: Backbone[C], condition: C, seed: int, frame: int) -> Latents:
    """Seeded by `seed` and the frame's index, so it does not depend on what was sampled before."""
    rng = np.random.default_rng([seed, frame])
    noise = (
        backbone.noise(rng)
        if isinstance(backbone, PixelAligned)
        else rng.standard_normal(backbone.latent_shape, np.float32)
    )
    return torch.from_numpy(noise).to(backbone.device)[backbone.token_positions(condition)][None, None]


def sample(
    backbone: Backbone[C],
    conditions: Sequence[C],
    sampling: SamplingConfig,
    resources: SamplingResources = SamplingResources(),
) -> Iterator[Latents]:
    """Each frame's clean latents: what Euler steps of `FlowTransformer.forward` give on the whole clip at once.

    `conditions` may read each frame from disk when asked, and then memory does not grow with the clip.
    """
    noises = (
        initial_noise(backbone, condition, sampling.seed, 0 if sampling.shared_noise else time)
        for time, condition in enumerate(conditions)
    )
    clean = denoise(backbone, conditions, noises, backbone.sigmas(sampling.steps), sampling, resources)
    return smooth_over_time(backbone, conditions, clean, SMOOTHING_WEIGHTS) if sampling.smooth_latents else clean


@torch.no_grad()
def denoise(
    backbone: Backbone[C],
    conditions: Sequence[C],
    latents: Iterable[Latents],
    sigmas: Sequence[float],
    sampling: SamplingConfig,
    resources: SamplingResources = SamplingResources(),
) -> Iterator[Latents]:
    """Take `latents` from the first of `sigmas` to the last."""
    denoiser: StreamingDenoiser[C] | WholeClipDenoiser
    if isinstance(backbone.network, UnmodifiedTransformer):
        denoiser = WholeClipDenoiser(backbone.network, sampling.window, conditions)
    else:
        small = sum(parameter.numel() for parameter in backbone.network.parameters()) <= MAX_MERGED_PARAMETERS
        network = (merge_adapters if small else apply_adapters)(backbone.network, sampling.adapters)
        denoiser = StreamingDenoiser(network, sampling.window, conditions, resources.kv_cache_bytes)

    def reported(frame: Latents) -> Latents:
        resources.on_step()
        return frame

    with TemporaryFile(dir=resources.folder) as even, TemporaryFile(dir=resources.folder) as odd:
        for step, (sigma, next_sigma) in enumerate(pairwise(sigmas)):
            if step:
                latents = _spill_to_disk(latents, odd if step % 2 else even, backbone.device)
            if step == 0 and (predictions := resources.first_predictions):
                latents = _step_towards(latents, predictions, 1 - next_sigma / sigma)
            else:
                latents = denoiser.step(latents, sigma, next_sigma, sampling.guidance)
            latents = map(reported, latents)
        yield from latents


def _step_towards(latents: Iterable[Latents], clean: Iterable[np.ndarray], share: float) -> Iterator[Latents]:
    return (noisy.lerp(noisy.new_tensor(target), share) for noisy, target in zip(latents, clean, strict=True))


def npy_bytes(latents: Latents) -> bytes:
    """For writing in one call. Given a file, `np.save` may not notice a full disk."""
    np.save(buffer := io.BytesIO(), latents.cpu().numpy())
    return buffer.getvalue()


def _spill_to_disk(latents: Iterable[Latents], file: IO[bytes], device: torch.device) -> Iterator[Latents]:
    """Write all of `latents` to `file` now, and read each back when it is asked for."""
    frames = 0
    file.seek(0)
    for frame in latents:
        file.write(npy_bytes(frame))
        frames += 1
    file.seek(0)
    return (torch.from_numpy(np.load(file)).to(device) for _ in range(frames))


def smooth_over_time(
    backbone: Backbone[C], conditions: Sequence[C], latents: Iterable[Latents], weights: Sequence[float]
) -> Iterator[Latents]:
    """Average each token with those at its position in nearby frames. `weights` are by distance in frames."""
    radius = len(weights) - 1
    buffer: deque[tuple[int, torch.Tensor, Latents]] = deque(maxlen=2 * radius + 1)

    def buffered() -> Iterator[tuple[int, torch.Tensor, Latents]]:
        for time, frame in enumerate(latents):
            buffer.append((time, backbone.token_positions(conditions[time]), frame))
            yield buffer[-1]

    for now, own_positions, _ in delayed(buffered(), radius):
        total, weight = torch.zeros(2, *backbone.latent_shape, device=backbone.device)
        for time, token_positions, frame in buffer:
            if abs(time - now) <= radius:
                total[token_positions] += weights[abs(time - now)] * frame[0, 0]
                weight[token_positions] += weights[abs(time - now)]
        yield (total / weight)[own_positions][None, None]
